"""Bake a plan: decide each site, edit the files, check them, and say what became of each patch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ..errors import Problem
from ..memory import without_collection
from ..pysource.bindings import position
from ..pysource.source import Source, SourceError, with_parents
from .analysis.advice import advise
from .analysis.chains import refuse_chain
from .analysis.originals import find_saved
from .analysis.port_modules import PortModules
from .analysis.refusals import refuse_if_baked
from .analysis.registrations import find_registrations
from .analysis.saves import SavedOriginal
from .analysis.strategy import SiteStrategy, StrategyChooser
from .codegen import vendored_files
from .codegen.emitter import Emitter
from .planner.edited_source import definitions_in
from .planner.plan import EditStep, Failure, PatchSite, Plan, PlanStep, steps_by_target
from .planner.resolution import plan_without
from .planner.runtime_text import runtime_package
from .results import Baked, BakedFile, Record, Status
from .rewrite import checks


def bake(plan: Plan) -> Baked:
    """Return the source files with a plan's patches in them, and what became of each patch.

    It reads the sources and writes nothing. A patch that fails is left out, and the rest is baked.
    """
    with without_collection():
        while True:
            attempt = _BakeAttempt(plan)
            files = attempt.bake_files()
            if not attempt.failures:
                return Baked(files, attempt.records(), attempt.warnings(), plan.failures)
            # A failed patch may have outranked others, or been part of a cycle.
            plan = plan_without(plan, attempt.failures)


class _BakeAttempt:
    """One pass over a plan. Its results count only if it adds nothing to `failures`."""

    def __init__(self, plan: Plan) -> None:
        self.failures: list[Failure] = []
        self._plan = plan
        self._port = PortModules(plan)
        self._registrations = find_registrations(plan, self._port)
        self._strategies: list[SiteStrategy] = []
        self._emitter = Emitter(plan)
        self._edited: dict[str, bytes] = {}

    def bake_files(self) -> list[BakedFile]:
        self._choose_strategies()
        self._emitter.emit(self._registrations.retired, self._strategies)
        changed = self._render()
        self._add_edited(changed)
        files = []
        for source, new in changed.items():
            if source.root != vendored_files.SHIPPED:
                old = self._plan.unedited.get(source.name, source).data if source.file else None
                files.append(BakedFile(_overlay_path(source), source.root, old, new))
        for source in vendored_files.shipped_modules(self._plan.index, [*changed, *self._imported_modules()]):
            new = changed.get(source, source.data)
            files.append(BakedFile(_overlay_path(source), self._root_for(source), None, new))
        for package, source in self._emitter.runtimes.items():
            files += vendored_files.runtime_files(self._plan.index, package, self._root_for(source))
        return sorted(files, key=lambda file: file.path)

    def warnings(self) -> list[Problem]:
        advice = advise(self._plan, self._strategies)
        doubts = [warning for strategy in self._strategies for warning in strategy.saved.warnings]
        return list(dict.fromkeys([*self._plan.warnings, *doubts, *advice, *self._registrations.warnings]))

    def records(self) -> list[Record]:
        retired = defaultdict(list)
        for registration in self._registrations.retired:
            for step in registration.steps:
                retired[step].append(f"{registration.source.label}:{registration.statement.lineno}")
        strategies = {step: strategy for strategy in self._strategies for step in strategy.site.steps}
        records = {}
        for failure in self._plan.failures:
            records[failure.number] = Record(failure.patch, "failed", str(failure.problem))
        for step in self._plan.steps:
            if step.number in self._plan.repeats:
                records[step.number] = replace(records[self._plan.repeats[step.number]], patch=step.patch)
            else:
                records[step.number] = self._record(step, strategies.get(step), tuple(retired[step]))
        for edit in self._plan.edits:
            records[edit.number] = self._edit_record(edit)
        return [records[number] for number in sorted(records)]

    @contextmanager
    def _on_error_fail(self, steps: Iterable[PlanStep]) -> Iterator[None]:
        try:
            yield
        except SourceError as error:
            self.failures += [Failure.from_error(step.number, step.patch, error) for step in steps]

    def _choose_strategies(self) -> None:
        plan = self._plan
        retired = {registration.statement for registration in self._registrations.retired}
        listed = steps_by_target(plan.steps)
        saved = {key: SavedOriginal() for key in plan.sites}
        for key, site in plan.sites.items():
            with self._on_error_fail(site.steps):
                saved[key] = find_saved(plan, site, listed[key], retired)
                refuse_chain(site, saved[key], self._registrations.retired)
        chooser = StrategyChooser(plan, self._port, saved, retired)
        for site in sorted(plan.sites.values(), key=_file_order):
            with self._on_error_fail(site.steps):
                self._strategies.append(chooser.choose(site))

    def _render(self) -> dict[Source, bytes]:
        """Return the new content of each edited file that passes its checks."""
        changed = {}
        for source, editor in self._emitter.editors.items():
            with self._on_error_fail(self._emitter.edited_for[source]):
                refuse_if_baked(source)
                new = editor.render()
                # Most of a file is the bodies of functions that have not changed.
                outline = editor.render_outline()
                if outline is None or not checks.is_sound(source.label, outline):
                    checks.check(source.label, source.data, new)
                changed[source] = new
        return changed

    def _add_edited(self, changed: dict[Source, bytes]) -> None:
        """Add the modules that have edits alone, which the plan's index shows as they will be."""
        for edit in self._plan.edits:
            source = self._plan.index.find(edit.target.module)
            if edit.holds is not False and source is not None:
                self._edited[source.name] = changed.setdefault(source, source.data)
                if edit.holds is not True:
                    self._emitter.runtimes.setdefault(runtime_package(source), source)

    def _edit_record(self, edit: EditStep) -> Record:
        target = edit.target
        if edit.holds is False:
            return Record(edit.patch, "inactive", f"`{edit.patch.when}` is false", target)
        data = self._edited[target.module]
        baked = Source(target.module, target.root, target.file, content=target.file, read=lambda _: data)
        line = next((node.lineno for node in definitions_in(baked, target.path)), None)
        if edit.holds is True:
            return Record(edit.patch, "inlined", definition=target, file=target.source.label, line=line)
        reason = f"`{edit.holds}` is decided each time that the edited code runs"
        return Record(edit.patch, "routed", reason, target, file=target.source.label, line=line)

    def _imported_modules(self) -> Iterator[Source]:
        """Yield the modules that baked code imports."""
        for edit in self._plan.edits:
            names = [part for name in edit.patch.imports for part in with_parents(name)] if edit.holds else []
            yield from filter(None, map(self._plan.index.find, names))
        for strategy in self._strategies:
            for step in strategy.bound:
                yield step.reference.source
            if strategy.inlined:
                proof = strategy.inlined.proof
                if proof.imports_module or proof.has_imports:
                    yield proof.step.code.source
            if strategy.site.routed:
                for reference in self._plan.references.values():
                    yield reference.source

    def _root_for(self, source: Source) -> Path:
        """Return the import root for a file that goes with a module. torchkiln's own is no place for one."""
        target_roots = [site.target.root for site in self._plan.sites.values()]
        target_roots += [edit.target.root for edit in self._plan.edits]
        for root in (source.root, *target_roots, *self._plan.index.finder.roots):
            if root != vendored_files.SHIPPED:
                return root
        return source.root

    def _record(self, step: PlanStep, strategy: SiteStrategy | None, retired: tuple[str, ...]) -> Record:
        if strategy is None:
            reason = self._plan.inactive[step.number]
            return Record(step.patch, "inactive", reason, step.target, step.code, retired=retired)
        status: Status = "inlined"
        reason = ""
        if step in strategy.bound:
            status = "routed" if step.condition else "bound"
            reason = strategy.reason(step)
        place = self._emitter.positions[step]
        return Record(
            step.patch,
            status,
            reason,
            definition=step.target,
            code=step.code,
            file=step.target.source.label,
            line=place.mark_line,
            function=place.function_lines,
            retired=retired,
        )


def _file_order(site: PatchSite) -> tuple[tuple[int, int], int]:
    """As in the file, and a class before its members, so that they land on its replacement."""
    start = position(site.statement) if site.statement else (0, 0)
    return start, len(site.target.path)


def _overlay_path(source: Source) -> str:
    if source.file is None:
        # A namespace package that must import something gets an `__init__.py`.
        return f"{source.name.replace('.', '/')}/__init__.py"
    return source.label
