"""Hear every graph break and every error while Dynamo traces.

`torch._dynamo.explain` misses the breaks that leave no graph, and the log has them as prose only.
"""

from __future__ import annotations

import traceback
from collections.abc import Callable
from types import CodeType
from typing import Any

from ...formats.compile_jobs import BreakEvent, BreakMessage, DynamoEvents, ErrorEvent
from ...formats.stack import StackFrame
from ..failures import private_api
from .errors import without_debugging_advice
from .frames import CodePosition, user_frames

_FEATURE = "Listing graph breaks"
_SOFT_ERRORS = ("Unsupported", "UserError")


class BreakRecorder:
    """Collects Dynamo's breaks and errors in `events`. It hooks into Dynamo for the rest of the process."""

    def __init__(self) -> None:
        self.mode = ""
        """The mode that is being traced."""
        self.events = DynamoEvents()
        self._messages: dict[str, BreakMessage] = {}
        """The parts of each message that Dynamo has formatted, by its whole text."""
        self._soft: tuple[type[Exception], ...] = tuple(
            private_api(f"torch._dynamo.exc:{name}", _FEATURE) for name in _SOFT_ERRORS
        )
        _wrap("torch._dynamo.exc:", "format_graph_break_message", self._on_message)
        _wrap("torch._dynamo.symbolic_convert:InstructionTranslatorBase", "log_graph_break", self._on_break)
        _wrap("torch._dynamo.convert_frame:", "_compile", self._on_frame)

    def add_error(self, error: Exception, code: CodeType | None = None) -> None:
        """Note an error that `torch.compile` would raise to its caller."""
        cause = getattr(error, "inner_exception", error)
        message = without_debugging_advice(str(cause).partition("\n\nfrom user code:")[0])
        event = ErrorEvent(
            type=type(cause).__name__, message=message, mode=self.mode, stack=_stack(error, code)
        )
        self.events.errors.append(event)
        # A break inside `torch.cond` and its kind is an error, and a break all the same.
        if code and type(error).__name__ == "UncapturedHigherOrderOpError" and self._messages_in(message):
            self._add_break(error, code, skips=True)

    def add_stop(self, reason: str) -> None:
        """Note why a trace ended before the model did."""
        if reason not in self.events.stopped:
            self.events.stopped.append(reason)

    def _on_message(
        self, original: Callable[..., str], gb_type: str, context: str, explanation: str, hints: list[str]
    ) -> str:
        text = original(gb_type, context, explanation, hints)
        self._messages[text] = BreakMessage(type=gb_type, explanation=explanation, hints=list(hints))
        return text

    def _on_break(
        self, original: Callable[..., None], translator: Any, options: object, reason: str, exc: Exception
    ) -> None:
        headline = reason.partition("\n")[0].lower()
        self._add_break(exc, translator.f_code, skips="skipping the" in headline)
        original(translator, options, reason, exc)

    def _on_frame(
        self, original: Callable[..., object], code: CodeType, *args: object, **kwargs: object
    ) -> object:
        try:
            return original(code, *args, **kwargs)
        except self._soft as error:
            # Such as the recompile limit: raised around the tracer, which never logs them.
            self._add_break(error, code, skips=True)
            raise
        except Exception as error:
            self.add_error(error, code)
            raise

    def _messages_in(self, text: str) -> list[BreakMessage]:
        """Find the breaks that a text tells of, the cause first.

        Handling one break may raise another, such as `graph break in loop`.
        """
        found = []
        for whole, message in self._messages.items():
            if message.type not in text:
                continue
            # Dynamo may add a line after the type, so the rest of a message is what identifies it.
            position = text.find(whole.partition("\n")[2])
            if position >= 0:
                found.append((position, message))
        found.sort(key=lambda pair: pair[0])
        return [message for _, message in found]

    def _add_break(self, error: Exception, code: CodeType, *, skips: bool) -> None:
        if getattr(error, "logged", False):
            return
        text = str(getattr(error, "msg", error))
        messages = self._messages_in(text)
        if not messages:
            gb_type = getattr(error, "gb_type", "") or type(error).__name__
            messages = [BreakMessage(type=gb_type, explanation=text, hints=[])]
        cause, *later = messages
        event = BreakEvent(
            type=cause.type,
            explanation=cause.explanation,
            hints=cause.hints,
            mode=self.mode,
            stack=_stack(error, code),
            skipped=user_frames([_start_of(code)]) if skips else [],
            leads_to=later,
        )
        self.events.breaks.append(event)


def _start_of(code: CodeType) -> CodePosition:
    return CodePosition(code.co_filename, code.co_firstlineno, code.co_name)


def _stack(error: Exception, code: CodeType | None) -> list[StackFrame]:
    """Give the user's frames that are running, then those that Dynamo was tracing."""
    running = [
        CodePosition(frame.f_code.co_filename, line, frame.f_code.co_name)
        for frame, line in traceback.walk_stack(None)
        if line
    ]
    running.reverse()
    real_stack = getattr(error, "real_stack", None) or ()
    traced = [CodePosition(frame.filename, frame.lineno or 0, frame.name) for frame in real_stack]
    if not traced and code:
        traced = [_start_of(code)]
    return user_frames(running + traced)


def _wrap(owner: str, name: str, hook: Callable[..., object]) -> None:
    """Make calls of one of torch's functions go to `hook`, with the original as the first argument."""
    original = private_api(f"{owner}.{name}", _FEATURE)
    setattr(private_api(owner, _FEATURE), name, lambda *args, **kwargs: hook(original, *args, **kwargs))
