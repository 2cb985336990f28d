"""Console output: colour and a spinner on a terminal, plain lines when piped. Text is always just text."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from ..wording import printable

_STATUS_STYLES = {"ok": "green", "built": "green", "cached": "cyan", "failed": "bold red", "killed": "red"}

Span = str | tuple[str, str]
"""Text, or text with a style."""


def status_span(status: str, width: int = 0) -> Span:
    """Give a status its colour."""
    return status.ljust(width), _STATUS_STYLES.get(status, "yellow")


def silence(stream: TextIO) -> None:
    """Mute a stream whose reader has left, as `head` does: Python would complain at each flush."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


class Console:
    """The command's standard output and standard error."""

    def __init__(self) -> None:
        # Kept, since the spinner puts proxies of its own in `sys`.
        self._out, self._err = sys.stdout, sys.stderr
        self._terminals: dict[TextIO, Any] = {}
        self._spinner: Any = None

    def say(self, *spans: Span) -> None:
        """Print a line."""
        self._write(self._out, spans)

    def warn(self, text: str, indent: str = "") -> None:
        """Print a warning to standard error."""
        self._write(self._err, [indent, ("warning: ", "yellow"), text.replace("\n", f"\n{indent}  ")])

    def error(self, text: str, indent: str = "") -> None:
        """Print an error to standard error."""
        self._write(self._err, [indent, ("error: ", "bold red"), text.replace("\n", f"\n{indent}  ")])

    def json(self, data: Any) -> None:
        """Print data as JSON, and a dataclass as its fields."""
        print(json.dumps(data, indent=2, default=vars))

    def table(self, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Print rows in aligned columns."""
        cells = [[printable(str(cell)).replace("\n", " ") for cell in row] for row in (headers, *rows)]
        widths = [max(len(row[column]) for row in cells) + 2 for column in range(len(headers) - 1)] + [0]
        for number, row in enumerate(cells):
            last = max((column for column, cell in enumerate(row) if cell), default=0)
            padded = [cell.ljust(widths[column] if column < last else 0) for column, cell in enumerate(row)]
            self.say(*((cell, _STATUS_STYLES.get(cell.strip(), "") if number else "bold") for cell in padded))

    def busy(self, text: str | None) -> None:
        """Show what is going on until the next line is printed. Nothing shows when piped."""
        terminal = self._terminal(self._out)
        if text is None or terminal is None:
            if self._spinner is not None:
                self._spinner.stop()
                self._spinner = None
            return
        from rich.text import Text

        if self._spinner is None:
            self._spinner = terminal.status(Text(printable(text)))
            self._spinner.start()
        else:
            self._spinner.update(Text(printable(text)))

    def _write(self, stream: TextIO, spans: Iterable[Span]) -> None:
        self.busy(None)
        styled = [
            (printable(span), "") if isinstance(span, str) else (printable(span[0]), span[1])
            for span in spans
        ]
        if (terminal := self._terminal(stream)) is None:
            try:
                print("".join(text for text, _ in styled), file=stream, flush=True)
            except BrokenPipeError:
                silence(stream)  # The work is no less wanted.
        else:
            from rich.text import Text

            terminal.print(Text.assemble(*styled), soft_wrap=True)

    def _terminal(self, stream: TextIO) -> Any:
        if not stream.isatty() or os.environ.get("TERM") == "dumb":
            return None
        if stream not in self._terminals:
            # Imported late: a piped run has no use for it.
            from rich.console import Console as Terminal

            self._terminals[stream] = Terminal(file=stream, highlight=False)
        return self._terminals[stream]
