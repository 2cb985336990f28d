"""Warnings about patches that bake, but may not do what their author expects."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ...errors import Problem
from ...pysource import neighbours
from ...pysource.source import Source, Unbakeable
from ...wording import listing
from ..planning.plan import Plan, problem
from .deciding import Decision
from .signatures import refused_calls
from .uses import uses_of


def advise(plan: Plan, decisions: Sequence[Decision]) -> Iterator[Problem]:
    for decision in decisions:
        for step in decision.site.replacements:
            if refused := refused_calls(plan.index, step.target, step.code):
                message = f"{step.patch.patch} refuses what the original took: {'; '.join(refused)}"
                yield problem(step.patch, message)
    routed = [each for each in decisions if each.site.routed]
    classes = [each.site for each in routed if each.site.target.kind == "class"]
    around = [
        one for site in classes for one in (site.target.source, *(step.code.source for step in site.steps))
    ]
    sources = neighbours.packages_of(plan.index, around, with_siblings=True)
    for decision in routed:
        yield from _used_at_import(plan, decision, sources if decision.site in classes else [])


def _used_at_import(plan: Plan, decision: Decision, sources: list[Source]) -> Iterator[Problem]:
    site = decision.site
    patch = next(step.patch for step in site.steps if step.condition)
    nearby = [site.target.source, *(each for each in sources if _mentions(each, site.target.path[0]))]
    savers = {source for source, _, _ in decision.saved.names}
    uses = uses_of(plan.index, site, (each for each in nearby if each not in savers))
    uses = [use for use in uses if use.read.node not in decision.saved.expressions]
    fix = "Decide the condition in variant.flags if that matters."
    if bases := [
        f"{getattr(use.read.statement, 'name', 'a class')} ({use.place})"
        for use in uses
        if use.role == "base"
    ]:
        message = f"a subclass that is defined at import extends the unconditional class: {listing(bases)}"
        yield problem(patch, message, fix)
    word = re.escape(site.target.path[-1].encode())
    # Apart, and each starting with plain text, which `re` finds ten times faster.
    starts = (rb"case (?<!\wcase )[\w.]*\b%s\(", rb"\) is (not )?[\w.]*\b%s\b", rb"__new__\([\w.]*\b%s\b")
    patterns = [re.compile(start % word) for start in starts] if sources else []
    if exact := [each.label for each in dict.fromkeys(nearby) if any(p.search(each.data) for p in patterns)]:
        message = (
            f"`case`, `is` and `__new__` need a real class, not one that follows a flag: {listing(exact)}"
        )
        yield problem(patch, message, "Decide the condition in variant.flags.")
    if calls := [use.place for use in uses if use.role == "call"]:
        message = (
            f"it is used at import ({listing(calls)}), without conditional patches if the flags are not ready"
        )
        yield problem(patch, message, fix)


def _mentions(source: Source, name: str) -> bool:
    try:
        return name.encode() in source.data
    except Unbakeable:
        # What cannot be read cannot be imported.
        return False
