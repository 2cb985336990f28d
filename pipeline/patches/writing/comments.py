"""The comment that says which patch stands at a site."""

from __future__ import annotations

import re
import textwrap

from ...pysource.source import Source, Unbakeable
from .. import marks
from ..planning.plan import Step, place_of

_WIDTH = 100


def refuse_if_baked(source: Source) -> None:
    if line := marks.first_mark_line(source.data):
        message = f"{source.label}:{line} has been baked already, and would be patched twice"
        raise Unbakeable(message, "Restore the original file.")


def step_mark(step: Step, how: str) -> list[str]:
    patch = step.patch
    verb = "wrapped" if patch.kind == "wrap" else "created" if step.target.kind == "missing" else "replaced"
    place = f" ({place_of(patch)})" if place_of(patch) else ""
    details = [f"When: {patch.when}" if patch.when else "", f"Why: {patch.why}" if patch.why else "", how]
    wrapped = [line for each in details for line in textwrap.wrap(each, _WIDTH, break_long_words=False)]
    lines = [f"{marks.PREFIX}{step.target.qualname} is {verb} by {patch.patch}{place}"]
    return [comment(line) for line in (*lines, *(f"#   {line}" for line in wrapped))]


def comment(text: str) -> str:
    """One line, which Python cannot take for an encoding declaration."""
    printable = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
    return re.sub(r"coding(?=[:=])", "coding ", printable)
