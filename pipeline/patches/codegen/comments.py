"""The marks that name a patch."""

from __future__ import annotations

import re
import textwrap

from .. import marks
from ..conditions.condition import Condition
from ..conditions.lambdas import condition_lambda
from ..patch import Patch
from ..planner.plan import PlanStep
from ..rewrite.layout import LINE_WIDTH


def step_mark(step: PlanStep, how: str) -> list[str]:
    """Return the comment lines that say which patch stands at a site, why, and `how` it was baked."""
    patch = step.patch
    verb = patch.traits.verb
    if patch.traits.replaces and step.target.kind == "missing":
        verb = marks.CREATED
    details = []
    if patch.why:
        details.append(f"Why: {patch.why}")
    details.append(how)

    lines = [f"{marks.PREFIX}{step.target.qualname} is {verb} by {patch.label}"]
    if patch.when and not _code_shows(step, patch.when):
        lines.append(f"#   When: {patch.when.written}")
    for detail in details:
        lines += [f"#   {line}" for line in textwrap.wrap(detail, LINE_WIDTH, break_long_words=False)]
    return [_harmless(line) for line in lines]


def _code_shows(step: PlanStep, when: Condition) -> bool:
    """Return whether the lambda below the mark holds the condition as it was written."""
    if step.condition is None:
        return False
    return condition_lambda(step.condition, when, step.target.source).body == when.written


def retired_mark(patch: Patch) -> str:
    """Return the comment above a registration that no longer runs."""
    return _harmless(f"{marks.RETIRED} {patch.patch} on {patch.target}")


def _harmless(comment: str) -> str:
    """Keep a user's words on one line, which Python cannot take for an encoding declaration."""
    printable = "".join(map(_printable, comment))
    return re.sub(r"coding(?=[:=])", "coding ", printable)


def _printable(character: str) -> str:
    if character.isprintable():
        return character
    return character.encode("unicode_escape").decode()
