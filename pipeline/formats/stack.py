"""A line of the user's code, as the documents and jobs of `emit_registry` name it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StackFrame:
    """One line of a function."""

    file: str
    line: int
    function: str
    source: str
    """The text of that line."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"
