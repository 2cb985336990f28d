"""Record what a model computes, so that it can be compared with another build of it."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from ...formats.codec import restore
from ...formats.model import ModelSpec
from .. import model
from ..monkey import applier, coverage
from ..monkey import references as monkey_references
from ..monkey.members import MISSING, function_of
from ..monkey.sites import MonkeySite
from ..tracing import profile

PRELOAD = ("torch._dynamo", "torch.utils.flop_counter")


def record(request: Mapping[str, Any]) -> dict[str, Any]:
    """Job: run each mode and example, and save the outputs and gradients to `path`.

    With `mend` (`true`, or a list of places), references that the monkey patches missed are mended first.
    With `repeat`, all is run once more, to tell which operators only a first call needs.
    """
    spec, answer = request["model"], {}
    if (spec["patches"] or {}).get("call"):
        from ..capture.jobs import replay

        model.prepare(restore(ModelSpec, {**spec, "patches": None}))
        replay(spec["patches"])
    elif request.get("mend") is None:
        model.prepare(restore(ModelSpec, spec))
    else:
        answer = _prepare_and_mend(spec, request["mend"])
    with contextlib.ExitStack() as stack:
        seen = stack.enter_context(coverage.running_code()) if applier.sites else {}
        built = model.build(restore(ModelSpec, {**spec, "patches": None}))
        values, operators = _run(built)
    with open(request["path"], "wb") as stream:
        torch.save(values, stream)
    return {
        **answer,
        "operators": sorted(operators),
        "only_at_first": sorted(_only_at_first(built, operators)) if request.get("repeat") else [],
        "outputs": sum(group == "outputs" for group, _ in values),
        "gradients": sum(group == "gradients" for group, _ in values),
        "has_values": built.has_values,
        "not_numbers": [name for (_, name), value in values.items() if _has_nan(value)],
        "reached": list(coverage.reached(seen).items()),
    }


def _prepare_and_mend(spec: Mapping[str, Any], places: bool | list[str]) -> dict[str, Any]:
    with coverage.running_code() as seen:
        model.prepare(restore(ModelSpec, spec))
    references = []
    for each in monkey_references.find_stale_references():
        mended = places is True or (isinstance(places, list) and each.place in places)
        try:
            if mended:
                each.rebind()
        except (TypeError, AttributeError):
            # Python refuses some changes of a base class, and some tables cannot be changed.
            mended = False
        references.append(
            {"kind": each.kind, "place": each.place, "target": each.site.name, "mended": mended}
        )
    early = [site.name for site in applier.sites if coverage.original_ran(site, seen) or _is_data(site)]
    return {"references": references, "used_at_import": early}


def _is_data(site: MonkeySite) -> bool:
    """Nothing shows where a constant has been read."""
    return site.original is not MISSING and not callable(function_of(site.original))


def _run(built: model.Built) -> tuple[dict[tuple[str, str], Any], set[str]]:
    values, operators = {}, set()
    for mode in built.modes:
        for number, example in enumerate(built.examples, 1):
            label = mode if len(built.examples) == 1 else f"{mode}, example {number}"
            leaves = _differentiable(built, example)
            for _, leaf in leaves:
                leaf.grad = None
            model.enter_mode(built, mode)
            outputs: list[Any] = []
            work = functools.partial(_keep_pass, outputs, built, example, mode)
            calls = profile.record(work, built.module, fake=built.placement.fake)
            operators |= {call.name for call in calls}
            for name, value in (*model.named_tensors(outputs[0]), *_plain_values(outputs[0], "output")):
                values["outputs", f"{name} ({label})"] = _snapshot(value, built)
            for name, leaf in leaves:
                if mode == "training" and leaf.grad is not None:
                    values["gradients", f"the gradient of {name} ({label})"] = _snapshot(leaf.grad, built)
    return values, operators


def _only_at_first(built: model.Built, operators: set[str]) -> set[str]:
    try:
        return operators - _run(built)[1]
    except Exception:  # noqa: BLE001 - a model need not survive a second round, and then nothing is excused
        return set()


def _keep_pass(outputs: list[Any], built: model.Built, example: model.Example, mode: str) -> None:
    outputs.append(model.run_pass(built.module, example, mode))


def _differentiable(built: model.Built, example: model.Example) -> list[tuple[str, torch.Tensor]]:
    inputs = (*model.named_tensors(example.args, "inputs"), *model.named_tensors(example.kwargs, "inputs"))
    tensors = (*built.module.named_parameters(), *inputs)
    return [(name, each) for name, each in tensors if each.requires_grad and each.is_leaf]


def _plain_values(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """The numbers and text that a model returns beside its tensors."""
    if type(value) in (bool, int, float, complex, str):
        yield name, value
    elif isinstance(value, tuple | list):
        for index, item in enumerate(value):
            yield from _plain_values(item, f"{name}[{index}]")
    elif isinstance(value, Mapping) or (dataclasses.is_dataclass(value) and hasattr(value, "__dict__")):
        for key, item in (value if isinstance(value, Mapping) else vars(value)).items():
            yield from _plain_values(item, f"{name}.{key}")


def _snapshot(value: Any, built: model.Built) -> Any:
    """A copy that later passes cannot change, and that is saved as the same bytes whenever it is equal."""
    if not isinstance(value, torch.Tensor):
        return value
    if not built.has_values or value.is_meta:
        return f"{value.dtype} of shape {list(value.shape)}"
    dense = value.to_padded_tensor(0.0) if value.is_nested else value.detach().to_dense()
    return dense.detach().cpu().clone(memory_format=torch.contiguous_format)


def _has_nan(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point() and bool(value.isnan().any())
