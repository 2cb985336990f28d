"""Wrong arguments to a shipped factory."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class Mistake(ValueError):
    bad_input = True
    """Asks the caller for a plain message in place of a traceback."""

    def __init__(self, argument: str, message: str) -> None:
        super().__init__(f"variant.model.args.{argument}: {message}")


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    matches = difflib.get_close_matches(name, sorted(choices), n=1)
    return f" Did you mean '{matches[0]}'?" if matches else ""
