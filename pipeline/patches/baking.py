"""Bake a plan: decide each site, edit the files, check them, and say what became of each patch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..memory import without_collection
from ..pysource.bindings import position
from ..pysource.source import Source, Unbakeable
from .analysis.advice import advise
from .analysis.deciding import Decider, Decision
from .analysis.originals import Saved, find_saved
from .baked import Baked, BakedFile, Record
from .planning.plan import Failure, Plan, Site, Step
from .planning.planner import failure, without
from .writing import carrying, checks, comments
from .writing.edits import Editor
from .writing.emitting import Emitter, reason
from .writing.retiring import find_registrations


def bake(plan: Plan) -> Baked:
    """Reads the sources and writes nothing. A patch that fails is left out, and the rest is baked."""
    with without_collection():
        while True:
            attempt = _Attempt(plan)
            baked = attempt.run()
            if not attempt.failures:
                return baked
            # A failed patch may have outranked others, or been part of a cycle.
            plan = without(plan, attempt.failures)


class _Attempt:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.emitter = plan, Emitter(plan)
        self.failures: list[Failure] = []
        self.decisions: list[Decision] = []
        self.retirements = find_registrations(plan)

    def run(self) -> Baked:
        self._decide()
        for retirement in self.retirements.found:
            self.emitter.retire(retirement)
        for decision in self.decisions:
            self.emitter.keep_original(decision)
        routed = {each.site.target.key: each for each in self.decisions if each.site.routed}
        for decision in self.decisions:
            self.emitter.bake(decision)
            if owner := routed.get((decision.site.target.module, decision.site.target.path[:-1])):
                self.emitter.mend_supers(decision, owner)
        self.emitter.finish()
        files = self._files()
        if self.failures:
            return Baked()
        warnings = [*self.plan.warnings, *advise(self.plan, self.decisions), *self.retirements.warnings]
        return Baked(files, self._records(), list(dict.fromkeys(warnings)), self.plan.failures)

    @contextmanager
    def _failing(self, steps: Iterable[Step]) -> Iterator[None]:
        try:
            yield
        except Unbakeable as error:
            self.failures += [failure(step.number, step.patch, error) for step in steps]

    def _decide(self) -> None:
        retired = {each.statement for each in self.retirements.found}
        listed: dict[object, list[Step]] = {}
        for step in self.plan.steps:
            listed.setdefault(step.target.key, []).append(step)
        saved = {key: Saved() for key in self.plan.sites}
        for key, site in self.plan.sites.items():
            with self._failing(site.steps):
                saved[key] = find_saved(self.plan.index, site, listed[key], retired)
        decider = Decider(self.plan, saved, retired)
        for site in sorted(self.plan.sites.values(), key=_order):
            with self._failing(site.steps):
                self.decisions.append(decider.decide(site))

    def _files(self) -> list[BakedFile]:
        editors, changed = self.emitter.editors, {}
        for source, editor in editors.items():
            with self._failing(step for step in self.plan.steps if step.number in editor.patches):
                changed[source] = _checked(editor)
        files = [
            BakedFile(
                _path(source),
                source.root,
                source.data if source.file else None,
                new,
                tuple(editors[source].kept),
            )
            for source, new in changed.items()
            if source.root != carrying.SHIPPED
        ]
        for source in carrying.shipped_modules(self.plan.index, [*changed, *self._imported()]):
            files.append(
                BakedFile(_path(source), self._root_for(source), None, changed.get(source, source.data))
            )
        for package, source in self.emitter.runtimes.items():
            files += carrying.runtime_files(self.plan.index, package, self._root_for(source))
        return sorted(files, key=lambda each: each.path)

    def _imported(self) -> Iterator[Source]:
        """The modules that baked code imports."""
        for decision in self.decisions:
            yield from (step.reference.source for step in decision.bound)
            if decision.inlining and (decision.inlining.imports_module or decision.inlining.imports_own):
                yield decision.inlining.step.code.source
            if decision.site.routed:
                yield from (each.source for each in self.plan.references.values())

    def _root_for(self, source: Source) -> Path:
        """torchkiln's own folder is no place to install into."""
        roots = (
            source.root,
            *(site.target.root for site in self.plan.sites.values()),
            *self.plan.index.finder.roots,
        )
        return next((root for root in roots if root != carrying.SHIPPED), source.root)

    def _records(self) -> list[Record]:
        plan = self.plan
        records = {each.number: Record(each.patch, "failed", str(each.problem)) for each in plan.failures}
        retired: dict[int, tuple[str, ...]] = {}
        for each in self.retirements.found:
            for step in each.steps:
                retired[step.number] = (
                    *retired.get(step.number, ()),
                    f"{each.source.label}:{each.statement.lineno}",
                )
        decisions = {step: decision for decision in self.decisions for step in decision.site.steps}
        for step in plan.steps:
            records[step.number] = self._record(step, decisions.get(step), retired.get(step.number, ()))
        return [records[number] for number in sorted(records)]

    def _record(self, step: Step, decision: Decision | None, retired: tuple[str, ...]) -> Record:
        if decision is None:
            return Record(
                step.patch,
                "inactive",
                self.plan.inactive[step.number],
                step.target,
                step.code,
                retired=retired,
            )
        place, inlined = self.emitter.places[step.number], step not in decision.bound
        line = place.edit.line
        return Record(
            step.patch,
            "inlined" if inlined else "routed" if step.condition else "bound",
            "" if inlined else reason(decision, step),
            step.target,
            step.code,
            step.target.source.label,
            line + place.mark,
            place.function and (line + place.function[0], line + place.function[1]),
            retired,
        )


def _order(site: Site) -> tuple[tuple[int, int], int]:
    """As in the file, and a class before its members, so that they land on its replacement."""
    return position(site.statement) if site.statement else (0, 0), len(site.target.path)


def _checked(editor: Editor) -> bytes:
    comments.refuse_if_baked(editor.source)
    new = editor.render()
    checks.check(editor.source.label, editor.source.data, new)
    return new


def _path(source: Source) -> str:
    """A namespace package that must import something gets an `__init__.py`."""
    return source.label if source.file else f"{source.name.replace('.', '/')}/__init__.py"
