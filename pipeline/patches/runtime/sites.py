"""What baked source calls: `patch` after a definition, and `imported` at the end of a module."""

from __future__ import annotations

import functools
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

from .loading import Imported, finished, ready
from .members import MISSING, except_for, member_of, next_in_order
from .routing import Replace, Router, Wrap, compose, each_meaning, keep_picklable
from .standins import meaning_of, shape_of, stand_in
from .waiting import Timing, Waiting, pending, replace_everywhere


def patch(
    namespace: dict[str, Any],
    name: str,
    *patches: Replace,
    flags_from: str | None = None,
    after: Sequence[str] = (),
    eager: bool = False,
    subclassed_in: Sequence[str] = (),
) -> None:
    """Apply patches to a global or, with a dotted name, to a member of a class.

    With `after`, importing the patches may be a cycle. The name then holds a stand-in until it is used or
    the patches' modules are imported; with `eager`, only while one of `after` is being imported.
    Meanwhile a subclass in one of `subclassed_in` extends the original, and gets its real base later.
    """
    site = _Site(namespace["__name__"], name, patches, flags_from, Timing(after, eager, subclassed_in))
    first, *rest = name.split(".")
    if rest:
        _each_owner(namespace[first], rest[:-1], site.patch_member)
    else:
        site.patch_global(namespace)


def imported(module: str) -> None:
    """Bind the names that have waited for this module."""
    finished.add(module)
    _attach(module)
    for waiting in list(pending):
        if module in waiting.timing.after:
            waiting.try_now()


def unpatched(module: str, name: str) -> Callable[[], None]:
    """Put the original back, for a statement that may save it for a patch. Call the result to undo that."""
    *outer, last = name.split(".")
    original = getattr(sys.modules.get(module), "_kiln_original_" + name.replace(".", "__"), MISSING)
    if original is MISSING:
        return lambda: None
    owner = functools.reduce(getattr, outer, sys.modules[module])
    owner = meaning.peek() if (meaning := meaning_of(owner)) else owner
    patched = vars(owner).get(last, MISSING)
    setattr(owner, last, original)
    return lambda: delattr(owner, last) if patched is MISSING else setattr(owner, last, patched)


def _attach(module: str) -> None:
    """`a.b.name` fails while `a.b` is being imported, unless `a` is given its submodule early."""
    parent, _, child = module.rpartition(".")
    if parent in sys.modules and module in sys.modules:
        vars(sys.modules[parent]).setdefault(child, sys.modules[module])
        _attach(parent)


def _attributes(function: Any) -> dict[str, Any]:
    return dict(vars(function)) if type(function) is types.FunctionType else {}


def _each_owner(value: Any, path: Sequence[str], action: Callable[[Any], None]) -> None:
    each_meaning(
        value, (lambda each: _each_owner(member_of(each, path[0]), path[1:], action)) if path else action
    )


class _Site:
    def __init__(
        self, module: str, name: str, patches: Sequence[Replace], flags_from: str | None, timing: Timing
    ) -> None:
        self.module, self.name, self.attribute = module, f"{module}:{name}", name.rpartition(".")[2]
        self.patches, self.timing = patches, timing
        self.flags_from = Imported(flags_from) if flags_from else None
        self.owners: list[tuple[Any, Any]] = []

    def patch_global(self, namespace: dict[str, Any]) -> None:
        name, original = self.attribute, namespace.get(self.attribute, MISSING)
        if issubclass(type(original), type) and any(each.when for each in self.patches):
            namespace[f"_kiln_original_{name}"] = original
            keep_picklable(original, f"{self.module}:_kiln_original_{name}")

        def settle(old: Any, new: Any) -> None:
            if namespace.get(name) is old:
                namespace[name] = new
            replace_everywhere(old, new, self.module.partition(".")[0])

        make = functools.partial(compose, self.name, original, self.patches, self.flags_from)
        self._bind(original, make, functools.partial(namespace.__setitem__, name), settle)

    def patch_member(self, owner: Any) -> None:
        """It runs once for each class that the owner's name may mean, the unconditional one first."""
        name, original = self.attribute, member_of(owner, self.attribute)
        if original is MISSING and all(isinstance(each, Wrap) for each in self.patches):
            return
        for other, its_original in self.owners:
            if other in getattr(owner, "__mro__", (owner,)):
                if original is member_of(other, name):
                    return
                setattr(other, name, except_for(owner, member_of(other, name), its_original))
        self.owners.append((owner, original))
        inherited = type(original) is types.FunctionType and name not in vars(owner)

        def make() -> Any:
            value = compose(self.name, original, self.patches, self.flags_from)
            tests = [each.when for each in self.patches if each.when]
            if not inherited or len(tests) < len(self.patches) or shape_of(value) != "function":
                return value
            options = [(test, ready(value)) for test in tests]
            router = Router(self.name, options, next_in_order(owner, name, original), self.flags_from)
            return stand_in(router, original, {"function"})

        def settle(old: Any, new: Any) -> None:
            if member_of(owner, name) is old:
                setattr(owner, name, new)

        self._bind(original, make, functools.partial(setattr, owner, name), settle)

    def _bind(
        self,
        original: Any,
        make: Callable[[], Any],
        assign: Callable[[Any], None],
        settle: Callable[[Any, Any], None],
    ) -> None:
        if not self.timing.after:
            assign(make())
            return
        code = [each.code for each in self.patches if not each.when]
        waiting = Waiting(self.name, original, code, self.timing)
        placeholder = stand_in(waiting, original, self._shapes(original))
        before = _attributes(placeholder)

        def finish(value: Any) -> None:
            # What was set on the name meanwhile was meant for the patch.
            for key, each in _attributes(placeholder).items():
                if before.get(key, MISSING) is not each:
                    setattr(value, key, each)
            settle(placeholder, value)

        waiting.start(make, finish)
        assign(placeholder)
        _attach(self.module)
        waiting.try_now()

    def _shapes(self, original: Any) -> set[str]:
        shapes = {each.shape for each in self.patches}
        replaced = any(not each.when and not isinstance(each, Wrap) for each in self.patches)
        return shapes if replaced or original is MISSING else shapes | {shape_of(original)}
