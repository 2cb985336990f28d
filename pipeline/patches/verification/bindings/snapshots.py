"""Read the description of one process."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from ....formats.bindings import ABSENT, CODE_KINDS, BindingSnapshot, LiveValue
from ....pysource.source import top_package

GENERATED = "_kiln"
"""How every name begins that baking adds."""

Slot = tuple[int, str]
"""The number of a holder, and the step to one of its parts."""

_NOTHING = LiveValue(kind="absent", label="nothing")


class SnapshotView:
    """A snapshot, with what follows from it."""

    def __init__(self, snapshot: BindingSnapshot) -> None:
        self.snapshot = snapshot
        self.targets: dict[Slot, int] = {
            (target.holder, target.step): target.value for target in snapshot.targets if target
        }
        """What each target leads to, even if its class only inherits it."""

    def __getitem__(self, number: int) -> LiveValue:
        if number == ABSENT:
            return _NOTHING
        return self.snapshot.values[number]

    def is_code(self, number: int) -> bool:
        """Say whether a value is a function, a class, or something that is called in the place of one."""
        return self[number].kind in CODE_KINDS

    def parts(self, number: int) -> dict[str, int]:
        """Give a value's parts by step, without those that serve baked source alone."""
        parts = self[number].parts or {}
        return {step: part for step, part in parts.items() if not step.startswith(GENERATED, 1)}

    def was(self, holder: int, step: str) -> int | None:
        """Give what a part was when its module had been imported; `None` if it has not changed."""
        return (self[holder].before or {}).get(step)

    def changes(self) -> Iterator[tuple[int, int]]:
        """Yield the old and the new value of each part that has changed."""
        for holder in self.snapshot.values:
            for step, old in (holder.before or {}).items():
                yield (holder.inherited or {}).get(step, old), (holder.parts or {}).get(step, ABSENT)

    @functools.cached_property
    def successors(self) -> dict[int, list[int]]:
        """For each value that has been replaced somewhere, what has taken its place."""
        found: dict[int, list[int]] = {}
        for old, new in self.changes():
            if ABSENT in (old, new):
                continue
            pairs = [(old, new), (self.function_of(old), self.function_of(new))]
            for original, successor in pairs:
                if successor not in found.setdefault(original, []):
                    found[original].append(successor)
        return found

    def has_patched_subclass_hook(self, cls: int) -> bool:
        """Say whether `__init_subclass__` has been patched on any of a class's ancestors."""
        return any(
            self.was(base, ".__init_subclass__") is not None or self.has_patched_subclass_hook(base)
            for base in self._bases(cls)
        )

    def inherited(self, cls: int, step: str) -> int | None:
        """Give a member of the first of a class's bases that has it."""
        for base in self._bases(cls):
            member = self.parts(base).get(step, self.inherited(base, step))
            if member is not None:
                return member
        return None

    def _bases(self, cls: int) -> list[int]:
        return [base for step, base in self.parts(cls).items() if step.startswith(".__bases__[")]

    def function_of(self, number: int) -> int:
        """Give the function inside a static method or a class method, and any other value as it is."""
        if self[number].kind == "adapter" and self[number].label in ("staticmethod", "classmethod"):
            return self.parts(number).get(".__func__", number)
        return number

    def layers(self, number: int) -> list[int]:
        """List a piece of code and the code that it was made from, outermost first."""
        found = [number]
        for layer in found:
            if self[layer].kind in ("function", "adapter", "callable"):
                inner = (part for step, part in self.parts(layer).items() if "__class__" not in step)
                found += [part for part in dict.fromkeys(inner) if self.is_code(part) and part not in found]
        return found

    def is_made_by(self, number: int, function: int) -> bool:
        """Say whether any layer of a value is defined inside a function, as a decorator's wrapper is."""
        inside = f"{self[function].label}.<locals>."
        return any(self[layer].label.startswith(inside) for layer in self.layers(number))

    def names_read_by_patches(self, packages: frozenset[str]) -> set[str]:
        """Collect the names that the patches mention, or the code in `packages` that they use.

        What that code assigns itself is left out, as it is filled in when the code runs.
        """
        pending = [new for _, new in self.changes() if self.is_code(new)]
        seen = set(pending)
        names: set[str] = set()
        assigned: set[str] = set()
        for number in pending:
            value = self[number]
            home = value.code.home if value.code else value.label
            if value.kind in ("function", "class") and top_package(home) not in packages:
                inner = self.layers(number)
            elif value.kind == "module":
                inner = []
            else:
                inner = list(self.parts(number).values())
            if value.code and top_package(home) in packages:
                names.update(value.code.names or ())
                assigned.update(value.code.assigns or ())
                inner += self._reads(value)
            fresh = set(inner) - seen
            seen |= fresh
            pending += fresh
        return names - assigned

    def _reads(self, function: LiveValue) -> list[int]:
        """List a function's globals, and whatever it may read of the modules among them."""
        assert function.code is not None
        found = list((function.code.reads or {}).values())
        for number in found:
            if self[number].kind == "module":
                parts = self.parts(number)
                named = (parts.get(f".{name}") for name in function.code.names or ())
                found += [part for part in named if part is not None and part not in found]
        return found
