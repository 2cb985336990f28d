"""What a target's name means in a patch's module that imports it unchanged, as in `from lib import f`."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from ...errors import Problem
from ...pysource.calltime import GlobalRead, reads_at_call
from ...pysource.importtime import import_time, reached_statements
from ...pysource.source import Source, SourceError
from ..patch import Imported, Patch

_SETTLE = "Say which is meant with `imported: patch` or `imported: original`, or set variant.patcher."


@dataclass(frozen=True)
class ModuleEntry:
    """A patch, with the globals of one module at which its code begins."""

    patch: Patch
    names: tuple[str, ...]
    is_active: bool
    is_own_module: bool
    """Whether the module holds the patch. Otherwise it only holds functions that the patch calls."""


@dataclass(frozen=True)
class NameMeaning:
    """What an unchanged name means once its module is imported, and what is in doubt about that."""

    means: Imported
    doubt: Problem | None = None


def meaning_of(source: Source, name: str, entries: Sequence[ModuleEntry]) -> NameMeaning:
    """Apply the rule to one name of a module, unless a record settles it. Raises `SourceError`."""
    if said := _said_by(entries, source):
        return NameMeaning(said)
    reads = _reads_by_statement(source, name)
    if not reads:
        return NameMeaning("patch")

    for entry in entries:
        run = _statements_from(source, entry.names)
        calls = [read for statement in run for read in reads.get(statement, ()) if read.may_call]
        if not calls:
            continue
        called = f"{entry.patch.patch} calls `{name}` at {source.label}:{calls[0].node.lineno}"
        if not entry.is_own_module:
            message = f"{called}, where it means the patch, so the call may never end"
            return NameMeaning("patch", entry.patch.problem(message, _SETTLE))
        other = _other_reader(source, reads, entries)
        if other is None:
            return NameMeaning("original")
        message = f"{called}, so that module's `{name}` means the original, also for its line {other}"
        fix = "Import the original under another name, or set `imported: original` if that is meant."
        return NameMeaning("original", entry.patch.problem(message, fix))

    own = [entry.patch for entry in entries if entry.is_own_module and entry.is_active]
    if not own:
        return NameMeaning("patch")
    line = min(read.node.lineno for listed in reads.values() for read in listed)
    message = (
        f"{source.label}:{line} reads `{name}`, which means the patch there, "
        "though plain assignment would leave it the original"
    )
    return NameMeaning("patch", own[0].problem(message, _SETTLE))


def is_read_at_import(source: Source, name: str, retired: Collection[ast.AST]) -> bool:
    """Return whether importing a module reads a global, itself or in a function that it calls."""
    reads = [read for read in import_time(source).reads if read.statement not in retired]
    if any(read.path[0] == name for read in reads):
        return True
    return name in reached_statements(source, {read.path[0] for read in reads if read.role == "call"})


def _said_by(entries: Sequence[ModuleEntry], source: Source) -> Imported | None:
    """Return what the records say. One that is off speaks only if none of the others does."""
    speakers = [entry for entry in entries if entry.patch.imported]
    speakers = [entry for entry in speakers if entry.is_active] or speakers
    if not speakers:
        return None
    first = speakers[0].patch
    for entry in speakers:
        if entry.is_active and entry.patch.imported != first.imported:
            message = f"{first.label} and {entry.patch.label} disagree on what it means in {source.label}"
            raise SourceError(message, "Give them the same `imported`.")
    return first.imported


def _reads_by_statement(source: Source, name: str) -> dict[ast.stmt, list[GlobalRead]]:
    """Group by top-level statement, and also by each definition inside an `if` or a `try`."""
    bound = [binding.node for bindings in source.scope.names.values() for binding in bindings]
    reads = {}
    for statement in dict.fromkeys([*source.tree.body, *bound]):
        # The text shows cheaply which statements are worth a walk.
        if source.spells(statement, name) and (found := reads_at_call(statement, name)):
            reads[statement] = found
    return reads


def _statements_from(source: Source, names: Iterable[str]) -> list[ast.stmt]:
    return [node for nodes in reached_statements(source, names).values() for node in nodes]


def _other_reader(
    source: Source, reads: dict[ast.stmt, list[GlobalRead]], entries: Sequence[ModuleEntry]
) -> int | None:
    """Return a line of code that is no part of the target's patches, and reads the name or has it read."""
    patches = {name for entry in entries for name in entry.names}
    run = _statements_from(source, patches)
    own_reads = {read for statement in run for read in reads.get(statement, ())}
    lines = [read.node.lineno for listed in reads.values() for read in listed if read not in own_reads]
    for name, bindings in source.scope.names.items():
        reached = reached_statements(source, [name]) if bindings[-1].node not in run else {}
        shares_reader = any(node in reads for nodes in reached.values() for node in nodes)
        if shares_reader and patches.isdisjoint(reached) and not lines:
            lines.append(bindings[-1].node.lineno)
    return min(lines, default=None)
