"""Patches that no strategy can bake."""

from __future__ import annotations

from ...pysource import classes
from ...pysource.definition import Definition
from ...pysource.source import Source, SourceError
from .. import marks
from ..planner.plan import PatchSite, Plan
from .values import holds_data


def refuse_if_baked(source: Source) -> None:
    """Raise `SourceError` if a module has been baked before."""
    if line := marks.first_mark_line(source.data):
        message = f"{source.label}:{line} has been baked already, and would be patched twice"
        raise SourceError(message, "Restore the original file.")


def check_site(plan: Plan, site: PatchSite) -> None:
    """Raise `SourceError` if a site's patches cannot be honoured in source."""
    target = site.target
    refuse_if_baked(target.source)
    if target.kind == "missing" and site.wraps_original:
        raise SourceError("it does not always exist, so there is nothing to wrap")
    if not site.is_member and target.source.replaces_itself:
        raise SourceError(f"{target.module} replaces itself in `sys.modules`, which loses what it binds")
    _check_not_circular(plan, [site])
    _check_replacement_has_member(plan, site)
    if site.routed:
        _check_routable(plan, site)


def _check_not_circular(plan: Plan, chain: list[PatchSite]) -> None:
    """A patch may be the target of another, but not in a ring."""
    for step in chain[-1].steps:
        following = plan.sites.get(step.code.key)
        if following is chain[0]:
            ring = " -> ".join(site.target.name for site in (*chain, following))
            raise SourceError(f"its patch is patched in turn, in the cycle {ring}")
        if following is not None and following not in chain:
            _check_not_circular(plan, [*chain, following])


def _check_replacement_has_member(plan: Plan, site: PatchSite) -> None:
    owner = plan.sites.get(site.owner_key)
    if owner is None or owner.uses_original or not site.wraps_original:
        return
    replacement = plan.index.through_aliases(owner.replacements[-1].code)
    if replacement.kind != "class" or classes.decorator_names(replacement.node):
        return
    name = site.target.path[-1]
    if (
        not classes.member(plan.index, replacement, name)
        and not classes.ancestry(plan.index, replacement).unknown
    ):
        raise SourceError(f"the replacement class {replacement.name} has no '{name}' to wrap")


def _check_routable(plan: Plan, site: PatchSite) -> None:
    target = site.target
    fix = "Decide its condition in variant.flags."
    if holds_data(plan.index, site):
        raise SourceError("it is no function or class, so it cannot follow a flag at run time", fix)
    if target.kind == "class":
        builtin_bases = classes.ancestry(plan.index, target).builtins
        if any(issubclass(base, BaseException) for base in builtin_bases):
            raise SourceError("`except` takes only a real class, so an exception cannot follow a flag", fix)
    for name, reference in plan.references.items():
        called = plan.index.walk(Definition(reference.source, (), "module"), reference.path)
        if called and called.key == target.key:
            raise SourceError(f"conditions call {name}, so it cannot itself follow a condition", fix)
