"""Turn patches into a plan: find each target and patch, fold each condition, and collect what fails."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterable, Mapping

from ...errors import InputError, Problem, suggest
from ...memory import without_collection
from ...pysource.definition import Definition
from ...pysource.index import SourceIndex
from ...pysource.source import SourceError, with_parents
from ..conditions.condition import Condition
from ..patch import Patch
from .edited_source import edited_index
from .plan import EditStep, Failure, ImportPath, Plan, PlanStep
from .precedence import rank
from .targets import find_target, remark_on, resolve_target, settle_missing_targets


@without_collection()
def plan_patches(
    patches: Iterable[Patch],
    index: SourceIndex,
    *,
    flags: Mapping[str, object] | None = None,
    flags_from: str | None = None,
    allow_packages: Collection[str] = (),
    assume: Mapping[str, object] | None = None,
    has_patcher: bool = False,
) -> Plan:
    """Find what each patch means in the source, and which patches can take effect under the flags.

    It never raises for a bad patch: each one is in `failures`, and the rest is planned without it.
    `assume` decides names that conditions import. `has_patcher` says that the port's own patching code will
    judge the bake, which then does not warn of what only that code can settle.
    """
    plan = Plan(index, list(patches), dict(flags or {}), flags_from, dict(assume or {}), has_patcher)
    for number, patch in sorted(enumerate(plan.patches), key=lambda pair: pair[1].kind != "edit"):
        try:
            if patch.kind == "edit":
                _edit(plan, number, patch, allow_packages)
            else:
                plan.steps.append(_resolve(plan, number, patch, allow_packages))
        except SourceError as error:
            plan.failures.append(Failure.from_error(number, patch, error))
    settle_missing_targets(plan)
    rank(plan)
    _warn_of_hidden_edits(plan)
    _warn_of_unread_flags(plan)
    uses = [use for patch in plan.patches if patch.when for use in patch.when.imported_uses]
    plan.warnings += plan.assumptions.problems(uses)
    plan.failures.sort(key=lambda failure: failure.number)
    return plan


def plan_without(plan: Plan, failures: Iterable[Failure]) -> Plan:
    """Return the plan that is left when more patches have failed. Each keeps its first failure."""
    failed: dict[int, Failure] = {}
    for failure in (*plan.failures, *failures):
        failed.setdefault(failure.number, failure)
    rest = dataclasses.replace(
        plan,
        steps=[step for step in plan.steps if step.number not in failed],
        sites={},
        inactive={},
        repeats={},
        failures=[failed[number] for number in sorted(failed)],
        warnings=[],
    )
    rank(rest)
    rest.warnings = list(dict.fromkeys([*plan.warnings, *rest.warnings]))
    return rest


def _edit(plan: Plan, number: int, patch: Patch, allowed_packages: Collection[str]) -> None:
    if patch.target_keys:
        raise SourceError("an entry of a table cannot be edited", "Name the function that it holds.")
    target = find_target(plan.index, patch, allowed_packages)
    if target.kind == "missing":
        resolve_target(plan.index, patch)
    holds = _fold(plan, patch.when)
    if holds is not False:
        plan.index = edited_index(plan, patch, target, None if holds is True else holds)
        plan.unedited.setdefault(target.module, target.source)
    plan.edits.append(EditStep(number, patch, target, holds))


def _warn_of_hidden_edits(plan: Plan) -> None:
    for edit in plan.edits:
        site = plan.sites.get(edit.target.key)
        if edit.holds is not False and site is not None and not site.uses_original:
            winner = site.replacements[-1].patch.label
            plan.warnings.append(edit.patch.problem(f"its edits are made in code that {winner} replaces"))


def _resolve(plan: Plan, number: int, patch: Patch, allowed_packages: Collection[str]) -> PlanStep:
    target = find_target(plan.index, patch, allowed_packages)
    try:
        code, reference = _find_code(plan.index, patch.patch)
    except SourceError as error:
        raise SourceError(f"the patch {patch.patch} was not found: {error.message}", error.fix) from None
    if code.leads_through(target.key):
        raise SourceError(f"the patch {patch.patch} is the target itself")
    if note := remark_on(patch, target):
        plan.warnings.append(patch.problem(note))
    for module in patch.retires:
        if plan.index.finder.file_of(module) is None:
            raise SourceError(f"`retires` names {module}, whose source was not found")
    if code.kind == "opaque":
        plan.warnings.append(patch.problem(f"{patch.patch} has no Python source, so it is not checked"))
    return PlanStep(number, patch, target, code, reference, _fold(plan, patch.when))


def _find_code(index: SourceIndex, name: str) -> tuple[Definition, ImportPath]:
    code = index.resolve(name)
    source, path = index.split(name)
    if not path:
        raise SourceError("it is a module")
    if code.kind not in ("opaque", "module") and source.name in with_parents(code.module):
        # A re-export through a parent package adds nothing to importing the definition's own module.
        return code, ImportPath(code.source, code.path)
    return code, ImportPath(source, path)


def _fold(plan: Plan, when: Condition | None) -> bool | Condition:
    if when is None:
        return True
    unknown = sorted(when.flag_names - set(plan.flags))
    if unknown and not plan.flags_from:
        fix = (
            suggest(unknown[0], plan.flags, most=0) or "Set it in variant.flags, or give variant.flags_from."
        )
        raise SourceError(f"nothing supplies the flag {', '.join(map(repr, unknown))}", fix)
    try:
        holds = when.fold(plan.flags, plan.assumptions, has_all_flags=not plan.flags_from)
    except InputError as error:
        raise SourceError(error.problems[0].message, error.problems[0].fix) from None
    if isinstance(holds, Condition):
        for name in (*holds.imports, plan.flags_from):
            if name and name not in plan.references and not name.startswith("builtins."):
                plan.references[name] = _find_for_run_time(plan, name)
    return holds


def _find_for_run_time(plan: Plan, name: str) -> ImportPath:
    is_flags_from = name == plan.flags_from
    try:
        source, path = plan.index.split(name)
        found = plan.index.resolve(name)
        if found.kind == "module" and is_flags_from:
            raise SourceError("it is a module", "Name a function that returns the flags.")
        if found.kind == "module" and found.module == name:
            # Its package has it as an attribute only once it is imported.
            source, path = found.source, ()
    except SourceError as error:
        role = "variant.flags_from" if is_flags_from else "the condition's import"
        raise SourceError(f"{role} {name} was not found: {error.message}", error.fix) from None
    return ImportPath(source, path)


def _warn_of_unread_flags(plan: Plan) -> None:
    conditions = [patch.when for patch in plan.patches if patch.when]
    if any(condition.passes_flags for condition in conditions):
        return
    read = {name for condition in conditions for name in condition.flag_names | condition.looked_up_flags}
    for name in sorted(set(plan.flags) - read):
        plan.warnings.append(
            Problem(f"no condition reads the flag '{name}'", fix=suggest(name, read, most=0))
        )
