"""Record a step's allocations: from torch's allocator where there is one, and else from the operators."""

from __future__ import annotations

import bisect
import contextlib
import os
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from .storages import LocalOperators, in_backward, local_tensors, storage_sizes
from .timeline import Allocation, Event, Holding, Kind, Pause, Phase, Release, StepMemory, step_memory

if TYPE_CHECKING:
    from ..operators import TorchOperator

_REPORTING_DEVICES = ("cpu", "cuda", "xpu")
_MARK = "torchkiln mark "
_BACKWARD = "autograd::engine::evaluate_function"


class Recorder:
    """Records the memory of one kind of device between `start` and `stop`."""

    def __init__(self, device: str) -> None:
        self._device = device

    def start(self) -> None:
        """Begin."""
        raise NotImplementedError

    def stop(self) -> StepMemory:
        """End, and add up what was recorded."""
        raise NotImplementedError

    def enter(self, phase: Phase) -> None:
        """Note that a phase begins."""
        self._add([phase])

    @contextlib.contextmanager
    def unseen(self) -> Iterator[None]:
        """Leave out what the probe allocates for itself."""
        self._add([Pause(True)])
        try:
            yield
        finally:
            self._add([Pause(False)])

    def note_state(
        self, modules: Iterable[torch.nn.Module], optimizers: Iterable[torch.optim.Optimizer]
    ) -> None:
        """Note which memory is parameters, gradients and optimizer state by now."""
        for module in modules:
            parameters = list(module.parameters())
            others = [value for part in module.modules() for value in vars(part).values()]
            tables = [value for value in others if isinstance(value, torch.Tensor) and not value.grad_fn]
            self.note("parameters", [*parameters, *module.buffers(), *tables])
            self.note("gradients", [parameter.grad for parameter in parameters])
        for optimizer in optimizers:
            self.note("optimizer", list(getattr(optimizer, "state", {}).values()))

    def note(self, kind: Kind, value: object) -> None:
        """Note what the tensors in a value are for."""
        tensors = (tensor for tensor in local_tensors(value) if tensor.device.type == self._device)
        storages = (tensor.untyped_storage() for tensor in tensors)
        self._add([Holding(self._address(storage), storage.nbytes(), kind) for storage in storages])

    def _address(self, storage: torch.UntypedStorage) -> int:
        raise NotImplementedError

    def _add(self, events: list[Event]) -> None:
        raise NotImplementedError


def recorder_for(device: str, *, has_values: bool) -> Recorder:
    """Choose the most exact recorder that a model allows."""
    if has_values and device in _REPORTING_DEVICES:
        return _AllocatorRecorder(device)
    return _StorageRecorder(device)


class _AllocatorRecorder(Recorder):
    """Reads the profiler's memory events. They include what kernels allocate for themselves."""

    def start(self) -> None:
        # Above its highest level: the profiler would announce each start and stop among the model's output.
        os.environ.setdefault("KINETO_LOG_LEVEL", "6")
        self._marks: list[list[Event]] = []
        self._profile = torch.autograd.profiler.profile(profile_memory=True, use_kineto=True)
        self._profile.__enter__()

    def stop(self) -> StepMemory:
        self._profile.__exit__(None, None, None)
        assert self._profile.kineto_results is not None
        timed = self._events(self._profile.kineto_results.experimental_event_tree(), is_backward=False)
        events = [event for _, event in sorted(timed, key=lambda pair: pair[0])]
        return step_memory(_with_unseen_releases(events))

    def _address(self, storage: torch.UntypedStorage) -> int:
        return storage.data_ptr()

    def _add(self, events: list[Event]) -> None:
        with torch.autograd.profiler.record_function(f"{_MARK}{len(self._marks)}"):
            self._marks.append(events)

    def _events(self, nodes: Iterable[Any], *, is_backward: bool) -> Iterator[tuple[int, Event]]:
        for node in nodes:
            name: str = node.name
            if name.startswith(_MARK):
                for event in self._marks[int(name.removeprefix(_MARK))]:
                    yield node.start_time_ns, event
            elif name != "[memory]":
                yield from self._events(node.children, is_backward=is_backward or name.startswith(_BACKWARD))
            elif (fields := node.extra_fields).device.type == self._device:
                if fields.alloc_size > 0:
                    yield node.start_time_ns, Allocation(fields.ptr, fields.alloc_size, is_backward)
                else:
                    yield node.start_time_ns, Release(fields.ptr)


def _with_unseen_releases(events: list[Event]) -> Iterator[Event]:
    """Add the releases that other threads make, such as a collective's: the profiler does not see those.

    Memory that is given out again has been released. That is taken to be when its phase ended.
    """
    alive: list[tuple[int, int, int]] = []
    unseen: set[int] = set()
    for index, event in enumerate(events):
        if isinstance(event, Allocation):
            end = event.address + event.bytes
            first, last = bisect.bisect(alive, (event.address,)), bisect.bisect(alive, (end,))
            if first and alive[first - 1][1] > event.address:
                first -= 1
            unseen.update(born for _, _, born in alive[first:last])
            alive[first:last] = [(event.address, end, index)]
        elif isinstance(event, Release):
            place = bisect.bisect(alive, (event.address,))
            if place < len(alive) and alive[place][0] == event.address:
                del alive[place]
    due: set[int] = set()
    for index, event in enumerate(events):
        if isinstance(event, Phase):
            yield from map(Release, due)
            due = set()
        elif isinstance(event, Allocation) and event.address in due:
            due.remove(event.address)
            yield Release(event.address)
        yield event
        if isinstance(event, Allocation) and index in unseen:
            due.add(event.address)


class _StorageRecorder(Recorder):
    """Follows the storages that operators return, as torch's `MemTracker` does. It needs no values."""

    def start(self) -> None:
        self._events: list[Event] = []
        self._mode = _NewStorages(self._device, self._events)
        self._mode.__enter__()

    def stop(self) -> StepMemory:
        self._mode.__exit__(None, None, None)  # type: ignore[no-untyped-call]
        return step_memory(self._events)

    def _address(self, storage: torch.UntypedStorage) -> int:
        return int(StorageWeakRef(storage).cdata)

    def _add(self, events: list[Event]) -> None:
        self._events += events


class _NewStorages(LocalOperators):
    def __init__(self, device: str, events: list[Event]) -> None:
        super().__init__()
        self._device, self._events = device, events
        self._seen: set[StorageWeakRef] = set()

    def saw(
        self, operator: TorchOperator, args: Sequence[object], kwargs: Mapping[str, object], result: object
    ) -> None:
        self._seen.update(storage_sizes((args, kwargs)))
        for tensor in local_tensors(result):
            storage = tensor.untyped_storage()
            reference = StorageWeakRef(storage)
            if reference not in self._seen and tensor.device.type == self._device:
                self._seen.add(reference)
                self._events.append(Allocation(reference.cdata, storage.nbytes(), in_backward()))
                weakref.finalize(storage, self._events.append, Release(reference.cdata))
