"""The job that runs the model, and reports the operators that it calls."""

from __future__ import annotations

import functools
from collections import defaultdict
from dataclasses import dataclass, field

import torch

from ..formats.command import RankAnswer
from ..formats.model import ModelSpec
from ..formats.ops import ModeTotals, OperatorUse, TracedModel
from ..formats.trace import PatchLocation, TraceAnswer, TraceRequest
from . import model
from .command.observer import ModelCall, Observer
from .command.supervisor import observe
from .profiler.callers import IMPORT
from .profiler.calls import OperatorCall, record
from .profiler.patches import PatchFinder, patch_locations
from .profiler.tally import CallTally
from .profiler.whole_run import WholeRunProfile

PRELOAD = ("torch._dynamo", "torch.utils.flop_counter")

_FAKE_CAVEAT = (
    "traced on fake tensors: the set can differ from a real run's, since models take other paths on them "
    "and no kernel runs. Trace a smaller real model before you build a runtime from it."
)
_META_CAVEAT = (
    "traced on the meta device: the set can differ from a real run's, since torch picks other kernels there"
)
_LOST_CALLERS = "the command sets a profile function of its own, so the origins of operators are incomplete"
_BETWEEN_CALLS = "between calls"


@dataclass(kw_only=True)
class _ProcessTrace:
    """What one process that runs the model has shown."""

    tallies: dict[str, CallTally]
    modes: list[str]
    class_name: str
    parameters: int
    devices: set[str]
    examples: int
    warnings: list[str] = field(default_factory=list)


def trace_model(request: TraceRequest) -> TraceAnswer:
    """Trace the command, or the passes of a factory's model."""
    spec = request.model
    patches = patch_locations(spec, request.baked_patches)
    if spec.command:
        ranks = observe(spec, _CommandTracer(spec, patches))
    else:
        ranks = [RankAnswer(rank=None, answer=_trace_factory(spec, patches))]
    tallies: dict[str, CallTally] = defaultdict(CallTally)
    for rank in ranks:
        for name, tally in rank.answer.tallies.items():
            tallies[name].merge(tally, rank.rank)
    operators = [tallies[name].as_use(name) for name in sorted(tallies)]
    warnings = [warning for rank in ranks for warning in (*rank.warnings, *rank.answer.warnings)]
    return TraceAnswer(
        model=_describe(ranks, spec, operators),
        operators=operators,
        warnings=list(dict.fromkeys(warnings)),
    )


def _trace_factory(spec: ModelSpec, patches: list[PatchLocation]) -> _ProcessTrace:
    built = model.build(spec)
    finder = PatchFinder(patches)
    tallies: dict[str, CallTally] = defaultdict(CallTally)
    for mode in built.modes:
        for one in model.passes(built, mode):
            work = functools.partial(model.run_pass, built.module, one.example, mode)
            for call in record(work, built.module, finder, fake=spec.fake):
                tallies[call.name].add(call, mode)
    return _ProcessTrace(
        tallies=tallies,
        modes=built.modes,
        class_name=type(built.module).__name__,
        parameters=model.count_parameters(built.module.parameters()),
        devices=_devices_of(built.module),
        examples=len(built.examples),
    )


class _CommandTracer(Observer[_ProcessTrace]):
    def __init__(self, spec: ModelSpec, patches: list[PatchLocation]) -> None:
        self._spec = spec
        self._patches = patches
        self._tallies: dict[str, CallTally] = defaultdict(CallTally)
        self._calls = 0

    def start(self) -> None:
        self._profile = WholeRunProfile(self.run.paths, PatchFinder(self._patches), self._count)

    def patch(self, spec: ModelSpec) -> None:
        with self._profile.calling_as(IMPORT):
            super().patch(spec)

    def call(self, call: ModelCall) -> object:
        self._calls += 1
        with self._profile.model_call(call.name, call.mode):
            return call.run()

    def answer(self) -> _ProcessTrace:
        self._profile.stop()
        modes = {mode for tally in self._tallies.values() for mode in tally.calls} - {_BETWEEN_CALLS}
        script_mode = "training" if "training" in modes else "inference"
        for tally in self._tallies.values():
            tally.rename_mode(_BETWEEN_CALLS, script_mode)
        # As one module, so that what two of them share counts once.
        whole = torch.nn.ModuleList(self.run.modules.values())
        trace = _ProcessTrace(
            tallies=self._tallies,
            modes=sorted({*modes, script_mode}),
            class_name=type(self.run.modules[self.run.largest()]).__name__,
            parameters=model.count_parameters(whole.parameters()),
            devices=_devices_of(whole),
            examples=self._calls,
        )
        if self._profile.has_lost_callers:
            trace.warnings.append(_LOST_CALLERS)
        return trace

    def _count(self, call: OperatorCall) -> None:
        self._tallies[call.name].add(call, call.caller.mode or _BETWEEN_CALLS)


def _devices_of(module: torch.nn.Module) -> set[str]:
    return {tensor.device.type for tensor in (*module.parameters(), *module.buffers())}


def _describe(
    ranks: list[RankAnswer[_ProcessTrace]], spec: ModelSpec, operators: list[OperatorUse]
) -> TracedModel:
    largest = max((rank.answer for rank in ranks), key=lambda trace: trace.parameters)
    devices = sorted({device for rank in ranks for device in rank.answer.devices})
    modes = [mode for rank in ranks for mode in rank.answer.modes]
    caveat = None
    if spec.fake:
        caveat = _FAKE_CAVEAT
    elif "meta" in devices:
        caveat = _META_CAVEAT
    described = TracedModel(
        factory=spec.factory,
        class_name=largest.class_name,
        parameters=largest.parameters,
        devices=devices,
        examples=largest.examples,
        fake=spec.fake,
        caveat=caveat,
        modes={mode: _totals(operators, mode) for mode in modes},
        ranks=[rank.rank for rank in ranks if rank.rank is not None] or None,
    )
    if spec.command or spec.steps is not None:
        described.steps = spec.step_count
    return described


def _totals(operators: list[OperatorUse], mode: str) -> ModeTotals:
    called = [use.calls[mode] for use in operators if mode in use.calls]
    roots = [calls for calls in called if calls.as_root]
    return ModeTotals(operators=len(called), root=len(roots))
