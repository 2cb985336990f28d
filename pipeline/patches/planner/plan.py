"""A patch set with its targets found, its conditions folded and its replacements ranked."""

from __future__ import annotations

import ast
import functools
import re
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ...errors import Problem
from ...pysource.bindings import is_main_guard, position
from ...pysource.definition import Definition, Key, TableEntry
from ...pysource.index import SourceIndex
from ...pysource.source import Source, SourceError
from ..conditions.assumptions import Assumptions
from ..conditions.condition import Condition
from ..patch import Patch


@dataclass(frozen=True)
class Failure:
    """A patch that cannot be honoured."""

    patch: Patch
    problem: Problem
    number: int
    """The patch's place in the list that was planned."""

    @classmethod
    def from_error(cls, number: int, patch: Patch, error: SourceError) -> Failure:
        """Return the failure of a patch, with the error's message at the patch's line."""
        return cls(patch, patch.problem(error.message, error.fix), number)


@dataclass(frozen=True)
class ImportPath:
    """How baked code gets at an object: a module to import, and attributes of it."""

    source: Source
    path: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.source.name}:{'.'.join(self.path)}"


@dataclass(frozen=True, eq=False)
class PlanStep:
    """A patch whose target and code were found."""

    number: int
    """Its place in the list that was planned."""
    patch: Patch
    target: Definition
    code: Definition
    reference: ImportPath
    """How baked source imports the code."""
    holds: bool | Condition
    """What the flags decide, or what is left to ask at each call."""

    @property
    def condition(self) -> Condition | None:
        """What is left to ask at each call, if anything."""
        if isinstance(self.holds, bool):
            return None
        return self.holds


@dataclass(frozen=True)
class EditStep:
    """An `edit` patch that fits its target, or whose condition is false."""

    number: int
    patch: Patch
    target: Definition
    holds: bool | Condition


@dataclass(eq=False)
class PatchSite:
    """A definition, with the patches that can take effect on it."""

    target: Definition
    replacements: list[PlanStep]
    """Best first, down to the first that always holds."""
    wrappers: list[PlanStep]
    """Innermost first."""
    copied: PatchSite | None = None
    """The site whose original this one saves under a new name, as `K.old_m = K.m` does."""

    @property
    def steps(self) -> list[PlanStep]:
        """The replacements, then the wrappers."""
        return [*self.replacements, *self.wrappers]

    @functools.cached_property
    def statement(self) -> ast.stmt | None:
        """The top-level statement that the patches follow; `None` in a module that has none."""
        if self.target.after:
            return self.target.after
        source = self.target.source
        path = self.target.path
        statements = [binding.statement for binding in source.scope.names.get(path[0], ())]
        for end in range(2, len(path) + 1):
            statements += source.scope.attributes.get(path[:end], ())
        if not statements or (self.target.kind == "missing" and not self.is_member):
            statements = [statement for statement in source.tree.body if not is_main_guard(statement)]
        if self.copied and self.copied.target.source is source and self.copied.statement:
            statements.append(self.copied.statement)
        return max(statements, key=position, default=None)

    @property
    def is_member(self) -> bool:
        """Whether the target is in a class, and not a global."""
        return len(self.target.path) > 1

    @property
    def entry(self) -> TableEntry | None:
        """The target, if it is an entry of a table. It then counts as a member too."""
        return self.target if isinstance(self.target, TableEntry) else None

    @property
    def owner_key(self) -> Key:
        """The key of the class or module that holds the target."""
        return self.target.module, self.target.path[:-1]

    @property
    def routed(self) -> bool:
        """Whether the flags choose among its patches at each call."""
        return any(step.condition for step in self.steps)

    @property
    def uses_original(self) -> bool:
        """Whether the original can still run, since no replacement always holds."""
        return not self.replacements or self.replacements[-1].condition is not None

    @property
    def wraps_original(self) -> bool:
        """Whether a wrapper may be given the original, and not a replacement."""
        return bool(self.wrappers) and self.uses_original


@dataclass
class Plan:
    """What `plan_patches` has found out about a patch set, and what `bake` works from."""

    index: SourceIndex
    patches: list[Patch]
    flags: Mapping[str, object]
    flags_from: str | None
    assume: Mapping[str, object] = field(default_factory=dict)
    """What the names that conditions import are, or return when they are called."""
    has_patcher: bool = False
    """Whether the port's own patching code will judge the bake, so that the build need not warn of doubts."""
    steps: list[PlanStep] = field(default_factory=list)
    """Every patch that has not failed, in listed order, whether it takes effect or not; but for the edits."""
    edits: list[EditStep] = field(default_factory=list)
    """They are made in the source that `index` shows."""
    unedited: dict[str, Source] = field(default_factory=dict)
    """Each module that has edits, as it was."""
    sites: dict[Key, PatchSite] = field(default_factory=dict)
    inactive: dict[int, str] = field(default_factory=dict)
    """Why a patch takes no effect, by its number."""
    repeats: dict[int, int] = field(default_factory=dict)
    """For a replacement that is listed again, perhaps under another name of its target: its first number."""
    references: dict[str, ImportPath] = field(default_factory=dict)
    """`flags_from` and the names that conditions import, where a routed patch needs them."""
    failures: list[Failure] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)

    @functools.cached_property
    def assumptions(self) -> Assumptions:
        """`assume`, with its names followed to their definitions."""
        return Assumptions(self.assume, self.index)


def original_name(target: Definition) -> str:
    """Return the global that keeps a target's original. The run-time support looks for the same name."""
    name = "__".join(target.path)
    if not name.isidentifier():
        # Keys that differ only in punctuation must not share a name.
        words = re.findall(r"[A-Za-z0-9]+", name)
        name = "_".join([*words, f"{zlib.crc32(name.encode()):x}"])
    return f"_kiln_original_{name}"


def steps_by_target(steps: Iterable[PlanStep]) -> dict[Key, list[PlanStep]]:
    """Group steps by the definition that they patch, keeping their order."""
    groups: dict[Key, list[PlanStep]] = {}
    for step in steps:
        groups.setdefault(step.target.key, []).append(step)
    return groups
