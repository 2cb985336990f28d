"""Run one training step with the blocks checkpointed one way, and measure it."""

from __future__ import annotations

import contextlib
import gc
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import torch

from ...formats.ops import BlockChoices
from .. import model
from ..failures import JobFailed
from ..loss import loss_of
from ..profiler.calls import uncompiled
from .arguments import PassedArguments, by_name
from .blocks import forwards_wrapped
from .gradients import Gradients
from .meter import BlockMeter
from .own import OwnCheckpointing
from .phases import phases_marked
from .policy_file import load_text, policy_text
from .recorders import recorder_for
from .state import ModelState
from .steps import BlockCall, CallLister, Step, user_line
from .storages import in_backward
from .timeline import Phase, StepMemory


@dataclass
class AppliedPlan:
    """One way to checkpoint the blocks."""

    choices: BlockChoices = field(default_factory=dict)
    context_fn: Callable[[], object] | None = None
    """That of a save list, for each of those blocks."""
    keeps_own: bool = False
    """Whether the model's own checkpointing stays on."""


@dataclass
class PassMeasurement:
    """What one training pass kept, computed and gave."""

    meter: BlockMeter = field(default_factory=BlockMeter)
    calls: list[BlockCall] = field(default_factory=list)
    bytes_kept: int = 0
    """At the end of the forward pass."""
    gradients: Gradients = field(default_factory=dict)
    changed_in_backward: set[str] = field(default_factory=set)
    """The model's buffers and attributes."""


