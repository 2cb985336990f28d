"""Group a plan's patches by the definition that they land on, and rank them."""

from __future__ import annotations

import importlib
import sys
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from ...formats.monkey import MonkeyPatch, MonkeyPlan
from ..lookup import load
from .conditions import Test, compile_condition
from .members import MISSING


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

    module: str
    path: tuple[str, ...]
    patches: list[AppliedPatch] = field(default_factory=list)
    owner: object = None
    """The module or class that holds it."""
    original: object = MISSING
    inherited: bool = False
    value: object = MISSING
    """What the name means once it is patched."""
    savers: set[str] = field(default_factory=set)
    """The patches' own modules, in which the target's name still means the original."""

    @property
    def name(self) -> str:
        """The definition's dotted name."""
        return ".".join((self.module, *self.path))

    @property
    def in_class(self) -> bool:
        """Whether it is a member of a class, and no global."""
        return len(self.path) > 1


def plan_sites(plan: MonkeyPlan) -> list[MonkeySite]:
    """Give each patched definition its replacements, best first, and then its wrappers."""
    found: dict[tuple[str, tuple[str, ...]], MonkeySite] = {}
    for index, record in enumerate(plan.patches):
        test = compile_condition(record.when, plan.flags, plan.flags_from)
        # An adaptor applies a retired patch although it is switched off, so its original has to be put back.
        if test is False and not record.retired:
            continue
        key = _definition(record)
        site = found.setdefault(key, MonkeySite(*key))
        if test is True:
            site.patches.append(AppliedPatch(index, record, None))
        elif test is not False:
            site.patches.append(AppliedPatch(index, record, test))
    for site in found.values():
        wrappers = [patch for patch in site.patches if patch.wraps]
        site.patches = _replacements(site.patches) + wrappers
        site.savers = _savers(site, plan)
    return list(found.values())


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


def _savers(site: MonkeySite, plan: MonkeyPlan) -> set[str]:
    """Find the modules of all the patches on a definition, whether they take effect or not."""
    names = {site.name, *(patch.record.target for patch in site.patches)}
    return {
        record.home or record.patch.rpartition(".")[0]
        for record in plan.patches
        if record.target in names or ".".join(record.definition or ()) == site.name
    }


def split_module(dotted: str) -> tuple[ModuleType, tuple[str, ...]]:
    """Import the longest leading part that is a module, and return it with the names after it."""
    first, *rest = dotted.split(".")
    module = load(first, dotted)
    while len(rest) > 1 and hasattr(module, "__path__"):
        child = f"{module.__name__}.{rest[0]}"
        try:
            module = importlib.import_module(child)
        except ModuleNotFoundError as error:
            if error.name != child:
                raise
            break
        rest.pop(0)
    while len(rest) > 1 and isinstance(getattr(module, rest[0], None), ModuleType):
        module = getattr(module, rest.pop(0))
    return module, tuple(rest)


def _definition(record: MonkeyPatch) -> tuple[str, tuple[str, ...]]:
    """Find the module and the path of a target: from the plan, or else in the running process."""
    if record.definition:
        module_name, qualified = record.definition
        return module_name, tuple(qualified.split("."))
    module, (first, *rest) = split_module(record.target)
    value = getattr(module, first, None)
    home = sys.modules.get(getattr(value, "__module__", ""))
    name = getattr(value, "__name__", "")
    if home is not None and getattr(home, name, MISSING) is value:
        return home.__name__, (name, *rest)
    return module.__name__, (first, *rest)
