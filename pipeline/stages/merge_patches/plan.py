"""From a variant's manifests to a plan, for the baker and for the monkey-patching applier."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ... import files, patches
from ...errors import InputError, KilnError, Problem
from ...patches import Baked, Patch, Plan, SourceIndex
from ...patches.applying import journal
from ...patches.drift.lock import SUFFIX as LOCK_SUFFIX
from ...patches.manifest import read_manifests
from ..protocol import StageContext
from .drift import check_drift

_MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")


@dataclass
class PatchSet:
    """A variant's patches, with the source that they name."""

    context: StageContext
    manifests: dict[files.InputFile, list[Patch]]
    index: SourceIndex

    def plan(self, subset: Iterable[Patch] | None = None) -> Plan:
        every = (patch for listed in self.manifests.values() for patch in listed)
        return patches.plan_patches(
            every if subset is None else subset,
            self.index,
            flags=self.context.variant.flags,
            flags_from=self.context.variant.flags_from,
            allow_packages=self.context.setting("merge_patches.allow_packages"),
        )


def read_patch_set(context: StageContext) -> PatchSet:
    manifests = _manifest_files(context)
    listed = dict(zip(manifests, read_manifests(manifests), strict=True))
    return PatchSet(
        context, listed, SourceIndex(context.import_roots(), journal.originals(context.project.root))
    )


def _manifest_files(context: StageContext) -> list[files.InputFile]:
    """A glob also matches the locks, and a folder may hold the patches' code as well."""
    project, specs = context.project, context.variant.patches
    # Once for all, so that every path that matches nothing is in one error.
    project.expand(specs, key="variant.patches")
    found: dict[files.InputFile, None] = {}
    for spec in specs:
        matches = [
            each for each in project.expand([spec], key="variant.patches") if each.path.suffix != LOCK_SUFFIX
        ]
        if files.is_dir(project.resolve(spec)):
            matches = [each for each in matches if each.path.suffix.lower() in _MANIFEST_SUFFIXES]
        if not matches:
            raise InputError(
                Problem(f"variant.patches: '{spec}' holds no manifest", fix="Name a YAML or JSON file.")
            )
        found |= dict.fromkeys(each for each in matches if each.path not in {known.path for known in found})
    return list(found)


def monkey_plan(context: StageContext) -> dict[str, Any]:
    """The patches that `merge_patches` will bake, for the probe's `monkey.apply`."""
    patch_set = read_patch_set(context)
    plan, skip = patch_set.plan(), context.setting("merge_patches.on_error") == "skip"
    # Only baking shows some failures, and which of the inactive patches an adaptor registers.
    baked = patches.bake(plan) if skip or plan.failures or plan.inactive else None
    if baked and baked.failures and not skip:
        raise KilnError(*(each.problem for each in baked.failures), *upstream_changes(context))
    return resolved_plan(plan, baked)


def upstream_changes(context: StageContext) -> list[Problem]:
    """For a build that stops before `merge_patches`, where they are the likely cause."""
    patch_set = read_patch_set(context)
    return [Problem(each) for each in check_drift(patch_set.manifests, patch_set.index).messages()]


def resolved_plan(plan: Plan, baked: Baked | None = None) -> dict[str, Any]:
    """An applier's plan that has each definition as the source gives it, and each patch's `number`."""
    baked = baked or Baked()
    failed = {each.number for each in baked.failures}
    retired = {number for number, each in enumerate(baked.records) if each.retired}
    steps = [step for step in plan.steps if step.number not in failed]
    result = applier_plan((step.patch for step in steps), plan.flags, plan.flags_from)
    for record, step in zip(result["patches"], steps, strict=True):
        record.update(
            number=step.number,
            definition=[step.target.module, step.target.qualname],
            home=step.code.module,
            retired=step.number in retired,
        )
    return result


def applier_plan(listed: Iterable[Patch], flags: Mapping[str, Any], flags_from: str | None) -> dict[str, Any]:
    """What the probe's `monkey.apply` takes."""
    records = [
        {
            "target": patch.target,
            "patch": patch.patch,
            "kind": patch.kind,
            "when": patch.when and patch.when.to_json(),
            "force": patch.force,
        }
        for patch in listed
    ]
    return {"flags": dict(flags), "flags_from": flags_from, "patches": records}
