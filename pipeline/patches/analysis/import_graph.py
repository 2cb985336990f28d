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
from ...pysource.source import Source, SourceError, is_foundation, is_standard, top_package, with_parents
from ..planner.plan import Plan

_MOST_FILES = 25
"""A search that has parsed this many files gives up, and the patch is treated as if it made a cycle."""

_MOST_FILES_FOR_PROOF = 500
"""The limit where a target is known to be used at import, so that a cycle would be a failure."""

_DYNAMIC_IMPORTS = {"import_module", "__import__", "exec"}


@dataclass
class ModuleNeeds:
    """What importing one module asks of others."""

    modules: list[str] = field(default_factory=list)
    names: list[tuple[str, str]] = field(default_factory=list)
    """The globals that must exist by then, each after its module."""
    called: list[Definition] = field(default_factory=list)
    foreign: set[str] = field(default_factory=set)
    """Installed packages that hold neither a target nor a patch, and are not read."""
    hidden: bool = False
    """Whether it runs code that may import more."""


@dataclass
class ImportClosure:
    """The modules that importing some others leads to."""

    importers: dict[str, str | None]
    """Each module found, with the one that imports it."""
    entered: list[str] = field(default_factory=list)
    """Those whose own imports were read."""
    complete: bool = True
    """Whether it is certain that no other module is imported."""

    def route(self, module: str) -> list[str]:
        """Return the chain of imports that ends in a module."""
        chain = [module]
        while importer := self.importers[chain[0]]:
            chain.insert(0, importer)
        return chain


