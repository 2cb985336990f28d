"""Save all that a model's steps yield or change: outputs, inputs, buffers, gradients and parameters."""

from __future__ import annotations

import contextlib
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

import torch

from ...formats.comparison import Recording
from ..leaves import Leaf, Opaque, leaves, tensors_in
from ..model_inputs import named_tensors
from ..profiler.calls import OperatorCall
from .value_file import UNCHANGED, SavedValue, ValueReader, ValueWriter
from .values import default_tolerance

NamedTensors = Iterable[tuple[str, torch.Tensor]]

COARSEST_FIRST = ("bfloat16", "float16", "float32", "float64")
_MODULE_INTERNALS = frozenset(vars(torch.nn.Module()))


def use_deterministic_algorithms() -> None:
    """Make torch give the same numbers each time, where it can. That changes operators, so no trace may."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.backends.cudnn.benchmark = False
    if not torch.are_deterministic_algorithms_enabled():
        torch.set_deterministic_debug_mode("warn")


class OperatorLog:
    """The operators that a recorded run calls."""

    def __init__(self) -> None:
        self.names: set[str] = set()
        self._dtypes: set[str] = set()

    def add(self, call: OperatorCall) -> None:
        """Note one call."""
        self.names.add(call.name)
        self._dtypes |= call.dtypes

    def fill_in(self, recording: Recording) -> None:
        """Give a recording its operators and its precision."""
        recording.operators = sorted(self.names)
        recording.precision = next((dtype for dtype in COARSEST_FIRST if dtype in self._dtypes), "float64")


def inputs_of(args: object, kwargs: Mapping[str, object]) -> Iterator[tuple[str, Leaf]]:
    """Yield the leaves of a call's arguments."""
    yield from leaves(args, "inputs")
    yield from leaves(kwargs, "inputs")


def differentiable_inputs(args: object, kwargs: Mapping[str, object]) -> list[tuple[str, torch.Tensor]]:
    """List the arguments that collect a gradient."""
    tensors = (*tensors_in(args, "inputs"), *tensors_in(kwargs, "inputs"))
    return [(name, tensor) for name, tensor in tensors if tensor.requires_grad and tensor.is_leaf]


def buffers_of(module: torch.nn.Module, prefix: str = "") -> Iterator[tuple[str, torch.Tensor]]:
    """Yield a module's buffers, and the tensors that it keeps in plain attributes."""
    yield from module.named_buffers(prefix)
    for path, part in module.named_modules(prefix=prefix):
        for name, value in vars(part).items():
            if name in _MODULE_INTERNALS:
                continue
            # An attribute may hold a structure that refers to itself.
            with contextlib.suppress(RecursionError, AttributeError):
                found = list(named_tensors(value, f"{path}.{name}".lstrip(".")))
                yield from (pair for pair in found if not isinstance(pair[1], torch.nn.Parameter))


class StepRecorder:
    """Saves the values of one process into the folder of a recording.

    Inputs, buffers and parameters are saved where they have changed since they were last seen.
    """

    def __init__(
        self, folder: str, rank: int | None = None, *, has_values: bool = True, follow: str | None = None
    ) -> None:
        self._writer = ValueWriter(folder, rank, has_values=has_values)
        self._seen: dict[tuple[str, str], str] = {}
        self._leader = None
        if follow is not None:
            self._leader = ValueReader(follow, rank)

    def note(self, group: str, named: Iterable[tuple[str, Leaf]]) -> None:
        """Remember how values are before a step, for `save_changes`."""
        for name, leaf in named:
            self._seen[group, name] = self._writer.fingerprint(leaf)

    def save_changes(
        self, group: str, named: Iterable[tuple[str, Leaf]], label: str, *, sample: bool = False
    ) -> None:
        """Save those of the inputs, buffers or parameters that are new or have changed."""
        for name, leaf in named:
            title = name
            if group != "inputs":
                title = f"the {group.removesuffix('s')} {name}"
            now = self._writer.fingerprint(leaf)
            is_unreadable = isinstance(leaf, Opaque) and not leaf.is_code
            if self._seen.get((group, name)) == now and not is_unreadable:
                self._writer.add_unchanged(group, title, label)
            else:
                self._writer.add(group, title, label, leaf, sample=sample)
            self._seen[group, name] = now

    def save_output(self, output: object, label: str, name: str = "output", *, sample: bool = False) -> None:
        """Save what a call returned."""
        for path, leaf in leaves(output, name):
            self._writer.add("outputs", path, label, leaf, sample=sample)

    def save_gradients(self, named: NamedTensors, label: str) -> None:
        """Save the gradients that these tensors have collected."""
        for name, tensor in named:
            if tensor.grad is not None:
                self._writer.add("gradients", f"the gradient of {name}", label, tensor.grad)

    def before_update(self, parameters: NamedTensors, label: str) -> None:
        """Save the gradients that an optimizer is about to use. If following, give it the leader's instead.

        Adam divides a gradient by its own size, so it turns the rounding error of one that should be zero
        into a whole step. With the leader's gradients, each step of both runs starts from the same state.
        """
        parameters = list(parameters)
        self.save_gradients(parameters, label)
        self._writer.updates += 1
        if self._leader is None:
            return
        for name, parameter in parameters:
            theirs = self._leader.find("gradients", f"the gradient of {name}", label)
            gradient = parameter.grad
            if hasattr(gradient, "to_local"):
                gradient = gradient.to_local()  # type: ignore[union-attr]
            if gradient is None or gradient.layout != torch.strided:
                continue
            if theirs is not None and theirs.count == gradient.numel():
                gradient.detach().copy_(self._leader.numbers(theirs).view(gradient.shape))

    def finish(self) -> Recording:
        """Close the recording, and say what it holds."""
        self._writer.finish()
        values = [value for value in self._writer.values.values() if value.form != UNCHANGED]
        compared = [value for value in values if not value.is_opaque]
        results = [value for value in compared if value.is_tensor and value.group in ("outputs", "gradients")]
        return Recording(
            counts=dict(Counter(value.group for value in compared)),
            updates=self._writer.updates,
            has_values=self._writer.has_values,
            not_numbers=[value.title for value in compared if value.has_nan],
            blank=_always_zero(results) + _vanishing_gradients(results),
            opaque=list(dict.fromkeys(f"{value.name}, {value.form}" for value in values if value.is_opaque)),
        )


def _always_zero(values: list[SavedValue]) -> list[str]:
    """Name the values that are empty or all zero in every pass."""
    informative = {value.name for value in values if not value.is_zero}
    return list(dict.fromkeys(value.name for value in values if value.name not in informative))


def _vanishing_gradients(values: list[SavedValue]) -> list[str]:
    """Name the passes in which no gradient is larger than rounding, as under a constant loss."""
    passes = defaultdict(list)
    for value in values:
        if value.group == "gradients" and value.digest and not value.is_zero and not value.has_nan:
            _, atol = default_tolerance(getattr(torch, value.dtype))
            passes[value.label].append(value.largest <= atol)
    return [f"every gradient, within rounding ({label})" for label, small in passes.items() if all(small)]
