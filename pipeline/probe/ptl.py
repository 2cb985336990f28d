"""Find the operators that a model's TorchScript form calls, which are not those of eager mode."""

from __future__ import annotations

import functools
import inspect
import warnings

import torch

from ..formats.pte import ScriptedCalls, ScriptedRequest
from . import model
from .command.replay import on_model
from .failures import private_api
from .profiler.calls import record


def run_scripted(request: ScriptedRequest) -> list[ScriptedCalls]:
    """Run each file on the model's examples. This is a job of the probe."""
    return on_model(request.model, functools.partial(_run_all, request.paths), "inference")[0].answer


def _run_all(paths: list[str], built: model.Built) -> list[ScriptedCalls]:
    return [_calls_of(path, built) for path in paths]


def _calls_of(path: str, built: model.Built) -> ScriptedCalls:
    load = private_api("torch.jit.mobile:_load_for_lite_interpreter", "running a .ptl file")
    signature = inspect.signature(built.module.forward)

    def work() -> None:
        program = load(path)
        for example in built.examples:
            # The lite interpreter takes no keywords.
            bound = signature.bind(*example.args, **example.kwargs)
            # A build for a phone has no oneDNN, and takes other kernels.
            for has_mkldnn in (True, False):
                with torch.no_grad(), torch.backends.mkldnn.flags(enabled=has_mkldnn):
                    program(*bound.args, *bound.kwargs.values())

    model.enter_mode(built, "inference")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            calls = record(work, built.module)
    except Exception as error:  # noqa: BLE001 - the file may well be another model's
        lines = str(error).strip().splitlines() or [type(error).__name__]
        return ScriptedCalls(error=lines[0])
    return ScriptedCalls(operators=sorted({call.name for call in calls}))
