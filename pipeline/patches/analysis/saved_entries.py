"""Find where patch code has saved the table entry that it patches, as in `old = TABLE["silu"]`."""

from __future__ import annotations

import ast
from collections.abc import Collection

from ...pysource.bindings import own_expressions, position
from ...pysource.definition import Definition, TableEntry
from ...pysource.importtime import import_time, reached_statements
from ...pysource.index import SourceIndex
from ...pysource.source import SourceError
from ...pysource.tables import as_table, split_entry
from .saves import SavedRead


def find_entry_reads(
    index: SourceIndex, entry: TableEntry, code: Definition, retired: Collection[ast.AST]
) -> dict[ast.expr, SavedRead]:
    """Return the expressions that read an entry while a patch's module is imported. Raises `SourceError`."""
    source = code.source
    reached = reached_statements(source, code.path[:1])
    needed = {statement for statements in reached.values() for statement in statements}
    saved: dict[ast.expr, SavedRead] = {}
    for read in import_time(source).reads:
        statement = read.statement
        if statement in retired or not _may_name(entry, read.path, code):
            continue
        # Other code of the table's module sees the patch, and what stands above it has the original.
        is_above = entry.after is not None and position(statement) <= position(entry.after)
        if source is entry.source and (is_above or statement not in needed):
            continue
        table = read.node
        if isinstance(table, ast.Attribute) and read.role == "call":
            table = table.value
        meant = index.expression(source, table, statement)
        if meant is None or as_table(index, meant).key != entry.table.key:
            continue
        lookups = _lookups(statement, table)
        if entry.keys in lookups:
            saved[lookups[entry.keys]] = SavedRead(source, statement)
        elif statement in needed and not _is_alias(statement, table) and _may_hold(entry, lookups):
            message = f"{source.label}:{read.node.lineno} may save it in a way that cannot be followed"
            raise SourceError(message, f"Save it as `old = {entry.table.path[-1]}{entry.path[-1]}`.")
    return saved


def _may_name(entry: TableEntry, path: tuple[str, ...], code: Definition) -> bool:
    """A cheap test that spares parsing every module that a patch imports."""
    name = entry.table.path[-1]
    bindings = code.source.scope.names.get(path[0], ())
    return name in path or any(binding.attribute == name or binding.kind == "value" for binding in bindings)


def _lookups(statement: ast.stmt, table: ast.expr) -> dict[tuple[object, ...], ast.expr]:
    """Return the reads of entries that start at one mention of a table, by their literal keys."""
    lookups: dict[tuple[object, ...], ast.expr] = {}
    for node in ast.walk(statement):
        if isinstance(node, ast.Subscript | ast.Call) and not isinstance(
            getattr(node, "ctx", None), ast.Store
        ):
            owner, keys = split_entry(node)
            if owner is table and keys:
                lookups[keys] = node
    return lookups


def _is_alias(statement: ast.stmt, table: ast.expr) -> bool:
    return table in own_expressions(statement)


def _may_hold(entry: TableEntry, lookups: Collection[tuple[object, ...]]) -> bool:
    """Whether what is read is the whole table or an inner one, which may be copied, and no other entry."""
    deepest = max(lookups, key=len, default=())
    return deepest == entry.keys[: len(deepest)]
