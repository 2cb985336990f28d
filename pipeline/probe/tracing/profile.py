"""Record every operator call with torch's profiler, the only tracer that also sees inside kernels."""

from __future__ import annotations

import contextlib
import functools
import os
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from ..catalog import find_operator
from ..failures import private_api
from .patches import PatchFinder
from .places import AUTOGRAD, FEATURE, Marker, Place

_BACKWARD = "autograd::engine::evaluate_function"
_PYTHON_KERNEL = "PythonDispatchMode"
# c10::ScalarType, whose numbers are fixed by torch's serialisation formats.
_SCALAR_TYPES = (
    "uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool "
    "qint8 quint8 qint32 bfloat16"
)
_DTYPES = dict(enumerate(_SCALAR_TYPES.split()))


@dataclass(frozen=True)
class Call:
    name: str
    callers: tuple[str, ...]
    """The operators that it runs inside, outermost first; none for a root."""
    place: Place
    dtypes: frozenset[str]


def record(
    work: Callable[[], object],
    module: torch.nn.Module,
    patches: PatchFinder | None = None,
    *,
    fake: bool = False,
) -> list[Call]:
    """The calls that `work` makes, in order."""
    try:
        with uncompiled():
            return _record(work, module, patches, fake)
    except Exception as error:
        if not any(
            "_higher_order_ops" in each.filename for each in traceback.extract_tb(error.__traceback__)
        ):
            raise
    # Training through `torch.cond` needs Dynamo. A first run keeps its tracing out of the profile.
    work()
    return _record(work, module, patches, fake)


def _record(
    work: Callable[[], object], module: torch.nn.Module, patches: PatchFinder | None, fake: bool
) -> list[Call]:
    config = private_api("torch._C._profiler:_ExperimentalConfig", FEATURE)(capture_overload_names=True)
    profile = torch.autograd.profiler.profile(record_shapes=True, use_kineto=True, experimental_config=config)
    marker = Marker(module, patches or PatchFinder())
    # Above its highest level: the profiler would announce each start and stop among the model's output.
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")
    with profile, marker.watching():
        work()
    results: Any = profile.kineto_results
    reader = _Reader(marker.places, fake)
    events = sorted(results.experimental_event_tree(), key=lambda event: event.start_time_ns)
    return [call for event in events for call in reader.calls(event, (), Place())]


def uncompiled() -> contextlib.AbstractContextManager[Any]:
    """A model that compiles parts of itself must show its operators, not generated kernels."""
    stance: contextlib.AbstractContextManager[Any] = torch.compiler.set_stance("force_eager")
    return stance


class _Reader:
    def __init__(self, places: Mapping[str, Place], fake: bool) -> None:
        self._places, self._fake = places, fake
        self._node_places: dict[int, Place] = {}

    def calls(self, event: Any, callers: tuple[str, ...], place: Place) -> Iterator[Call]:
        name = event.name
        # What stands in for a kernel on fake tensors is no part of the model.
        if self._fake and name in (_PYTHON_KERNEL, "prim::device"):
            return
        place = self._place_of(event, place)
        operator = f"{name}.{event.overload_name}" if event.overload_name else name
        # A kernel written in Python passes the call on under the same name.
        if _is_operator(operator) and callers[-1:] != (operator,):
            yield Call(operator, callers, place, _dtypes(operator, event.extra_fields.inputs))
            # The functions given to a higher-order operator are the model's own code.
            callers = callers if operator.startswith("higher_order::") else (*callers, operator)
        for child in event.children:
            yield from self.calls(child, callers, place)

    def _place_of(self, event: Any, outer: Place) -> Place:
        """A step of the backward pass belongs where its autograd node was made."""
        number = getattr(event.extra_fields, "sequence_number", -1)
        if event.name.startswith(_BACKWARD):
            return self._node_places.get(number, Place())
        if number >= 0:
            # Calls that make no node show the next free number, so the last one to show it made the node.
            self._node_places[number] = outer
        inner = self._places.get(event.name, outer)
        # Python that autograd calls, such as a patch's own `backward`, has no module on its stack.
        return Place(outer.module, inner.patch or outer.patch) if inner.module == AUTOGRAD else inner


@functools.cache
def _is_operator(name: str) -> bool:
    namespace, colons, rest = name.partition("::")
    plain = all(part.isidentifier() for part in (namespace, *rest.split(".")))
    return bool(colons) and plain and namespace != "profiler" and find_operator(name) is not None


def schema_of(name: str) -> Any:
    """`None` for a higher-order operator."""
    return getattr(find_operator(name), "_schema", None)


@functools.cache
def _dtype_position(name: str) -> int | None:
    names = [each.name for each in getattr(schema_of(name), "arguments", ())]
    return names.index("dtype") if "dtype" in names else None


def _dtypes(name: str, inputs: list[Any]) -> frozenset[str]:
    """Of the tensor arguments and of the `dtype` argument."""
    flat = [each for item in inputs for each in (item if isinstance(item, list) else [item])]
    tensors = [each for each in flat if hasattr(each, "sizes")]
    # A Python number beside a tensor, as in `x * 2.0`, arrives as a wide tensor with no dimensions.
    real = [each for each in tensors if each.sizes or each.dtype not in (torch.float64, torch.int64)]
    found = {str(each.dtype).removeprefix("torch.") for each in real or tensors}
    position = _dtype_position(name)
    if position is not None and position < len(inputs) and isinstance(inputs[position], int):
        found.update(filter(None, [_DTYPES.get(inputs[position])]))
    return frozenset(found)
