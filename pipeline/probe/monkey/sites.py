"""Group a plan's patches by the definition that they land on, and rank them."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from ..lookup import load
from .conditions import Test, compile_test
from .members import MISSING


@dataclass
class Applied:
    """A patch that can take effect."""

    index: int
    """Its place in the plan."""
    record: Mapping[str, Any]
    test: Test | None
    value: Any = MISSING
    """The replacement, or the wrapper factory."""
    installed: list[Any] = field(default_factory=list)
    """The replacement, or what the factory returned."""
    wrapped: list[Any] = field(default_factory=list)
    """What the factory was given."""

    @property
    def wraps(self) -> bool:
        return bool(self.record["kind"] == "wrap")


@dataclass
class Site:
    """A definition, with all the patches on it."""

    module: str
    path: tuple[str, ...]
    patches: list[Applied] = field(default_factory=list)
    owner: Any = None
    original: Any = MISSING
    inherited: bool = False
    value: Any = MISSING
    savers: set[str] = field(default_factory=set)
    """The patches' own modules, in which the target's name still means the original."""

    @property
    def name(self) -> str:
        return ".".join((self.module, *self.path))


def plan_sites(plan: Mapping[str, Any]) -> list[Site]:
    found: dict[tuple[str, tuple[str, ...]], Site] = {}
    for index, record in enumerate(plan["patches"]):
        test = compile_test(record.get("when"), plan.get("flags") or {}, plan.get("flags_from"))
        if test is not False:
            key = _definition(record)
            patch = Applied(index, record, None if test is True else test)
            found.setdefault(key, Site(*key)).patches.append(patch)
        elif record.get("retired"):
            # An adaptor will apply it although it is switched off, so its original has to be put back.
            key = _definition(record)
            found.setdefault(key, Site(*key))
    for site in found.values():
        site.patches = _replacements(site.patches) + [each for each in site.patches if each.wraps]
        own = [patch.record for patch in site.patches]
        names = {site.name, *(record["target"] for record in own)}
        for record in plan["patches"]:
            if record["target"] in names or ".".join(record.get("definition") or ()) == site.name:
                site.savers.add(record.get("home") or record["patch"].rpartition(".")[0])
    return list(found.values())


def _replacements(patches: list[Applied]) -> list[Applied]:
    """Best first, down to the first that always holds."""

    def rank(patch: Applied) -> tuple[bool, bool, int]:
        return bool(patch.record.get("force")), patch.record.get("when") is not None, patch.index

    ranked = sorted((each for each in patches if not each.wraps), key=rank, reverse=True)
    return ranked[: next((place + 1 for place, each in enumerate(ranked) if each.test is None), None)]


def split_module(dotted: str) -> tuple[ModuleType, tuple[str, ...]]:
    """The longest leading part that is a module, and the names after it."""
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


def _definition(record: Mapping[str, Any]) -> tuple[str, tuple[str, ...]]:
    if record.get("definition"):
        name, qualified = record["definition"]
        return name, tuple(qualified.split("."))
    module, (first, *rest) = split_module(record["target"])
    value = getattr(module, first, None)
    home, name = sys.modules.get(getattr(value, "__module__", "")), getattr(value, "__name__", "")
    if home is not None and getattr(home, name, MISSING) is value:
        return home.__name__, (name, *rest)
    return module.__name__, (first, *rest)
