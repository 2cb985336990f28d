"""Measure selective activation checkpointing on the model: none, full, the user's list and a proposal."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from types import ModuleType
from typing import TYPE_CHECKING

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils.checkpoint import CheckpointPolicy, create_selective_checkpoint_contexts

from ...formats.checkpoint import CheckpointFigures, CheckpointSpec, CheckpointStudy
from ...formats.ops import FrontierPoint, MeasuredPlan, SeenOperator
from .. import model
from ..failures import JobFailed
from ..operators import find_operator, name_of
from .blocks import choose_blocks
from .frontier import SaveList, frontier
from .measurement import ContextFn, PassMeasurement, measure_pass
from .relatives import find_relatives

if TYPE_CHECKING:
    from ..operators import TorchOperator


def study_checkpointing(built: model.Built, spec: CheckpointSpec) -> CheckpointStudy:
    """Choose the blocks, and measure each plan on them. A model that cannot be checkpointed is a result."""
    blocks = choose_blocks(built.module, spec.modules)
    try:
        figures = _PlanRunner(built, blocks).run(spec)
    except Exception as error:  # noqa: BLE001 - the model's own passes ran, so any error here is a finding
        return CheckpointStudy(blocks=list(blocks), error=_first_line(error))
    return CheckpointStudy(blocks=list(blocks), figures=figures)


class _PlanRunner:
    """Runs one example under each plan. It starts with the two passes that the others are held against."""

    def __init__(self, built: model.Built, blocks: Mapping[str, torch.nn.Module]) -> None:
        self.built = built
        self.blocks = blocks
        self.seen: set[str] = set()
        """The operators that the policy is asked about."""
        self.example, self.full = self._largest_example()
        if not self.full.meter.calls:
            raise JobFailed("the model never calls them")
        self.none = self._measure(None)

    def run(self, spec: CheckpointSpec) -> CheckpointFigures:
        seen = self._seen_operators()
        choices = frontier(
            SaveList(operator.bytes, operator.flops, (operator.name,))
            for operator in seen
            if operator.flops and not operator.overwritten
        )
        figures = CheckpointFigures(
            example=self.example,
            step_flops=self.none.meter.flops,
            budget=self._budget(spec),
            none=self._plan((), self.none),
            full=self._plan((), self.full),
            listed=None,
            listed_error=None,
            proposal=None,
            seen=seen,
            frontier=[self._predict(choice) for choice in choices],
            relatives={},
        )
        if spec.entries:
            names = sorted({name for entry in spec.entries for name in entry})
            policy = _load_policy(spec.policy)
            try:
                figures.listed = self._plan(names, self._measure(policy))
            except RuntimeError as error:
                figures.listed_error = _first_line(error)
        if figures.budget is not None:
            figures.proposal = self._propose(choices, figures.budget)
            figures.proposal.fits = figures.proposal.bytes_kept <= figures.budget
        if any(self.seen.isdisjoint(entry) for entry in spec.entries):
            figures.relatives = find_relatives(self.built, self.blocks, self.seen)
        return figures

    def _largest_example(self) -> tuple[int, PassMeasurement]:
        """Checkpoint every example fully, and pick the one that allocates most: a budget must hold for it."""
        context_fn = functools.partial(create_selective_checkpoint_contexts, self._save_nothing)
        passes = (
            measure_pass(self.built, example, self.blocks, context_fn) for example in self.built.examples
        )
        return max(enumerate(passes), key=lambda numbered: sum(numbered[1].meter.allocated.values()))

    def _save_nothing(
        self, context: object, operator: TorchOperator, *args: object, **kwargs: object
    ) -> CheckpointPolicy:
        self.seen.add(name_of(operator))
        return CheckpointPolicy.PREFER_RECOMPUTE

    def _measure(self, context_fn: ContextFn | None) -> PassMeasurement:
        return measure_pass(self.built, self.built.examples[self.example], self.blocks, context_fn)

    def _budget(self, spec: CheckpointSpec) -> int | None:
        if spec.budget_share is None:
            return spec.budget_bytes
        return int(spec.budget_share * self.none.bytes_kept)

    def _seen_operators(self) -> list[SeenOperator]:
        """Work out what saving each operator alone would keep and spare."""
        meter = self.full.meter
        calls: Counter[str] = Counter()
        outputs: dict[str, set[StorageWeakRef]] = defaultdict(set)
        overwritten = set()
        for block_call in meter.calls:
            for step in block_call.steps:
                calls[step.name] += 1
                outputs[step.name].update(step.storages)
            for step in block_call.repeated_steps():
                if step.overwritten:
                    overwritten.add(step.name)
        return [
            SeenOperator(
                name=name,
                calls=calls[name],
                bytes=sum(meter.allocated.get(storage, 0) for storage in outputs[name]),
                flops=meter.recomputed[name],
                overwritten=name in overwritten,
            )
            for name in sorted(self.seen)
        ]

    def _predict(self, choice: SaveList) -> FrontierPoint:
        return FrontierPoint(
            operators=list(choice.operators),
            bytes_kept=self.full.bytes_kept + choice.bytes,
            flops_recomputed=self.full.meter.recomputed.total() - choice.flops,
        )

    def _propose(self, choices: Sequence[SaveList], budget: int) -> MeasuredPlan:
        """Find the best list that fits and proves to work, or else the empty one."""
        for choice in reversed(choices):
            if not choice.operators or self.full.bytes_kept + choice.bytes > budget:
                continue
            operators = [find_operator(name) for name in choice.operators]
            context_fn = functools.partial(create_selective_checkpoint_contexts, operators)
            try:
                plan = self._plan(choice.operators, self._measure(context_fn))
            except RuntimeError:
                continue
            if plan.gradients_equal is not False:
                return plan
        return self._plan((), self.full)

    def _plan(self, operators: Iterable[str], measured: PassMeasurement) -> MeasuredPlan:
        gradients_equal = None
        if self.built.has_values:
            gradients_equal = _same_gradients(measured, self.none)
        return MeasuredPlan(
            operators=list(operators),
            bytes_kept=measured.bytes_kept,
            flops_recomputed=measured.meter.recomputed.total(),
            gradients_equal=gradients_equal,
        )


def _load_policy(source: str) -> ContextFn:
    """Run the very file that the user gets, so that this file is what is measured."""
    module = ModuleType("checkpoint_policy")
    exec(compile(source, "checkpoint_policy.py", "exec"), vars(module))
    context_fn: ContextFn = module.context_fn
    return context_fn


def _same_gradients(one: PassMeasurement, other: PassMeasurement) -> bool:
    try:
        torch.testing.assert_close(one.gradients, other.gradients, equal_nan=True)
    except (AssertionError, TypeError):
        return False
    return True


def _first_line(error: Exception) -> str:
    text = str(error).strip() or type(error).__name__
    return text.splitlines()[0].rstrip(".")
