"""Find the definition that a patch targets, or the place where it would be created."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection

from ...pysource import classes
from ...pysource.definition import Definition, Key, Missing, TableEntry
from ...pysource.imported_names import exposed_name, local_name
from ...pysource.index import SourceIndex
from ...pysource.source import SourceError, top_package, with_parents
from ...pysource.tables import find_entry
from ..patch import Patch
from .plan import Failure, Plan, PlanStep


def resolve_target(index: SourceIndex, patch: Patch) -> Definition:
    """Return the definition, importer's name or table entry that a patch names. Raises `SourceError`."""
    if patch.target_keys:
        if patch.local:
            raise SourceError("all the users of a table share its entries", "Remove `local`.")
        return find_entry(index, patch.target_name, patch.target_keys)
    if patch.local:
        owner_name, _, name = patch.target.rpartition(".")
        owner = index.through_aliases(index.resolve(owner_name or name))
        if owner.kind != "module":
            raise SourceError(f"{owner.name} is no module, and all its users share it", "Remove `local`.")
        return local_name(index, owner.source, name, index.resolve(patch.target))
    target = index.resolve(patch.target)
    if target.doubt:
        fix = "Name the module that defines it, or set `local: true` to patch this name alone."
        raise SourceError(target.doubt, fix)
    if target.kind == "opaque":
        return exposed_name(index, target) or target
    return target


def remark_on(patch: Patch, target: Definition) -> str:
    """Return what a user should know of a target that is baked, if anything."""
    if target.assumed and patch.create != "yes":
        return "the source does not show that it exists, so it is not checked"
    if patch.local and target.kind != "missing" and target.after is None:
        return f"{target.module} defines it, so its importers get the patch too, although it is `local`"
    return ""


def find_target(index: SourceIndex, patch: Patch, allowed_packages: Collection[str]) -> Definition:
    """Return what a patch targets, of kind `missing` if the source lacks the name. Raises `SourceError`."""
    try:
        target = resolve_target(index, patch)
    except Missing as error:
        target = error.place
    except SourceError:
        member = _member_of_missing_class(index, patch)
        if member is None:
            raise
        target = member

    local_fix = ""
    if target.via:
        local_fix = " To patch this module's name for it alone, set `local: true`."
    if target.kind == "opaque" or target.source.compiled:
        message = "it has no Python source"
        if target.name != patch.target:
            message = f"it resolves to {target.name}, and {message}"
        raise SourceError(message, "Patch the Python code that uses it." + local_fix)
    if target.file is None and target.origin:
        raise SourceError(f"{target.module} has no source of its own in which to patch it")
    if target.source.shadowed:
        raise SourceError(f"{target.module} is imported from a compiled file, not from its Python source")
    if target.kind == "module":
        raise SourceError("it is a module", "Name a function, a class or a method in it.")
    package = top_package(target.module)
    is_allowed = any(parent in allowed_packages for parent in with_parents(target.module))
    if package != top_package(patch.target) and not is_allowed:
        fix = f"To patch it there, for all its users, add '{package}' to merge_patches.allow_packages."
        raise SourceError(f"it resolves to {target.name}, in another package", fix + local_fix)
    return target


def _member_of_missing_class(index: SourceIndex, patch: Patch) -> Definition | None:
    """Another patch may create the class."""
    if patch.local or patch.target_keys:
        return None
    owner, _, member = patch.target.rpartition(".")
    try:
        index.resolve(owner)
    except Missing as error:
        return Definition(error.place.source, (*error.place.path, member), "missing")
    except SourceError:
        return None
    return None


def settle_missing_targets(plan: Plan) -> None:
    """Fail each step whose target is missing, unless it is created or is a member of a replacement class."""
    created = set()
    new_classes: dict[Key, list[Definition]] = {}
    for step in plan.steps:
        if not step.patch.traits.replaces:
            continue
        if step.patch.create != "no":
            created.add(step.target.key)
        code = plan.index.through_aliases(step.code)
        if classes.class_node(code):
            new_classes.setdefault(step.target.key, []).append(code)

    kept = []
    for step in plan.steps:
        if step.target.kind != "missing":
            kept.append(step)
            continue
        try:
            target = _member_from_elsewhere(plan, step, new_classes)
            if target is None:
                _check_creation(plan, step, created)
                target = step.target
            kept.append(dataclasses.replace(step, target=target))
        except SourceError as error:
            plan.failures.append(Failure.from_error(step.number, step.patch, error))
    plan.steps = kept


def _member_from_elsewhere(plan: Plan, step: PlanStep, new_classes: classes.Replaced) -> Definition | None:
    """Find a member that only a class from another patch has, or a base without source."""
    index = plan.index
    patch = step.patch
    place = step.target
    *owner_path, name = place.path
    if not owner_path or isinstance(place, TableEntry):
        return None
    unchecked = Definition(place.source, place.path, "function")
    owner = index.walk(Definition(place.source, (), "module"), owner_path)
    if owner is None:
        candidates = new_classes.get((place.module, tuple(owner_path)), ())
        if any(patch.create != "no" or classes.member(index, cls, name) for cls in candidates):
            return unchecked
        error = _why_missing(index, patch)
        raise SourceError(
            error.message, error.fix or "`create` makes names, not modules or classes for them."
        )
    if member := classes.member(index, owner, name, new_classes):
        return member
    if unknown := classes.ancestry(index, owner, new_classes).unknown:
        message = f"'{name}' is taken to come from the base {unknown[0]}, which has no source to check"
        plan.warnings.append(patch.problem(message, _why_missing(index, patch).fix))
        return unchecked
    return None


def _check_creation(plan: Plan, step: PlanStep, created: set[Key]) -> None:
    """A replacement must itself ask to create its target. A wrapper needs a replacement that does."""
    patch = step.patch
    place = step.target
    if patch.traits.replaces and patch.create == "no":
        error = _why_missing(plan.index, patch)
        raise SourceError(error.message, error.fix or "To add it, set `create: true`.")
    if place.key not in created:
        raise _why_missing(plan.index, patch)
    if place.file is None or place.source.replaces_itself:
        raise SourceError(f"{place.module} has no source of its own in which to create '{place.path[-1]}'")
    if patch.traits.replaces and patch.create == "warn":
        error = _why_missing(plan.index, patch)
        plan.warnings.append(patch.problem(f"{error.message}, so it is created", error.fix))


def _why_missing(index: SourceIndex, patch: Patch) -> SourceError:
    try:
        resolve_target(index, patch)
    except SourceError as error:
        return error
    raise AssertionError(f"{patch.target} is not missing")
