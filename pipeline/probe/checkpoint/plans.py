"""Measure activation checkpointing on the model: none, full, the user's list and a proposal."""

from __future__ import annotations

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from torch.multiprocessing.reductions import StorageWeakRef

from ...formats.checkpoint import CheckpointFigures, CheckpointSpec, CheckpointStudy, PlanTrial
from ...formats.ops import FrontierPoint, MeasuredPlan, PeakPoint, SeenOperator
from .. import model
from .blocks import choose_blocks
from .frontier import SaveList, frontier
from .measurement import AppliedPlan, StepRunner
from .options import BlockOptions
from .policy_file import load_text, policy_text
from .ranks import of_every_rank
from .relatives import find_relatives
from .state import ModelState
from .timeline import StepMemory
from .trials import ListFails, Trials, first_line
from .vanishing import moved_from_zero

_MOST_TRIES = 8
_CURVE_POINTS = 12


def study_checkpointing(
    built: model.Built,
    spec: CheckpointSpec,
    new: ModelState | None = None,
    real_step: StepMemory | None = None,
) -> CheckpointStudy:
    """Choose the blocks, and measure each plan on them. A model that cannot be checkpointed is a result.

    A command gives the state in which its model was `new`, and the memory of its own steps.
    """
    blocks = choose_blocks(built.module, spec.modules)
    runner = StepRunner(built, blocks)
    try:
        with moved_from_zero(built.module) if built.has_values else contextlib.nullcontext():
            figures = _Study(runner, spec, new, real_step).run()
    except Exception as error:  # noqa: BLE001 - the trace shows whether the model runs, so this is a finding
        return CheckpointStudy(
            blocks=list(blocks),
            error=first_line(error),
            list_fails=isinstance(error, ListFails),
            changed_arguments=list(runner.changed_arguments),
        )
    return CheckpointStudy(blocks=list(blocks), figures=figures)


