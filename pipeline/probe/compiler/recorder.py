"""Hear every graph break, recompile and error while Dynamo traces.

`torch._dynamo.explain` misses the breaks that leave no graph, and the log has them as prose only.
"""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterable, Mapping
from types import CodeType
from typing import Any

from ...formats.compile_jobs import BreakEvent, DynamoEvents, ErrorEvent
from ...formats.stack import StackFrame
from ..failures import JobFailed, own_failure, private_api
from . import hooks
from .break_texts import BreakTexts
from .errors import without_debugging_advice
from .frames import CodePosition, running_frames, start_of, user_frames
from .recompiles import RecompileListener

_TRACER = "torch._dynamo.symbolic_convert:"
_SOFT_ERRORS = ("Unsupported", "UserError")
_LIMITS = ("recompile limit exceeded", "cache limit exceeded")


class BreakRecorder:
    """Collects what Dynamo meets in `events`. It hooks into Dynamo for the rest of the process."""

    def __init__(self) -> None:
        self.events = DynamoEvents()
        self.recompiles = RecompileListener(self.events.recompiles)
        self.compilations = 0
        """How often Dynamo has begun on a function."""
        self.limits_hit = 0
        self._texts = BreakTexts()
        self._own_failure: JobFailed | None = None
        self._unlogged: Exception | None = None
        self._soft: tuple[type[Exception], ...] = tuple(
            private_api(f"torch._dynamo.exc:{name}", hooks.FEATURE) for name in _SOFT_ERRORS
        )
        hooks.wrap("torch._dynamo.convert_frame:", "_compile", self._on_frame, needs=("code",))
        if hooks.has(f"{_TRACER}InstructionTranslatorBase.log_graph_break"):
            logger = f"{_TRACER}InstructionTranslatorBase"
        else:
            # These releases give up on the rest of a function without a word.
            logger = _TRACER
            hooks.wrap("torch._dynamo.exc:Unsupported", "__init__", self._on_unsupported, needs=("self",))
            hooks.wrap(f"{_TRACER}SpeculationEntry", "fail_and_restart_analysis", self._on_restart, needs=())
        hooks.wrap(logger, "log_graph_break", self._on_break, needs=("code_options", "reason"))

    @property
    def mode(self) -> str:
        """The mode that is being traced."""
        return self.recompiles.mode

    def add_error(self, error: Exception, code: CodeType | None = None) -> None:
        """Note an error that `torch.compile` would raise to its caller."""
        cause = getattr(error, "inner_exception", error)
        self._own_failure = self._own_failure or own_failure(cause, "follow torch.compile")
        message = without_debugging_advice(str(cause).partition("\n\nfrom user code:")[0])
        stack = _stack(getattr(error, "real_stack", None), code)
        self.events.errors.append(
            ErrorEvent(type=type(cause).__name__, message=message, mode=self.mode, stack=stack)
        )
        # A break inside `torch.cond` and its kind is an error, and a break all the same.
        if code and type(error).__name__ == "UncapturedHigherOrderOpError" and self._texts.known_in(message):
            self._add_break(error, code, skips=True)

    def add_stop(self, reason: str) -> None:
        """Note why a trace ended before the model did."""
        if reason not in self.events.stopped:
            self.events.stopped.append(reason)

    def finish(self) -> DynamoEvents:
        """Give the events, unless one of the errors among them is the probe's own."""
        if self._own_failure is not None:
            raise self._own_failure
        return self.events

    def _on_break(self, call: Callable[[], None], arguments: Mapping[str, Any]) -> None:
        translator = _translator()
        reason = arguments["reason"]
        skips = "skipping the" in reason.partition("\n")[0].lower()
        if "exc" in arguments:
            self._add_break(arguments["exc"], translator.f_code, skips=skips)
        elif not reason.startswith("STORE_ATTR"):
            # Older releases give the text alone, and look for a loop only afterwards.
            stack = arguments.get("user_stack") or _traced_stack()
            self._add(reason, None, stack, translator.f_code, skips or translator.maybe_has_backedge())
        self._unlogged = None
        call()

    def _on_unsupported(self, call: Callable[[], None], arguments: Mapping[str, Any]) -> None:
        call()
        self._unlogged = arguments["self"]

    def _on_restart(self, call: Callable[[], None], _: object) -> None:
        if self._unlogged is not None:
            translator = _translator()
            resumes = translator.current_instruction.opname == "STORE_ATTR"
            self._add_break(self._unlogged, translator.f_code, skips=not resumes)
        call()

    def _on_frame(self, call: Callable[[], object], arguments: Mapping[str, Any]) -> object:
        self.compilations += 1
        self._unlogged = None
        try:
            return call()
        except self._soft as error:
            # Such as the recompile limit: raised around the tracer, which never logs them.
            self._add_break(error, arguments["code"], skips=True)
            raise
        except Exception as error:
            self.add_error(error, arguments["code"])
            raise

    def _add_break(self, error: Exception, code: CodeType, *, skips: bool) -> None:
        self._unlogged = None
        if not getattr(error, "logged", False):
            self._add(
                str(getattr(error, "msg", error)), error, getattr(error, "real_stack", None), code, skips
            )

    def _add(
        self,
        text: str,
        error: Exception | None,
        traced: Iterable[traceback.FrameSummary] | None,
        code: CodeType,
        skips: bool,
    ) -> None:
        cause, *later = self._texts.breaks_in(text, error)
        if cause.type.endswith(_LIMITS):
            self.limits_hit += 1
            self.recompiles.note_limit(code)
        event = BreakEvent(
            type=cause.type,
            explanation=cause.explanation,
            hints=cause.hints,
            mode=self.mode,
            stack=_stack(traced, code),
            skipped=user_frames([start_of(code)]) if skips else [],
            leads_to=later,
        )
        self.events.breaks.append(event)


def _translator() -> Any:
    """Find the tracer that is at work, which not every release passes to the functions hooked here."""
    kind = private_api(f"{_TRACER}InstructionTranslatorBase", hooks.FEATURE)
    selves = (frame.f_locals.get("self") for frame, _ in traceback.walk_stack(None))
    return next(value for value in selves if issubclass(type(value), kind))


def _traced_stack() -> traceback.StackSummary:
    stack: traceback.StackSummary = private_api("torch._guards:TracingContext.extract_stack", hooks.FEATURE)()
    return stack


def _stack(traced: Iterable[traceback.FrameSummary] | None, code: CodeType | None) -> list[StackFrame]:
    """Give the user's frames that are running, then those that Dynamo was tracing."""
    positions = [CodePosition(frame.filename, frame.lineno or 0, frame.name) for frame in traced or ()]
    if not positions and code:
        positions = [start_of(code)]
    return user_frames(running_frames() + positions)
