"""When a module can import its patches: at the definition, as soon as a cycle has closed, or at first use."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from ...pysource.bindings import STAR, position
from ...pysource.importtime import reached_statements
from ...pysource.source import Source, with_parents
from ..planning.plan import Plan, Reference, Site
from .cycles import ImportGraph, Imports, Reach


@dataclass(frozen=True)
class Timing:
    after: tuple[str, ...] = ()
    """The modules that must not be in the middle of their import; none if a plain import is always safe."""
    eager: bool = False
    """Whether importing the patches is known to be safe at any other moment."""
    reason: str = ""
    subclassed_in: tuple[str, ...] = ()
    """The modules whose subclasses of the target may be given their real base later."""


class Scheduler:
    def __init__(self, plan: Plan, graph: ImportGraph) -> None:
        self.plan, self.graph = plan, graph
        self.sites_in: dict[str, list[Site]] = {}
        for site in plan.sites.values():
            self.sites_in.setdefault(site.target.module, []).append(site)
        self._earlier: dict[tuple[Source, ast.stmt | None], Imports] = {}
        self._reaches: dict[tuple[str, str], Reach] = {}

    def timing(
        self, home: Source, at: ast.stmt | None, references: Sequence[Reference], *, may_wait: bool = False
    ) -> Timing:
        """For importing `references` right after the top-level statement `at` of `home`.

        With `may_wait`, `home` is kept importable on a machine that lacks what only its patches need.
        """
        each = [self._one(home, at, reference, may_wait) for reference in references]
        waiting = [one for one in each if one.after]
        if not waiting:
            return Timing()
        after = tuple(dict.fromkeys(name for one in waiting for name in one.after))
        return Timing(after, all(one.eager for one in waiting), waiting[0].reason)

    def near(self, home: Source, at: ast.stmt | None, module: str) -> Reach:
        """What importing a module would run at that point, where some modules are loaded or loading."""
        return self.graph.reach(
            with_parents(module), {*with_parents(home.name), *self._before(home, at).modules}
        )

    def _one(self, home: Source, at: ast.stmt | None, reference: Reference, may_wait: bool) -> Timing:
        module = reference.source.name
        if reference.source is home:
            if self._ready(home, at, reference.path[0]):
                return Timing()
            return Timing((module,), True, f"{reference.path[0]} is defined further down")
        if not self.graph.follows(module):
            return Timing()
        near = self.near(home, at, module)
        asked = [self.graph.imports(name) for name in near.entered]
        unknown = {name for each in asked for name in each.foreign} - self._before(home, at).foreign
        lazy = Timing((module,), False, f"importing {module} may import {home.name}")
        if not near.complete or (home.installed and unknown):
            return lazy
        absent = sorted(name for name in unknown if not self.graph.index.find(name))
        if absent and may_wait:
            return Timing((module,), False, f"{module} imports {absent[0]}, which is not installed here")
        touched = [name for name in near.importers if name not in near.entered and name != home.name]
        onward = [self._onward(name, home) for name in touched]
        # A large package that is still being imported is in no state to be used.
        parents = [each for name, each in zip(touched, onward, strict=True) if self._is_parent(name, home)]
        if not all(each.complete for each in parents):
            return lazy
        if home.name in near.importers:
            reason = f"{' -> '.join(near.route(home.name))} is an import cycle"
        elif all(each.complete and home.name not in each.importers for each in onward):
            return Timing()
        else:
            reason = lazy.reason
        blockers = self._blockers(home, at, asked)
        return lazy if blockers is None else Timing(tuple(dict.fromkeys([module, *blockers])), True, reason)

    def _blockers(self, home: Source, at: ast.stmt | None, asked: list[Imports]) -> list[str] | None:
        """The modules whose names the patch needs while they may be unfinished; `None` if that is unknown."""
        names = [name for each in asked for name in each.names]
        called = [callee.path[0] for each in asked for callee in each.called if callee.source is home]
        needed = [*(name for module, name in names if module == home.name), *reached_statements(home, called)]
        blockers = [] if all(self._ready(home, at, name) for name in needed) else [home.name]
        loaded = set(self._before(home, at).modules) - set(with_parents(home.name))
        for module in dict.fromkeys(module for module, _ in names if module != home.name):
            onward = self._onward(module, home)
            if home.name in onward.importers:
                blockers.append(module)
            elif not onward.complete and module not in loaded:
                return None
        return blockers

    def _is_parent(self, module: str, home: Source) -> bool:
        source = self.graph.index.find(module)
        return module in with_parents(home.name) and source is not None and not source.replaces_itself

    def _onward(self, module: str, home: Source) -> Reach:
        if (module, home.name) not in self._reaches:
            self._reaches[module, home.name] = self.graph.reach([module], {home.name})
        return self._reaches[module, home.name]

    def _before(self, home: Source, at: ast.stmt | None) -> Imports:
        """What the module has imported for certain by then."""
        if (home, at) in self._earlier:
            return self._earlier[home, at]
        found = self._earlier[home, at] = Imports()
        for node in home.tree.body:
            if isinstance(node, ast.Import | ast.ImportFrom) and at and position(node) < position(at):
                self.graph.add_statement(found, home, node)
        return found

    def _ready(self, home: Source, at: ast.stmt | None, name: str) -> bool:
        """Whether a global has its final value by then."""
        scope = home.scope
        bound = [each for names in scope.names.values() for each in names] if name == STAR else []
        bound += scope.names.get(name) or scope.names.get(STAR, [])
        statements = [each.statement for each in bound]
        for site in self.sites_in.get(home.name, ()):
            if name in (site.target.path[0], STAR) and site.statement:
                statements.append(site.statement)
        return all(at is not None and position(each) <= position(at) for each in statements)
