"""When a module can import its patches: at the definition, as soon as a cycle has closed, or at first use."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from ...pysource.bindings import STAR, position
from ...pysource.importtime import reached_statements
from ...pysource.source import Source, with_parents
from ..planner.plan import ImportPath, PatchSite, Plan
from .import_graph import ImportClosure, ImportGraph, ModuleNeeds


@dataclass(frozen=True)
class BindTime:
    """When patches can be imported. The default means at once, by a plain import."""

    after: tuple[str, ...] = ()
    """The modules that must not be in the middle of their import."""
    eager: bool = False
    """Whether importing the patches is known to be safe at any other moment. If not, they wait for a use."""
    reason: str = ""


class ImportScheduler:
    """Finds the earliest safe moment for a module, called `home` here, to import its patches."""

    def __init__(self, plan: Plan, graph: ImportGraph) -> None:
        self.graph = graph
        self.sites_in: dict[str, list[PatchSite]] = {}
        for site in plan.sites.values():
            self.sites_in.setdefault(site.target.module, []).append(site)
        self._imports_above: dict[tuple[Source, ast.stmt | None], ModuleNeeds] = {}
        self._closures: dict[tuple[str, str], ImportClosure] = {}

    def bind_time(
        self, home: Source, at: ast.stmt | None, references: Sequence[ImportPath], *, may_wait: bool = False
    ) -> BindTime:
        """Return when `references` can be imported, from right after the top-level statement `at` on.

        With `may_wait`, `home` is kept importable on a machine that lacks what only its patches need.
        """
        times = [self._bind_time_of(home, at, reference, may_wait) for reference in references]
        deferred = [time for time in times if time.after]
        if not deferred:
            return BindTime()
        after = tuple(dict.fromkeys(module for time in deferred for module in time.after))
        return BindTime(after, all(time.eager for time in deferred), deferred[0].reason)

    def _bind_time_of(
        self, home: Source, at: ast.stmt | None, reference: ImportPath, may_wait: bool
    ) -> BindTime:
        module = reference.source.name
        if reference.source is home:
            if self._is_final(home, at, reference.path[0]):
                return BindTime()
            return BindTime((module,), eager=True, reason=f"{reference.path[0]} is defined further down")
        if not self.graph.follows(module):
            return BindTime()

        # What importing the module would run at that point, where some modules are loaded or loading.
        above = self._imported_above(home, at)
        closure = self.graph.closure(with_parents(module), {*with_parents(home.name), *above.modules})
        needs = [self.graph.imports(name) for name in closure.entered]
        unread_packages = {package for need in needs for package in need.foreign} - above.foreign
        at_first_use = BindTime((module,), reason=f"importing {module} may import {home.name}")
        if not closure.complete or (home.installed and unread_packages):
            return at_first_use
        absent = sorted(package for package in unread_packages if not self.graph.index.find(package))
        if absent and may_wait:
            return BindTime((module,), reason=f"{module} imports {absent[0]}, which is not installed here")

        # The modules at which the search has stopped may be unfinished, if they lead to `home`.
        stopped_at = [name for name in closure.importers if name not in closure.entered and name != home.name]
        onward = {name: self._closure_up_to(name, home) for name in stopped_at}
        # A large package that is still being imported is in no state to be used.
        if any(self._is_parent(name, home) and not onward[name].complete for name in stopped_at):
            return at_first_use
        if home.name in closure.importers:
            reason = f"{' -> '.join(closure.route(home.name))} is an import cycle"
        elif all(other.complete and home.name not in other.importers for other in onward.values()):
            return BindTime()
        else:
            reason = at_first_use.reason
        blockers = self._blockers(home, at, needs)
        if blockers is None:
            return at_first_use
        return BindTime(tuple(dict.fromkeys([module, *blockers])), eager=True, reason=reason)

    def _blockers(self, home: Source, at: ast.stmt | None, needs: list[ModuleNeeds]) -> list[str] | None:
        """Return the modules whose names the patch needs while they may be unfinished; `None` if unknown."""
        names = [name for need in needs for name in need.names]
        called = [callee.path[0] for need in needs for callee in need.called if callee.source is home]
        from_home = [name for module, name in names if module == home.name]
        from_home += reached_statements(home, called)
        blockers = []
        if not all(self._is_final(home, at, name) for name in from_home):
            blockers.append(home.name)
        loaded = set(self._imported_above(home, at).modules) - set(with_parents(home.name))
        for module in dict.fromkeys(module for module, _ in names if module != home.name):
            onward = self._closure_up_to(module, home)
            if home.name in onward.importers:
                blockers.append(module)
            elif not onward.complete and module not in loaded:
                return None
        return blockers

    def _is_parent(self, module: str, home: Source) -> bool:
        source = self.graph.index.find(module)
        return module in with_parents(home.name) and source is not None and not source.replaces_itself

    def _closure_up_to(self, module: str, home: Source) -> ImportClosure:
        key = (module, home.name)
        if key not in self._closures:
            self._closures[key] = self.graph.closure([module], {home.name})
        return self._closures[key]

    def _imported_above(self, home: Source, at: ast.stmt | None) -> ModuleNeeds:
        """Return what the module has imported for certain by then."""
        if (home, at) in self._imports_above:
            return self._imports_above[home, at]
        needs = self._imports_above[home, at] = ModuleNeeds()
        for statement in home.tree.body:
            if (
                isinstance(statement, ast.Import | ast.ImportFrom)
                and at
                and position(statement) < position(at)
            ):
                self.graph.add_statement(needs, home, statement)
        return needs

    def _is_final(self, home: Source, at: ast.stmt | None, name: str) -> bool:
        """Return whether a global has its final value by then. `*` stands for all the globals."""
        names = home.scope.names
        if name == STAR:
            bindings = [binding for same_name in names.values() for binding in same_name]
        else:
            bindings = names.get(name) or names.get(STAR, [])
        statements = [binding.statement for binding in bindings]
        for site in self.sites_in.get(home.name, ()):
            if name in (site.target.path[0], STAR) and site.statement:
                statements.append(site.statement)
        return all(at is not None and position(statement) <= position(at) for statement in statements)
