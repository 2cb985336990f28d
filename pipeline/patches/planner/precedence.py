"""Decide which replacements of one target can take effect, and in which order they are asked."""

from __future__ import annotations

import ast
import dataclasses
import itertools

from ...pysource.source import top_package
from ..conditions.condition import Condition
from ..conditions.syntax import conjuncts, expression_tree
from .plan import Failure, ImportPath, PatchSite, Plan, PlanStep, original_name, steps_by_target


def rank(plan: Plan) -> None:
    """Fill in `sites` and `inactive` from `steps`. Conflicts move from `steps` to `failures`."""
    _drop_conflicts(plan)
    saves = _point_saves_at_originals(plan)
    for key, steps in steps_by_target(plan.steps).items():
        replacements = []
        wrappers = []
        for step in steps:
            if step.holds is False:
                plan.inactive[step.number] = f"`{step.patch.when}` is false"
            elif step.number in plan.repeats:
                continue
            elif step.patch.traits.replaces:
                replacements.append(step)
            else:
                wrappers.append(step)
        replacements = _best_first(plan, replacements)
        if replacements or wrappers:
            plan.sites[key] = PatchSite(steps[0].target, replacements, wrappers)
        _warn_of_repeats(plan, wrappers)
    for step in saves:
        plan.sites[step.target.key].copied = plan.sites[step.code.key]
    for number, first in plan.repeats.items():
        if first in plan.inactive:
            plan.inactive[number] = plan.inactive[first]


def _point_saves_at_originals(plan: Plan) -> list[PlanStep]:
    """Let a patch that is a library's own code, and is patched itself, mean the original where it should.

    That is so if its record says `imported: original`, or makes a new name before that code's patches.
    """
    active = steps_by_target(step for step in plan.steps if step.holds is not False)
    saves = []
    for place, step in enumerate(plan.steps):
        target, code = step.target, step.code
        is_new_name = target.kind == "missing" and target.path[-1:] != code.path[-1:]
        is_said = step.patch.imported == "original" and step.patch.traits.replaces
        if (
            not (is_new_name or is_said)
            or top_package(target.module) != top_package(code.module)
            or not code.node
        ):
            continue
        patches = active.get(code.key, [])
        is_saved = step.holds is not False and bool(patches) and (is_said or step.number < patches[0].number)
        if not (is_new_name or is_saved):
            continue
        path = (original_name(code),) if is_saved else code.path
        plan.steps[place] = dataclasses.replace(step, reference=ImportPath(code.source, path))
        if is_saved:
            saves.append(step)
    return saves


def _precedence(step: PlanStep) -> tuple[bool, bool]:
    """Forced beats unforced, and then conditional beats unconditional."""
    return step.patch.force, step.patch.when is not None


def _drop_conflicts(plan: Plan) -> None:
    groups: dict[object, list[PlanStep]] = {}
    for step in plan.steps:
        if step.patch.traits.replaces:
            groups.setdefault((step.target.key, step.patch.force, _terms(step.patch.when)), []).append(step)
    conflicting = set()
    for rivals in groups.values():
        if len(rivals) == 1:
            continue
        codes = {step: plan.index.through_aliases(step.code).key for step in rivals}
        if len(set(codes.values())) == 1:
            plan.repeats.update((step.number, rivals[0].number) for step in rivals[1:])
            continue
        for step in rivals:
            other = next(rival.patch for rival in rivals if codes[rival] != codes[step])
            message = (
                f"{step.patch.patch} conflicts with {other.label}: "
                f"both replace {step.target.name} with the same rank and condition"
            )
            fix = "Remove one of them." if other.force else "Remove one, or give one `force: true`."
            if other.target != step.patch.target:
                fix += " To patch an importer's name alone, set `local: true`."
            plan.failures.append(Failure(step.patch, step.patch.problem(message, fix), step.number))
            conflicting.add(step)
    plan.steps = [step for step in plan.steps if step not in conflicting]


def _best_first(plan: Plan, replacements: list[PlanStep]) -> list[PlanStep]:
    """Return those that can win. The rest come after one that always holds, and are inactive."""
    winners: list[PlanStep] = []
    for step in sorted(replacements, key=lambda step: (_precedence(step), step.number), reverse=True):
        _warn_of_tie(plan, step, winners)
        if winners and winners[-1].holds is True:
            plan.inactive[step.number] = f"{winners[-1].patch.patch} outranks it"
        else:
            winners.append(step)
    return winners


def _warn_of_tie(plan: Plan, loser: PlanStep, better: list[PlanStep]) -> None:
    winner = next((step for step in better if _may_tie(step, loser)), None)
    if winner is None:
        return
    verb = "may hold at once"
    if winner.holds is True and loser.holds is True:
        verb = "hold"
    message = (
        f"the conditions of {loser.patch.patch} and {winner.patch.patch} both {verb}; "
        f"{winner.patch.patch} is listed later and wins"
    )
    plan.warnings.append(loser.patch.problem(message))


def _may_tie(first: PlanStep, second: PlanStep) -> bool:
    if _precedence(first) != _precedence(second):
        return False
    pairs = itertools.product(_terms(first.patch.when), _terms(second.patch.when))
    return not any(_exclude_each_other(*pair) for pair in pairs)


def _terms(condition: Condition | None) -> frozenset[str]:
    """Return the parts that must all hold."""
    if condition is None:
        return frozenset()
    return frozenset(ast.unparse(part) for part in conjuncts(expression_tree(condition.text)))


def _exclude_each_other(first: str, second: str) -> bool:
    """Know `a` and `not a`, and `a == 1` and `a == 2`."""
    if first == f"not {second}" or second == f"not {first}":
        return True
    match expression_tree(first), expression_tree(second):
        case (
            ast.Compare(left, [ast.Eq()], [ast.Constant(value)]),
            ast.Compare(other_left, [ast.Eq()], [ast.Constant(other_value)]),
        ):
            return ast.dump(left) == ast.dump(other_left) and value != other_value
    return False


def _warn_of_repeats(plan: Plan, wrappers: list[PlanStep]) -> None:
    seen = set()
    for step in wrappers:
        identity = (step.code.key, step.patch.when)
        if identity in seen:
            message = f"{step.patch.patch} is listed again for {step.target.name}, and wraps it twice"
            plan.warnings.append(step.patch.problem(message))
        seen.add(identity)
