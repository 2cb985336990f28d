"""Hear every graph break and every error while Dynamo traces.

`torch._dynamo.explain` misses the breaks that leave no graph, and the log has them as prose only.
"""

from __future__ import annotations

import traceback
from collections.abc import Callable
from types import CodeType
from typing import Any

from ..failures import private_api
from .frames import Place, user_frames

_FEATURE = "Listing graph breaks"
_SOFT_ERRORS = ("Unsupported", "UserError")


class BreakRecorder:
    """Hooks into Dynamo for the rest of the process."""

    def __init__(self) -> None:
        self.mode = ""
        self.breaks: list[dict[str, Any]] = []
        self.errors: list[dict[str, Any]] = []
        self.stopped: list[str] = []
        """Why a trace ended before the model did."""
        self._messages: dict[str, dict[str, Any]] = {}
        self._soft = tuple(private_api(f"torch._dynamo.exc:{name}", _FEATURE) for name in _SOFT_ERRORS)
        _wrap("torch._dynamo.exc:", "format_graph_break_message", self._on_message)
        _wrap("torch._dynamo.symbolic_convert:InstructionTranslatorBase", "log_graph_break", self._on_break)
        _wrap("torch._dynamo.convert_frame:", "_compile", self._on_frame)

    def _on_message(
        self, original: Callable[..., str], gb_type: str, context: str, explanation: str, hints: list[str]
    ) -> str:
        message = original(gb_type, context, explanation, hints)
        self._messages[message] = {"type": gb_type, "explanation": explanation, "hints": list(hints)}
        return message

    def _on_break(
        self, original: Callable[..., None], translator: Any, options: Any, reason: str, exc: Any
    ) -> None:
        self._add_break(exc, translator.f_code, skips="skipping the" in reason.partition("\n")[0].lower())
        original(translator, options, reason, exc)

    def _on_frame(self, original: Callable[..., Any], code: CodeType, *args: Any, **kwargs: Any) -> Any:
        try:
            return original(code, *args, **kwargs)
        except self._soft as error:
            # Such as the recompile limit: raised around the tracer, which never logs them.
            self._add_break(error, code, skips=True)
            raise
        except Exception as error:
            self.add_error(error, code)
            raise

    def _reasons(self, text: str) -> list[dict[str, Any]]:
        """Handling one break may raise another, such as `graph break in loop`. The cause comes first."""
        # Dynamo may add a line after the type, so the rest of a message is what identifies it.
        found = {
            each: text.find(each.partition("\n")[2])
            for each, parts in self._messages.items()
            if parts["type"] in text
        }
        return [self._messages[each] for each in sorted(found, key=found.__getitem__) if found[each] >= 0]

    def _add_break(self, error: Any, code: CodeType, *, skips: bool) -> None:
        if getattr(error, "logged", False):
            return
        text = str(getattr(error, "msg", error))
        untyped: dict[str, Any] = {
            "type": getattr(error, "gb_type", "") or type(error).__name__,
            "explanation": text,
            "hints": [],
        }
        cause, *later = self._reasons(text) or [untyped]
        places = {"stack": _stack(error, code), "skipped": user_frames([_start_of(code)] if skips else [])}
        self.breaks.append({**cause, **places, "leads_to": later, "mode": self.mode})

    def add_error(self, error: Exception, code: CodeType | None = None) -> None:
        """Note an error that `torch.compile` would raise to its caller."""
        cause = getattr(error, "inner_exception", error)
        message = str(cause).partition("\n\nfrom user code:")[0].partition("\n\nSet TORCHDYNAMO")[0].strip()
        stack = _stack(error, code)
        self.errors.append(
            {"type": type(cause).__name__, "message": message, "mode": self.mode, "stack": stack}
        )
        # A break inside `torch.cond` and its kind is an error, and a break all the same.
        if code and type(error).__name__ == "UncapturedHigherOrderOpError" and self._reasons(message):
            self._add_break(error, code, skips=True)


def _start_of(code: CodeType) -> Place:
    return code.co_filename, code.co_firstlineno, code.co_name


def _stack(error: Exception, code: CodeType | None) -> list[dict[str, Any]]:
    """The frames that are running, then those that Dynamo was tracing."""
    running = reversed(list(traceback.walk_stack(None)))
    places: list[Place] = [(frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in running]
    traced = [
        (each.filename, each.lineno or 0, each.name) for each in getattr(error, "real_stack", None) or ()
    ]
    if not traced and code:
        traced = [_start_of(code)]
    return user_frames([place for place in places if place[1]] + traced)


def _wrap(owner: str, name: str, hook: Callable[..., Any]) -> None:
    original = private_api(f"{owner}.{name}", _FEATURE)
    setattr(private_api(owner, _FEATURE), name, lambda *args, **kwargs: hook(original, *args, **kwargs))
