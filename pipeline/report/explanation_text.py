"""An explanation as lines for the console."""

from __future__ import annotations

from collections.abc import Iterator

from ..wording import count, listing
from .explanation import Explanation, Need, RunAnswer
from .phrases import Line, origin_lines


def explanation_lines(explanation: Explanation, most: int | None = None) -> Iterator[Line]:
    """At most `most` origins of each kind."""
    runs = explanation.runs
    if explanation.kind == "sweep":
        yield from _sweep(explanation, most)
    elif explanation.found:
        yield from _run(runs[0], most)
    else:
        yield f"nothing in {runs[0].name} needs {explanation.query}", "bold"
        yield from ((f"note: {note}", "yellow") for note in runs[0].notes)
    if explanation.nearest:
        yield f"Did you mean {listing(explanation.nearest)}?", ""


def _sweep(explanation: Explanation, most: int | None) -> Iterator[Line]:
    runs = explanation.runs
    needing = sum(each.needed for each in runs)
    yield f"{explanation.query} is needed by {needing:,} of {count(len(runs), 'job')}", "bold"
    # Jobs with the same answer share it.
    groups: dict[tuple[Line, ...], list[str]] = {}
    for each in runs:
        if each.operators or each.selects_all:
            groups.setdefault(tuple(_run(each, most)), []).append(each.name)
    for lines, names in groups.items():
        yield "", ""
        yield f"{listing(names, most or len(names))}:", "cyan"
        yield from ((text and f"  {text}", style) for text, style in lines)
    others = [each for each in runs if not each.operators and not each.selects_all]
    if others and groups:
        yield "", ""
    if without := [each.name for each in others if each.searched]:
        yield f"not needed by {listing(without, most or len(without))}", ""
    for each in others:
        if each.notes:
            yield (
                f"{'note on' if each.searched else 'unknown for'} {each.name}: {'; '.join(each.notes)}",
                "yellow",
            )


def _run(answer: RunAnswer, most: int | None) -> Iterator[Line]:
    for number, need in enumerate(answer.operators):
        if number:
            yield "", ""
        yield f"{need.name}: {_headline(need)}", "bold"
        yield from ((f"  {text}", "") for text in _reasons(need, most))
    if answer.selects_all:
        yield "the selection includes every operator, whether anything names it or not", "yellow"
    yield from ((f"note: {note}", "yellow") for note in answer.notes)


def _headline(need: Need) -> str:
    if not need.needed:
        return "on the save list only; nothing calls or selects it"
    if list(need.origins) == ["graph"]:
        return "only the compiled graphs hold it"
    role = "a root operator" if need.root else "needed inside other operators"
    if not need.calls:
        return role
    dtypes = f" on {', '.join(need.dtypes)}" if need.dtypes else ""
    return f"{role}; {count(need.calls, 'call')} in {' and '.join(need.modes)}{dtypes}"


def _reasons(need: Need, most: int | None) -> Iterator[str]:
    for kind, names in need.origins.items():
        described = [_with_targets(name, need) for name in names] if kind == "patch" else names
        lines = origin_lines(kind, described)
        yield from lines[:most]
        if most is not None and len(lines) > most:
            yield f"and {len(lines) - most:,} more: --all lists them"
    if need.inside:
        yield f"runs inside {listing(need.inside, most or len(need.inside))}"
    if need.saved_by:
        yield f"saved for checkpointing by {listing(need.saved_by)}"
    if need.selection_flags is not None:
        family = f", through {need.family}" if need.family else ""
        yield f"in the selection{family}: {', '.join(need.selection_flags) or 'no flag set'}"
    if need.inductor:
        status, places = need.inductor["status"], need.inductor["places"]
        advice = "" if status in ("lowered", "decomposed") else f". {need.inductor['advice']}"
        yield f"Inductor: {status.replace('_', ' ')}{f', at {listing(places)}' if places else ''}{advice}"


def _with_targets(patch: str, need: Need) -> str:
    targets = [f"{each['target']} ({each['manifest']})" for each in need.patches if each["patch"] == patch]
    return f"{patch}, on {listing(targets, 3)}" if targets else patch
