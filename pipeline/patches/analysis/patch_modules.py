"""The modules whose code a patch runs: its own, and those of its package whose functions it calls."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator

from ...pysource.definition import Definition
from ...pysource.importtime import reached_statements
from ...pysource.index import SourceIndex
from ...pysource.source import Source, top_package
from ..planner.plan import PlanStep


def definitions_of(index: SourceIndex, step: PlanStep) -> list[Definition]:
    """Return each definition on the way from a patch's name to its code, short of its target."""
    aliases = index.aliases(step.code)
    return list(itertools.takewhile(lambda alias: not is_target(alias, step.target), aliases))


def is_target(definition: Definition | None, target: Definition) -> bool:
    """Return whether a definition is a target, or a subclass's name for it."""
    if definition is None:
        return False
    return any(found.leads_through(target.key) for found in (definition, definition.holder) if found)


def helpers_of(index: SourceIndex, code: Definition, target: Definition) -> dict[Source, list[str]]:
    """Return the other modules of a patch's package that it calls into and that name its target.

    Each comes with the globals that the patch uses.
    """
    package = top_package(code.module)
    helpers: dict[Source, list[str]] = {}
    if package == top_package(target.module):
        # A library's own modules are users of the target.
        return helpers
    words = [part for part in target.path if part.isidentifier()]
    pending = [(code.source, code.path[0])]
    while pending:
        for module, name in _imported_by(index, *pending.pop(), words):
            is_new = module is not code.source and name not in helpers.get(module, ())
            if is_new and name in module.scope.names:
                helpers.setdefault(module, []).append(name)
                pending.append((module, name))
    return helpers


def _imported_by(
    index: SourceIndex, source: Source, start: str, words: list[str]
) -> Iterator[tuple[Source, str]]:
    """Yield the globals that `start` may lead to, in the modules of its package that have all `words`."""
    package = top_package(source.name)
    for name, bindings in source.scope.names.items():
        binding = bindings[-1]
        if top_package(binding.module) != package:
            continue
        whole_module = index.find(binding.imported_name)
        module = whole_module or index.find(binding.module)
        if module is None or not all(map(module.mentions, words)):
            continue
        reached = reached_statements(source, [start])
        if name not in reached:
            continue
        if not whole_module:
            yield module, binding.attribute or name
            continue
        statements = itertools.chain.from_iterable(reached.values())
        for node in itertools.chain.from_iterable(map(ast.walk, statements)):
            match node:
                case ast.Attribute(ast.Name(owner), attribute) if owner == name:
                    yield module, attribute
