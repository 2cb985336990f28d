"""Export the model to an ExecuTorch program."""

from __future__ import annotations

import importlib
import re
from typing import Any

import torch

from ..formats.pte import PteRequest
from . import model
from .failures import BadInput, JobFailed
from .lookup import load

_MISSING_EXTRA = (
    "`runtime: executorch` needs ExecuTorch to export the model, and it is not installed beside the model. "
    "Install torchkiln's `executorch` extra, or drop the model and list a ready .pte in `selections`."
)


def export(request: PteRequest) -> None:
    """Job: write the model, in inference mode, to `path`."""
    spec = request.model
    if spec.fake:
        raise BadInput(
            "variant.model.fake: a model with no weights cannot be exported to ExecuTorch. Set it to false."
        )
    try:
        built = model.build(spec)
        model.enter_mode(built, "inference")
        program = _with_exporter(built, spec.export) if spec.export else _portable(built)
    except ModuleNotFoundError as error:
        if error.name not in ("executorch", "executorch.exir"):
            raise
        raise BadInput(_MISSING_EXTRA) from None
    with open(request.path, "wb") as stream:
        stream.write(program)


def _portable(built: model.Built) -> Any:
    """One method for each example, since another example may take another path through the model."""
    exir = importlib.import_module("executorch.exir")
    with torch.no_grad():
        methods = {
            f"forward_{index}" if index else "forward": torch.export.export(
                built.module, each.args, each.kwargs
            )
            for index, each in enumerate(built.examples)
        }
    return exir.to_edge_transform_and_lower(methods).to_executorch().buffer


def _with_exporter(built: model.Built, name: str) -> Any:
    exporter = load(name, "variant.model.export")
    if not callable(exporter):
        raise BadInput(f"variant.model.export: {name} is not a function")
    inputs = [each.kwargs or each.args for each in built.examples]
    made = exporter(built.module, inputs[0] if len(inputs) == 1 else inputs)
    # What `to_executorch()` returns holds the bytes as `buffer`.
    program = getattr(made, "buffer", made)
    if not isinstance(program, bytes | bytearray | memoryview):
        raise BadInput(
            f"variant.model.export: {name} returned {type(made).__name__}. It must return .pte bytes."
        )
    if not re.fullmatch(rb"ET\d\d", bytes(program[4:8])):
        raise JobFailed(f"variant.model.export: the bytes from {name} are not an ExecuTorch program")
    return program
