"""A variant's `assume`: what the names that conditions import are, or return when they are called."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ...errors import Problem, suggest
from ...pysource.bindings import dotted
from ...pysource.index import SourceIndex
from ...pysource.source import SourceError
from ...wording import listing
from .syntax import expression_tree


@dataclass(frozen=True)
class ImportedUse:
    """A place where a condition reads or calls something that it imports."""

    name: str
    """The whole dotted name, with the attributes that are read."""
    arguments: str | None = None
    """Of a call, in brackets."""

    def __str__(self) -> str:
        return self.name + (self.arguments or "")


def imported_use(node: ast.AST, imported: Mapping[str, str]) -> ImportedUse | None:
    """Return what a node reads or calls, if that is one of `imported` or an attribute of one."""
    arguments = None
    if isinstance(node, ast.Call):
        arguments = _arguments_of(node)
        node = node.func
    path = dotted(node)
    if not path or path[0] not in imported:
        return None
    return ImportedUse(".".join((imported[path[0]], *path[1:])), arguments)


class Assumptions:
    """The entries of `assume`. With an index, every name of one definition finds its entry.

    A key is a dotted name, or a call with literal arguments, which goes before the bare name.
    """

    def __init__(self, assume: Mapping[str, object], index: SourceIndex | None = None) -> None:
        self._index = index
        self._values = dict(_flattened(assume))
        self._keys = {self._at_definition(_parse_key(key)): key for key in self._values}

    def key_for(self, use: ImportedUse) -> str | None:
        """Return the key of the entry that decides a use."""
        if not self._keys:
            return None
        use = self._at_definition(use)
        return self._keys.get(use) or self._keys.get(ImportedUse(use.name))

    def value(self, key: str) -> object:
        """Return the value of an entry."""
        return self._values[key]

    def problems(self, uses: list[ImportedUse]) -> Iterator[Problem]:
        """Name each entry that decides none of `uses`, or gives one answer to calls that differ."""
        decided = defaultdict(set)
        for use in uses:
            decided[self.key_for(use)].add(use)
        for key in self._values:
            if not decided[key]:
                fix = suggest(key, {use.name for use in decided[None]})
                yield Problem(f"variant.assume: '{key}' decides no condition", fix=fix)
            calls = sorted({use.arguments for use in decided[key] if use.arguments})
            if len(calls) > 1:
                message = f"variant.assume: '{key}' gives one answer for the arguments {listing(calls)}"
                yield Problem(message, fix=f'To tell them apart, write a key such as "{key}{calls[0]}".')

    def _at_definition(self, use: ImportedUse) -> ImportedUse:
        if self._index is None:
            return use
        try:
            return ImportedUse(self._index.resolve(use.name).name, use.arguments)
        except SourceError:
            # What is assumed is never imported, so it need not be installed.
            return use


def _flattened(assume: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    """On a command line, `assume.a.b=1` gives nested mappings."""
    for key, value in assume.items():
        if isinstance(value, Mapping) and value:
            yield from ((f"{key}.{inner}", item) for inner, item in _flattened(value))
        else:
            yield str(key), value


def _parse_key(key: str) -> ImportedUse:
    """A key that is neither a name nor a call matches nothing, and is named for that."""
    name, bracket, rest = key.partition("(")
    name = name.strip().replace(":", ".", 1)
    if not bracket:
        return ImportedUse(name)
    try:
        call = expression_tree(f"function({rest}")
    except (SyntaxError, ValueError):
        return ImportedUse(key)
    if not isinstance(call, ast.Call):
        return ImportedUse(key)
    return ImportedUse(name, _arguments_of(call))


def _arguments_of(call: ast.Call) -> str:
    return f"({', '.join(map(ast.unparse, (*call.args, *call.keywords)))})"
