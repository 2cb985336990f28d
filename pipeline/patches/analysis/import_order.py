"""Make sure that a patch exists by the time an import uses its target, whichever module is imported first."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from ...pysource import classes
from ...pysource.bindings import position
from ...pysource.importtime import import_time
from ...pysource.source import Source, SourceError, is_foundation, with_parents
from ..planner.plan import ImportPath, PatchSite
from .import_graph import ImportClosure, ModuleNeeds
from .schedule import BindTime, ImportScheduler
from .uses import ImportTimeUse, uses_of

_FIX = "Import it inside a function of the patch's module, or move the patch to a module outside the cycle."
_OWN_LAYOUT = re.compile(rb"__slots__|def __new__")


@dataclass(frozen=True)
class EarlyImport:
    """A package of patches that must import the target's module, so that the cycle always starts there."""

    package: Source
    at_top: bool
    """Whether that must precede the package's own imports."""


@dataclass
class ImportOrder:
    """What it takes for a site's target to be usable while modules are imported."""

    early_imports: list[EarlyImport] = field(default_factory=list)
    subclassed_in: tuple[str, ...] = ()
    """The modules whose subclasses of the target may be given their real base later."""


class ImportOrderSolver:
    """Finds the `ImportOrder` of one site."""

    def __init__(self, scheduler: ImportScheduler, site: PatchSite, originals: Collection[ast.AST]) -> None:
        """`originals` are the expressions that mean the original, and so are no use of the patch."""
        self._scheduler = scheduler
        self._graph = scheduler.graph
        self._index = scheduler.graph.index
        self._site = site
        self._home = site.target.source
        self._originals = originals
        self._order = ImportOrder()
        self._uses_in: dict[Source, list[ImportTimeUse]] = {}

    def solve(
        self,
        imported_at_call: Sequence[ImportPath],
        deferred: Sequence[ImportPath],
        *,
        is_data: bool,
        other_calls: Sequence[ImportTimeUse],
    ) -> ImportOrder:
        """Return an order in which every use at import finds its patch, or raise `SourceError`.

        A call needs all the patches, and a subclass needs the `deferred` ones. Data has no proxy, so with
        `is_data` a mere mention needs them too. `other_calls` are uses that need what a call does.
        """
        for reference in dict.fromkeys([*imported_at_call, *deferred]):
            roles = {"call"}
            if reference in deferred:
                roles.add("base")
            if is_data:
                roles.add("mention")
            uses = [use for use in (*self._uses(reference), *other_calls) if use.role in roles]
            if uses:
                self._serve(reference, uses)
        return self._order

    def _uses(self, reference: ImportPath) -> list[ImportTimeUse]:
        """Return the uses in the target's package, and in the modules that the patch's module imports."""
        needs = ModuleNeeds()
        for statement in import_time(reference.source).imports:
            self._graph.add_statement(needs, reference.source, statement)
        sources = list(filter(None, map(self._index.find, needs.modules)))
        if not is_foundation(self._home.name) or self._site.target.kind == "class":
            sources[:0] = [self._home, *self._graph.users_in_package(self._home, self._site.target.path[0])]
        elif is_foundation(reference.source.name):
            sources.insert(0, self._home)
        else:
            # torch is too large to search. Its own import gets the original of a function that waits.
            sources = [source for source in sources if not is_foundation(source.name)]
        uses = []
        for source in dict.fromkeys(sources):
            if source not in self._uses_in:
                self._uses_in[source] = uses_of(self._index, self._site, [source])
            uses += self._uses_in[source]
        return [use for use in uses if not self._means_original(use)]

    def _closure(self, starts: Iterable[str], stop: Collection[str] = ()) -> ImportClosure:
        """Follow written imports, but not through torch unless the target is there."""
        return self._graph.closure(starts, stop, certain=True, in_foundation=is_foundation(self._home.name))

    def _means_original(self, use: ImportTimeUse) -> bool:
        return any(node in self._originals for node in ast.walk(use.read.node))

    def _serve(self, reference: ImportPath, uses: list[ImportTimeUse]) -> None:
        module = reference.source.name
        subclasses = [use for use in uses if use.role == "base"]
        need_real_base = {use.source.name for use in subclasses if not self._can_rebase(use)}
        self._order.subclassed_in = tuple(sorted({use.source.name for use in subclasses} - need_real_base))
        if reference.source is self._home:
            at_home = [use for use in uses if use.source is self._home]
            too_early = [use for use in at_home if self._bind_time_for(use, reference).after]
            self._refuse_unless_rebased(too_early, [module, module])
            return
        if subclasses == uses and not need_real_base and not self._bind_time_for(uses[0], reference).eager:
            return

        closure = self._closure([module], with_parents(module)[:-1])
        uses = [
            use for use in uses if use.source.name in closure.importers and use.source is not reference.source
        ]
        if not uses:
            return
        # If the target's module starts first, only the uses that the patch's own import runs come too early.
        run_by_patch = self._closure([module], with_parents(self._home.name)).entered
        circular = [use for use in uses if use.source.name in run_by_patch]
        others = [use for use in uses if use not in circular]
        can_serve_others = all(self._can_import_for(use, reference) for use in others)
        if others and can_serve_others and self._start_at_home(reference.source):
            uses = circular
        if uses:
            self._refuse_unless_rebased(uses, [*closure.route(uses[0].source.name), module])

    def _bind_time_for(self, use: ImportTimeUse, reference: ImportPath) -> BindTime:
        """A call imports the patch at that moment, but a base class is needed from the definition on."""
        body = self._home.tree.body
        if use.role != "call":
            at = self._site.statement
        elif use.source is self._home:
            started = [statement for statement in body if position(statement) <= position(use.read.statement)]
            at = started[-2]
        else:
            at = body[-1]
        return self._scheduler.bind_time(self._home, at, [reference])

    def _can_import_for(self, use: ImportTimeUse, reference: ImportPath) -> bool:
        time = self._bind_time_for(use, reference)
        return not time.after or (time.eager and time.after == (reference.source.name,))

    def _start_at_home(self, patch_module: Source) -> bool:
        """Try to have the patch's package import the target's module, which then always starts first."""
        parents = with_parents(patch_module.name)[:-1]
        if not parents:
            return False
        package = self._index.find(parents[-1])
        if package is None or package.replaces_itself or len(package.folders) > 1:
            return False
        from_package = self._closure(parents, {patch_module.name})
        imports_patch = patch_module.name in from_package.importers
        if self._home.name in from_package.importers and not imports_patch:
            return True

        # The new import must close no cycle of its own.
        from_home = self._closure(with_parents(self._home.name))
        importers = [name for name in from_home.entered if package.name in self._graph.imports(name).modules]
        if not from_home.complete or any(package.name not in with_parents(name) for name in importers):
            return False
        holds_home = package.name in with_parents(self._home.name)
        patch_reads = [module for module, _ in self._graph.imports(patch_module.name).names]
        if imports_patch and (holds_home or package.name in patch_reads):
            return False
        self._order.early_imports.append(EarlyImport(package, at_top=imports_patch))
        return True

    def _refuse_unless_rebased(self, uses: list[ImportTimeUse], cycle: list[str]) -> None:
        for use in uses:
            if use.role == "base" and use.source.name in self._order.subclassed_in:
                continue
            verb = "is subclassed" if use.role == "base" else "is used"
            message = f"it {verb} at import ({use.place}), before its patch can be defined"
            raise SourceError(f"{message}, in the import cycle {' -> '.join(cycle)}", _FIX)

    def _can_rebase(self, use: ImportTimeUse) -> bool:
        """Return whether a subclass is the same if it is made on the original, and given its base later."""
        subclass = use.read.statement
        if not isinstance(subclass, ast.ClassDef) or subclass.decorator_list or subclass.keywords:
            return False
        if self._site.wrappers or self._site.target.kind != "class":
            return False
        bases = [self._site.target]
        bases += [self._index.through_aliases(step.code) for step in self._site.replacements]
        if any(base.kind != "class" or _OWN_LAYOUT.search(base.source.data) for base in bases):
            return False
        for site in self._scheduler.sites_in.get(use.source.name, ()):
            if site.target.path[0] == subclass.name and not _is_replaced_by_plain_classes(site):
                return False
        hooks = {classes.class_hook(self._index, base, own=True) for base in bases}
        return len(hooks) == 1


def _is_replaced_by_plain_classes(site: PatchSite) -> bool:
    if site.is_member:
        return False
    return all(
        step.code.kind == "class" and not classes.decorator_names(step.code.node) for step in site.steps
    )
