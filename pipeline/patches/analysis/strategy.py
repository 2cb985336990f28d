"""Decide how each site is baked: what is inlined, what is bound, and when."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from ...pysource.bindings import STAR, Scope
from ...pysource.definition import Key
from ...pysource.importtime import reads_in
from ...pysource.index import SourceIndex
from ...pysource.source import Source, SourceError
from ..planner.plan import ImportPath, PatchSite, Plan, PlanStep
from .class_uses import ClassUse, ClassUseFinder
from .decorators import may_be_marked
from .import_graph import ImportGraph
from .import_order import ImportOrder, ImportOrderSolver
from .inliner.hazards import NotInlined
from .inliner.patch_globals import PatchGlobals
from .inliner.proof import prove
from .inliner.text import InlinedPatch, write_inlined
from .port_modules import PortModules
from .proxy_uses import find_proxy_uses
from .refusals import check_site
from .saves import SavedOriginal
from .schedule import BindTime, ImportScheduler
from .values import holds_data, needless_value


@dataclass
class SiteStrategy:
    """How the patches of one site are baked."""

    site: PatchSite
    saved: SavedOriginal
    dropped: ast.expr | None = None
    """The original value, where it is not computed."""
    inlined: InlinedPatch | None = None
    """The replacement that always holds, if it is inlined."""
    not_inlined: str = ""
    """Why that replacement is not."""
    bind_time: BindTime = field(default_factory=BindTime)
    """Of the unconditional patches that are bound."""
    order: ImportOrder = field(default_factory=ImportOrder)
    class_uses: list[ClassUse] = field(default_factory=list)
    """The places that are rewritten, since they take only a real class."""

    @property
    def bound(self) -> list[PlanStep]:
        """The steps that are not inlined, routed ones included."""
        if self.inlined is None:
            return self.site.steps
        return [step for step in self.site.steps if step is not self.inlined.proof.step]

    def reason(self, step: PlanStep) -> str:
        """Return why one of the `bound` steps is not inlined."""
        if step.condition:
            return f"`{step.condition}` is decided at each call"
        cause = step.patch.traits.never_inlined or self.not_inlined
        if not self.bind_time.after:
            return cause
        wait = "until the cycle has closed" if self.bind_time.eager else "for first use"
        return f"{cause}; it may wait {wait}, since {self.bind_time.reason}"


class StrategyChooser:
    """Chooses the strategy of each site of a plan. `retired` holds the registrations that no longer run."""

    def __init__(
        self, plan: Plan, port: PortModules, saved: Mapping[Key, SavedOriginal], retired: Collection[ast.AST]
    ) -> None:
        self._plan = plan
        self._port = port
        self._saved = saved
        self._retired = retired
        self._graph = ImportGraph(plan)
        self._scheduler = ImportScheduler(plan, self._graph)
        self._class_uses = ClassUseFinder(plan)
        self._saved_names: dict[Source, dict[str, PatchSite]] = {}
        """For each module, the names under which it has imported an original."""
        self._dropped: dict[PatchSite, ast.expr] = {}
        for key, site in plan.sites.items():
            for statement in saved[key].statements.values():
                self._graph.will_import(statement.source.name, site.target.module)
            for saved_import in saved[key].imports:
                self._saved_names.setdefault(saved_import.source, {})[saved_import.name] = site
            if not saved[key] and (value := needless_value(plan, site)):
                self._dropped[site] = value
        self._never_run = {node for value in self._dropped.values() for node, _, _ in reads_in(value)}

    def choose(self, site: PatchSite) -> SiteStrategy:
        """Return how to bake a site. Raises `SourceError` if there is no way."""
        check_site(self._plan, site)
        try:
            return self._choose(site, shares_imports=False)
        except SourceError:
            if site.uses_original:
                raise
            # The target may be used at import, when the patch's module cannot be. A copy that takes what
            # that module imports from the target's own does not need it.
            return self._choose(site, shares_imports=True)

    def _choose(self, site: PatchSite, *, shares_imports: bool) -> SiteStrategy:
        strategy = SiteStrategy(site, self._saved[site.target.key], self._dropped.get(site))
        if not site.uses_original:
            try:
                strategy.inlined = self._inline(site, strategy.saved, shares_imports)
            except (NotInlined, SourceError) as reason:
                strategy.not_inlined = reason.args[0]

        unconditional = [step.reference for step in strategy.bound if not step.condition]
        unconditional += _imported_by_factories(self._plan.index, strategy.bound)
        is_data = holds_data(self._plan.index, site)
        bind_time = self._scheduler.bind_time(
            site.target.source, site.statement, unconditional, may_wait=not is_data
        )
        if is_data and bind_time.after and not bind_time.eager:
            message = f"it is no function or class, so it cannot wait for first use, and {bind_time.reason}"
            raise SourceError(message)
        strategy.bind_time = bind_time

        imported_at_call = [step.reference for step in strategy.bound if step.condition]
        if strategy.inlined and strategy.inlined.imports_at_call:
            imported_at_call.append(strategy.inlined.proof.step.reference)
        deferred = unconditional if bind_time.after else []
        uses = find_proxy_uses(self._plan.index, self._class_uses, site, bind_time, strategy.saved)
        strategy.class_uses = uses.rewritten
        solver = ImportOrderSolver(self._scheduler, site, {*strategy.saved.expressions, *self._never_run})
        strategy.order = solver.solve(
            imported_at_call, deferred, is_data=is_data and bool(deferred), other_calls=uses.at_import
        )
        return strategy

    def _inline(self, site: PatchSite, saved: SavedOriginal, shares_imports: bool) -> InlinedPatch:
        step = site.replacements[-1]
        origin = step.code.source
        saved_names = self._saved_names.get(origin, {})
        names = PatchGlobals(self._plan, self._graph, self._port, site, origin, saved_names, shares_imports)
        proof = prove(self._plan, site, step, names, is_saved=bool(saved), retired=self._retired)
        if may_be_marked(self._plan.index, site.target):
            raise NotInlined("a decorator may have set attributes on the original, which the patch is given")
        if use := self._class_uses.in_function(origin, step.code.node):
            raise NotInlined(f"it uses a patched class in {use.words}, which is rewritten in its own module")
        imports_at_site = False
        if proof.imports_module:
            bind_time = self._scheduler.bind_time(
                site.target.source, site.statement, [step.reference], may_wait=step.code.kind == "function"
            )
            imports_at_site = not bind_time.after
        return write_inlined(site, proof, imports_at_site=imports_at_site)


def _imported_by_factories(index: SourceIndex, steps: list[PlanStep]) -> Iterator[ImportPath]:
    """A factory runs as its wrapper is bound, and so do the imports in its own body."""
    for step in steps:
        factory = index.through_aliases(step.code)
        if step.condition or step.patch.traits.replaces or not factory.function:
            continue
        for bindings in Scope(factory.function.body, factory.source.package).names.values():
            for binding in (binding for binding in bindings if binding.kind == "import"):
                module = index.find(binding.imported_name)
                source = module or index.find(binding.module)
                if source and source.file:
                    yield ImportPath(source, (STAR if module else binding.attribute or STAR,))
