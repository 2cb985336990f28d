"""Find the calls that declare graph breaks, in source that is never imported."""

from __future__ import annotations

import ast
import bisect
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import files
from ..errors import InputError
from ..files import InputFile
from .entries import Content
from .hints import HintReader, Site
from .source import Function, Source, template
from .upstream import upstream_content

FUNCTIONS = (
    "unimplemented",
    "unimplemented_with_warning",
    "unimplemented_v2",
    "unimplemented_v2_with_warning",
)
"""The functions through which torch declares a break, in any release."""

_ARGUMENTS = ("gb_type", "context", "explanation", "hints")


@dataclass(frozen=True)
class Call:
    gb_type: str
    content: Content
    upstream: Content
    """What PyTorch's generator makes of the same call."""
    file: str
    line: int

    def matches(self, stored: Content) -> bool:
        """Whether an entry with this content is current, by either reading."""
        return not (self.content.differences(stored) and self.upstream.differences(stored))


@dataclass(frozen=True)
class Note:
    """A place that the scan could not read in full."""

    file: str
    line: int | None
    text: str


@dataclass
class Scan:
    file_count: int = 0
    calls: list[Call] = field(default_factory=list)
    computed_types: list[Note] = field(default_factory=list)
    untyped_calls: list[Note] = field(default_factory=list)
    unexpanded_hints: list[Note] = field(default_factory=list)
    unparsed_files: list[Note] = field(default_factory=list)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Scan:
        """The inverse of `dataclasses.asdict`."""

        def content(fields: dict[str, Any]) -> Content:
            return Content(fields["context"], fields["explanation"], tuple(fields["hints"]))

        calls = [
            Call(**{**call, "content": content(call["content"]), "upstream": content(call["upstream"])})
            for call in data["calls"]
        ]
        notes = {key: [Note(**note) for note in data[key]] for key in data.keys() - {"file_count", "calls"}}
        return cls(data["file_count"], calls, **notes)


def scan_files(
    sources: Iterable[InputFile],
    *,
    functions: Sequence[str] = FUNCTIONS,
    roots: Sequence[Path] = (),
    hint_module: Path | None = None,
) -> Scan:
    """Read each call of `functions`. Imports of shared hint lists are looked up in `roots`."""
    names = {name.rpartition(".")[2] for name in functions}
    scan, reader = Scan(), HintReader(roots, hint_module)
    for each in sources:
        scan.file_count += 1
        try:
            data = files.read_bytes(each.path)
            if _may_call(data, names):
                for node, site in _calls(Source(each.path, data), names):
                    _read_call(node, site, each.label, names, reader, scan)
        except InputError as error:
            scan.unparsed_files += [Note(each.label, one.line, one.message) for one in error.problems]
        except RecursionError:
            scan.unparsed_files.append(Note(each.label, None, "an expression is nested too deeply"))
    return scan


def _may_call(data: bytes, names: set[str]) -> bool:
    """Few files are worth parsing. One with a NUL at its start is UTF-16, which cannot be searched so."""
    if b"gb_type" in data or b"\0" in data[:4]:
        return True
    # A name that holds another need not be searched for in every file.
    stems = (name for name in names if not any(other != name and other in name for other in names))
    if not any(stem.encode() in data for stem in stems):
        return False
    return bool(re.search(rf"\b(?:{'|'.join(map(re.escape, names))})(?:\s*\(|\s+as\b)".encode(), data))


def _calls(source: Source, names: set[str]) -> Iterator[tuple[ast.Call, Site]]:
    aliases = set(names)
    # An alias may itself be given another name.
    while True:
        nodes = list(_nodes_near(source, aliases))
        found = {alias for node, _ in nodes for alias in _aliases(node, aliases)}
        if found <= aliases:
            break
        aliases |= found
    calls = [
        (node, Site(source, functions, node.lineno))
        for node, functions in nodes
        if isinstance(node, ast.Call)
        and _last_name(node.func) in (aliases if isinstance(node.func, ast.Name) else names)
    ]
    return iter(sorted(calls, key=lambda call: (call[0].lineno, call[0].col_offset)))


def _nodes_near(source: Source, names: set[str]) -> Iterator[tuple[ast.AST, tuple[Function, ...]]]:
    """The nodes that span a line with one of the names. Walking every node costs more than parsing."""
    pattern = re.compile("|".join(map(re.escape, names)))
    lines = [number for number, line in enumerate(source.lines, 1) if pattern.search(line)]
    pending: list[tuple[ast.AST, tuple[Function, ...]]] = [(source.tree, ())]
    while pending:
        node, functions = pending.pop()
        yield node, functions
        inner = (*functions, node) if isinstance(node, Function) else functions
        pending += [(child, inner) for child in ast.iter_child_nodes(node) if _spans(child, lines)]


def _spans(node: Any, lines: list[int]) -> bool:
    if getattr(node, "end_lineno", None) is None:
        return True
    first = node.decorator_list[0].lineno if getattr(node, "decorator_list", None) else node.lineno
    index = bisect.bisect_left(lines, first)
    return index < len(lines) and lines[index] <= node.end_lineno


def _last_name(node: ast.expr) -> str | None:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else None


def _aliases(node: ast.AST, names: set[str]) -> list[str]:
    if isinstance(node, ast.alias) and node.asname and node.name in names:
        return [node.asname]
    if isinstance(node, ast.Assign) and _last_name(node.value) in names:
        return [target.id for target in node.targets if isinstance(target, ast.Name)]
    return []


def _arguments(node: ast.Call) -> dict[str, ast.expr]:
    named = {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg in _ARGUMENTS}
    unnamed = [name for name in _ARGUMENTS if name not in named]
    if len(node.args) < len(unnamed):
        # Such as the old `unimplemented(message)`, which is no type.
        return {name: value for name, value in named.items() if name}
    # They are the last ones: `unimplemented_with_warning` takes two others first.
    positional = zip(unnamed, node.args[len(node.args) - len(unnamed) :], strict=True)
    return {name: value for name, value in (*positional, *named.items()) if name}


def _read_call(
    node: ast.Call, site: Site, label: str, names: set[str], reader: HintReader, scan: Scan
) -> None:
    arguments, text_of = _arguments(node), site.source.text_of
    gb_type = template(arguments["gb_type"], fields=False) if "gb_type" in arguments else None
    if gb_type is None:
        unpacked = [each.value for each in node.keywords if each.arg is None]
        unpacked += [each.value for each in node.args if isinstance(each, ast.Starred)]
        if any(function.name in names for function in site.functions):
            return  # One of the functions passes its own arguments on to another.
        if computed := arguments.get("gb_type") or next(iter(unpacked), None):
            scan.computed_types.append(Note(label, node.lineno, text_of(computed)))
        else:
            scan.untyped_calls.append(Note(label, node.lineno, text_of(node)))
        return
    hints = reader.read(arguments["hints"], site) if "hints" in arguments else []
    scan.unexpanded_hints += [Note(label, node.lineno, hint.text) for hint in hints if not hint.expanded]
    context, explanation = (text_of(arguments[name]) if name in arguments else "" for name in _ARGUMENTS[1:3])
    content = Content(context, explanation, tuple(hint.text for hint in hints))
    scan.calls.append(Call(gb_type, content, upstream_content(arguments, site, reader), label, node.lineno))
