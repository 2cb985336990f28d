"""The comments that mark every change, by which a file that is already baked is known."""

from __future__ import annotations

import re
import textwrap

from ...pysource.source import Source, Unbakeable
from ..planning.plan import Step, place_of

KEEP = "# torchkiln: keep the original, for saved names, base classes and `super`."
SAVED = "# torchkiln: a patch's module keeps the original."
HOOK = "# torchkiln: bind the patches that have waited for this module."
FIRST = "# torchkiln: import the patched module before its patches, which import it too."
MODULE = "# torchkiln: inlined patches keep their own module, for its globals and what importing it does."
SIGNATURE = "# torchkiln: for the signature of an inlined patch below."
DROPPED = "# torchkiln: the original value is replaced below, and computing it would call a patch."
SUPPORT = "# torchkiln: run-time support for the patches below."
RETIRED = "# torchkiln: retired, since the build has decided it:"

_MARK = re.compile(
    rb"(?m)^[ \t]*# torchkiln: (\S+ is (replaced|wrapped|created) by |%s)"
    % b"|".join(
        re.escape(each.removeprefix("# torchkiln: ").encode()) for each in (SAVED, HOOK, FIRST, RETIRED)
    )
)
_WIDTH = 100


def refuse_if_baked(source: Source) -> None:
    if b"# torchkiln: " in source.data and (found := _MARK.search(source.data.replace(b"\r", b"\n"))):
        line = len(source.data[: found.end()].splitlines())
        message = f"{source.label}:{line} has been baked already, and would be patched twice"
        raise Unbakeable(message, "Restore the original file.")


def step_mark(step: Step, how: str) -> list[str]:
    patch = step.patch
    verb = "wrapped" if patch.kind == "wrap" else "created" if step.target.kind == "missing" else "replaced"
    place = f" ({place_of(patch)})" if place_of(patch) else ""
    details = [f"When: {patch.when}" if patch.when else "", f"Why: {patch.why}" if patch.why else "", how]
    wrapped = [line for each in details for line in textwrap.wrap(each, _WIDTH, break_long_words=False)]
    lines = [f"# torchkiln: {step.target.qualname} is {verb} by {patch.patch}{place}"]
    return [comment(line) for line in (*lines, *(f"#   {line}" for line in wrapped))]


def comment(text: str) -> str:
    """One line, which Python cannot take for an encoding declaration."""
    printable = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
    return re.sub(r"coding(?=[:=])", "coding ", printable)
