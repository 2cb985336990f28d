"""Changes to one file. Every byte outside them stays as it was."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ...pysource.bindings import position
from ...pysource.source import Source, Unbakeable
from .diffs import Kept


@dataclass(eq=False)
class Edit:
    start: int
    end: int
    text: str
    """With `\\n` line ends."""
    line: int = 0
    """Where it begins in the new file, once that is rendered."""


@dataclass
class Editor:
    source: Source
    edits: list[Edit] = field(default_factory=list)
    patches: set[int] = field(default_factory=set)
    """The numbers of the patches that the changes are for."""

    def __post_init__(self) -> None:
        self.lines = self.source.lines
        self.kept: list[Kept] = []
        self._starts = [0, *itertools.accumulate(map(len, self.lines))]

    def replace(self, node: ast.stmt | ast.expr, text: str) -> Edit:
        return self._add(self._offset(*position(node)), self._end(node), text)

    def replace_lines(self, node: ast.stmt, lines: Sequence[str]) -> Edit:
        """Replace a statement that has its lines to itself."""
        start, end = self._starts[first_line(self.lines, node) - 1], self._starts[last_line(self.lines, node)]
        return self._add(start, end, _joined(lines))

    def after(self, node: ast.stmt | None, lines: Sequence[str]) -> Edit:
        """Insert top-level lines after a top-level statement, or else before the first one."""
        body = self.source.tree.body
        if node is None:
            return self.before(body[0], lines) if body else self.append(lines)
        following = body[body.index(node) + 1 :][:1]
        if following and following[0].lineno == node.end_lineno:
            start = self._offset(*position(following[0]))
            return self._add(start, start, "\n" + _joined(lines))
        return self._at_line(last_line(self.lines, node) + 1, ["", "", *lines])

    def append(self, lines: Sequence[str]) -> Edit:
        return self._at_line(len(self.lines) + 1, ["", "", *lines] if self.lines else lines)

    def comment_above(self, node: ast.stmt, text: str) -> None:
        number = first_line(self.lines, node)
        self._at_line(number, [indentation(self.lines[number - 1]) + text])

    def before(self, node: ast.stmt, lines: Sequence[str]) -> Edit:
        """Insert simple statements and comments before a statement at any depth."""
        number = first_line(self.lines, node)
        if self._starts_line(node):
            return self._at_line(number, [indentation(self.lines[number - 1]) + line for line in lines])
        start = self._offset(*position(node))
        return self._add(start, start, "".join(f"{line}; " for line in self._without_comments(node, lines)))

    def beside(self, node: ast.stmt, lines: Sequence[str]) -> Edit:
        """Insert simple statements and comments after a simple statement at any depth."""
        end_line = node.end_lineno or node.lineno
        rest = self.lines[end_line - 1][self._end(node) - self._starts[end_line - 1] :].strip()
        if self._starts_line(node) and rest[:1] in ("", "#"):
            return self._at_line(
                end_line + 1, [indentation(self.lines[node.lineno - 1]) + each for each in lines]
            )
        text = "".join(f"; {line}" for line in self._without_comments(node, lines))
        return self._add(self._end(node), self._end(node), text)

    def render(self) -> bytes:
        text, encoding = "".join(self.lines), self.source.encoding
        if text.encode(encoding) != self.source.data:
            raise Unbakeable(f"{self.source.label} would not keep its bytes in the encoding {encoding}")
        ending = re.search(r"\r\n|\r|\n", text)
        newline = ending.group() if ending else "\n"
        new, done = "", 0
        for edit in self._outermost():
            new = self._keep(new, text, done, edit.start)
            if done < edit.start == len(text) and not text.endswith(("\n", "\r")) and edit.text[:1] != ";":
                new += newline
            edit.line = new.count(newline[-1]) + 1
            new, done = new + _encodable(edit.text, encoding).replace("\n", newline), edit.end
        try:
            return self._keep(new, text, done, len(text)).encode(encoding)
        except UnicodeEncodeError as error:
            name = error.object[error.start : error.end]
            raise Unbakeable(f"{self.source.label} is in {encoding}, which cannot spell '{name}'") from None

    def _keep(self, new: str, text: str, start: int, end: int) -> str:
        # The first line may be shared with an edit, or with a byte order mark.
        skipped = int(not (new.endswith("\n") and text[start - 1 : start] == "\n"))
        if (whole := text.count("\n", start, end) - skipped) > 0:
            self.kept.append((text.count("\n", 0, start) + skipped, new.count("\n") + skipped, whole))
        return new + text[start:end]

    def _outermost(self) -> Iterable[Edit]:
        """A change inside text that another one replaces is moot."""
        done = 0
        for edit in sorted(self.edits, key=lambda each: (each.start, each.end > each.start, -each.end)):
            if edit.start >= done:
                done = edit.end
                yield edit

    def _without_comments(self, node: ast.stmt, lines: Sequence[str]) -> list[str]:
        for line in lines:
            if line.startswith("#"):
                self.comment_above(node, line)
        return [line for line in lines if not line.startswith("#")]

    def _starts_line(self, node: ast.stmt) -> bool:
        return not self.lines[node.lineno - 1].encode()[: node.col_offset].strip()

    def _at_line(self, number: int, lines: Sequence[str]) -> Edit:
        return self._add(self._starts[number - 1], self._starts[number - 1], _joined(lines))

    def _add(self, start: int, end: int, text: str) -> Edit:
        self.edits.append(edit := Edit(start, end, text))
        return edit

    def _end(self, node: ast.stmt | ast.expr) -> int:
        return self._offset(node.end_lineno or node.lineno, node.end_col_offset or 0)

    def _offset(self, line: int, column: int) -> int:
        # The syntax tree counts columns in UTF-8 bytes.
        return self._starts[line - 1] + len(self.lines[line - 1].encode()[:column].decode())


def first_line(lines: Sequence[str], node: ast.stmt) -> int:
    decorators = getattr(node, "decorator_list", None)
    number: int = decorators[0].lineno if decorators else node.lineno
    while decorators and not lines[number - 1].lstrip().startswith("@"):
        number -= 1
    return number


def last_line(lines: Sequence[str], node: ast.stmt) -> int:
    """With the comments that end its block."""
    last = node.end_lineno or node.lineno
    depth = len(indentation(lines[node.lineno - 1]))
    for number in range(last, len(lines)):
        if lines[number].lstrip().startswith("#") and len(indentation(lines[number])) > depth:
            last = number + 1
        elif lines[number].strip():
            break
    return last


def indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def indent_unit(source: Source) -> str:
    blocks = (each.body[0] for each in source.tree.body if isinstance(getattr(each, "body", None), list))  # type: ignore[attr-defined]
    return next(filter(None, (indentation(source.lines[each.lineno - 1]) for each in blocks)), "    ")


def _joined(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _encodable(text: str, encoding: str) -> str:
    """A mark may say anything, so what the file cannot spell is escaped there."""
    if text.isascii() or encoding.startswith("utf"):
        return text
    lines = text.split("\n")
    escaped = (each.encode(encoding, "backslashreplace").decode(encoding) for each in lines)
    return "\n".join(
        new if old.lstrip().startswith("#") else old for old, new in zip(lines, escaped, strict=True)
    )
