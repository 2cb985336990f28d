"""Put mismatches in words: the name, both answers, and the records of the manifest."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ....formats.bindings import ABSENT
from ....formats.patches import BindingDifference
from ...results import Record
from .snapshots import Slot, SnapshotView
from .walk import NameMismatch

_MOST_LAYERS = 12
_MOST_TEXT = 120


class DifferenceWriter:
    """Words the mismatches between two snapshots, whose targets are those of `records`."""

    def __init__(self, reference: SnapshotView, baked: SnapshotView, records: Sequence[Record]) -> None:
        self._reference = reference
        self._baked = baked
        self._records = records

    def differences(self, mismatches: Iterable[NameMismatch]) -> list[BindingDifference]:
        """Give one difference for all the names that have the same two answers."""
        groups: dict[object, list[NameMismatch]] = {}
        for found in mismatches:
            pair = found.pair
            key: object = pair.name
            if found.cause is not None:
                key = found.cause
            elif self._reference.is_code(pair.theirs) or self._baked.is_code(pair.ours):
                key = found.kind, pair.theirs, pair.ours
            groups.setdefault(key, []).append(found)
        return [self._difference(group) for group in groups.values()]

    def _difference(self, group: list[NameMismatch]) -> BindingDifference:
        first, *others = sorted(group, key=lambda found: found.pair.our_slot not in self._baked.targets)
        pair = first.pair
        theirs = self._answer(self._reference, pair.theirs)
        ours = self._answer(self._baked, pair.ours)
        mismatch = first.mismatch
        if first.cause is not None:
            theirs = f"a member of {self._reference[first.cause].label}, which is older than the patches"
            ours = "what the patched `__init_subclass__` of its base makes of it"
        elif mismatch is None:
            ours = self._answer(self._baked, self._baked.was(*pair.our_slot) or ABSENT)
            ours += ", until the port's own code patches it"
        elif mismatch.path and (theirs == ours or not self._reference.is_code(mismatch.theirs)):
            theirs += f", whose {mismatch.path} is {self._answer(self._reference, mismatch.theirs)}"
            ours += f", whose {mismatch.path} is {self._answer(self._baked, mismatch.ours)}"
        elif theirs == ours:
            ours += ", with other code"
        return BindingDifference(
            name=pair.name,
            kind=first.kind,
            patcher=theirs,
            baked=ours,
            records=self._places(first),
            also=[found.pair.name for found in others],
        )

    def _places(self, found: NameMismatch) -> list[str]:
        """Find the records whose target is this name, or else those whose original or patch it holds."""
        pair = found.pair
        theirs = {pair.theirs}
        ours = {pair.ours}
        if found.mismatch:
            theirs.add(found.mismatch.theirs)
            ours.add(found.mismatch.ours)
        numbers = _targets_at(self._reference, pair.their_slot) | _targets_at(self._baked, pair.our_slot)
        if not numbers:
            numbers = _targets_with(self._reference, theirs) | _targets_with(self._baked, ours)
        return list(dict.fromkeys(self._records[number].patch.place for number in sorted(numbers)))

    def _answer(self, side: SnapshotView, number: int) -> str:
        """Name a value with what it wraps, outermost first."""
        layers = [self._name(side, layer) for layer in side.layers(number)]
        if len(layers) > _MOST_LAYERS:
            layers[_MOST_LAYERS:] = ["more"]
        return " around ".join(layers)

    def _name(self, side: SnapshotView, number: int) -> str:
        value = side[number]
        match value.kind:
            case "table" if value.parts is not None:
                return f"a {value.label} of {len(value.parts)}"
            case "table" | "object" | "callable" | "adapter":
                return f"a {value.label}"
            case "module" | "stub":
                return f"the {value.kind} {value.label}"
            case "data" if len(value.label) > _MOST_TEXT:
                return f"{value.label[:_MOST_TEXT]}..."
        if side is self._baked and value.code:
            for record in self._records:
                first, last = record.function or (0, 0)
                if first <= value.code.line <= last and value.code.file.endswith(f"/{record.file}"):
                    return f"a copy of {record.patch.patch}"
        return value.label


def _targets_at(side: SnapshotView, slot: Slot) -> set[int]:
    targets = enumerate(side.snapshot.targets)
    return {number for number, target in targets if target and (target.holder, target.step) == slot}


def _targets_with(side: SnapshotView, values: set[int]) -> set[int]:
    code = set(filter(side.is_code, values))
    found = set()
    for number, target in enumerate(side.snapshot.targets):
        if target is not None:
            held = (target.value, side.was(target.holder, target.step))
            if not code.isdisjoint(side.function_of(value) for value in held if value is not None):
                found.add(number)
    return found