class ImportGraph:
    """The imports among the packages of a plan and the project's own, including those that baking adds."""

    def __init__(self, plan: Plan) -> None:
        self.index = plan.index
        self._packages = set()
        for step in plan.steps:
            self._packages.add(top_package(step.target.module))
            if not is_foundation(step.code.module):
                self._packages.add(top_package(step.code.module))
        self._needs: dict[str, ModuleNeeds] = {}
        self._users: dict[str, dict[str, list[Source]]] = {}
        self._added: dict[str, list[str]] = {}
        for site in plan.sites.values():
            for step in site.steps:
                self.will_import(site.target.module, step.reference.source.name)

    def will_import(self, module: str, other: str) -> None:
        """Note an import that baking adds."""
        self._added.setdefault(module, []).extend(with_parents(other))

    def follows(self, module: str) -> bool:
        """Return whether a module's source is read: it is the project's, or beside a target or a patch."""
        top = top_package(module)
        if top not in self._packages and is_standard(top):
            return False
        source = self.index.find(top)
        if source is None or source.compiled:
            return False
        return top in self._packages or not source.installed

    def users_in_package(self, source: Source, name: str) -> list[Source]:
        """Return the modules of its top-level package that may use a name while they are imported."""
        top = top_package(source.name)
        if top not in self._users:
            self._users[top] = {}
            for module in modules_in(self.index, top):
                # What cannot be read cannot be imported.
                with suppress(SourceError):
                    for word in module.outer_words:
                        self._users[top].setdefault(word, []).append(module)
        return self._users[top].get(name, [])

    def closure(
        self,
        starts: Iterable[str],
        stop: Collection[str] = (),
        *,
        certain: bool = False,
        in_foundation: bool = True,
    ) -> ImportClosure:
        """Return what importing `starts` runs, without entering `stop`.

        It includes what baked code will import, and ends at the first doubt. With `certain`, it follows
        written imports alone, for as long as it may. Without `in_foundation`, torch and Python are not read.
        """
        closure = ImportClosure({name: None for name in starts if self.follows(name)})
        queue = deque(closure.importers)
        files_left = _MOST_FILES_FOR_PROOF if certain else _MOST_FILES
        while queue:
            name = queue.popleft()
            if name in stop or (not in_foundation and is_foundation(name)):
                continue
            needs = self.imports(name)
            closure.entered.append(name)
            if needs.modules:
                files_left -= 1
            if needs.hidden or files_left < 0:
                closure.complete = False
            if files_left < 0 or (needs.hidden and not certain):
                break
            following = needs.modules
            if not certain:
                following = following + self._added.get(name, [])
            for other in following:
                if other not in closure.importers and self.follows(other):
                    closure.importers[other] = name
                    queue.append(other)
        return closure

    def imports(self, module: str) -> ModuleNeeds:
        """Return what importing a module asks of others, as its source is written."""
        if module in self._needs:
            return self._needs[module]
        needs = self._needs[module] = ModuleNeeds()
        source = self.index.find(module)
        if source and source.file:
            try:
                for statement in import_time(source).imports:
                    self.add_statement(needs, source, statement)
                for read in import_time(source).reads:
                    self._add_read(needs, source, read)
            except SourceError:
                # It may be for another Python, behind a `try`.
                needs.hidden = True
        return needs

    def add_statement(
        self, needs: ModuleNeeds, source: Source, statement: ast.Import | ast.ImportFrom
    ) -> None:
        """Add to `needs` what one import statement of `source` asks for."""
        if isinstance(statement, ast.Import):
            for alias in statement.names:
                self._add_module(needs, alias.name)
            return
        module = imported_module(statement, source.package)
        if self._add_module(needs, module):
            for alias in statement.names:
                self._add_name(needs, module, alias.name)

    def _add_module(self, needs: ModuleNeeds, module: str) -> bool:
        """Return whether the module is followed."""
        if self.follows(module):
            needs.modules += with_parents(module)
            return True
        if not is_standard(module):
            needs.foreign.add(top_package(module))
        return False

    def _add_name(self, needs: ModuleNeeds, module: str, name: str) -> None:
        source = self.index.find(module)
        if name != STAR and self.index.find(f"{module}.{name}"):
            needs.modules.append(f"{module}.{name}")
        elif source and source.is_lazy:
            definition = self.index.global_name(source, name)
            if definition is None:
                needs.hidden = True
            elif self._add_module(needs, definition.module) and definition.path:
                needs.names.append((definition.module, definition.path[0]))
        else:
            needs.names.append((module, name))

    def _add_read(self, needs: ModuleNeeds, source: Source, read: Read) -> None:
        if read.role == "call" and read.path[-1] in _DYNAMIC_IMPORTS:
            needs.hidden = True
        bindings = source.scope.names.get(read.path[0])
        if not bindings:
            return
        binding = bindings[-1]
        if binding.kind == "import":
            if not self.follows(binding.module):
                return
            path = list(read.path[1:])
            if binding.attribute:
                path.insert(0, binding.attribute)
            self._add_attribute(needs, binding.module, path)
        if read.role == "call" and not needs.hidden:
            callee = self.index.expression(source, read.node, read.statement)
            if callee and callee.path and callee.file:
                needs.called.append(callee)
                needs.hidden = self._may_import(callee, depth=2)

    def _add_attribute(self, needs: ModuleNeeds, module: str, path: list[str]) -> None:
        """Add the first part of `path` that is no submodule."""
        for name in path:
            if not self.index.find(f"{module}.{name}"):
                self._add_name(needs, module, name)
                return
            module = f"{module}.{name}"

    def _may_import(self, callee: Definition, depth: int) -> bool:
        """Return whether a call may import a followed module, looking `depth` modules deep."""
        source = callee.source
        for name, statements in reached_statements(source, callee.path[:1]).items():
            if name == "importlib" or name in _DYNAMIC_IMPORTS:
                return True
            inner_statements = (inner for statement in statements for inner in all_statements(statement))
            if any(self._is_followed_import(source, inner) for inner in inner_statements):
                return True
            if depth > 1 and statements and self._is_followed_import(source, statements[-1]):
                imported = self.index.global_name(source, name)
                if imported and imported.function and self._may_import(imported, depth - 1):
                    return True
        return False

    def _is_followed_import(self, source: Source, statement: ast.stmt) -> bool:
        if isinstance(statement, ast.ImportFrom):
            return self.follows(imported_module(statement, source.package))
        return isinstance(statement, ast.Import) and any(
            self.follows(alias.name) for alias in statement.names
        )
