"""Decide how each site is baked: what is inlined, what is bound, and when."""

from __future__ import annotations

import ast
import dataclasses
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from ...pysource import classes
from ...pysource.bindings import assigned_value
from ...pysource.definition import Definition, Key
from ...pysource.importtime import reads_in
from ...pysource.source import NotInlined, Source, Unbakeable
from ..planning.plan import Plan, Site, Step
from ..writing import comments
from ..writing.spelling import inlined_lines
from .cycles import ImportGraph
from .inlining import Inlining, is_constant, prove
from .ordering import Order, Ordering
from .originals import Saved
from .sharing import Globals
from .timing import Scheduler, Timing

_DISPLAYS = (ast.List, ast.Dict, ast.Set, ast.Tuple, ast.ListComp, ast.DictComp, ast.SetComp, ast.JoinedStr)


@dataclass
class Decision:
    site: Site
    saved: Saved
    inlining: Inlining | None = None
    lines: list[str] = field(default_factory=list)
    """The inlined source."""
    imports_at_site: bool = False
    """Whether the inlined patch's module is imported at the site, and not at each call."""
    not_inlined: str = ""
    timing: Timing = field(default_factory=Timing)
    """Of the unconditional patches that are bound."""
    dropped: ast.expr | None = None
    """The original value, where it is not computed."""
    order: Order = field(default_factory=Order)

    @property
    def bound(self) -> list[Step]:
        return [step for step in self.site.steps if not (self.inlining and step is self.inlining.step)]


class Decider:
    def __init__(self, plan: Plan, saved: Mapping[Key, Saved], retired: Collection[ast.AST]) -> None:
        self.plan, self.index, self.saved, self.retired = plan, plan.index, saved, retired
        self.graph = ImportGraph(plan)
        self.scheduler = Scheduler(plan, self.graph)
        self._originals: dict[Source, dict[str, Site]] = {}
        for key, each in saved.items():
            for source, _ in each.statements.values():
                self.graph.will_import(source.name, key[0])
            for source, _, name in each.names:
                self._originals.setdefault(source, {})[name] = plan.sites[key]
        self.dropped = {site: self._needless_value(site) for site in plan.sites.values()}
        self._never_run = {node for value in self.dropped.values() if value for node, _, _ in reads_in(value)}

    def decide(self, site: Site) -> Decision:
        """Raises `Unbakeable`."""
        home = site.target.source
        comments.refuse_if_baked(home)
        self._check(site)
        decision = Decision(site, self.saved[site.target.key], dropped=self.dropped[site])
        if not site.uses_original:
            try:
                self._inline(decision, site.replacements[-1])
            except (NotInlined, Unbakeable) as reason:
                decision.not_inlined = reason.args[0]
        always = [step.reference for step in decision.bound if not step.condition]
        is_data = self._is_plain_value(site)
        decision.timing = timing = self.scheduler.timing(home, site.statement, always, may_wait=not is_data)
        plain = bool(timing.after) and is_data
        if plain and not timing.eager:
            raise Unbakeable(
                f"it is no function or class, so it cannot wait for first use, and {timing.reason}"
            )
        late = [step.reference for step in decision.bound if step.condition]
        if decision.inlining and decision.inlining.imports_module and not decision.imports_at_site:
            late.append(decision.inlining.step.reference)
        ordering = Ordering(self.scheduler, site, {*decision.saved.expressions, *self._never_run})
        decision.order = ordering.arrange(late, always if timing.after else [], plain=plain)
        decision.timing = dataclasses.replace(timing, subclassed_in=decision.order.subclassed_in)
        return decision

    def _inline(self, decision: Decision, step: Step) -> None:
        site = decision.site
        names = Globals(
            self.plan, self.graph, self._originals.get(step.code.source, {}), site, step.code.source
        )
        inlining = prove(self.plan, site, step, names, saved=bool(decision.saved), retired=self.retired)
        at_site = False
        if inlining.imports_module:
            home, may_wait = site.target.source, step.code.kind == "function"
            at_site = not self.scheduler.timing(
                home, site.statement, [step.reference], may_wait=may_wait
            ).after
        decision.lines = inlined_lines(site, inlining, imports_at_site=at_site)
        decision.inlining, decision.imports_at_site = inlining, at_site

    def _check(self, site: Site) -> None:
        target = site.target
        if target.kind == "missing" and site.wrappers and site.uses_original:
            raise Unbakeable("it does not always exist, so there is nothing to wrap")
        if len(target.path) == 1 and target.source.replaces_itself:
            raise Unbakeable(f"{target.module} replaces itself in `sys.modules`, which loses what it binds")
        self._check_not_circular(site, [])
        self._check_replacement_has_member(site)
        if not site.routed:
            return
        fix = "Decide its condition in variant.flags."
        if self._is_plain_value(site):
            raise Unbakeable("it is no function or class, so it cannot follow a flag at run time", fix)
        if target.kind == "class" and any(
            issubclass(each, BaseException) for each in classes.ancestry(self.index, target).builtins
        ):
            raise Unbakeable("`except` takes only a real class, so an exception cannot follow a flag", fix)
        for name, reference in self.plan.references.items():
            if (
                found := self.index.walk(Definition(reference.source, (), "module"), reference.path)
            ) and found.key == target.key:
                raise Unbakeable(f"conditions call {name}, so it cannot itself follow a condition", fix)

    def _needless_value(self, site: Site) -> ast.expr | None:
        """As in `ops = fast.ops if is_available() else None`, where both names are patched.

        The original expression was never written for the patched function, and its result is thrown away.
        """
        node, home = site.target.node, site.target.source
        value = assigned_value(node)
        if value is None or node is not site.statement or len(getattr(node, "targets", ())) > 1:
            return None
        if site.uses_original or self.saved[site.target.key]:
            return None
        calls = [each.func for each in ast.walk(value) if isinstance(each, ast.Call)]
        called = [self.index.expression(home, each, node) for each in calls]
        return value if called and all(each and each.key in self.plan.sites for each in called) else None

    def _check_replacement_has_member(self, site: Site) -> None:
        *outer, name = site.target.path
        owner = self.plan.sites.get((site.target.module, tuple(outer)))
        if owner is None or owner.uses_original or not (site.wrappers and site.uses_original):
            return
        code = self.index.through_aliases(owner.replacements[-1].code)
        plain = code.kind == "class" and not classes.decorator_names(code.node)
        if (
            plain
            and not classes.member(self.index, code, name)
            and not classes.ancestry(self.index, code).unknown
        ):
            raise Unbakeable(f"the replacement class {code.name} has no '{name}' to wrap")

    def _check_not_circular(self, site: Site, chain: list[Site]) -> None:
        """A patch may be the target of another, but not in a ring."""
        if chain and site is chain[0]:
            ring = " -> ".join(each.target.name for each in (*chain, site))
            raise Unbakeable(f"its patch is patched in turn, in the cycle {ring}")
        for step in site.steps if site not in chain else ():
            if other := self.plan.sites.get(step.code.key):
                self._check_not_circular(other, [*chain, site])

    def _is_plain_value(self, site: Site) -> bool:
        """Data, for which nothing can stand in."""
        values = [self.index.through_aliases(step.code) for step in site.replacements]
        written = [assigned_value(each.node) for each in values]
        if any(is_constant(each) or isinstance(each, _DISPLAYS) for each in written):
            return True
        original = assigned_value(self.index.through_aliases(site.target).node)
        is_data = isinstance(original, _DISPLAYS) or (
            is_constant(original) and getattr(original, "value", 0) is not None
        )
        return is_data and not any(each.kind in ("function", "class") for each in values)
