"""The device's kernels: each operator goes the way that it would on the back end, and is noted."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch

from ...formats.backend import Decomposition, SupportedKernels
from ..operators import arguments_of, is_mutating, schema_text
from . import dispatcher
from .device import HostDevice, map_arguments
from .dispatcher import IMPLICIT, Overload, call_kernel
from .forms import call_functional, functional_form
from .host_kernels import HostKernels
from .sites import CallSite, SiteFinder
from .tally import DeviceLog, KernelTally

_Args = tuple[Any, ...]
_Kwargs = dict[str, Any]


class _Ask(NamedTuple):
    """The dispatcher's call of one kernel."""

    overload: Overload
    through: str | None
    dtypes: frozenset[str]
    """Of a missing one only."""


class DeviceKernels:
    """Serves every operator. One that the back end lacks, and that is no composite, is noted as missing."""

    def __init__(self, device: HostDevice, supported: SupportedKernels, sites: SiteFinder) -> None:
        self.log = DeviceLog()
        self.mode = "inference"
        self.host = HostKernels(device, self._note_unknown_value)
        self.listed = set(supported.names)
        self.composites = dispatcher.explicit_composites()
        self._own_backward = set(supported.own_backward)
        self._sites = sites
        self._site = CallSite()
        self._asks: list[_Ask] | None = None
        """Those of the outermost call that is under way."""
        self._outermost: str | None = None
        self._is_trial = False
        self._to_core = torch.export.default_decompositions() if supported.is_operator_set else None
        if supported.is_operator_set:
            # Export never takes the fused kernels of nn.Transformer.
            torch.backends.mha.set_fastpath_enabled(False)
        self._tried: dict[tuple[str, frozenset[str]], Decomposition | None] = {}

    def call(self, overload: Overload, /, *args: Any, **kwargs: Any) -> Any:
        """Serve a call that has reached the device's dispatch key."""
        args = _with_tensors_for_numbers(overload, args)
        if self._asks is not None:
            return self._serve(overload, args, kwargs)
        name = overload.name()
        self._site = self._sites.find(is_backends_own=name in self._own_backward)
        if _has_cpu_operand(overload, args):
            self.note_work_on_cpu()
        # A kernel in C++ would be out of reach of the model's torch-function modes.
        with self._collecting(name) as asks, dispatcher.internal("DisableTorchFunction")():
            result = self._serve(overload, args, kwargs)
        if not self._site.is_backends_own:
            self._note(asks)
        return result

    def call_own_composite(self, overload: Overload, /, *args: Any, **kwargs: Any) -> Any:
        """Serve a composite that the back end has in both directions. Its parts are not asked of it."""
        first_node = dispatcher.next_node_number()
        outer = self._asks
        with self.unnoted():
            result = call_kernel(overload, IMPLICIT, *args, **kwargs)
        self._sites.leave_to_backend(first_node)
        name = overload.name()
        if outer is None:
            self.log.used.add(name)
        else:
            outer.append(_Ask(overload, None, frozenset()))
        if dispatcher.next_node_number() > first_node and name not in self._own_backward:
            self.log.without_derivative.add(name)
        return result

    def note_work_on_cpu(self) -> None:
        """Note that the running line mixes the device's tensors with the CPU's, whose kernels go unseen."""
        place = self._sites.find().place
        if place is not None:
            self.log.on_cpu[str(place)] = None

    def unnoted(self) -> contextlib.AbstractContextManager[object]:
        """Leave out what a block asks for."""
        return self._collecting(None)

    @contextlib.contextmanager
    def _collecting(self, outermost: str | None) -> Iterator[list[_Ask]]:
        before = self._asks, self._outermost
        asks: list[_Ask] = []
        self._asks, self._outermost = asks, outermost
        try:
            yield asks
        finally:
            self._asks, self._outermost = before

    def _serve(self, overload: Overload, args: _Args, kwargs: _Kwargs) -> Any:
        assert self._asks is not None
        name = overload.name()
        if name in self.listed:
            self._asks.append(_Ask(overload, None, frozenset()))
            return self.host.compute(overload, args, kwargs)
        asked_before = len(self._asks)
        result = self._by_parts(overload, args, kwargs)
        if result is not NotImplemented:
            return result
        del self._asks[asked_before:]
        dtypes = _dtypes(args, kwargs)
        self._asks.append(_Ask(overload, None if self._outermost == name else self._outermost, dtypes))
        if self._outermost is not None and not self._is_trial and (name, dtypes) not in self._tried:
            self._tried[name, dtypes] = self._try_decomposition(overload, args, kwargs)
        return self.host.compute(overload, args, kwargs)

    def _by_parts(self, overload: Overload, args: _Args, kwargs: _Kwargs) -> Any:
        """Compute an operator from others, or give `NotImplemented` if it needs a kernel."""
        if self._to_core is not None:
            return self._as_exported(overload, args, kwargs)
        key = self.composites.get(overload.name())
        if key is None:
            return NotImplemented
        try:
            return call_kernel(overload, key, *args, **kwargs)
        except RuntimeError as error:
            # Some composites only say that a back end must override them, or call the CPU's code directly.
            if isinstance(error, NotImplementedError) or "DispatchStub" in str(error):
                return NotImplemented
            raise

    def _as_exported(self, overload: Overload, args: _Args, kwargs: _Kwargs) -> Any:
        """Follow `torch.export`, which makes each operator functional and then decomposes it."""
        assert self._to_core is not None
        exported = _EXPORTED_AS.get(overload.name())
        if exported is not None:
            self._asks += [_Ask(exported, None, frozenset())]  # type: ignore[operator]
            return self.host.compute(overload, args, kwargs)
        if functional_form(overload):
            call_functional(overload, args, kwargs)
            return self.host.compute(overload, args, kwargs)
        if overload in self._to_core:
            return self._to_core[overload](*args, **kwargs)
        # Export also follows the composites that torch has in Python only, such as `native_batch_norm`.
        result = overload.decompose(*args, **kwargs)
        if result is not NotImplemented:
            return result
        if overload.namespace == "prims":
            return call_kernel(overload, self.composites[overload.name()], *args, **kwargs)
        return NotImplemented

    def _try_decomposition(self, overload: Overload, args: _Args, kwargs: _Kwargs) -> Decomposition | None:
        """Run torch's decomposition on the device, and give it if the back end has all that it asks for."""
        function = dispatcher.decompositions().get(overload)
        if function is None:
            return None
        self._is_trial = True
        try:
            if is_mutating(overload):
                with self.unnoted():
                    args, kwargs = map_arguments(_cloned, (args, kwargs))
            with self._collecting(overload.name()) as asks, torch.random.fork_rng(devices=[]):
                result = function(*args, **kwargs)
        except Exception:  # noqa: BLE001 - a decomposition that fails on these arguments is no way out
            return None
        finally:
            self._is_trial = False
        parts = {ask.overload.name() for ask in asks}
        if result is NotImplemented or not parts <= self.listed:
            return None
        return Decomposition(function=_function_name(function), parts=sorted(parts))

    def _note(self, asks: list[_Ask]) -> None:
        self.log.modes.add(self.mode)
        for overload, through, dtypes in asks:
            name = overload.name()
            if name in self.listed:
                self.log.used.add(name)
                continue
            if name not in self.log.missing:
                self.log.missing[name] = KernelTally(schema_text(overload), self._listed_form(overload))
            tally = self.log.missing[name]
            tally.calls[self.mode] += 1
            tally.dtypes |= dtypes
            tally.decompositions[dtypes] = self._tried.get((name, dtypes))
            if through is not None:
                tally.through.add(through)
            if self._site.place is not None:
                tally.places[self._site.place] = None
            if self._site.patch is not None:
                tally.patches[self._site.patch] = None

    def _listed_form(self, overload: Overload) -> str | None:
        functional = functional_form(overload)
        if functional is None or functional.name() not in self.listed:
            return None
        return str(functional.name())

    def _note_unknown_value(self) -> None:
        if not self._is_trial:
            self.log.unknown_values[str(self._site.place)] = None


