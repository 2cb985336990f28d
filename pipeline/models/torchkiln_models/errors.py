"""Wrong arguments to a shipped factory."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class BadArgument(ValueError):
    """One of `variant.model.args` is wrong."""

    bad_input = True
    """Asks the caller for a plain message in place of a traceback."""

    def __init__(self, argument: str, message: str) -> None:
        super().__init__(f"variant.model.args.{argument}: {message}")


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """Suggest the nearest choice, as a sentence to append to a message. It is empty if none is near."""
    matches = difflib.get_close_matches(name, sorted(choices), n=1)
    if not matches:
        return ""
    return f" Did you mean '{matches[0]}'?"


def one_line(error: Exception) -> str:
    """Give the message of an error from transformers without its line breaks."""
    return " ".join(str(error).split())
