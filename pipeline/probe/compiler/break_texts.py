"""Take the text of a graph break apart again: Dynamo hands on its messages as prose only."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ...formats.compile_jobs import BreakMessage
from . import hooks

LIMIT_REACHED = "Dynamo recompile limit exceeded"

_FORMATTER = "format_graph_break_message"
_NEXT_BREAK = "\n\n*** While handling this graph break"
_UNGUARDABLE = "data-dependent expression"
_GUARD_HINTS = [
    "The code branches on, or needs the size of, a number that was taken from a tensor. Compute with the "
    "tensor instead, as with `torch.where` or `torch.cond`.",
    "If the condition always comes out the same, say so beforehand with `torch._check`.",
]


class BreakTexts:
    """Remembers the parts of each message that Dynamo formats."""

    def __init__(self) -> None:
        self._messages: dict[str, BreakMessage] = {}
        """By their whole text."""
        for module in ("torch._dynamo.exc:", "torch._dynamo.symbolic_convert:"):
            # Some releases import it by name into the second.
            if module.endswith("exc:") or hooks.has(module + _FORMATTER):
                hooks.wrap(module, _FORMATTER, self._on_message, needs=("gb_type", "explanation", "hints"))

    def known_in(self, text: str) -> list[BreakMessage]:
        """Find the formatted breaks that a text tells of, in its order."""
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

    def breaks_in(self, text: str, error: BaseException | None) -> list[BreakMessage]:
        """List the breaks of a text, the cause first. Handling one may raise another, as a loop does."""
        first, separator, _ = (_dropped_cause(error) + text).partition(_NEXT_BREAK)
        if self.known_in(first):
            return self.known_in(text)
        kind = type(error).__name__
        if _UNGUARDABLE in first:
            cause = BreakMessage(type="Data-dependent guard", explanation=first, hints=_GUARD_HINTS)
        elif kind == "RecompileLimitExceeded":
            cause = BreakMessage(type=LIMIT_REACHED, explanation=first, hints=[])
        elif separator or error is None:
            cause = BreakMessage(type="Unsupported", explanation=first, hints=[])
        else:
            cause = BreakMessage(type=getattr(error, "gb_type", "") or kind, explanation=first, hints=[])
        return [cause, *self.known_in(text)]

    def _on_message(self, call: Callable[[], str], arguments: Mapping[str, Any]) -> str:
        text = call()
        self._messages[text] = BreakMessage(
            type=arguments["gb_type"], explanation=arguments["explanation"], hints=list(arguments["hints"])
        )
        return text


def _dropped_cause(error: BaseException | None) -> str:
    """Find the text that belongs ahead of an error's. Dynamo repeats a cause only if it is of one class."""
    while error is not None and type(error).__name__ != "UserError":
        if type(error.__cause__).__name__ == "UserError":
            return f"{getattr(error.__cause__, 'msg', error.__cause__)}{_NEXT_BREAK}"
        repeats_its_cause = _NEXT_BREAK in str(getattr(error, "msg", ""))
        error = error.__context__ if repeats_its_cause else None
    return ""
