"""Find the calls that declare graph breaks, in source that is never imported."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import files
from ..errors import InputError
from ..files import InputFile
from .calls import break_arguments, find_calls, helper_literals
from .entries import Content
from .hints import HintReader, Site
from .source import Source, template
from .upstream import upstream_content

FUNCTIONS = (
    "unimplemented",
    "unimplemented_with_warning",
    "unimplemented_v2",
    "unimplemented_v2_with_warning",
)
"""The functions through which torch declares a break, in any release."""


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
    roots: Sequence[Path] | None = None,
    hint_module: Path | None = None,
) -> Scan:
    """Read each call of `functions`. Imported hint lists are looked up in `roots`, by default `sys.path`."""
    roots = [Path(entry).absolute() for entry in sys.path] if roots is None else roots
    names = {name.rpartition(".")[2] for name in functions}
    scan, reader = Scan(), HintReader(roots, hint_module)
    for each in sources:
        scan.file_count += 1
        try:
            data = files.read_bytes(each.path)
            if _may_call(data, names):
                for node, site in find_calls(Source(each.path, data), names):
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


def _read_call(
    node: ast.Call, site: Site, label: str, names: set[str], reader: HintReader, scan: Scan
) -> None:
    arguments, text_of = break_arguments(node), site.source.text_of
    if uses := _uses(arguments.get("gb_type"), site):
        hints = reader.read(arguments["hints"], site) if "hints" in arguments else []
        scan.unexpanded_hints += [Note(label, node.lineno, hint.text) for hint in hints if not hint.expanded]
        texts = [text_of(arguments[name]) if name in arguments else "" for name in ("context", "explanation")]
        upstream = upstream_content(arguments, site, reader)
        for gb_type, literals in uses.items():
            context, explanation, *advice = (
                _fill(text, literals) for text in [*texts, *(h.text for h in hints)]
            )
            scan.calls.append(
                Call(gb_type, Content(context, explanation, (*advice,)), upstream, label, node.lineno)
            )
    # Inside one of the functions, a call only passes its arguments on.
    elif not any(function.name in names for function in site.functions):
        unpacked = [each.value for each in node.keywords if each.arg is None]
        unpacked += [each.value for each in node.args if isinstance(each, ast.Starred)]
        if computed := arguments.get("gb_type") or next(iter(unpacked), None):
            scan.computed_types.append(Note(label, node.lineno, text_of(computed)))
        else:
            scan.untyped_calls.append(Note(label, node.lineno, text_of(node)))


def _uses(gb_type: ast.expr | None, site: Site) -> dict[str, dict[str, str]]:
    """Each type that the argument stands for, with the literals that fill it in; none if it is computed."""
    text = None if gb_type is None else template(gb_type)
    if gb_type is None or text is None:
        return {}
    fields = {ast.unparse(each.value) for each in ast.walk(gb_type) if isinstance(each, ast.FormattedValue)}
    callers = helper_literals(site) if fields else [{}]
    if not all(fields <= literals.keys() for literals in callers):
        return {}
    # Only what is part of the type is filled in, so that one type never gets two texts.
    filling = [{name: literals[name] for name in fields} for literals in callers]
    return {_fill(text, literals): literals for literals in filling}


def _fill(text: str, literals: dict[str, str]) -> str:
    return re.sub(r"\{(\w+)\}", lambda field: literals.get(field[1], field[0]), text)
