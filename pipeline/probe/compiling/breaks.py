"""The job that traces the model with Dynamo once per mode, for its graph breaks and Inductor's verdicts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch

from ...formats.codec import restore
from ...formats.model import ModelSpec
from .. import model
from ..failures import JobFailed, private_api
from . import inductor, options
from .graphs import GraphClassifier
from .recorder import BreakRecorder

PRELOAD = (
    "torch._dynamo",
    "torch._dynamo.backends.common",
    "torch._dynamo.repro.after_dynamo",
    "torch._functorch.aot_autograd",
    "torch._inductor.lowering",
    "torch.export._trace",
)

_LIMIT_REACHED = "recompile limit exceeded"
_RAISED_LIMIT = 1024


def survey(request: Mapping[str, Any]) -> dict[str, Any]:
    """Takes `model`, `scratch`, `classify`, `operators`, and the `dynamo` and `inductor` options."""
    options.isolate(request["scratch"])
    built = model.build(restore(ModelSpec, request["model"]))
    options.configure(request)
    options.skip_telemetry()
    config = options.dynamo_config()
    # The recorder hears each error first. Going on past one finds the breaks behind it.
    config.suppress_errors = True
    recorder = BreakRecorder()
    classifier = GraphClassifier() if request["classify"] else None
    for mode in built.modes:
        if _trace(built, mode, recorder, classifier):
            # Past its limit Dynamo runs a function, and all that it calls, unseen.
            with config.patch(recompile_limit=_RAISED_LIMIT, accumulated_recompile_limit=_RAISED_LIMIT):
                if _trace(built, mode, recorder, classifier):
                    recorder.stopped.append(
                        f"In {mode}, a function was still recompiled after {_RAISED_LIMIT} times"
                    )
    return {
        "breaks": recorder.breaks,
        "errors": recorder.errors,
        "stopped": list(dict.fromkeys(recorder.stopped)),
        "nodes": classifier.nodes() if classifier else [],
        "names": inductor.verdicts(request["operators"]) if classifier else {},
    }


def _trace(
    built: model.Built, mode: str, recorder: BreakRecorder, classifier: GraphClassifier | None
) -> bool:
    """Run every example, and say whether Dynamo hit its recompile limit."""
    recorder.mode, heard = mode, len(recorder.breaks)
    backend = classifier.backend(mode) if classifier else "eager"
    try:
        forward = options.compiled(built.module, backend)
    except RuntimeError as error:
        # Refused outright, as a TorchScript module is.
        recorder.add_error(error)
        return False
    fatal = private_api("torch._dynamo.exc:TorchDynamoException", "Listing graph breaks")
    for example in built.examples:
        model.enter_mode(built, mode)
        try:
            # No backward pass is run: its graph is traced along with the forward one.
            with example.placement.running(), torch.set_grad_enabled(mode == "training"):
                example.call(forward)
        except fatal as error:
            # Dynamo suppresses no error inside a higher-order operator or a fullgraph region.
            recorder.add_error(error)
        except JobFailed as error:
            # The code after a break may need values that fake tensors lack. The break is worth keeping.
            recorder.stopped.append(str(error).rstrip("."))
    return any(_LIMIT_REACHED in each["type"] for each in recorder.breaks[heard:])
