"""Group a plan's patches by the definition that they land on, and rank them."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field
from typing import Any

from ...formats.monkey import MonkeyPatch, MonkeyPlan
from .conditions import Test, compile_condition
from .members import MISSING
from .places import Place, locate


@dataclass
class AppliedPatch:
    """A patch that can take effect."""

    index: int
    """Its place in the plan."""
    record: MonkeyPatch
    test: Test | None
    """`None` if it always holds."""
    value: Any = MISSING
    """The replacement, or the wrapper factory."""
    installed: list[object] = field(default_factory=list)
    """The replacement, or what the factory returned."""
    wrapped: list[object] = field(default_factory=list)
    """What the factory was given."""

    @property
    def wraps(self) -> bool:
        """Whether it wraps its target, and does not replace it."""
        return self.record.kind == "wrap"


@dataclass
class MonkeySite:
    """A definition, with all the patches on it."""

    place: Place
    patches: list[AppliedPatch] = field(default_factory=list)
    records: list[MonkeyPatch] = field(default_factory=list)
    """All that name it, with those that are switched off or outranked."""
    owner: Any = None
    """The module, class or table that holds it."""
    original: object = MISSING
    inherited: bool = False
    value: object = MISSING
    """What the name means once it is patched."""
    patch_modules: set[str] = field(default_factory=set)
    """The modules that the patches' code is in. What they have saved of the original is meant to stay."""
    keepers: set[str] = field(default_factory=set)
    """Those of them in which the target's own name still means the original."""

    @property
    def name(self) -> str:
        """The definition's dotted name."""
        return self.place.name

    @property
    def in_class(self) -> bool:
        """Whether it is a member of a class."""
        return len(self.place.path) > 1 and not self.place.keys

    @property
    def is_definition(self) -> bool:
        """Whether every other name for its original is meant to lead to the patch."""
        return not (self.inherited or self.place.keys or self.place.local)


def plan_sites(plan: MonkeyPlan) -> list[MonkeySite]:
    """Give each patched definition its replacements, best first, and then its wrappers."""
    found: dict[Place, MonkeySite] = {}
    for index, record in enumerate(plan.patches):
        if record.kind == "edit":
            continue
        test = compile_condition(record.when, plan)
        if test is False:
            # An adaptor may apply it all the same. Its target may be for other hardware, and not import.
            with contextlib.suppress(Exception):
                _site_of(record, found)
        elif test is True:
            _site_of(record, found).patches.append(AppliedPatch(index, record, None))
        else:
            _site_of(record, found).patches.append(AppliedPatch(index, record, test))
    for site in found.values():
        wrappers = [patch for patch in site.patches if patch.wraps]
        site.patches = _replacements(site.patches) + _without_repeats(wrappers)
    return list(found.values())


def _site_of(record: MonkeyPatch, found: dict[Place, MonkeySite]) -> MonkeySite:
    place = locate(record.target, local=record.local)
    site = found.setdefault(place, MonkeySite(place))
    site.records.append(record)
    return site


def _without_repeats(wrappers: list[AppliedPatch]) -> list[AppliedPatch]:
    """One wrapper that is listed under two names of its target is applied once."""
    kept: list[AppliedPatch] = []
    for patch in wrappers:
        record = patch.record
        twins = [other.record for other in kept if other.record.target != record.target]
        if not any((twin.patch, twin.when) == (record.patch, record.when) for twin in twins):
            kept.append(patch)
    return kept


def _replacements(patches: list[AppliedPatch]) -> list[AppliedPatch]:
    """Rank the replacements: best first, down to the first that always holds."""

    def rank(patch: AppliedPatch) -> tuple[bool, bool, int]:
        return patch.record.force, patch.record.when is not None, patch.index

    ranked = []
    for patch in sorted(patches, key=rank, reverse=True):
        if not patch.wraps:
            ranked.append(patch)
            if patch.test is None:
                break
    return ranked
