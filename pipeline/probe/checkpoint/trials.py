"""Judge a plan as its user will apply it: on the first step of a new model, and on a later one."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from torch.nn.parameter import is_lazy

from ...formats.checkpoint import PlanFault, PlanTrial
from ...formats.ops import MeasuredPlan, PeakSplit
from .. import model
from ..failures import JobFailed
from .gradients import GradientJudge, Gradients
from .measurement import AppliedPlan, PassMeasurement, StepRunner
from .ranks import of_every_rank
from .state import ModelState
from .steps import first_difference
from .timeline import Phase, StepMemory

_OUTLINE_POINTS = 100


class ListFails(Exception):
    """The model trains, but raises under the save list, and under plain checkpointing too."""


class Trials:
    """Runs the steps that all plans are held against, and then any plan."""

    def __init__(
        self,
        runner: StepRunner,
        listed: AppliedPlan | None,
        new: ModelState | None,
        real_step: StepMemory | None,
    ) -> None:
        self._runner, self._built, self._real_step = runner, runner.built, real_step
        self._listed = listed
        self._memories: dict[str, StepMemory] = {}
        self.full_checkpointing = AppliedPlan({path: {} for path in runner.blocks})
        self.unsteady: dict[str, str] = {}
        """The blocks that do not always call the same operators, each with how they differ."""
        self.seen_elsewhere: set[str] = set()
        """The operators of the examples that are not measured."""
        first = self._first_steps(new)
        self._later = ModelState(
            self._built.module,
            has_values=runner.has_values,
            parameters=bool(self._built.examples[0].optimizer),
        )
        try:
            self.example_index, self.full = self._largest_example(first)
        except Exception as error:
            # `JobFailed` says that these blocks cannot be measured, which is no fault of the list.
            if isinstance(self._listed_first, Exception) and not isinstance(error, JobFailed):
                raise ListFails(first_line(self._listed_first)) from None
            raise
        self._example = self._built.examples[self.example_index]
        self.none = runner.meter(AppliedPlan(), self._example, self._later)
        self._later_judge = self._judge_for(self._example, self._later, self.none.gradients)
        self.none_memory = self.memory(AppliedPlan())
        self.full_memory = self.memory(self.full_checkpointing)
        self.none_plan = self._figures(self.none, self.none_memory, (), [])
        self.full_plan = self._figures(self.full, self.full_memory, (), self._differing(self.full))

    @property
    def is_noisy(self) -> bool:
        """Whether two equal runs were seen to give other gradients."""
        return any(judge and judge.is_noisy for judge in (self._first_judge, self._later_judge))

    def memory(self, plan: AppliedPlan) -> StepMemory:
        """Measure a later step's memory."""
        memory = self._replayed(plan)
        if self._real_step is None:
            return memory
        return memory.within(self._real_step, self._replayed(AppliedPlan()))

    def judge(self, plan: AppliedPlan, operators: Sequence[str]) -> PlanTrial:
        """Measure a plan, and say what goes wrong under it."""
        try:
            measured = self._runner.meter(plan, self._example, self._later)
            memory = self.memory(plan)
        except Exception as error:  # noqa: BLE001 - the same step runs without the plan
            return PlanTrial(fault=PlanFault(error=first_line(error)))
        differing = self._differing(measured)
        fault = PlanFault(gradients=differing) if differing else self._first_step_fault(plan)
        if fault is not None and fault.error is not None:
            return PlanTrial(fault=fault)
        return PlanTrial(
            plan=self._figures(measured, memory, operators, fault.gradients if fault else []), fault=fault
        )

    def own_plan(self) -> MeasuredPlan:
        """Measure the model as it is, with its own checkpointing."""
        plan = AppliedPlan(keeps_own=True)
        measured = self._runner.meter(plan, self._example, self._later)
        figures = self._figures(measured, self.memory(plan), (), self._differing(measured))
        figures.flops_recomputed = measured.meter.flops - self.none.meter.flops
        return figures

    def _first_steps(self, new: ModelState | None) -> PassMeasurement:
        """Take the very first step under the save list: not all that a process remembers can be undone."""
        runner, module, example = self._runner, self._built.module, self._built.examples[0]
        if any(map(is_lazy, module.parameters())):
            runner.gradients(AppliedPlan(), example, ModelState(module, has_values=runner.has_values))
        self._new = new or ModelState(module, has_values=runner.has_values)
        first = PassMeasurement()
        self._listed_first: Gradients | Exception = {}
        if self._listed is None:
            expected = runner.meter(AppliedPlan(), example, self._new, steps=first).gradients
        else:
            try:
                self._listed_first = runner.meter(self._listed, example, self._new, steps=first).gradients
            except Exception as error:  # noqa: BLE001 - it is the list's fault if the next step runs
                self._listed_first = error.with_traceback(None)
            expected = runner.gradients(AppliedPlan(), example, self._new)
        self._first_judge = self._judge_for(example, self._new, expected)
        if example.optimizer is not None:
            # So that it has its state. The parameters stay, and with them the gradients.
            before = ModelState(module, has_values=runner.has_values, parameters=True)
            model.update(example, "training")
            before.restore()
        return first

    def _largest_example(self, first: PassMeasurement) -> tuple[int, PassMeasurement]:
        """Checkpoint every example fully, and pick the one that allocates most: a budget must hold for it."""
        passes: list[PassMeasurement] = []
        for example in self._built.examples:
            measured = self._runner.meter(
                self.full_checkpointing, example, self._later, steps=PassMeasurement()
            )
            self._note_unsteady(measured, first if not passes else None)
            passes.append(measured)
        sizes = [sum(measured.meter.allocated.values()) for measured in passes]
        index = of_every_rank(sizes.index(max(sizes)))[0]
        if not passes[index].calls:
            raise JobFailed("the model never calls them")
        return index, passes[index]

    def _note_unsteady(self, later: PassMeasurement, first: PassMeasurement | None) -> None:
        for new, call in zip(first.calls if first else (), later.calls, strict=False):
            if found := first_difference(new.steps, call.steps):
                text = f"calls {found[0]} on its first step, where it later calls {found[1]}"
                self.unsteady.setdefault(call.path, text)
        for call in later.calls:
            self.seen_elsewhere.update(step.name for step in call.steps)
            if found := first_difference(call.steps[: len(call.repeats)], call.repeats):
                text = f"calls {found[1]} when it is recomputed, where its forward pass called {found[0]}"
                if "aten::_to_copy" in found:
                    text += ", as autocast casts a weight only for its first use"
                self.unsteady.setdefault(call.path, text)

    def _first_step_fault(self, plan: AppliedPlan) -> PlanFault | None:
        outcome = self._listed_first
        if plan is not self._listed:
            try:
                outcome = self._runner.gradients(plan, self._built.examples[0], self._new)
            except Exception as error:  # noqa: BLE001 - the same step runs without the plan
                outcome = error
        if isinstance(outcome, Exception):
            return PlanFault(error=first_line(outcome), on_first_step=True)
        if self._first_judge is not None and (differing := self._first_judge.differing(outcome)):
            return PlanFault(gradients=differing, on_first_step=True)
        return None

    def _judge_for(
        self, example: model.Example, state: ModelState, expected: Gradients
    ) -> GradientJudge | None:
        if not self._runner.has_values:
            return None
        run = functools.partial(self._runner.gradients, AppliedPlan(), example, state)
        autocast = example.placement.autocast
        return GradientJudge(run, expected, autocast[1] if autocast else None)

    def _differing(self, measured: PassMeasurement) -> list[str]:
        gradients, measured.gradients = measured.gradients, {}
        return self._later_judge.differing(gradients) if self._later_judge else []

    def _replayed(self, plan: AppliedPlan) -> StepMemory:
        key = repr(plan)
        if key not in self._memories:
            self._memories[key] = self._runner.memory(plan, self._example, self._later)
        return self._memories[key]

    def _figures(
        self, measured: PassMeasurement, memory: StepMemory, operators: Sequence[str], differing: list[str]
    ) -> MeasuredPlan:
        split = memory.phases[memory.highest].split
        return MeasuredPlan(
            operators=list(operators),
            bytes_kept=measured.bytes_kept,
            flops_recomputed=measured.meter.recomputed.total(),
            gradients_equal=not differing if self._runner.has_values else None,
            peak_bytes=memory.peak,
            peak_split=PeakSplit(
                parameters=split["parameters"],
                gradients=split["gradients"],
                optimizer=split["optimizer"],
                activations=split["activations"],
                temporaries=split["temporaries"],
            ),
            peak_at=self._describe(memory.highest),
            memory=memory.outline(_OUTLINE_POINTS),
            without_formula=sorted(measured.meter.uncounted),
            updated_twice=sorted(measured.changed_in_backward - self.none.changed_in_backward),
        )

    def _describe(self, phase: Phase) -> str:
        calls = self.none.calls
        if phase.name in ("forward", "backward"):
            return f"in the {phase.name} pass of {calls[phase.call].path}"
        if phase.name == "after" and phase.call < len(calls) - 1:
            return f"after {calls[phase.call].path}"
        places = {"start": "before the first block", "after": "around the loss", "update": "in the update"}
        return places[phase.name]


def first_line(error: Exception) -> str:
    """Put an error in a few words."""
    text = str(error).strip() or type(error).__name__
    return text.splitlines()[0].partition(". This can happen")[0].rstrip(".")
