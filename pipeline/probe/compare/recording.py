"""Record what a model computes, so that it can be compared with another build of it."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from types import CodeType

import torch

from ...formats.comparison import MissedReference, Recording, RecordRequest
from .. import model
from ..monkey import applier, coverage
from ..monkey.members import MISSING, function_of
from ..monkey.references import find_stale_references
from ..monkey.sites import MonkeySite
from ..profiler import calls
from .values import SavedValues

PRELOAD = ("torch._dynamo", "torch.utils.flop_counter")


def record(request: RecordRequest) -> Recording:
    """Job: patch the model as asked, run each mode and example, and save the outputs and gradients."""
    recording = Recording()
    _patch(request, recording)
    seen: dict[int, CodeType] = {}
    with contextlib.ExitStack() as stack:
        if applier.sites:
            seen = stack.enter_context(coverage.running_code())
        built = model.build(dataclasses.replace(request.model, patches=None, patcher=None))
        values, operators = _run(built)
    with open(request.path, "wb") as stream:
        torch.save(values, stream)
    recording.operators = sorted(operators)
    if request.repeat:
        recording.only_at_first = sorted(_only_at_first(built, operators))
    recording.outputs = sum(group == "outputs" for group, _ in values)
    recording.gradients = sum(group == "gradients" for group, _ in values)
    recording.has_values = built.has_values
    recording.not_numbers = [name for (_, name), value in values.items() if _has_nan(value)]
    recording.reached = list(coverage.reached(seen).items())
    return recording


def _patch(request: RecordRequest, recording: Recording) -> None:
    """Do all that comes before the model is built, and note what the monkey patches missed if asked to."""
    if request.rebind:
        with coverage.running_code() as seen:
            model.prepare(request.model)
        recording.references = _rebind(request.rebind_only)
        recording.used_at_import = [
            site.name for site in applier.sites if coverage.original_ran(site, seen) or _is_data(site)
        ]
    else:
        model.prepare(request.model)
    if request.patcher is not None:
        # Imported late: few recordings need it.
        from ..capture.patcher import replay

        replay(request.patcher, request.undo)


def _rebind(places: list[str] | None) -> list[MissedReference]:
    """List all the references that still hold an original, and point those at `places` at the patch."""
    missed = []
    for stale in find_stale_references():
        rebound = False
        if places is None or stale.place in places:
            # Python refuses some changes of a base class, and some tables cannot be changed.
            with contextlib.suppress(TypeError, AttributeError):
                stale.rebind()
                rebound = True
        missed.append(
            MissedReference(kind=stale.kind, place=stale.place, target=stale.site.name, rebound=rebound)
        )
    return missed


def _is_data(site: MonkeySite) -> bool:
    """Say whether a target is a constant. Nothing shows where one has been read."""
    return site.original is not MISSING and not callable(function_of(site.original))


def _run(built: model.Built) -> tuple[SavedValues, set[str]]:
    """Run each mode and example once, and return the values with the names of the operators called."""
    values: SavedValues = {}
    operators = set()
    for mode in built.modes:
        for number, example in enumerate(built.examples, 1):
            label = mode
            if len(built.examples) > 1:
                label += f", example {number}"
            leaves = _differentiable(built, example)
            for _, leaf in leaves:
                leaf.grad = None
            output, called = _traced_pass(built, example, mode)
            operators |= called
            for name, value in (*model.named_tensors(output), *_plain_values(output, "output")):
                values["outputs", f"{name} ({label})"] = _snapshot(value, built)
            for name, leaf in leaves:
                if mode == "training" and leaf.grad is not None:
                    values["gradients", f"the gradient of {name} ({label})"] = _snapshot(leaf.grad, built)
    return values, operators


def _traced_pass(built: model.Built, example: model.Example, mode: str) -> tuple[object, set[str]]:
    outputs = []

    def run_pass() -> None:
        outputs.append(model.run_pass(built.module, example, mode))

    model.enter_mode(built, mode)
    traced = calls.record(run_pass, built.module, fake=built.placement.fake)
    return outputs[0], {call.name for call in traced}


def _only_at_first(built: model.Built, operators: set[str]) -> set[str]:
    try:
        _, again = _run(built)
    except Exception:  # noqa: BLE001 - a model need not survive a second round, and then nothing is excused
        return set()
    return operators - again


def _differentiable(built: model.Built, example: model.Example) -> list[tuple[str, torch.Tensor]]:
    """List the parameters and inputs that collect a gradient."""
    inputs = (*model.named_tensors(example.args, "inputs"), *model.named_tensors(example.kwargs, "inputs"))
    tensors = (*built.module.named_parameters(), *inputs)
    return [(name, tensor) for name, tensor in tensors if tensor.requires_grad and tensor.is_leaf]


def _plain_values(value: object, name: str) -> Iterator[tuple[str, object]]:
    """Yield the numbers and text that a model returns beside its tensors."""
    if type(value) in (bool, int, float, complex, str):
        yield name, value
    elif isinstance(value, tuple | list):
        for index, item in enumerate(value):
            yield from _plain_values(item, f"{name}[{index}]")
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _plain_values(item, f"{name}.{key}")
    elif dataclasses.is_dataclass(value) and hasattr(value, "__dict__"):
        yield from _plain_values(vars(value), name)


def _snapshot(value: object, built: model.Built) -> object:
    """Make a copy that later passes cannot change, and whose saved bytes are the same if it is equal."""
    if not isinstance(value, torch.Tensor):
        return value
    if not built.has_values or value.is_meta:
        return f"{value.dtype} of shape {list(value.shape)}"
    dense = value.to_padded_tensor(0.0) if value.is_nested else value.detach().to_dense()
    return dense.detach().cpu().clone(memory_format=torch.contiguous_format)


def _has_nan(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point() and bool(value.isnan().any())
