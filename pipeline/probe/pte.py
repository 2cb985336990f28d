"""Export the model to an ExecuTorch program."""

from __future__ import annotations

import functools
import importlib
import re

import torch

from ..formats.pte import PteRequest
from . import model
from .command.replay import on_model
from .failures import BadInput, JobFailed
from .lookup import load

_EXIR = "executorch.exir"
_MISSING_EXTRA = (
    "`runtime: executorch` needs ExecuTorch to export the model, and it is not installed beside the model. "
    "Install torchkiln's `executorch` extra, or drop the model and list a ready .pte in `selections`."
)


def export(request: PteRequest) -> None:
    """Write the model, in inference mode, as a `.pte` file. This is a job of the probe."""
    spec = request.model
    if spec.fake:
        raise BadInput(
            "variant.model.fake: a model with no weights cannot be exported to ExecuTorch. Set it to false."
        )
    program = on_model(spec, functools.partial(_export, spec.export), "inference")[0].answer
    with open(request.path, "wb") as stream:
        stream.write(program)


def _export(exporter: str | None, built: model.Built) -> bytes:
    model.enter_mode(built, "inference")
    try:
        if exporter is None:
            return _export_portable(built)
        return bytes(_export_with(exporter, built))
    except ModuleNotFoundError as error:
        if error.name not in (_EXIR, _EXIR.partition(".")[0]):
            raise
        raise BadInput(_MISSING_EXTRA) from None


def _export_portable(built: model.Built) -> bytes:
    """Make one method for each example, since another example may take another path through the model."""
    exir = importlib.import_module(_EXIR)
    methods = {}
    with torch.no_grad():
        for index, example in enumerate(built.examples):
            name = f"forward_{index}" if index else "forward"
            methods[name] = torch.export.export(built.module, example.args, example.kwargs)
    program: bytes = exir.to_edge_transform_and_lower(methods).to_executorch().buffer
    return program


def _export_with(name: str, built: model.Built) -> bytes | bytearray | memoryview:
    """Call the user's own function, with the inputs as the factory returned them."""
    exporter = load(name, "variant.model.export")
    if not callable(exporter):
        raise BadInput(f"variant.model.export: {name} is not a function")
    inputs = [example.kwargs or example.args for example in built.examples]
    returned = exporter(built.module, inputs[0] if len(inputs) == 1 else inputs)
    # What `to_executorch()` returns holds the bytes as `buffer`.
    program = getattr(returned, "buffer", returned)
    if not isinstance(program, bytes | bytearray | memoryview):
        raise BadInput(
            f"variant.model.export: {name} returned {type(returned).__name__}. It must return .pte bytes."
        )
    if not re.fullmatch(rb"ET\d\d", bytes(program[4:8])):
        raise JobFailed(f"variant.model.export: the bytes from {name} are not an ExecuTorch program")
    return program
