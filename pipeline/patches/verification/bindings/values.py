"""Decide whether a value under the patcher and a value of baked source are the same."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ....formats.bindings import ABSENT, LOAD_FAILURE
from ....formats.capture import HOME
from .copies import FunctionTexts
from .snapshots import SnapshotView

Pair = tuple[int, int]
"""A value's number under the patcher, and another's in baked source."""


@dataclass(frozen=True)
class ValueMismatch:
    """The place inside two values at which they part."""

    kind: Literal["different", "late", "unresolved"]
    """`late`: the patcher has left an original here, and baked source has its patch."""
    theirs: int
    ours: int
    path: str = ""


_KEY = ".keys()"
_GRAVITY = ("different", "late", "unresolved")


class ValueComparer:
    """Compares code with all that it was made from. A class that has a name is known by it."""

    def __init__(self, reference: SnapshotView, baked: SnapshotView, texts: FunctionTexts) -> None:
        self.paired: set[Pair] = set()
        """The holders whose parts are compared under names of their own."""
        self._reference = reference
        self._baked = baked
        self._texts = texts
        self._answers: dict[tuple[Pair, frozenset[int]], ValueMismatch | None] = {}
        self._replaced: dict[int, set[int]] = {}
        for original, successors in reference.successors.items():
            for successor in successors:
                self._replaced.setdefault(successor, set()).add(original)

    def compare(self, theirs: int, ours: int, own: frozenset[int] = frozenset()) -> ValueMismatch | None:
        """Find the gravest mismatch. `own` holds the originals of the patches that these values lie in."""
        key = (theirs, ours), own
        if key not in self._answers:
            # Values that hold each other are equal unless something else in them differs.
            self._answers[key] = None
            found = self._first_mismatch(theirs, ours, own | self._replaced.get(theirs, set()))
            if found and found.kind == "different" and self._is_late(theirs, ours, own):
                found = ValueMismatch("late", theirs, ours)
            self._answers[key] = found
        return self._answers[key]

    def rekeyed(self, theirs: int, ours: int) -> dict[str, str]:
        """Pair the steps of a table whose key is an original under the patcher, and its patch when baked."""
        found: dict[str, str] = {}
        if self._reference[theirs].kind != "table":
            return found
        their_keys = _code_keys(self._reference, theirs)
        our_keys = _code_keys(self._baked, ours)
        for step in their_keys.keys() - our_keys.keys():
            for other in our_keys.keys() - their_keys.keys():
                if self._is_late(their_keys[step], our_keys[other], frozenset()):
                    found |= {step: other, _KEY + step: _KEY + other}
        return found

    def _is_late(self, theirs: int, ours: int, own: frozenset[int]) -> bool:
        # A wrapper holds its original on purpose. If it holds the patch, it is applied twice.
        if theirs in own:
            return False
        mismatches = (self.compare(new, ours, own) for new in self._reference.successors.get(theirs, ()))
        return any(found is None or found.kind != "different" for found in mismatches)

    def _first_mismatch(self, theirs: int, ours: int, own: frozenset[int]) -> ValueMismatch | None:
        if (theirs, ours) in self.paired:
            return None
        if self._baked[ours].kind == "unresolved" and not self._baked[ours].label.startswith(LOAD_FAILURE):
            return ValueMismatch("unresolved", theirs, ours)
        inner = self._inner_pairs(theirs, ours)
        if inner is None:
            return ValueMismatch("different", theirs, ours)
        found = []
        for step, their_part, our_part in inner:
            if mismatch := self.compare(their_part, our_part, own):
                found.append(dataclasses.replace(mismatch, path=step + mismatch.path))
        return min(found, key=lambda mismatch: _GRAVITY.index(mismatch.kind), default=None)

    def _inner_pairs(self, theirs: int, ours: int) -> list[tuple[str, int, int]] | None:
        """List the parts on which the answer depends; `None` if the values differ in themselves."""
        first = self._reference[theirs]
        second = self._baked[ours]
        if second.label == "staticmethod" and first.label != second.label and not self._takes_self(theirs):
            # Baking keeps a method static. Called on the class, that is the same as plain assignment.
            return [("", theirs, self._baked.function_of(ours))]
        if first.kind != second.kind:
            return None
        if first.kind == "function":
            shared = self._shared_globals(theirs, ours)
            if shared is None:
                return None
            # Glue gives a copy as closure variables what its original reads as globals.
            passed = {f"({step[1:-1]})" for step, part, _ in shared if part != ABSENT} | {f"({HOME})"}
            parts = [part for part in self._parts(theirs, ours) if part[1] != ABSENT or part[0] not in passed]
            return [*parts, *shared]
        if first.kind in ("object", "callable") and None not in (first.parts, second.parts):
            return list(self._parts(theirs, ours))
        if first.label != second.label:
            return None
        if first.kind == "module" or (first.kind == "class" and "<locals>" not in first.label):
            return []
        return list(self._parts(theirs, ours))

    def _takes_self(self, number: int) -> bool:
        code = self._reference[number].code
        return code is not None and code.first_parameter in ("self", "cls")

    def _parts(self, theirs: int, ours: int) -> Iterator[tuple[str, int, int]]:
        first = self._reference[theirs]
        second = self._baked[ours]
        if first.parts is None or second.parts is None:
            return
        their_parts = self._reference.parts(theirs)
        our_parts = self._baked.parts(ours)
        registered = {*(first.registered or ()), *(second.registered or ())}
        for step, other in self.rekeyed(theirs, ours).items():
            if other in our_parts:
                our_parts[step] = our_parts.pop(other)
        if first.kind == "function" and "(__class__)" not in their_parts:
            # Python adds this cell to whatever mentions `super` inside a class, as a copied method may.
            our_parts.pop("(__class__)", None)
        for step in {**their_parts, **our_parts}:
            if step in registered and (step in their_parts) != (step in our_parts):
                continue
            # Baked source gives a patch the marks that a decorator had set on the original.
            if step in their_parts or first.kind != "function" or not step.startswith("."):
                yield step, their_parts.get(step, ABSENT), our_parts.get(step, ABSENT)

    def _shared_globals(self, theirs: int, ours: int) -> list[tuple[str, int, int]] | None:
        """Pair the globals of a function and of its copy; `None` if the second is neither it nor a copy."""
        original = self._reference[theirs].code
        copy = self._baked[ours].code
        assert original is not None and copy is not None
        if (original.digest, original.home) == (copy.digest, copy.home):
            return []
        if original.reads is None or copy.reads is None:
            return None
        seen = dict(copy.reads)
        for step, part in self._baked.parts(ours).items():
            if step.startswith("(") and step not in self._reference.parts(theirs):
                seen[step[1:-1]] = part
        home = self._baked[seen.get(HOME, ABSENT)]
        is_at_home = (home.kind, home.label) == ("module", original.home)
        names = self._texts.shared_globals(original, copy, [HOME] * is_at_home)
        if names is None:
            return None
        if original.home == copy.home:
            names = [(name, other) for name, other in names if name != other]
        return [
            (f"<{name}>", original.reads.get(name, ABSENT), seen.get(other, ABSENT)) for name, other in names
        ]


def _code_keys(side: SnapshotView, table: int) -> dict[str, int]:
    """Give the keys of a dict, or the members of a set, that are code. Each is under its entry's step."""
    parts = side.parts(table)
    if side[table].label in ("set", "frozenset"):
        return {step: part for step, part in parts.items() if side.is_code(part)}
    return {step.removeprefix(_KEY): part for step, part in parts.items() if step.startswith(_KEY)}
