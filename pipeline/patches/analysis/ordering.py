"""Make sure that a patch exists by the time an import uses its target, whichever module is imported first."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from ...pysource import classes
from ...pysource.bindings import position
from ...pysource.importtime import import_time
from ...pysource.source import Source, Unbakeable, with_parents
from ..planning.plan import Reference, Site
from .cycles import Imports
from .timing import Scheduler, Timing
from .uses import Use, uses_of

_FIX = "Import it inside a function of the patch's module, or move the patch to a module outside the cycle."


@dataclass
class Order:
    first: list[tuple[Source, bool]] = field(default_factory=list)
    """Packages that must import the target's module, each with whether that precedes its own imports."""
    subclassed_in: tuple[str, ...] = ()
    """The modules whose subclasses of the target may be given their real base later."""


class Ordering:
    def __init__(self, scheduler: Scheduler, site: Site, originals: Collection[ast.AST]) -> None:
        """`originals` are the expressions that mean the original, and so are no use of the patch."""
        self.scheduler, self.graph, self.index = scheduler, scheduler.graph, scheduler.graph.index
        self.site, self.home, self.originals = site, site.target.source, originals

    def arrange(self, called: Sequence[Reference], bound: Sequence[Reference], *, plain: bool) -> Order:
        """A call imports `called`, and a subclass `bound`. A `plain` value has no stand-in at all."""
        order = Order()
        for reference in dict.fromkeys([*called, *bound]):
            roles = {"call", *(["base"] if reference in bound else []), *(["mention"] if plain else [])}
            if uses := [use for use in self._uses(reference) if use.role in roles]:
                self._arrange(order, reference, uses)
        return order

    def _uses(self, reference: Reference) -> list[Use]:
        """Those in the target's package, and in the modules that the patch's module imports."""
        written = Imports()
        for node in import_time(reference.source).imports:
            self.graph.add_statement(written, reference.source, node)
        imported = filter(None, map(self.index.find, written.modules))
        sources = [self.home, *self.graph.users_in_package(self.home, self.site.target.path[0]), *imported]
        uses = uses_of(self.index, self.site, sources)
        return [use for use in uses if not any(each in self.originals for each in ast.walk(use.read.node))]

    def _arrange(self, order: Order, reference: Reference, uses: list[Use]) -> None:
        module = reference.source.name
        bases = [use for use in uses if use.role == "base"]
        fixed = {use.source for use in bases if not self._movable(use)}
        order.subclassed_in = tuple(sorted({use.source.name for use in bases if use.source not in fixed}))
        if reference.source is self.home:
            early = [use for use in uses if use.source is self.home and self._timing_at(use, reference).after]
            self._refuse_unless_movable(order, early, [module, module])
            return
        if bases == uses and not fixed and not self._timing_at(uses[0], reference).eager:
            return
        reach = self.graph.reach([module], with_parents(module)[:-1], certain=True)
        uses = [
            use for use in uses if use.source.name in reach.importers and use.source is not reference.source
        ]
        if not uses:
            return
        inside = self.graph.reach([module], with_parents(self.home.name), certain=True).entered
        circular = [use for use in uses if use.source.name in inside]
        outside = [use for use in uses if use not in circular]
        importable = all(self._can_import(use, reference) for use in outside)
        if outside and importable and self._start_at_home(order, reference.source):
            uses = circular
        if uses:
            self._refuse_unless_movable(order, uses, [*reach.route(uses[0].source.name), module])

    def _timing_at(self, use: Use, reference: Reference) -> Timing:
        """A call imports the patch at that moment, but a base class is needed from the definition on."""
        at = self.site.statement
        if use.role == "call" and use.source is self.home:
            before = [each for each in self.home.tree.body if position(each) <= position(use.read.statement)]
            at = before[-2]
        elif use.role == "call":
            at = self.home.tree.body[-1]
        return self.scheduler.timing(self.home, at, [reference])

    def _can_import(self, use: Use, reference: Reference) -> bool:
        timing = self._timing_at(use, reference)
        return not timing.after or (timing.eager and timing.after == (reference.source.name,))

    def _start_at_home(self, order: Order, patch: Source) -> bool:
        """If the patch's package imports the target's module, the patch's module never starts before it."""
        parents = with_parents(patch.name)[:-1]
        package = self.index.find(parents[-1]) if parents else None
        if package is None or package.replaces_itself or len(package.folders) > 1:
            return False
        from_package = self.graph.reach(parents, {patch.name}, certain=True)
        imports_patch = patch.name in from_package.importers
        if self.home.name in from_package.importers and not imports_patch:
            return True
        # The new import must close no cycle of its own.
        from_home = self.graph.reach(with_parents(self.home.name), certain=True)
        users = [name for name in from_home.entered if package.name in self.graph.imports(name).modules]
        is_parent = package.name in with_parents(self.home.name)
        if not from_home.complete or any(package.name not in with_parents(name) for name in users):
            return False
        needs = [module for module, _ in self.graph.imports(patch.name).names]
        if imports_patch and (is_parent or package.name in needs):
            return False
        order.first.append((package, imports_patch))
        return True

    def _refuse_unless_movable(self, order: Order, uses: list[Use], cycle: list[str]) -> None:
        for use in uses:
            if use.role != "base" or use.source.name not in order.subclassed_in:
                verb = "is subclassed" if use.role == "base" else "is used"
                message = f"it {verb} at import ({use.place}), before its patch can be defined"
                raise Unbakeable(f"{message}, in the import cycle {' -> '.join(cycle)}", _FIX)

    def _movable(self, use: Use) -> bool:
        """Whether a subclass that is made on the original, and given its real base later, is the same."""
        subclass = use.read.statement
        if not isinstance(subclass, ast.ClassDef) or subclass.decorator_list or subclass.keywords:
            return False
        if self.site.wrappers or self.site.target.kind != "class":
            return False
        options = [
            self.site.target,
            *(self.index.through_aliases(each.code) for each in self.site.replacements),
        ]
        if any(
            each.kind != "class" or re.search(rb"__slots__|def __new__", each.source.data) for each in options
        ):
            return False
        # A subclass that is replaced by a plain class of its own is as movable as that class.
        own = [
            site
            for site in self.scheduler.sites_in.get(use.source.name, ())
            if site.target.path[0] == subclass.name
        ]
        codes = [step.code for site in own for step in site.steps]
        if any(site.target.path[1:] for site in own) or any(
            each.kind != "class" or classes.decorator_names(each.node) for each in codes
        ):
            return False
        hooks = {classes.class_hook(self.index, each, own=True) for each in options}
        return len(hooks) == 1
