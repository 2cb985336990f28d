"""Find the calls that declare graph breaks, in source that is never imported."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import InputError
from ..files import InputFile
from ..formats import codec
from ..formats.registry_changes import ScanNote
from ..pysource.source import Source, UnreadableSource
from ..pysource.variables import SourceLine
from .calls import break_arguments, find_calls, helper_literals
from .entries import EntryContent
from .hints import HintReader
from .text import argument_text, template
from .trees import SourceTrees, read_scanned
from .upstream import upstream_content

FUNCTIONS = (
    "unimplemented",
    "unimplemented_with_warning",
    "unimplemented_v2",
    "unimplemented_v2_with_warning",
)
"""The functions through which torch declares a break, in any release."""


@dataclass(frozen=True)
class BreakCall:
    """A call that declares a type of graph break."""

    gb_type: str
    content: EntryContent
    upstream: EntryContent
    """What PyTorch's generator makes of the same call."""
    file: str
    line: int

    def matches(self, stored: EntryContent) -> bool:
        """Say whether an entry with this content is current, by either reading."""
        return not self.content.differences(stored) or not self.upstream.differences(stored)


@dataclass
class Scan:
    """The calls in some files, and the places there that could not be read in full."""

    file_count: int = 0
    calls: list[BreakCall] = field(default_factory=list)
    computed_types: list[ScanNote] = field(default_factory=list)
    untyped_calls: list[ScanNote] = field(default_factory=list)
    unexpanded_hints: list[ScanNote] = field(default_factory=list)
    unparsed_files: list[ScanNote] = field(default_factory=list)

    @classmethod
    def from_json(cls, data: Mapping[str, object]) -> Scan:
        """Rebuild a scan from what `dataclasses.asdict` makes of one, or from that as JSON."""
        return codec.restore(cls, codec.dump(data))


def scan_files(
    sources: Iterable[InputFile],
    *,
    functions: Sequence[str] = FUNCTIONS,
    roots: Sequence[Path] | None = None,
    hint_module: Path | None = None,
) -> Scan:
    """Read each call of `functions`. Imported hint lists are looked up in `roots`, by default `sys.path`."""
    if roots is None:
        roots = [Path(entry).absolute() for entry in sys.path]
    scanner = _Scanner({name.rpartition(".")[2] for name in functions}, roots, hint_module)
    for file in sources:
        scanner.read_file(file)
    return scanner.scan


class _Scanner:
    def __init__(self, names: set[str], roots: Sequence[Path], hint_module: Path | None) -> None:
        self.scan = Scan()
        self._names = names
        self._trees = SourceTrees(roots)
        self._hint_module = hint_module
        # A name that holds another need not be searched for in every file.
        self._stems = [name.encode() for name in names if not any(other in name for other in names - {name})]
        self._call_or_alias = re.compile(
            rf"\b(?:{'|'.join(map(re.escape, names))})(?:\s*\(|\s+as\b)".encode()
        )

    def read_file(self, file: InputFile) -> None:
        self.scan.file_count += 1
        unparsed = self.scan.unparsed_files
        try:
            if self._may_call(read_scanned(file.path)):
                self._read_calls(self._trees.module(file.path), file.label)
        except InputError as error:
            unparsed += [ScanNote(file.label, problem.line, problem.message) for problem in error.problems]
        except UnreadableSource as error:
            unparsed.append(ScanNote(file.label, error.line, error.cause))
        except RecursionError:
            unparsed.append(ScanNote(file.label, None, "an expression is nested too deeply"))

    def _may_call(self, data: bytes) -> bool:
        """Few files are worth parsing."""
        if b"gb_type" in data:
            return True
        return any(stem in data for stem in self._stems) and self._call_or_alias.search(data) is not None

    def _read_calls(self, source: Source, label: str) -> None:
        reader = HintReader(self._trees, self._hint_module)
        for call, at in find_calls(source, self._names):
            self._read_call(call, at, label, reader)
        # With every tree kept, the garbage collector takes longer than the parser.
        source.release()

    def _read_call(self, call: ast.Call, at: SourceLine, label: str, reader: HintReader) -> None:
        arguments = break_arguments(call)
        if types := _types(arguments.get("gb_type"), at):
            content = self._content(arguments, at, label, reader)
            upstream = upstream_content(arguments, at, reader)
            for gb_type, literals in types.items():
                self.scan.calls.append(
                    BreakCall(gb_type, _filled(content, literals), upstream, label, at.line)
                )
        elif any(function.name in self._names for function in at.functions):
            # Inside one of the functions, a call only passes its arguments on.
            return
        elif computed := arguments.get("gb_type") or _first_unpacked(call):
            self.scan.computed_types.append(ScanNote(label, at.line, argument_text(computed, at.source)))
        else:
            self.scan.untyped_calls.append(ScanNote(label, at.line, argument_text(call, at.source)))

    def _content(
        self, arguments: dict[str, ast.expr], at: SourceLine, label: str, reader: HintReader
    ) -> EntryContent:
        context = explanation = ""
        hints = []
        if "context" in arguments:
            context = argument_text(arguments["context"], at.source)
        if "explanation" in arguments:
            explanation = argument_text(arguments["explanation"], at.source)
        if "hints" in arguments:
            hints = reader.read(arguments["hints"], at)
        self.scan.unexpanded_hints += [
            ScanNote(label, at.line, hint.text) for hint in hints if not hint.expanded
        ]
        return EntryContent(context, explanation, tuple(hint.text for hint in hints))


def _first_unpacked(call: ast.Call) -> ast.expr | None:
    """What follows `**` or `*`, and so may hold the type."""
    unpacked = [keyword.value for keyword in call.keywords if keyword.arg is None]
    unpacked += [argument.value for argument in call.args if isinstance(argument, ast.Starred)]
    return next(iter(unpacked), None)


def _types(gb_type: ast.expr | None, at: SourceLine) -> dict[str, dict[str, str]]:
    """Each type that the argument stands for, with the literals that fill it in; none if it is computed."""
    if gb_type is None:
        return {}
    text = template(gb_type)
    if text is None:
        return {}
    fields = {ast.unparse(node.value) for node in ast.walk(gb_type) if isinstance(node, ast.FormattedValue)}
    if not fields:
        return {text: {}}
    types = {}
    for passed in helper_literals(at):
        if not fields <= passed.keys():
            return {}
        # Only what is part of the type is filled in, so that one type never gets two texts.
        literals = {name: passed[name] for name in fields}
        types[_fill(text, literals)] = literals
    return types


def _filled(content: EntryContent, literals: dict[str, str]) -> EntryContent:
    hints = tuple(_fill(hint, literals) for hint in content.hints)
    return EntryContent(_fill(content.context, literals), _fill(content.explanation, literals), hints)


def _fill(text: str, literals: dict[str, str]) -> str:
    return re.sub(r"\{(\w+)\}", lambda field: literals.get(field[1], field[0]), text)
