"""Turn patches into a plan: find each target and patch, fold each condition, and collect what fails."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ...errors import InputError, Problem, nearest
from ...memory import without_collection
from ...pysource import classes
from ...pysource.definition import Definition, Key, Missing
from ...pysource.index import SourceIndex
from ...pysource.source import Unbakeable, top_package, with_parents
from ..conditions.condition import Condition
from ..patch import Patch
from .plan import Failure, Plan, Reference, Step, problem
from .ranking import rank


@without_collection()
def plan_patches(
    patches: Iterable[Patch],
    index: SourceIndex,
    *,
    flags: Mapping[str, Any] | None = None,
    flags_from: str | None = None,
    allow_packages: Collection[str] = (),
) -> Plan:
    """Never raises for a bad patch: each one is in `failures`, and the rest is planned without it."""
    plan = Plan(index, list(patches), dict(flags or {}), flags_from)
    for number, patch in enumerate(plan.patches):
        try:
            plan.steps.append(_step(plan, number, patch, allow_packages))
        except Unbakeable as error:
            plan.failures.append(failure(number, patch, error))
    _check_missing_targets(plan)
    rank(plan)
    _warn_of_unread_flags(plan)
    plan.failures.sort(key=lambda each: each.number)
    return plan


def failure(number: int, patch: Patch, error: Unbakeable) -> Failure:
    return Failure(patch, problem(patch, error.message, error.fix), number)


def without(plan: Plan, failures: Iterable[Failure]) -> Plan:
    """The plan that is left when more patches have failed."""
    failed = {each.number: each for each in reversed([*plan.failures, *failures])}
    steps = [step for step in plan.steps if step.number not in failed]
    rest = dataclasses.replace(plan, steps=steps, sites={}, inactive={}, warnings=[])
    rest.failures = [failed[number] for number in sorted(failed)]
    rank(rest)
    rest.warnings = list(dict.fromkeys([*plan.warnings, *rest.warnings]))
    return rest


def _step(plan: Plan, number: int, patch: Patch, allowed: Collection[str]) -> Step:
    target = _target(plan.index, patch, allowed)
    try:
        code, reference = _code(plan.index, patch.patch)
    except Unbakeable as error:
        raise Unbakeable(f"the patch {patch.patch} was not found: {error.message}", error.fix) from None
    if code.key == target.key:
        raise Unbakeable(f"the patch {patch.patch} is the target itself")
    if code.kind == "opaque":
        plan.warnings.append(problem(patch, f"{patch.patch} has no Python source, so it is not checked"))
    return Step(number, patch, target, code, reference, _fold(plan, patch.when))


def _target(index: SourceIndex, patch: Patch, allowed: Collection[str]) -> Definition:
    try:
        target = index.resolve(patch.target)
    except Missing as error:
        target = error.place
    except Unbakeable:
        if (member := _in_missing_class(index, patch.target)) is None:
            raise
        target = member
    if target.kind == "opaque" or target.source.compiled:
        origin = "" if target.name == patch.target else f"it resolves to {target.name}, and "
        raise Unbakeable(f"{origin}it has no Python source", "Patch the Python code that uses it.")
    if target.source.shadowed:
        raise Unbakeable(f"{target.module} is imported from a compiled file, not from its Python source")
    if target.kind == "module":
        raise Unbakeable("it is a module", "Name a function, a class or a method in it.")
    package = top_package(target.module)
    if package != top_package(patch.target) and not set(allowed) & set(with_parents(target.module)):
        fix = f"To patch it there, for all its users, add '{package}' to merge_patches.allow_packages."
        raise Unbakeable(f"it resolves to {target.name}, in another package", fix)
    return target


def _in_missing_class(index: SourceIndex, name: str) -> Definition | None:
    """Another patch may create the class."""
    owner, _, last = name.rpartition(".")
    try:
        index.resolve(owner)
    except Missing as error:
        return Definition(error.place.source, (*error.place.path, last), "missing")
    except Unbakeable:
        return None
    return None


def _code(index: SourceIndex, name: str) -> tuple[Definition, Reference]:
    code = index.resolve(name)
    source, path = index.split(name)
    if not path:
        raise Unbakeable("it is a module")
    # A re-export through a parent package adds nothing to importing the definition's own module.
    direct = code.kind not in ("opaque", "module") and source.name in with_parents(code.module)
    return code, Reference(code.source, code.path) if direct else Reference(source, path)


def _fold(plan: Plan, when: Condition | None) -> bool | Condition:
    if when is None:
        return True
    unknown = [] if plan.flags_from else sorted(when.flag_names - set(plan.flags))
    if unknown:
        match = nearest(unknown[0], plan.flags)
        fix = f"Did you mean '{match}'?" if match else "Set it in variant.flags, or give variant.flags_from."
        raise Unbakeable(f"nothing supplies the flag {', '.join(map(repr, unknown))}", fix)
    try:
        holds = when.fold(plan.flags)
    except InputError as error:
        raise Unbakeable(error.problems[0].message, error.problems[0].fix) from None
    if isinstance(holds, Condition):
        for name in (*holds.imports, plan.flags_from):
            if name and name not in plan.references and not name.startswith("builtins."):
                plan.references[name] = _needed_at_run_time(plan, name)
    return holds


def _needed_at_run_time(plan: Plan, name: str) -> Reference:
    try:
        source, path = plan.index.split(name)
        if plan.index.resolve(name).kind == "module" and name == plan.flags_from:
            raise Unbakeable("it is a module", "Name a function that returns the flags.")
    except Unbakeable as error:
        role = "variant.flags_from" if name == plan.flags_from else "the condition's import"
        raise Unbakeable(f"{role} {name} was not found: {error.message}", error.fix) from None
    return Reference(source, path)


def _check_missing_targets(plan: Plan) -> None:
    """A name that the source lacks may be created, or be a member of a replacement class."""
    replacements = [step for step in plan.steps if step.patch.kind == "replace"]
    created = {step.target.key for step in replacements if step.patch.create != "no"}
    replaced: dict[Key, list[Definition]] = {}
    for step in replacements:
        if classes.class_node(code := plan.index.through_aliases(step.code)):
            replaced.setdefault(step.target.key, []).append(code)
    steps, plan.steps = plan.steps, []
    for step in steps:
        try:
            missing = step.target.kind == "missing"
            plan.steps.append(_with_missing_target(plan, step, replaced, created) if missing else step)
        except Unbakeable as error:
            plan.failures.append(failure(step.number, step.patch, error))


def _with_missing_target(plan: Plan, step: Step, replaced: classes.Replaced, created: set[Key]) -> Step:
    patch, place, index = step.patch, step.target, plan.index
    *outer, name = place.path
    owner = index.walk(Definition(place.source, (), "module"), outer)
    if owner is None:
        options = replaced.get((place.module, tuple(outer)), ())
        if not any(patch.create != "no" or classes.member(index, each, name) for each in options):
            error = _why_missing(index, patch)
            raise Unbakeable(
                error.message, error.fix or "`create` makes names, not modules or classes for them."
            )
        return dataclasses.replace(step, target=Definition(place.source, place.path, "function"))
    if outer:
        if found := classes.member(index, owner, name, replaced):
            return dataclasses.replace(step, target=found)
        if unknown := classes.ancestry(index, owner, replaced).unknown:
            message = f"'{name}' is taken to come from the base {unknown[0]}, which has no source to check"
            plan.warnings.append(problem(patch, message, _why_missing(index, patch).fix))
            return dataclasses.replace(step, target=Definition(place.source, place.path, "function"))
    if place.key not in created or (patch.create == "no" and patch.kind == "replace"):
        error = _why_missing(index, patch)
        to_create = "To add it, set `create: true`." if patch.kind == "replace" else None
        raise Unbakeable(error.message, error.fix or to_create)
    if place.file is None or place.source.replaces_itself:
        raise Unbakeable(f"{place.module} has no source of its own in which to create '{name}'")
    if patch.create == "warn" and patch.kind == "replace":
        error = _why_missing(index, patch)
        plan.warnings.append(problem(patch, f"{error.message}, so it is created", error.fix))
    return step


def _why_missing(index: SourceIndex, patch: Patch) -> Unbakeable:
    try:
        index.resolve(patch.target)
    except Unbakeable as error:
        return error
    raise AssertionError(f"{patch.target} is not missing")


def _warn_of_unread_flags(plan: Plan) -> None:
    conditions = [patch.when for patch in plan.patches if patch.when]
    if any(each.passes_flags for each in conditions):
        return
    read = {name for each in conditions for name in each.flag_names}
    for name in sorted(set(plan.flags) - read):
        match = nearest(name, read)
        fix = f"Did you mean '{match}'?" if match else None
        plan.warnings.append(Problem(f"no condition reads the flag '{name}'", fix=fix))