class _Study:
    def __init__(
        self,
        runner: StepRunner,
        spec: CheckpointSpec,
        new: ModelState | None,
        real_step: StepMemory | None,
    ) -> None:
        self._spec = spec
        self._runner = runner
        self._listed = None
        if spec.entries:
            context_fn = load_text(spec.policy, "checkpoint_policy").context_fn
            self._listed = AppliedPlan({path: {} for path in runner.blocks}, context_fn)
        self._trials = Trials(self._runner, self._listed, new, real_step)

    def run(self) -> CheckpointFigures:
        spec, trials = self._spec, self._trials
        seen = self._seen_operators()
        choices = frontier(
            SaveList(operator.bytes, operator.flops, (operator.name,))
            for operator in seen
            if operator.flops and not operator.overwritten
        )
        figures = CheckpointFigures(
            example=trials.example_index,
            step_flops=trials.none.meter.flops,
            none=trials.none_plan,
            full=trials.full_plan,
            seen=seen,
            frontier=[self._predict(choice) for choice in choices],
            unsteady=trials.unsteady,
        )
        if self._runner.own.places:
            figures.own = trials.own_plan()
            figures.own_places = list(self._runner.own.places)
        if self._listed is not None:
            figures.listed = trials.judge(self._listed, sorted({name for e in spec.entries for name in e}))
        if spec.budget is not None:
            figures.budget = spec.budget.in_bytes(trials.none.bytes_kept)
            figures.proposal = self._within_budget(choices, figures.budget)
        if spec.peak is not None:
            figures.peak = spec.peak.in_bytes(max(of_every_rank(trials.none_memory.peak)))
            figures.proposal, figures.peak_frontier = self._within_peak(figures.peak)
        if figures.proposal is not None and figures.proposal.plan is not None:
            figures.proposed_policy = policy_text(figures.proposal.plan.blocks or {})
        names = {operator.name for operator in seen}
        if any(names.isdisjoint(entry) for entry in spec.entries):
            figures.relatives = find_relatives(self._runner, names)
        figures.caches = list(self._runner.caches)
        figures.changed_arguments = list(self._runner.changed_arguments)
        figures.uncounted = sorted(name for name, light in trials.full.meter.uncounted.items() if not light)
        figures.is_noisy = trials.is_noisy
        return figures

    def _seen_operators(self) -> list[SeenOperator]:
        """Work out what saving each operator alone would keep and spare."""
        full = self._trials.full
        calls: Counter[str] = Counter()
        flops: Counter[str] = Counter()
        outputs: dict[str, set[StorageWeakRef]] = defaultdict(set)
        overwritten = set()
        for block_call in full.calls:
            for step in block_call.steps:
                calls[step.name] += 1
                outputs[step.name].update(step.writes)
            for step in block_call.repeats:
                flops[step.name] += step.flops
            for _, step in block_call.repeated_steps():
                if step.is_overwritten(full.meter):
                    overwritten.add(step.name)
        return [
            SeenOperator(
                name=name,
                calls=calls[name],
                bytes=sum(full.meter.allocated.get(storage, 0) for storage in outputs[name]),
                flops=flops[name],
                overwritten=name in overwritten,
            )
            for name in sorted({*calls, *self._trials.seen_elsewhere})
        ]

    def _predict(self, choice: SaveList[str]) -> FrontierPoint:
        full = self._trials.full
        return FrontierPoint(
            operators=list(choice.saved),
            bytes_kept=full.bytes_kept + choice.bytes,
            flops_recomputed=full.meter.recomputed.total() - choice.flops,
        )

    def _within_budget(self, choices: Sequence[SaveList[str]], budget: int) -> PlanTrial:
        """Find the best list of operators that fits and proves to work, or else the empty one."""
        trials = self._trials
        fitting = [
            choice.saved for choice in choices[::-1] if trials.full.bytes_kept + choice.bytes <= budget
        ]
        for operators in of_every_rank([*filter(None, fitting), ()])[0]:
            saved: dict[str, list[int] | None] = dict.fromkeys(operators)
            plan = AppliedPlan(
                {path: {} if path in trials.unsteady else saved for path in self._runner.blocks}
            )
            trial = trials.judge(plan, operators)
            if trial.fault is None:
                break
        return _as_proposal(trial, plan, trial.plan is not None and trial.plan.bytes_kept <= budget)

    def _within_peak(self, budget: int) -> tuple[PlanTrial, list[PeakPoint]]:
        """Plan, measure, and plan again with the error of the prediction, until the best plan fits."""
        trials = self._trials
        full = trials.full
        options = BlockOptions(
            full.calls, full.meter, trials.none_memory, trials.full_memory, trials.unsteady
        )
        peaks = of_every_rank(trials.none_memory.peak)
        tightest = peaks.index(max(peaks))
        limit = budget
        tried: list[tuple[AppliedPlan, int, int]] = [
            (AppliedPlan(), max(peaks), 0),
            (
                trials.full_checkpointing,
                max(of_every_rank(trials.full_memory.peak)),
                full.meter.recomputed.total(),
            ),
        ]
        for attempt in range(_MOST_TRIES if max(peaks) > budget else 0):
            best = options.planner.best(limit)
            choices, flops = of_every_rank((options.choices(best), options.flops_of(best)))[tightest]
            plan = AppliedPlan(choices)
            is_known = any(plan == other for other, _, _ in tried)
            memory = trials.memory(plan)
            peak = max(of_every_rank(memory.peak))
            tried.append((plan, peak, flops))
            if peak <= budget and (is_known or attempt > 0):
                break
            options.correct(best, memory)
            if peak > budget and (is_known or attempt >= _MOST_TRIES // 2):
                limit -= peak - budget
        plan, peak, _ = min(tried, key=lambda one: (max(one[1], budget), one[2]))
        plan, peak = of_every_rank((plan, peak))[tightest]
        operators = {name for saved in plan.choices.values() for name in saved}
        curve = self._curve(options, range(options.planner.lowest, max(peaks) + 1))
        return _as_proposal(trials.judge(plan, sorted(operators)), plan, peak <= budget), curve

    def _curve(self, options: BlockOptions, limits: range) -> list[PeakPoint]:
        """Predict the best plan for a few peaks. It is only drawn, so a rough search does."""
        plans = (options.planner.best(limit, 64) for limit in limits[:: max(len(limits) // _CURVE_POINTS, 1)])
        points: Iterable[tuple[int, int]] = {
            (options.planner.peak_of(plan), options.flops_of(plan)) for plan in plans
        }
        return [PeakPoint(peak_bytes=peak, flops_recomputed=flops) for peak, flops in sorted(points)]


def _as_proposal(trial: PlanTrial, plan: AppliedPlan, fits: bool) -> PlanTrial:
    measured: MeasuredPlan | None = trial.plan
    if measured is not None:
        measured.blocks, measured.fits = plan.choices, fits
    return trial
