"""Set Dynamo up for a survey of a model."""

from __future__ import annotations

from ...formats.compile_jobs import Classification, CompileSurvey, CompileSurveyRequest
from . import options
from .command_calls import Backend
from .errors import dynamo_exception
from .graphs import GraphClassifier
from .hooks import FEATURE
from .inductor import classify_names
from .recorder import BreakRecorder

RAISED_LIMIT = 1024
RAISED_LIMITS = {"recompile_limit": RAISED_LIMIT, "accumulated_recompile_limit": RAISED_LIMIT}
MOST_FURTHER_STEPS = 18
"""Beyond the variant's own. Enough to pass Dynamo's default limit of 8 with room to spare."""


class DynamoTracing:
    """Dynamo, set up to report to a recorder and a classifier."""

    def __init__(self, request: CompileSurveyRequest) -> None:
        self._request = request
        self._modes: dict[str, None] = {}
        self.configure()
        options.skip_telemetry()
        self.recorder = BreakRecorder()
        self.fatal = dynamo_exception(FEATURE)
        """Dynamo suppresses no error inside a higher-order operator or a fullgraph region."""
        self._classifier = GraphClassifier() if request.classify else None

    def configure(self) -> None:
        """Apply the options, over whatever the user's code has set."""
        options.configure(self._request.options)
        # The recorder hears each error first. Going on past one finds the breaks behind it.
        options.dynamo_config().suppress_errors = True

    def enter_mode(self, mode: str) -> None:
        """Put what is met from now on down to a mode."""
        self._modes[mode] = None
        self.recorder.recompiles.mode = mode
        if self._classifier is not None:
            self._classifier.mode = mode

    def backend(self) -> Backend:
        """Make the back end to compile with."""
        return "eager" if self._classifier is None else self._classifier.backend()

    def survey(self) -> CompileSurvey:
        """Give all that was met."""
        survey = CompileSurvey(events=self.recorder.finish(), classification=None, modes=list(self._modes))
        if self._classifier is not None:
            names = classify_names(self._request.operators)
            survey.classification = Classification(nodes=self._classifier.nodes(), names=names)
        return survey


def still_recompiling(rounds: int, where: str) -> str:
    """Say why a trace was given up."""
    return f"In {where}, the model was still being recompiled after {rounds} steps"
