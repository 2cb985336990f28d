"""Record every operator call with torch's profiler, the only tracer that also sees inside kernels."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from ..failures import private_api
from ..operators import arguments_of, find_operator
from .callers import AUTOCAST, AUTOGRAD, FEATURE, SCRIPT, UNSEEN, CallerMarker, OperatorCaller, paths_in
from .patches import PatchFinder

_ProfilerEvent = Any
"""A node of the profiler's tree of events. Its class is private, and its fields vary with its kind."""

_BACKWARD = "autograd::engine::evaluate_function"
_PYTHON_KERNEL = "PythonDispatchMode"
# c10::ScalarType, whose numbers are fixed by torch's serialisation formats.
_SCALAR_TYPES = (
    "uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool "
    "qint8 quint8 qint32 bfloat16"
)
_DTYPES = dict(enumerate(_SCALAR_TYPES.split()))


@dataclasses.dataclass(frozen=True)
class OperatorCall:
    """One call of an operator."""

    name: str
    inside: tuple[str, ...]
    """The operators that it runs inside, outermost first; none if the model called it itself."""
    caller: OperatorCaller
    dtypes: frozenset[str]


def record(
    work: Callable[[], object],
    module: torch.nn.Module,
    patches: PatchFinder | None = None,
    *,
    fake: bool = False,
) -> list[OperatorCall]:
    """Run `work`, and list the operator calls that it makes, in order."""
    try:
        with uncompiled():
            return _record(work, module, patches, fake)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        if not any("_higher_order_ops" in frame.filename for frame in frames):
            raise
    # Training through `torch.cond` needs Dynamo. A first run keeps its tracing out of the profile.
    work()
    return _record(work, module, patches, fake)


def _record(
    work: Callable[[], object], module: torch.nn.Module, patches: PatchFinder | None, fake: bool
) -> list[OperatorCall]:
    profile = OperatorProfile(CallerMarker(paths_in(module), patches or PatchFinder()), fake=fake)
    # A device's backward pass would run on a thread of autograd's own, where no Python hook follows it.
    with torch.autograd.set_multithreading_enabled(False):
        profile.start()
        try:
            work()
        finally:
            calls = profile.stop()
    return list(calls)


class OperatorProfile:
    """Torch's profiler, with the callers marked in it. It can be started again after a stop."""

    def __init__(self, marker: CallerMarker, *, fake: bool = False) -> None:
        self._marker = marker
        self._reader = _EventReader(marker, fake)
        # Above its highest level: the profiler would announce each start and stop among the model's output.
        os.environ.setdefault("KINETO_LOG_LEVEL", "6")

    def start(self) -> None:
        """Begin to record this thread's calls."""
        make_config = private_api("torch._C._profiler:_ExperimentalConfig", FEATURE)
        self._profile = torch.autograd.profiler.profile(
            record_shapes=True, use_kineto=True, experimental_config=make_config(capture_overload_names=True)
        )
        self._profile.__enter__()
        self._marker.start()

    def stop(self) -> Iterator[OperatorCall]:
        """End the recording, and give its calls in order."""
        self._marker.stop()
        self._profile.__exit__(None, None, None)
        assert self._profile.kineto_results is not None
        events = self._profile.kineto_results.experimental_event_tree()
        events.sort(key=lambda event: event.start_time_ns)
        return (call for event in events for call in self._reader.calls(event, (), self._marker.outermost))


def uncompiled() -> contextlib.AbstractContextManager[object]:
    """Turn `torch.compile` off, so that a model which compiles parts of itself shows their operators."""
    stance: contextlib.AbstractContextManager[object] = torch.compiler.set_stance("force_eager")
    return stance


class _EventReader:
    def __init__(self, marker: CallerMarker, fake: bool) -> None:
        self._callers = marker.callers
        self._fake = fake
        self._node_makers: dict[int, OperatorCaller] = {}
        """By the sequence number of an autograd node."""

    def calls(
        self, event: _ProfilerEvent, inside: tuple[str, ...], caller: OperatorCaller
    ) -> Iterator[OperatorCall]:
        name = _name_of(event)
        # What stands in for a kernel on fake tensors is no part of the model.
        if self._fake and name in (_PYTHON_KERNEL, "prim::device"):
            return
        caller = self._caller_of(event, caller)
        if caller.module == UNSEEN:
            return
        # A kernel written in Python passes the call on under the same name.
        if _names_operator(name) and inside[-1:] != (name,):
            yield OperatorCall(name, inside, caller, _dtypes(name, event.extra_fields.inputs))
            # The functions given to a higher-order operator are the model's own code.
            if not name.startswith("higher_order::"):
                inside = (*inside, name)
        children = event.children
        # Autocast converts the arguments, and then calls the operator again.
        is_cast = len(children) > 1 and _name_of(children[-1]) == name
        for child in children:
            if is_cast and child.name == "aten::to":
                yield from self.calls(child, inside, dataclasses.replace(caller, module=AUTOCAST))
            else:
                yield from self.calls(child, inside, caller)

    def _caller_of(self, event: _ProfilerEvent, outer: OperatorCaller) -> OperatorCaller:
        number = getattr(event.extra_fields, "sequence_number", -1)
        # A step of the backward pass belongs where its autograd node was made.
        if event.name.startswith(_BACKWARD):
            return dataclasses.replace(self._node_makers.get(number, OperatorCaller()), mode="training")
        if number >= 0:
            # Calls that make no node show the next free number, so the last one to show it made the node.
            self._node_makers[number] = outer
        inner = self._callers.get(event.name, outer)
        # Python that autograd calls, such as a patch's own `backward`, has no module on its stack.
        if inner.module in (AUTOGRAD, SCRIPT):
            return OperatorCaller(outer.module, inner.patch or outer.patch, outer.mode)
        if inner.mode != outer.mode and inner.mode is None:
            return dataclasses.replace(inner, mode=outer.mode)
        return inner


def _name_of(event: _ProfilerEvent) -> str:
    name: str = event.name
    if event.overload_name:
        return f"{name}.{event.overload_name}"
    return name


@functools.cache
def _names_operator(name: str) -> bool:
    namespace, colons, rest = name.partition("::")
    if not colons:
        return False
    if not all(part.isidentifier() for part in (namespace, *rest.split("."))):
        return False
    return find_operator(name) is not None


@functools.cache
def _dtype_position(name: str) -> int | None:
    for position, argument in enumerate(arguments_of(find_operator(name))):
        if argument.name == "dtype":
            return position
    return None


def _dtypes(name: str, inputs: Sequence[object]) -> frozenset[str]:
    """Name the dtypes of a call's tensor arguments and of its `dtype` argument."""
    flat: list[Any] = []
    for argument in inputs:
        if isinstance(argument, list):
            flat += argument
        else:
            flat.append(argument)
    tensors = [argument for argument in flat if hasattr(argument, "sizes")]
    # A Python number beside a tensor, as in `x * 2.0`, arrives as a wide tensor with no dimensions.
    real = [tensor for tensor in tensors if tensor.sizes or tensor.dtype not in (torch.float64, torch.int64)]
    found = {str(tensor.dtype).removeprefix("torch.") for tensor in real or tensors}
    position = _dtype_position(name)
    if position is not None and position < len(inputs):
        number = inputs[position]
        if isinstance(number, int) and number in _DTYPES:
            found.add(_DTYPES[number])
    return frozenset(found)
