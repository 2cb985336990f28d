"""Find where TorchScript compiles a target into its callers while a module is imported."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress

from ...pysource import neighbours
from ...pysource.bindings import Function, dotted
from ...pysource.importtime import Read, import_time, reached_statements, reads_in
from ...pysource.index import SourceIndex
from ...pysource.source import Source, SourceError
from ..planner.plan import PatchSite
from .uses import ImportTimeUse


def scripted_uses(index: SourceIndex, site: PatchSite) -> list[ImportTimeUse]:
    """Return each `torch.jit.script` at import of a function or class whose code names a site's target."""
    if site.is_member:
        return []
    home = site.target.source
    sources = [home]
    if not home.installed:
        sources += neighbours.packages_of(index, [home], with_siblings=False)
    uses: list[ImportTimeUse] = []
    for source in dict.fromkeys(sources):
        # A file that cannot be parsed cannot be imported either.
        with suppress(SourceError):
            if _may_script(source) and source.mentions(site.target.path[0]):
                uses += _in_module(index, site, source)
    return uses


def _may_script(source: Source) -> bool:
    return source.mentions("jit.script") or source.mentions("jit import")


def _in_module(index: SourceIndex, site: PatchSite, source: Source) -> Iterator[ImportTimeUse]:
    for read in import_time(source).reads:
        if read.role != "call" or not _is_script(source, read):
            continue
        if read.statement is site.target.node:
            continue
        nodes: list[ast.stmt] = [read.statement]
        for statements in reached_statements(source, _names_in(read.statement)).values():
            nodes += [statement for statement in statements if isinstance(statement, Function)]
        if any(_names_target(index, site, source, node) for node in nodes):
            yield ImportTimeUse(source, read, "call")


def _is_script(source: Source, read: Read) -> bool:
    bindings = source.scope.names.get(read.path[0])
    if not bindings or bindings[-1].kind != "import":
        return False
    return ".".join((bindings[-1].imported_name, *read.path[1:])) == "torch.jit.script"


def _names_in(statement: ast.stmt) -> list[str]:
    return [node.id for node in ast.walk(statement) if isinstance(node, ast.Name)]


def _names_target(index: SourceIndex, site: PatchSite, source: Source, statement: ast.stmt) -> bool:
    if statement is site.target.node:
        return False
    for node, path, _ in reads_in(statement):
        if not dotted(node) or (len(path) > 1 and path[-1] != site.target.path[0]):
            continue
        meant = index.expression(source, node)
        if meant and meant.leads_through(site.target.key):
            return True
    return False