aten = torch.ops.aten
# What only a device is asked for, with the operator that an exported program has in its place.
_EXPORTED_AS = {
    "aten::_copy_from": aten.copy.default,
    "aten::lift_fresh": aten.alias.default,
}


def _function_name(function: Callable[..., object]) -> str:
    return f"{function.__module__}.{getattr(function, '__name__', type(function).__name__)}"


def _cloned(value: Any) -> Any:
    return value.clone() if isinstance(value, torch.Tensor) else value


def _dtypes(args: _Args, kwargs: _Kwargs) -> frozenset[str]:
    found = set()

    def add(value: object) -> None:
        dtype = value.dtype if isinstance(value, torch.Tensor) else value
        if isinstance(dtype, torch.dtype):
            found.add(str(dtype).removeprefix("torch."))

    map_arguments(add, (args, kwargs))
    return frozenset(found)


@functools.cache
def _operand_positions(overload: Overload) -> list[int]:
    """Find the arguments that a real kernel expects on its device. Indices and lengths may be the CPU's."""
    if "copy" in overload.name():
        return []
    return [
        place
        for place, argument in enumerate(arguments_of(overload))
        if str(argument.type) in ("Tensor", "Optional[Tensor]", "List[Tensor]")
        and not argument.name.endswith(("lengths", "batch_sizes", "scalars"))
    ]


def _has_cpu_operand(overload: Overload, args: _Args) -> bool:
    for place in _operand_positions(overload):
        operand = args[place] if place < len(args) else None
        for value in operand if isinstance(operand, list) else [operand]:
            if isinstance(value, torch.Tensor) and value.is_cpu and value.dim() > 0:
                return True
    return False


@functools.cache
def _tensor_positions(overload: Overload) -> list[int]:
    if dispatcher.takes_numbers(overload):
        return []
    return [place for place, argument in enumerate(arguments_of(overload)) if str(argument.type) == "Tensor"]


def _with_tensors_for_numbers(overload: Overload, args: _Args) -> _Args:
    """A number that torch wrapped in a tensor reaches Python bare, and most operators refuse it so."""
    for place in _tensor_positions(overload):
        if place < len(args) and isinstance(args[place], int | float | complex):
            others = [value for value in args if isinstance(value, torch.Tensor)]
            dtype = torch.result_type(others[0], args[place]) if others else None
            args = (*args[:place], torch.tensor(args[place], dtype=dtype), *args[place + 1 :])
    return args
