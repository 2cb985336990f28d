"""Decide which replacements of one target can take effect, and in which order they are asked."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterable

from ...pysource.definition import Key
from ..conditions.condition import Condition
from .plan import Failure, Plan, Site, Step, place_of, problem


def rank(plan: Plan) -> None:
    """Fill in `sites` and `inactive` from `steps`. Conflicts move from `steps` to `failures`."""
    _drop_conflicts(plan)
    for key, steps in _by_target(plan.steps).items():
        for step in steps:
            if step.holds is False:
                plan.inactive[step.number] = f"`{step.patch.when}` is false"
        live = [step for step in steps if step.holds is not False]
        replacements = _best_first(plan, [step for step in live if step.patch.kind == "replace"])
        wrappers = [step for step in live if step.patch.kind == "wrap"]
        if replacements or wrappers:
            plan.sites[key] = Site(steps[0].target, replacements, wrappers)
        _warn_of_repeats(plan, wrappers)


def _by_target(steps: Iterable[Step]) -> dict[Key, list[Step]]:
    grouped: dict[Key, list[Step]] = {}
    for step in steps:
        grouped.setdefault(step.target.key, []).append(step)
    return grouped


def _rank(step: Step) -> tuple[bool, bool]:
    return step.patch.force, step.patch.when is not None


def _drop_conflicts(plan: Plan) -> None:
    rivals: dict[object, list[Step]] = {}
    for step in plan.steps:
        if step.patch.kind == "replace":
            rivals.setdefault((step.target.key, step.patch.force, _terms(step.patch.when)), []).append(step)
    conflicting = set()
    for steps in (each for each in rivals.values() if len(each) > 1):
        for step in steps:
            other = steps[step is steps[0]].patch
            place = f" ({place_of(other)})" if place_of(other) else ""
            message = (
                f"{step.patch.patch} conflicts with {other.patch}{place}: "
                f"both replace {step.target.name} with the same rank and condition"
            )
            fix = "Remove one of them." if other.force else "Remove one, or give one `force: true`."
            plan.failures.append(Failure(step.patch, problem(step.patch, message, fix), step.number))
            conflicting.add(step.number)
    plan.steps = [step for step in plan.steps if step.number not in conflicting]


def _best_first(plan: Plan, steps: list[Step]) -> list[Step]:
    ordered = sorted(steps, key=lambda step: (_rank(step), step.number), reverse=True)
    end = next((place + 1 for place, step in enumerate(ordered) if step.holds is True), len(ordered))
    for loser in ordered[end:]:
        plan.inactive[loser.number] = f"{ordered[end - 1].patch.patch} outranks it"
    for place, loser in enumerate(ordered):
        winner = next((each for each in ordered[: min(place, end)] if _may_tie(each, loser)), None)
        if winner is not None:
            verb = "hold" if winner.holds is True and loser.holds is True else "may hold at once"
            message = (
                f"the conditions of {loser.patch.patch} and {winner.patch.patch} both {verb}; "
                f"{winner.patch.patch} is listed later and wins"
            )
            plan.warnings.append(problem(loser.patch, message))
    return ordered[:end]


def _may_tie(first: Step, second: Step) -> bool:
    pairs = itertools.product(_terms(first.patch.when), _terms(second.patch.when))
    return _rank(first) == _rank(second) and not any(_exclusive(*pair) for pair in pairs)


def _terms(condition: Condition | None) -> frozenset[str]:
    """The parts that must all hold."""
    if condition is None:
        return frozenset()
    tree = ast.parse(condition.text, mode="eval").body
    parts = tree.values if isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And) else [tree]
    return frozenset(map(ast.unparse, parts))


def _exclusive(first: str, second: str) -> bool:
    if first == f"not {second}" or second == f"not {first}":
        return True
    match ast.parse(first, mode="eval").body, ast.parse(second, mode="eval").body:
        case (
            ast.Compare(left, [ast.Eq()], [ast.Constant(value)]),
            ast.Compare(other_left, [ast.Eq()], [ast.Constant(other_value)]),
        ):
            return ast.dump(left) == ast.dump(other_left) and value != other_value
    return False


def _warn_of_repeats(plan: Plan, wrappers: list[Step]) -> None:
    seen = set()
    for step in wrappers:
        if (key := (step.code.key, step.patch.when)) in seen:
            message = f"{step.patch.patch} is listed again for {step.target.name}, and wraps it twice"
            plan.warnings.append(problem(step.patch, message))
        seen.add(key)
