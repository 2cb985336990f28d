"""A patch set with its targets found, its conditions folded and its replacements ranked."""

from __future__ import annotations

import ast
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...errors import Problem
from ...pysource.bindings import is_main_guard, position
from ...pysource.definition import Definition, Key
from ...pysource.index import SourceIndex
from ...pysource.source import Source
from ..conditions.condition import Condition
from ..patch import Patch


@dataclass(frozen=True)
class Failure:
    """A patch that cannot be honoured."""

    patch: Patch
    problem: Problem
    number: int
    """The patch's place in the list that was planned."""


@dataclass(frozen=True)
class Reference:
    """How baked code gets at an object: a module to import, and attributes of it."""

    source: Source
    path: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.source.name}:{'.'.join(self.path)}"


@dataclass(frozen=True, eq=False)
class Step:
    """A patch whose target and code were found."""

    number: int
    """Its place in the list that was planned."""
    patch: Patch
    target: Definition
    code: Definition
    reference: Reference
    holds: bool | Condition
    """What the flags decide, or what is left to ask at each call."""

    @property
    def condition(self) -> Condition | None:
        return None if isinstance(self.holds, bool) else self.holds


@dataclass(eq=False)
class Site:
    """A definition, with the patches that can take effect on it."""

    target: Definition
    replacements: list[Step]
    """Best first, down to the first that always holds."""
    wrappers: list[Step]
    """Innermost first."""

    @property
    def steps(self) -> list[Step]:
        return [*self.replacements, *self.wrappers]

    @functools.cached_property
    def statement(self) -> ast.stmt | None:
        """The top-level statement that the patches follow; `None` in a module that has none."""
        source, path = self.target.source, self.target.path
        binding = [each.statement for each in source.scope.names.get(path[0], ())]
        for end in range(2, len(path) + 1):
            binding += source.scope.attributes.get(path[:end], ())
        if not binding or (self.target.kind == "missing" and len(path) == 1):
            binding = [each for each in source.tree.body if not is_main_guard(each)]
        return max(binding, key=position, default=None)

    @property
    def routed(self) -> bool:
        return any(step.condition for step in self.steps)

    @property
    def uses_original(self) -> bool:
        return not self.replacements or self.replacements[-1].condition is not None


@dataclass
class Plan:
    index: SourceIndex
    patches: list[Patch]
    flags: Mapping[str, Any]
    flags_from: str | None
    steps: list[Step] = field(default_factory=list)
    """Every patch that has not failed, in listed order, whether it takes effect or not."""
    sites: dict[Key, Site] = field(default_factory=dict)
    inactive: dict[int, str] = field(default_factory=dict)
    """Why a patch takes no effect, by its number."""
    references: dict[str, Reference] = field(default_factory=dict)
    """`flags_from` and the names that conditions import, where a routed patch needs them."""
    failures: list[Failure] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)


def problem(patch: Patch, message: str, fix: str | None = None) -> Problem:
    """A message about a patch, at its line of the manifest."""
    return Problem(f"{patch.target}: {message}", patch.manifest or None, patch.line, fix)


def place_of(patch: Patch) -> str:
    return ":".join(str(part) for part in (patch.manifest, patch.line) if part)
