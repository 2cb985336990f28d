"""Warnings about patches that bake, but may not do what their author expects."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...errors import Problem
from ...pysource import neighbours
from ...pysource.source import Source, SourceError
from ...wording import listing
from ..planner.plan import PatchSite, Plan
from .signatures import signature_warnings
from .strategy import SiteStrategy
from .uses import uses_of


def advise(plan: Plan, strategies: Sequence[SiteStrategy]) -> Iterator[Problem]:
    """Yield the warnings about changed signatures, and about uses that a routed target cannot serve."""
    for strategy in strategies:
        yield from signature_warnings(plan.index, strategy.site)

    routed = [strategy for strategy in strategies if strategy.site.routed]
    class_sites = [strategy.site for strategy in routed if strategy.site.target.kind == "class"]
    surroundings = _modules_around(plan, class_sites)
    for strategy in routed:
        site = strategy.site
        sources = [site.target.source]
        if site.target.kind == "class":
            sources += [source for source in surroundings if _mentions(source, site.target.path[0])]
        yield from _routing_limits(plan, strategy, list(dict.fromkeys(sources)))


def _modules_around(plan: Plan, sites: list[PatchSite]) -> list[Source]:
    """Return the modules that may subclass these targets: all on the roots of the targets and patches."""
    modules = []
    for site in sites:
        modules.append(site.target.source)
        modules += [step.code.source for step in site.steps]
    return neighbours.packages_of(plan.index, modules, with_siblings=True)


def _routing_limits(plan: Plan, strategy: SiteStrategy, sources: list[Source]) -> Iterator[Problem]:
    site = strategy.site
    saved = strategy.saved
    patch = next(step.patch for step in site.steps if step.condition)
    uses = uses_of(plan.index, site, [source for source in sources if not saved.is_imported_by(source)])
    uses = [use for use in uses if use.read.node not in saved.expressions]
    fix = "Decide the condition in variant.flags if that matters."

    subclasses = [
        f"{getattr(use.read.statement, 'name', 'a class')} ({use.place})"
        for use in uses
        if use.role == "base"
    ]
    if subclasses:
        message = (
            f"a subclass that is defined at import extends the unconditional class: {listing(subclasses)}"
        )
        yield patch.problem(message, fix)
    if calls := [use.place for use in uses if use.role == "call"]:
        message = (
            f"it is used at import ({listing(calls)}), without conditional patches if the flags are not ready"
        )
        yield patch.problem(message, fix)


def _mentions(source: Source, name: str) -> bool:
    try:
        return name.encode() in source.data
    except SourceError:
        # What cannot be read cannot be imported.
        return False
