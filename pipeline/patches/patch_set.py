"""A variant's patches, with the source that they name and the flags that decide them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from .. import files
from ..errors import InputError, Problem
from ..formats.lock import LOCK_SUFFIX
from ..pysource.index import SourceIndex
from .manifest import read_manifests
from .patch import Patch
from .planner.plan import Plan
from .planner.resolution import plan_patches

_MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")
_KEY = "variant.patches"


@dataclass(kw_only=True)
class PatchSet:
    """The records of some manifests, with all that is needed to plan them."""

    manifests: dict[files.InputFile, list[Patch]]
    index: SourceIndex
    flags: Mapping[str, object] = field(default_factory=dict)
    flags_from: str | None = None
    assume: Mapping[str, object] = field(default_factory=dict)
    has_patcher: bool = False
    """Whether the bake is held to the port's own patching, which settles what a manifest leaves open."""
    allow_packages: Sequence[str] = ()

    @property
    def patches(self) -> list[Patch]:
        """The records of all the manifests, in listed order."""
        return [patch for listed in self.manifests.values() for patch in listed]

    def plan(self, subset: Iterable[Patch] | None = None) -> Plan:
        """Find the targets, fold the conditions and rank the replacements, of all the patches or of some."""
        if subset is None:
            subset = self.patches
        return plan_patches(
            subset,
            self.index,
            flags=self.flags,
            flags_from=self.flags_from,
            assume=self.assume,
            has_patcher=self.has_patcher,
            allow_packages=self.allow_packages,
        )


def load_manifests(project: files.Project, specs: Sequence[str]) -> dict[files.InputFile, list[Patch]]:
    """Read the manifests that some files, folders and globs name, each once and in listed order."""
    # Once for all, so that every path that matches nothing is in one error.
    project.expand(specs, key=_KEY)
    by_path = {}
    for spec in specs:
        for manifest in _manifests_named(project, spec):
            if manifest.path not in by_path:
                by_path[manifest.path] = manifest
    manifests = list(by_path.values())
    return dict(zip(manifests, read_manifests(manifests), strict=True))


def _manifests_named(project: files.Project, spec: str) -> list[files.InputFile]:
    # A glob also matches the locks, and a folder may hold the patches' code as well.
    matches = [file for file in project.expand([spec], key=_KEY) if file.path.suffix != LOCK_SUFFIX]
    if files.is_dir(project.resolve(spec)):
        matches = [file for file in matches if file.path.suffix.lower() in _MANIFEST_SUFFIXES]
    if not matches:
        raise InputError(Problem(f"{_KEY}: '{spec}' holds no manifest", fix="Name a YAML or JSON file."))
    return matches
