"""The job that runs the model, and reports the operators that it calls and what checkpointing would cost."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from torch.nn.parameter import is_lazy

from ..formats.model import ModelSpec
from ..formats.ops import ModeCalls, ModeTotals, OperatorUse, Origin, TracedModel
from ..formats.trace import PatchLocation, TraceAnswer, TraceRequest
from . import model
from .checkpoint.plans import study_checkpointing
from .operators import find_operator, schema_text
from .profiler.calls import OperatorCall, record
from .profiler.patches import PatchFinder

PRELOAD = ("torch._dynamo", "torch.utils.flop_counter")

_FAKE_CAVEAT = (
    "traced on fake tensors: the set can differ from a real run's, since models take other paths on them "
    "and no kernel runs. Trace a smaller real model before you build a runtime from it."
)
_META_CAVEAT = (
    "traced on the meta device: the set can differ from a real run's, since torch picks other kernels there"
)


def trace_model(request: TraceRequest) -> TraceAnswer:
    """Run one pass for each mode and example, then the passes that `checkpoint` asks for, if any."""
    built = model.build(request.model)
    patches = PatchFinder(request.baked_patches or _monkey_patches(request.model))
    operators = _called_operators(built, patches)
    answer = TraceAnswer(
        model=_describe(built, request.model, operators), operators=operators, checkpoint=None
    )
    if request.checkpoint is not None:
        answer.checkpoint = study_checkpointing(built, request.checkpoint)
    return answer


def _monkey_patches(spec: ModelSpec) -> list[PatchLocation]:
    if spec.patches is None:
        return []
    return [PatchLocation(target=patch.target, patch=patch.patch) for patch in spec.patches.patches]


@dataclass
class _CallTally:
    """The calls of one operator. Modules and patches are kept in the order met."""

    calls: Counter[str] = field(default_factory=Counter)
    root_calls: Counter[str] = field(default_factory=Counter)
    dtypes: set[str] = field(default_factory=set)
    inside: set[str] = field(default_factory=set)
    modules: dict[str, None] = field(default_factory=dict)
    patches: dict[str, None] = field(default_factory=dict)

    def add(self, call: OperatorCall, mode: str) -> None:
        self.calls[mode] += 1
        if call.inside:
            self.inside.add(call.inside[0])
        else:
            self.root_calls[mode] += 1
        self.dtypes |= call.dtypes
        self.modules[call.caller.module] = None
        if call.caller.patch is not None:
            self.patches[call.caller.patch] = None

    def as_use(self, name: str) -> OperatorUse:
        modes = sorted(self.calls)
        origins = [Origin(kind="patch", name=patch) for patch in self.patches]
        origins += [Origin(kind="module", name=module) for module in self.modules]
        return OperatorUse(
            name=name,
            root=self.root_calls.total() > 0,
            modes=modes,
            origins=origins,
            dtypes=sorted(self.dtypes),
            count=self.calls.total(),
            schema=schema_text(find_operator(name)),
            kind="higher_order" if name.startswith("higher_order::") else "dispatcher",
            calls={mode: ModeCalls(count=self.calls[mode], as_root=self.root_calls[mode]) for mode in modes},
            inside=sorted(self.inside),
        )


def _called_operators(built: model.Built, patches: PatchFinder) -> list[OperatorUse]:
    tallies: dict[str, _CallTally] = defaultdict(_CallTally)
    for mode in built.modes:
        for example in built.examples:
            model.enter_mode(built, mode)
            work = functools.partial(model.run_pass, built.module, example, mode)
            for call in record(work, built.module, patches, fake=built.placement.fake):
                tallies[call.name].add(call, mode)
    return [tallies[name].as_use(name) for name in sorted(tallies)]


def _describe(built: model.Built, spec: ModelSpec, operators: list[OperatorUse]) -> TracedModel:
    parameters = list(built.module.parameters())
    devices = sorted({tensor.device.type for tensor in (*parameters, *built.module.buffers())})
    caveat = None
    if spec.fake:
        caveat = _FAKE_CAVEAT
    elif "meta" in devices:
        caveat = _META_CAVEAT
    return TracedModel(
        factory=spec.factory,
        class_name=type(built.module).__name__,
        parameters=sum(parameter.numel() for parameter in parameters if not is_lazy(parameter)),
        devices=devices,
        examples=len(built.examples),
        fake=spec.fake,
        caveat=caveat,
        modes={mode: _totals(operators, mode) for mode in built.modes},
    )


def _totals(operators: list[OperatorUse], mode: str) -> ModeTotals:
    called = [use.calls[mode] for use in operators if mode in use.calls]
    roots = [calls for calls in called if calls.as_root]
    return ModeTotals(operators=len(called), root=len(roots))
