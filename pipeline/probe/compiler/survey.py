"""The job that traces the model with Dynamo once per mode, for its graph breaks and Inductor's verdicts."""

from __future__ import annotations

import torch

from ...formats.compile_jobs import Classification, CompileSurvey, CompileSurveyRequest
from .. import model
from ..failures import JobFailed
from . import options
from .errors import dynamo_exception
from .graphs import GraphClassifier
from .inductor import classify_names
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


def survey_model(request: CompileSurveyRequest) -> CompileSurvey:
    """Trace every mode, and record its graph breaks and errors. With `classify`, judge its nodes too."""
    options.isolate(request.options)
    built = model.build(request.model)
    options.configure(request.options)
    options.skip_telemetry()
    # The recorder hears each error first. Going on past one finds the breaks behind it.
    options.dynamo_config().suppress_errors = True
    recorder = BreakRecorder()
    classifier = GraphClassifier() if request.classify else None
    for mode in built.modes:
        _trace_past_limit(built, mode, recorder, classifier)
    answer = CompileSurvey(events=recorder.events, classification=None)
    if classifier is not None:
        answer.classification = Classification(
            nodes=classifier.nodes(), names=classify_names(request.operators)
        )
    return answer


def _trace_past_limit(
    built: model.Built, mode: str, recorder: BreakRecorder, classifier: GraphClassifier | None
) -> None:
    """Trace a mode, and again if it hits the recompile limit, past which Dynamo runs a function unseen."""
    if not _trace(built, mode, recorder, classifier):
        return
    config = options.dynamo_config()
    with config.patch(recompile_limit=_RAISED_LIMIT, accumulated_recompile_limit=_RAISED_LIMIT):
        if _trace(built, mode, recorder, classifier):
            recorder.add_stop(f"In {mode}, a function was still recompiled after {_RAISED_LIMIT} times")


def _trace(
    built: model.Built, mode: str, recorder: BreakRecorder, classifier: GraphClassifier | None
) -> bool:
    """Run every example, and say whether Dynamo hit its recompile limit."""
    recorder.mode = mode
    earlier_breaks = len(recorder.events.breaks)
    backend = classifier.backend(mode) if classifier else "eager"
    try:
        forward = options.compiled(built.module, backend)
    except RuntimeError as error:
        # Refused outright, as a TorchScript module is.
        recorder.add_error(error)
        return False
    fatal = dynamo_exception("Listing graph breaks")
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
            recorder.add_stop(str(error).rstrip("."))
    return any(_LIMIT_REACHED in event.type for event in recorder.events.breaks[earlier_breaks:])
