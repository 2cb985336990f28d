"""Changes to one file. Every byte outside them stays as it was."""

from __future__ import annotations

import ast
import dataclasses
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ...pysource.bindings import Function, all_statements, child_statements
from ...pysource.source import Source, SourceError
from .layout import first_line, indentation, last_line

_BLANK_LINES = ("", "")
"""What goes before a new top-level statement."""


@dataclass(eq=False)
class TextEdit:
    """New text for a range of characters, which may be empty."""

    start: int
    end: int
    text: str
    """With `\\n` line ends."""
    line: int = 0
    """Where it begins in the new file, once that is rendered."""


class FileEditor:
    """Collects changes at nodes of a module's original syntax tree, and renders the new file."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._lines = source.lines
        self._line_starts = [0, *itertools.accumulate(map(len, self._lines))]
        self._edits: list[TextEdit] = []

    def replace(self, node: ast.stmt | ast.expr, text: str) -> TextEdit:
        """Replace the text of a node."""
        return self._add(self._start(node), self._end(node), text)

    def replace_lines(self, node: ast.stmt, lines: Sequence[str]) -> TextEdit:
        """Replace a statement that has its lines to itself."""
        start = self._line_starts[first_line(self._lines, node) - 1]
        end = self._line_starts[last_line(self._lines, node)]
        return self._add(start, end, _joined(lines))

    def insert_block_after(self, node: ast.stmt | None, lines: Sequence[str]) -> TextEdit:
        """Insert top-level lines after a top-level statement. With `None`, they go before the first one."""
        body = self.source.tree.body
        if not body:
            return self.append(lines)
        if node is None:
            return self.insert_before(body[0], lines)
        if node is not body[-1]:
            following = body[body.index(node) + 1]
            if following.lineno == node.end_lineno:
                return self._insert(self._start(following), "\n" + _joined(lines))
        return self._insert_lines(last_line(self._lines, node) + 1, [*_BLANK_LINES, *lines])

    def append(self, lines: Sequence[str]) -> TextEdit:
        """Add top-level lines at the end of the file."""
        if self._lines:
            lines = [*_BLANK_LINES, *lines]
        return self._insert_lines(len(self._lines) + 1, lines)

    def comment_above(self, node: ast.stmt, comment: str) -> None:
        """Insert a comment above the line on which a statement starts."""
        number = first_line(self._lines, node)
        self._insert_lines(number, [indentation(self._lines[number - 1]) + comment])

    def insert_before(self, node: ast.stmt, lines: Sequence[str]) -> TextEdit:
        """Insert simple statements and comments before a statement at any depth."""
        if self._starts_line(node):
            number = first_line(self._lines, node)
            indent = indentation(self._lines[number - 1])
            return self._insert_lines(number, [indent + line for line in lines])
        statements = self._lift_comments(node, lines)
        return self._insert(self._start(node), "".join(f"{statement}; " for statement in statements))

    def insert_after(self, node: ast.stmt, lines: Sequence[str]) -> TextEdit:
        """Insert simple statements and comments after a simple statement at any depth."""
        if self._starts_line(node) and self._ends_line(node):
            indent = indentation(self._lines[node.lineno - 1])
            return self._insert_lines((node.end_lineno or node.lineno) + 1, [indent + line for line in lines])
        statements = self._lift_comments(node, lines)
        return self._insert(self._end(node), "".join(f"; {statement}" for statement in statements))

    def render(self) -> bytes:
        """Return the changed file, in its own encoding and with its own line ends. Raises `SourceError`."""
        old = "".join(self._lines)
        encoding = self.source.encoding
        if old.encode(encoding) != self.source.data:
            raise SourceError(f"{self.source.label} would not keep its bytes in the encoding {encoding}")
        return self._render(old, self._edits)

    def render_outline(self) -> bytes | None:
        """Return the changed file without the bodies of the functions that no edit touches.

        Whatever the edits have broken is broken there too. That does not hold where they take a `global`
        statement away, so such a file has no outline.
        """
        if self.source.rebound:
            declarations = (node for node in all_statements(self.source.tree) if isinstance(node, ast.Global))
            starts = [self._start(declaration) for declaration in declarations]
            if any(edit.start <= start < edit.end for edit in self._edits for start in starts):
                return None
        edits = [dataclasses.replace(edit) for edit in self._edits]
        for function in _outer_functions(self.source.tree):
            first = function.body[0]
            if getattr(first, "decorator_list", None):
                continue
            start, end = self._start(first), self._end(function)
            if not any(edit.start <= end and edit.end >= start for edit in self._edits):
                edits.append(TextEdit(start, end, "pass"))
        return self._render("".join(self._lines), edits)

    def _render(self, old: str, edits: list[TextEdit]) -> bytes:
        encoding = self.source.encoding
        first_line_end = re.search(r"\r\n|\r|\n", old)
        newline = first_line_end.group() if first_line_end else "\n"

        new = ""
        copied = 0
        for edit in _outermost(edits):
            new += old[copied : edit.start]
            follows_open_line = copied < edit.start == len(old) and not old.endswith(("\n", "\r"))
            if follows_open_line and not edit.text.startswith(";"):
                new += newline
            edit.line = new.count(newline[-1]) + 1
            new += _with_escaped_comments(edit.text, encoding).replace("\n", newline)
            copied = edit.end
        new += old[copied:]
        try:
            return new.encode(encoding)
        except UnicodeEncodeError as error:
            text = error.object[error.start : error.end]
            raise SourceError(f"{self.source.label} is in {encoding}, which cannot spell '{text}'") from None

    def _lift_comments(self, node: ast.stmt, lines: Sequence[str]) -> list[str]:
        """Put the comments above the statement, since it shares its line, and return the other lines."""
        statements = []
        for line in lines:
            if line.startswith("#"):
                self.comment_above(node, line)
            else:
                statements.append(line)
        return statements

    def _starts_line(self, node: ast.stmt) -> bool:
        return not self._lines[node.lineno - 1].encode()[: node.col_offset].strip()

    def _ends_line(self, node: ast.stmt) -> bool:
        line = self._lines[(node.end_lineno or node.lineno) - 1]
        rest = line.encode()[node.end_col_offset :].strip()
        return not rest or rest.startswith(b"#")

    def _insert_lines(self, number: int, lines: Sequence[str]) -> TextEdit:
        return self._insert(self._line_starts[number - 1], _joined(lines))

    def _insert(self, offset: int, text: str) -> TextEdit:
        return self._add(offset, offset, text)

    def _add(self, start: int, end: int, text: str) -> TextEdit:
        edit = TextEdit(start, end, text)
        self._edits.append(edit)
        return edit

    def _start(self, node: ast.stmt | ast.expr) -> int:
        return self._offset(node.lineno, node.col_offset)

    def _end(self, node: ast.stmt | ast.expr) -> int:
        return self._offset(node.end_lineno or node.lineno, node.end_col_offset or 0)

    def _offset(self, line: int, column: int) -> int:
        # The syntax tree counts columns in UTF-8 bytes.
        return self._line_starts[line - 1] + len(self._lines[line - 1].encode()[:column].decode())


def _outermost(edits: list[TextEdit]) -> Iterator[TextEdit]:
    """Yield the edits in the file's order. One inside text that another replaces is left out."""
    reached = 0
    # At one place, insertions come first, in the order in which they were made.
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end > edit.start, -edit.end)):
        if edit.start >= reached:
            reached = edit.end
            yield edit


def _outer_functions(node: ast.AST) -> Iterator[Function]:
    for statement in child_statements(node):
        if isinstance(statement, Function):
            yield statement
        else:
            yield from _outer_functions(statement)


def _joined(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _with_escaped_comments(text: str, encoding: str) -> str:
    """A comment may say anything, so what the encoding cannot spell is escaped there."""
    if text.isascii() or encoding.startswith("utf"):
        return text
    lines = text.split("\n")
    for index, line in enumerate(lines):
        if line.lstrip().startswith("#"):
            lines[index] = line.encode(encoding, "backslashreplace").decode(encoding)
    return "\n".join(lines)
