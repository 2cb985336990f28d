"""Make the `edit` patches in the text of their modules. All other patches are planned on the result."""

from __future__ import annotations

import ast
import zlib
from collections.abc import Iterator

from ...pysource.bindings import Function, Scope
from ...pysource.definition import Definition
from ...pysource.index import SourceIndex
from ...pysource.source import Source, SourceError
from .. import marks
from ..conditions.condition import Condition
from ..patch import Patch, fragment_tree
from ..rewrite import checks
from ..rewrite.fragments import count_matches, with_edits
from ..rewrite.layout import first_line
from .plan import Plan
from .runtime_text import guard_statements


def definitions_in(source: Source, path: tuple[str, ...]) -> list[ast.stmt]:
    """List each `def` or `class` with a qualified name: there may be a setter, or one in each branch."""
    found: list[ast.stmt] = []
    bodies = [source.tree.body]
    for name in path:
        bindings = [binding for body in bodies for binding in Scope(body, source.package).names.get(name, ())]
        found = [binding.node for binding in bindings if isinstance(binding.node, Function | ast.ClassDef)]
        bodies = [node.body for node in found if isinstance(node, ast.ClassDef)]
    return found


def edited_index(plan: Plan, patch: Patch, target: Definition, condition: Condition | None) -> SourceIndex:
    """Give the plan's source with one record's edits made. Raises `SourceError` if they do not fit."""
    source = target.source
    nodes = _editable(target)
    if line := marks.first_mark_line(source.data):
        raise SourceError(f"{source.label}:{line} has been baked already", "Restore the original file.")
    guard = None if condition is None else f"_kiln_when_{zlib.crc32(repr(patch).encode()):08x}"
    spans = [(first_line(source.lines, node), node.end_lineno or 0) for node in nodes]
    lines = list(source.lines)
    start, end = _span_with_edits(source, spans, patch)
    edited = with_edits(
        lines[start - 1 : end],
        patch.edits,
        first_line=start,
        guard=guard and f"{guard}()",
        prologue=list(_imports(plan.index, patch, target, nodes)),
    )
    lines[start - 1 : end] = [edited]
    if condition is not None:
        top = first_line(source.lines, source.top_level(nodes[0]))
        newline = "\r\n" if lines[0].endswith("\r\n") else "\n"
        support = guard_statements(plan, patch, condition, source, str(guard))
        lines.insert(top - 1, "".join(line + newline for line in support))
    try:
        data = "".join(lines).encode(source.encoding)
    except UnicodeError:
        raise SourceError(
            f"`new` cannot be written in {source.encoding}, the encoding of {source.label}"
        ) from None
    checks.check(source.label, source.data, data)
    assert source.content is not None
    return plan.index.with_content(source.content, data)


def _editable(target: Definition) -> list[ast.stmt]:
    if target.holder is not None:
        raise SourceError(f"it is inherited from {target.holder.name}", "Edit it there, for all its heirs.")
    nodes = definitions_in(target.source, target.path)
    if not nodes:
        raise SourceError("only a `def` or a `class` can be edited", "Name the one that it is made from.")
    return nodes


def _span_with_edits(source: Source, spans: list[tuple[int, int]], patch: Patch) -> tuple[int, int]:
    """Of several definitions with one name, find the one that a record means."""
    if len(spans) == 1:
        return spans[0]
    matching = [
        (start, end) for start, end in spans if any(count_matches(source.lines[start - 1 : end], patch.edits))
    ]
    if len(matching) > 1:
        places = ", ".join(str(start) for start, _ in matching)
        raise SourceError(f"its edits match in the definitions on lines {places}", "Make each `old` fit one.")
    return (matching or spans)[-1]


def _imports(index: SourceIndex, patch: Patch, target: Definition, nodes: list[ast.stmt]) -> Iterator[str]:
    """Import in the function the names that `new` uses: at the top, that could close a cycle."""
    trees = [fragment_tree(edit.new) for edit in patch.edits if not edit.is_of_parameters]
    used = {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}
    for dotted in dict.fromkeys(patch.imports):
        module, _, name = dotted.rpartition(".")
        if name not in used:
            continue
        try:
            wanted = index.through_aliases(index.resolve(dotted))
        except SourceError as error:
            raise SourceError(f"its import {dotted} was not found: {error.message}", error.fix) from None
        present = index.global_name(target.source, name)
        if present is not None and index.through_aliases(present).key == wanted.key:
            continue
        if (present is not None and not present.assumed) or name in _own_names(nodes):
            raise SourceError(
                f"its import {dotted} would hide the `{name}` that it has", "Import its module."
            )
        yield f"from {module} import {name}" if module else f"import {name}"


def _own_names(nodes: list[ast.stmt]) -> set[str]:
    inner = [node for top in nodes for node in ast.walk(top)]
    return {node.id for node in inner if isinstance(node, ast.Name)} | {
        node.arg for node in inner if isinstance(node, ast.arg)
    }