class StepRunner:
    """Runs steps of one model. Each begins in a given state, so that they can be compared."""

    def __init__(self, built: model.Built, blocks: Mapping[str, torch.nn.Module]) -> None:
        self.built, self.blocks = built, blocks
        self.has_values = built.has_values
        self.own = OwnCheckpointing()
        self.caches: dict[str, None] = {}
        """The arguments in which blocks get a key-value cache."""
        self.changed_arguments: dict[str, None] = {}
        """Those that the model changes after a block got them."""
        self._passed = PassedArguments()
        self._is_cache = load_text(policy_text({}), "proposed_policy")._is_cache

    def gradients(self, plan: AppliedPlan, example: model.Example, state: ModelState) -> Gradients:
        """Run forward and backward with nothing of ours in between."""
        self._begin(example, state)
        with self.applied(plan, example):
            self._loss(example, weighted=self.has_values).backward()
        return self._gradients_of(example)

    def memory(self, plan: AppliedPlan, example: model.Example, state: ModelState) -> StepMemory:
        """Record a whole step. No meter watches: under a dispatch mode, torch does less in place."""
        self._begin(example, state)
        module = self.built.module
        optimizers = [example.optimizer] if example.optimizer else []
        recorder = recorder_for(model.device_type(module), has_values=self.has_values)
        marked = phases_marked(self.blocks, recorder, itertools.count())
        with self.applied(plan, example), marked, _no_collection():
            recorder.start()
            try:
                recorder.note("activations", (example.args, example.kwargs))
                recorder.note_state([module], optimizers)
                recorder.enter(Phase("start"))
                self._loss(example, weighted=False).backward()
                recorder.note_state([module], optimizers)
                recorder.enter(Phase("update"))
                model.update(example, "training")
            finally:
                memory = recorder.stop()
        return memory

    def meter(
        self,
        plan: AppliedPlan,
        example: model.Example,
        state: ModelState,
        *,
        steps: PassMeasurement | None = None,
    ) -> PassMeasurement:
        """Count a pass's bytes and FLOPs. Given `steps`, fill that, with the blocks' operators too."""
        self._begin(example, state)
        measured = steps or PassMeasurement()
        with self.metered(plan, example, measured, has_steps=steps is not None):
            with _no_collection():
                loss = self._loss(example, weighted=self.has_values)
                self.changed_arguments |= dict.fromkeys(self._passed.changed())
                gc.collect(0)
            measured.bytes_kept = measured.meter.bytes_alive()
            after_forward = ModelState(self.built.module, has_values=self.has_values)
            loss.backward()
        measured.changed_in_backward = set(after_forward.changed())
        measured.gradients = self._gradients_of(example)
        return measured

    @contextlib.contextmanager
    def metered(
        self, plan: AppliedPlan, example: model.Example, measured: PassMeasurement, *, has_steps: bool = False
    ) -> Iterator[None]:
        """Set up a pass in which the blocks report to a meter."""
        meter = measured.meter

        @contextlib.contextmanager
        def inside(run: Literal["forward", "recompute"], steps: list[Step]) -> Iterator[None]:
            outer, meter.inside = meter.inside, run
            try:
                with CallLister(steps, meter) if has_steps else contextlib.nullcontext():
                    yield
            finally:
                meter.inside = outer

        def call_block(
            path: str, forward: Callable[..., object], /, *args: object, **kwargs: object
        ) -> object:
            if in_backward():
                if not plan.keeps_own:
                    raise JobFailed(
                        f"the model recomputes {path} by code of its own, at {user_line()}. Switch that off"
                    )
                return forward(*args, **kwargs)
            self._note_arguments(path, by_name(forward, args, kwargs))
            measured.calls.append(BlockCall(path))
            with inside("forward", measured.calls[-1].steps):
                result = forward(*args, **kwargs)
            meter.leave_out(result)
            return result

        def watch(function: Callable[..., object]) -> Callable[..., object]:
            call = measured.calls[-1]

            def run(*args: object) -> object:
                if in_backward():
                    with inside("recompute", call.repeats):
                        return function(*args)
                # What `checkpoint` has called for itself so far, no policy sees.
                call.steps.clear()
                return function(*args)

            return run

        with self.applied(plan, example, watch), forwards_wrapped(self.blocks, call_block), meter:
            yield

    @contextlib.contextmanager
    def applied(
        self,
        plan: AppliedPlan,
        example: model.Example,
        watch: Callable[[Callable[..., object]], Callable[..., object]] = lambda function: function,
    ) -> Iterator[None]:
        """Set up an eager pass with gradients, under the plan's own file."""

        def checkpoint(function: Callable[..., object], *args: object, **options: Any) -> object:
            if plan.context_fn is not None:
                options["context_fn"] = plan.context_fn
            return self.own.checkpoint(watch(function), *args, **options)

        policy = load_text(policy_text(plan.choices), "proposed_policy")
        vars(policy)["checkpoint"] = checkpoint
        with (
            forwards_wrapped(self.blocks, None),
            contextlib.nullcontext() if plan.keeps_own else self.own.off(),
            uncompiled(),
            example.placement.running(),
            torch.enable_grad(),
        ):
            policy.apply(self.built.module)
            yield

    def _begin(self, example: model.Example, state: ModelState) -> None:
        state.restore()
        model.enter_mode(self.built, "training")
        for leaf in _leaves(example).values():
            leaf.grad = None

    def _loss(self, example: model.Example, *, weighted: bool) -> torch.Tensor:
        return loss_of(example.call(self.built.module), weighted=weighted)

    def _gradients_of(self, example: model.Example) -> Gradients:
        leaves = {**_leaves(example), **dict(self.built.module.named_parameters())}
        return {name: leaf.grad for name, leaf in leaves.items()}

    def _note_arguments(self, path: str, arguments: Mapping[str, object]) -> None:
        for name, value in arguments.items():
            if self._is_cache(value):
                self.caches[name] = None
            else:
                self._passed.note(f"`{name}` of {path}", value)


def _leaves(example: model.Example) -> dict[str, torch.Tensor]:
    inputs = model.named_tensors((example.args, example.kwargs), "input")
    return {name: tensor for name, tensor in inputs if tensor.is_leaf and tensor.requires_grad}


@contextlib.contextmanager
def _no_collection() -> Iterator[None]:
    """Keep chance out of what is alive. All new garbage then stays in the youngest generation."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
