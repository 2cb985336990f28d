"""Measure selective activation checkpointing on the model: none, full, the user's list and a proposal."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils.checkpoint import CheckpointPolicy, create_selective_checkpoint_contexts

from .. import model
from ..catalog import find_operator, name_of
from ..failures import JobFailed
from ..tracing.profile import record
from .blocks import choose_blocks, lies_in
from .budget import Choice, frontier
from .meter import Meter, Step
from .one_pass import ContextFn, Measured, forwards_wrapped, measure, running


def study(built: model.Built, request: Mapping[str, Any]) -> dict[str, Any]:
    """The request has `modules`, `policy` (source), `entries` (lists of names) and a budget or a share."""
    blocks = choose_blocks(built.module, request["modules"])
    try:
        return {"blocks": list(blocks), **_Study(built, blocks).run(request)}
    except Exception as error:  # noqa: BLE001 - the model's own passes ran, so any error here is a finding
        return {"blocks": list(blocks), "error": _first_line(error)}


class _Study:
    def __init__(self, built: model.Built, blocks: Mapping[str, torch.nn.Module]) -> None:
        self.built, self.blocks = built, blocks
        self.seen: set[str] = set()
        watched = functools.partial(create_selective_checkpoint_contexts, self._save_nothing)
        passes = (measure(built, example, blocks, watched) for example in built.examples)
        # A budget must hold for the example that needs most.
        self.index, self.full = max(enumerate(passes), key=lambda each: sum(each[1].meter.made.values()))
        if not self.full.meter.calls:
            raise JobFailed("the model never calls them")
        self.none = self._measure(None)

    def _save_nothing(self, context: Any, operator: Any, *args: Any, **kwargs: Any) -> CheckpointPolicy:
        self.seen.add(name_of(operator))
        return CheckpointPolicy.PREFER_RECOMPUTE

    def _measure(self, context_fn: ContextFn | None) -> Measured:
        return measure(self.built, self.built.examples[self.index], self.blocks, context_fn)

    def run(self, request: Mapping[str, Any]) -> dict[str, Any]:
        rows = self._seen_rows()
        useful = [row for row in rows if row["flops"] and not row["overwritten"]]
        choices = frontier(Choice(row["bytes"], row["flops"], (row["name"],)) for row in useful)
        plans = {"none": self._figures(self.none), "full": self._figures(self.full)}
        if request["entries"]:
            plans["list"] = self._try(_load_policy(request["policy"]))
        budget = request["budget"]
        if request["budget_share"] is not None:
            budget = int(request["budget_share"] * self.none.bytes_kept)
        if budget is not None:
            plans["proposal"] = self._propose(choices, budget)
        any_dead = any(self.seen.isdisjoint(names) for names in request["entries"])
        return {
            "example": self.index,
            "step_flops": self.none.meter.flops,
            "budget": budget,
            "plans": plans,
            "seen": rows,
            "frontier": [self._predict(each) for each in choices],
            "relatives": self._relatives() if any_dead else {},
        }

    def _seen_rows(self) -> list[dict[str, Any]]:
        """What saving each operator alone would keep and spare."""
        meter = self.full.meter
        steps: dict[str, list[Step]] = defaultdict(list)
        for step in (step for call in meter.calls for step in call.steps):
            steps[step.name].append(step)
        overwritten = {
            step.name for call in meter.calls for step in call.repeated_steps() if step.overwritten
        }
        return [
            {
                "name": name,
                "calls": len(steps[name]),
                "bytes": sum(
                    meter.made.get(each, 0) for each in {s for x in steps[name] for s in x.storages}
                ),
                "flops": meter.recomputed[name],
                "overwritten": name in overwritten,
            }
            for name in sorted(self.seen)
        ]

    def _predict(self, choice: Choice) -> dict[str, Any]:
        return {
            "operators": list(choice.operators),
            "bytes_kept": self.full.bytes_kept + choice.bytes,
            "flops_recomputed": self.full.meter.recomputed.total() - choice.flops,
        }

    def _propose(self, choices: Sequence[Choice], budget: int) -> dict[str, Any]:
        """The best list that fits and proves to work. The empty one if even that does not fit."""
        for choice in reversed(choices):
            if choice.operators and self.full.bytes_kept + choice.bytes <= budget:
                operators = [find_operator(name) for name in choice.operators]
                plan = self._try(functools.partial(create_selective_checkpoint_contexts, operators))
                if "error" not in plan and plan["gradients_equal"] is not False:
                    return {"operators": list(choice.operators), **plan}
        return {"operators": [], **self._figures(self.full)}

    def _try(self, context_fn: ContextFn) -> dict[str, Any]:
        try:
            return self._figures(self._measure(context_fn))
        except RuntimeError as error:
            return {"error": _first_line(error)}

    def _figures(self, measured: Measured) -> dict[str, Any]:
        return {
            "bytes_kept": measured.bytes_kept,
            "flops_recomputed": measured.meter.recomputed.total(),
            "gradients_equal": _equal(measured, self.none) if self.built.has_values else None,
        }

    def _relatives(self) -> dict[str, dict[str, list[str]]]:
        """For each operator that the blocks call unseen: the seen ones that it becomes, or runs inside."""
        found: dict[str, dict[str, set[str]]] = defaultdict(lambda: {"becomes": set(), "inside": set()})
        for example in self.built.examples:
            model.enter_mode(self.built, "training")
            work = functools.partial(example.call, self.built.module)
            with forwards_wrapped(self.blocks, meter := Meter(), None), running(example), meter:
                calls = record(work, self.built.module, fake=self.built.placement.fake)
            for call in calls:
                if not any(lies_in(call.place.module, block) for block in self.blocks):
                    continue
                if outer := [each for each in call.callers if each in self.seen]:
                    found[call.name]["inside"].add(outer[0])
                elif call.name in self.seen:
                    for caller in call.callers:
                        found[caller]["becomes"].add(call.name)
        return {name: {how: sorted(names) for how, names in each.items()} for name, each in found.items()}


def _load_policy(source: str) -> ContextFn:
    """The very file that the user gets is what is measured."""
    namespace: dict[str, Any] = {"__name__": "checkpoint_policy"}
    exec(compile(source, "checkpoint_policy.py", "exec"), namespace)
    context_fn: ContextFn = namespace["context_fn"]
    return context_fn


def _equal(one: Measured, other: Measured) -> bool:
    try:
        torch.testing.assert_close(one.gradients, other.gradients, equal_nan=True)
    except (AssertionError, TypeError):
        return False
    return True


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
