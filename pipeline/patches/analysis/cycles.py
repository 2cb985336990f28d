"""The import graph, read from source and only as far as a question needs."""

from __future__ import annotations

import ast
from collections import deque
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from ...pysource.bindings import STAR, all_statements, imported_module
from ...pysource.definition import Definition
from ...pysource.importtime import Read, import_time, reached_statements
from ...pysource.neighbours import modules_in
from ...pysource.source import Source, Unbakeable, is_foundation, is_standard, top_package, with_parents
from ..planning.plan import Plan

_MOST_FILES = 25
"""A search that has parsed this many files gives up, and the patch is treated as if it made a cycle."""

_MOST_FILES_FOR_PROOF = 500
"""The limit where a target is known to be used at import, so that a cycle would be a failure."""

_DYNAMIC_IMPORTS = {"import_module", "__import__", "exec"}


@dataclass
class Imports:
    """What importing one module asks of others."""

    modules: list[str] = field(default_factory=list)
    names: list[tuple[str, str]] = field(default_factory=list)
    """The globals of other modules that must exist by then."""
    called: list[Definition] = field(default_factory=list)
    foreign: set[str] = field(default_factory=set)
    """Installed packages that hold neither a target nor a patch, and are not read."""
    hidden: bool = False
    """Whether it runs code that may import more."""


@dataclass
class Reach:
    importers: dict[str, str | None]
    """Each module found, with the one that imports it."""
    entered: list[str] = field(default_factory=list)
    complete: bool = True

    def route(self, module: str) -> list[str]:
        importer = self.importers[module]
        return [*(self.route(importer) if importer else ()), module]


class ImportGraph:
    def __init__(self, plan: Plan) -> None:
        self.index = plan.index
        self._packages = {top_package(step.target.module) for step in plan.steps}
        self._packages |= {
            top_package(step.code.module) for step in plan.steps if not is_foundation(step.code.module)
        }
        self._imports: dict[str, Imports] = {}
        self._users: dict[str, dict[str, list[Source]]] = {}
        self._planned: dict[str, list[str]] = {}
        for site in plan.sites.values():
            for step in site.steps:
                self.will_import(site.target.module, step.reference.source.name)

    def will_import(self, module: str, other: str) -> None:
        """Note an import that baking adds."""
        self._planned.setdefault(module, []).extend(with_parents(other))

    def follows(self, module: str) -> bool:
        top = top_package(module)
        if top not in self._packages and is_standard(top):
            return False
        source = self.index.find(top)
        return source is not None and not source.compiled and (top in self._packages or not source.installed)

    def users_in_package(self, source: Source, name: str) -> list[Source]:
        """The modules of its top-level package that may use a name while they are imported."""
        if (top := top_package(source.name)) not in self._users:
            users = self._users[top] = dict[str, list[Source]]()
            for module in modules_in(self.index, top):
                with suppress(Unbakeable):
                    for word in module.outer_words:
                        users.setdefault(word, []).append(module)
        return self._users[top].get(name, [])

    def reach(self, starts: Iterable[str], stop: Collection[str] = (), *, certain: bool = False) -> Reach:
        """What importing `starts` runs, without entering `stop`.

        It includes what baked code will import, and ends at the first doubt. With `certain`, it follows
        written imports alone, for as long as it may.
        """
        found = Reach({name: None for name in starts if self.follows(name)})
        queue, parsed = deque(found.importers), 0
        limit = _MOST_FILES_FOR_PROOF if certain else _MOST_FILES
        while queue:
            if (name := queue.popleft()) in stop:
                continue
            imports = self.imports(name)
            found.entered.append(name)
            parsed += bool(imports.modules)
            found.complete &= not imports.hidden and parsed <= limit
            if parsed > limit or not (found.complete or certain):
                break
            for other in (*imports.modules, *(() if certain else self._planned.get(name, ()))):
                if other not in found.importers and self.follows(other):
                    found.importers[other] = name
                    queue.append(other)
        return found

    def imports(self, module: str) -> Imports:
        if module not in self._imports:
            self._imports[module] = found = Imports()
            source = self.index.find(module)
            try:
                if source and source.file:
                    for node in import_time(source).imports:
                        self.add_statement(found, source, node)
                    for read in import_time(source).reads:
                        self._add_read(found, source, read)
            except Unbakeable:
                # It may be for another Python, behind a `try`.
                found.hidden = True
        return self._imports[module]

    def add_statement(self, found: Imports, source: Source, node: ast.Import | ast.ImportFrom) -> None:
        if isinstance(node, ast.Import):
            for alias in node.names:
                self._add_module(found, alias.name)
        elif self._add_module(found, module := imported_module(node, source.package)):
            for alias in node.names:
                self._add_name(found, module, alias.name)

    def _add_module(self, found: Imports, module: str) -> bool:
        if self.follows(module):
            found.modules += with_parents(module)
            return True
        if not is_standard(module):
            found.foreign.add(top_package(module))
        return False

    def _add_name(self, found: Imports, module: str, name: str) -> None:
        source = self.index.find(module)
        if name != STAR and self.index.find(f"{module}.{name}"):
            found.modules.append(f"{module}.{name}")
        elif source and source.is_lazy:
            home = self.index.global_name(source, name)
            found.hidden |= home is None
            if home is not None and self._add_module(found, home.module) and home.path:
                found.names.append((home.module, home.path[0]))
        else:
            found.names.append((module, name))

    def _add_read(self, found: Imports, source: Source, read: Read) -> None:
        found.hidden |= read.role == "call" and read.path[-1] in _DYNAMIC_IMPORTS
        bound = source.scope.names.get(read.path[0])
        binding = bound[-1] if bound else None
        if binding is None or (binding.kind == "import" and not self.follows(binding.module)):
            return
        if binding.kind == "import":
            module, *rest = (binding.module, *filter(None, [binding.attribute]), *read.path[1:])
            while rest and self.index.find(f"{module}.{rest[0]}"):
                module = f"{module}.{rest.pop(0)}"
            if rest:
                self._add_name(found, module, rest[0])
        if read.role == "call" and not found.hidden:
            callee = self.index.expression(source, read.node, read.statement)
            if callee and callee.path and callee.file:
                found.called.append(callee)
                found.hidden = self._imports_inside(callee, depth=2)

    def _imports_inside(self, callee: Definition, depth: int) -> bool:
        source = callee.source
        reached = reached_statements(source, callee.path[:1])
        for name, nodes in reached.items():
            if name in ("importlib", *_DYNAMIC_IMPORTS):
                return True
            if any(self._is_own_import(source, inner) for node in nodes for inner in all_statements(node)):
                return True
            if depth > 1 and nodes and self._is_own_import(source, nodes[-1]):
                other = self.index.global_name(source, name)
                if other and other.function and self._imports_inside(other, depth - 1):
                    return True
        return False

    def _is_own_import(self, source: Source, node: ast.stmt) -> bool:
        if isinstance(node, ast.ImportFrom):
            return self.follows(imported_module(node, source.package))
        return isinstance(node, ast.Import) and any(self.follows(alias.name) for alias in node.names)
