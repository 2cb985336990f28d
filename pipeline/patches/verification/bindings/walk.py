"""Go through the globals, class attributes and table entries of two processes, side by side."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

from ....formats.bindings import ABSENT, BindingQuestion
from ....pysource.source import is_foundation, is_standard, top_package
from .copies import FunctionTexts
from .snapshots import Slot, SnapshotView
from .values import ValueComparer, ValueMismatch

_HOLDERS = ("class", "table", "object")


@dataclass(frozen=True)
class NamedPair:
    """What one name leads to, under the patcher and in baked source."""

    name: str
    module: str
    """The module in which the walk has met it."""
    their_slot: Slot
    our_slot: Slot
    theirs: int
    ours: int


@dataclass(frozen=True)
class NameMismatch:
    """A name whose two answers differ."""

    pair: NamedPair
    mismatch: ValueMismatch | None
    """`None`: they agree only because the port still patches while baked source runs."""
    cause: int | None = None
    """The class that the patcher came too late for, if its members differ for that reason."""

    @property
    def kind(self) -> str:
        """The `kind` of a `BindingDifference`, or `unresolved`."""
        return self.mismatch.kind if self.mismatch else "unbaked"


class BindingWalk:
    """The comparison of two snapshots."""

    def __init__(
        self, question: BindingQuestion, reference: SnapshotView, baked: SnapshotView, texts: FunctionTexts
    ) -> None:
        self._suppliers = set(question.suppliers)
        self._patched_packages = {top_package(target.text) for target in question.targets}
        self._reference = reference
        self._baked = baked
        self._values = ValueComparer(reference, baked, texts)
        self._port = frozenset(reference.snapshot.port_packages)
        self._read_by_patches = reference.names_read_by_patches(self._port)
        self._patches = {layer for value in baked.targets.values() for layer in baked.layers(value)}
        self.pairs = list(self._walk())
        """Every name that is compared."""

    def mismatches(self) -> Iterator[NameMismatch]:
        """Yield each name that baked source binds otherwise than the patcher."""
        late_holders: set[int] = set()
        for pair in self.pairs:
            holder, step = pair.their_slot
            found = self._values.compare(pair.theirs, pair.ours)
            if found is None:
                if self._is_unbaked(pair):
                    yield NameMismatch(pair, None)
                continue
            if found.kind == "late" and not found.path and self._must_hold_original(pair):
                found = dataclasses.replace(found, kind="different")
            elif found.kind == "different" and (
                self._has_moved_to_replacement(pair) or self._is_older_than_its_decorator(pair)
            ):
                found = dataclasses.replace(found, kind="late")
            if found.kind == "late" and step.startswith((".__bases__[", ".__class__")):
                late_holders.add(holder)
            elif holder in late_holders and not self._is_patched(pair):
                # It follows from the other base, as a dataclass's `__init__` does.
                continue
            elif found.kind == "different" and self._follows_from_hook(pair, found):
                yield NameMismatch(pair, dataclasses.replace(found, kind="late"), cause=holder)
                continue
            yield NameMismatch(pair, found)

    def _walk(self) -> Iterator[NamedPair]:
        """Name each holder by the first module that has it, which is the one that has made it."""
        theirs = self._reference.snapshot.modules
        ours = self._baked.snapshot.modules
        for module in filter(ours.__contains__, theirs):
            pending = collections.deque([(module, theirs[module], ours[module])])
            while pending:
                for pair in self._parts(module, *pending.popleft()):
                    yield pair
                    if self._opens(pair):
                        self._values.paired.add((pair.theirs, pair.ours))
                        pending.append((self._holder_name(pair), pair.theirs, pair.ours))

    def _opens(self, pair: NamedPair) -> bool:
        first = self._reference[pair.theirs]
        second = self._baked[pair.ours]
        if (pair.theirs, pair.ours) in self._values.paired or None in (first.parts, second.parts):
            return False
        is_alike = first.kind == second.kind and (first.label == second.label or first.kind == "object")
        return is_alike and first.kind in _HOLDERS

    def _holder_name(self, pair: NamedPair) -> str:
        value = self._reference[pair.theirs]
        if value.kind == "class" and "<locals>" not in value.label:
            return value.label
        return pair.name

    def _parts(self, module: str, name: str, theirs: int, ours: int) -> Iterator[NamedPair]:
        their_parts = self._reference.parts(theirs)
        our_parts = self._baked.parts(ours)
        rekeyed = self._values.rekeyed(theirs, ours)
        steps = [*their_parts, *(step for step in our_parts if step not in their_parts)]
        for step in steps:
            if step in rekeyed.values():
                continue
            our_step = rekeyed.get(step, step)
            pair = NamedPair(
                name + step,
                module,
                (theirs, step),
                (ours, our_step),
                their_parts.get(step, self._reference.targets.get((theirs, step), ABSENT)),
                our_parts.get(our_step, self._baked.targets.get((ours, our_step), ABSENT)),
            )
            if self._counts(pair):
                yield pair

    def _counts(self, pair: NamedPair) -> bool:
        """Leave out what depends on which modules happen to be imported, and the patcher's own books."""
        if pair.their_slot in self._reference.targets or pair.our_slot in self._baked.targets:
            return True
        their_holder = self._reference[pair.their_slot[0]]
        our_holder = self._baked[pair.our_slot[0]]
        step = pair.their_slot[1]
        if ABSENT in (pair.theirs, pair.ours):
            is_submodule = pair.name in (self._reference[pair.theirs].label, self._baked[pair.ours].label)
            if is_submodule and "module" in (self._reference[pair.theirs].kind, self._baked[pair.ours].kind):
                return False
            if pair.theirs == ABSENT and self._adds_nothing(pair):
                return False
            if step in (*(their_holder.registered or ()), *(our_holder.registered or ())):
                return False
        if self._reference.is_code(pair.theirs) or self._baked.is_code(pair.ours):
            return True
        if their_holder.kind not in ("module", "class"):
            return self._is_setting(pair)
        if self._baked.was(*pair.our_slot) is not None and self._reference.was(*pair.their_slot) is None:
            # No record sets it, so it is a cache that some code has filled, such as `flags_from`.
            return False
        home = top_package(their_holder.label)
        if home in self._port:
            return step[1:] in self._read_by_patches
        return not is_standard(home)

    def _adds_nothing(self, pair: NamedPair) -> bool:
        """Say whether a member that only baked source has is its original's mark, or what it inherits."""
        holder, step = pair.their_slot
        originals = [old for old, new in self._reference.successors.items() if holder in new]
        known = [self._reference.parts(original).get(step) for original in originals]
        known.append(self._reference.inherited(holder, step))
        return any(value is not None and self._values.compare(value, pair.ours) is None for value in known)

    def _is_setting(self, pair: NamedPair) -> bool:
        """Say whether data in a table or an object counts. Most of it is caches, clocks and addresses."""
        value = self._reference[pair.theirs]
        package = top_package(pair.module)
        if value.kind == "object" and {package, top_package(value.label)} <= self._suppliers:
            # A patcher keeps its books in objects of its own, and baked source has no such books.
            return False
        if ABSENT not in (pair.theirs, pair.ours) and value.kind != "data":
            return True
        if package not in self._patched_packages or package in self._suppliers:
            return False
        return not is_foundation(package) or self._reference.was(*pair.their_slot) not in (None, ABSENT)

    def _follows_from_hook(self, pair: NamedPair, found: ValueMismatch) -> bool:
        """Say whether a member differs as its class was made before its base's hook was patched."""
        if self._is_patched(pair) and not found.path:
            return False
        if self._is_patched(pair) and found.theirs not in self._reference.successors:
            return False
        return self._reference.has_patched_subclass_hook(pair.their_slot[0])

    def _has_moved_to_replacement(self, pair: NamedPair) -> bool:
        """Say whether a member was patched before its class was replaced. Baking patches the new class."""
        holder, step = pair.their_slot
        if self._reference.was(holder, step) is None or self._baked.was(*pair.our_slot) not in (None, ABSENT):
            return False
        heirs = self._reference.successors.get(holder, ())
        return any(self._reference.targets.get((heir, step)) == pair.theirs for heir in heirs)

    def _is_older_than_its_decorator(self, pair: NamedPair) -> bool:
        """Say whether a patch has made this value in baked source, where its module met the original."""
        if self._is_patched(pair):
            return False
        module = self._reference.snapshot.modules[pair.module]
        at_import = self._reference.parts(module) | (self._reference[module].before or {})
        in_baked = self._baked.parts(self._baked.snapshot.modules[pair.module])
        return any(
            self._baked.is_made_by(pair.ours, in_baked.get(step, ABSENT))
            and not self._reference.is_made_by(pair.theirs, patch)
            for step, original in at_import.items()
            for patch in self._reference.successors.get(original, ())
        )

    def _is_patched(self, pair: NamedPair) -> bool:
        return self._reference.was(*pair.their_slot) is not None or pair.our_slot in self._baked.targets

    def _must_hold_original(self, pair: NamedPair) -> bool:
        """Say whether the patcher has meant the original here, and has not merely missed a reference."""
        if self._is_patched(pair) or self._reference[pair.theirs].label == pair.name:
            return True
        # Its patch calls it by this name.
        for successor in self._reference.successors[pair.theirs]:
            for layer in self._reference.layers(successor):
                code = self._reference[layer].code
                if code and pair.name in (f"{code.home}.{name}" for name in code.reads or ()):
                    return top_package(code.home) in self._port
        return False

    def _is_unbaked(self, pair: NamedPair) -> bool:
        """Say whether code was assigned here as baked source ran, though no record asks for it."""
        old = self._baked.was(*pair.our_slot)
        holder = self._baked[pair.our_slot[0]]
        if old is None or pair.our_slot in self._baked.targets or pair.ours in self._patches:
            return False
        home = top_package(holder.label if holder.kind == "class" else pair.module)
        if home in self._port or not self._baked.is_code(pair.ours):
            return False
        layers = [self._baked[layer] for layer in self._baked.layers(pair.ours)]
        is_port_code = any(top_package(layer.label) in self._suppliers - {home} for layer in layers)
        if holder.kind not in ("module", "class"):
            return is_port_code and self._baked.is_code(old)
        if old == ABSENT:
            return is_port_code
        # Other libraries patch themselves and each other as they load, whoever imports them.
        return self._baked.is_code(old) and (is_port_code or home in self._patched_packages)
