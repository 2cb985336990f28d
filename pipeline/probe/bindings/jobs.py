"""The two sides of the binding check: the original source under the patcher, and baked source."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable
from types import FunctionType

from ...formats.bindings import (
    BakedRequest,
    BindingQuestion,
    BindingSnapshot,
    ImportFailure,
    ReferenceRequest,
    TargetSlot,
)
from .. import patcher, stubs
from ..lookup import load
from ..monkey.members import MISSING
from ..targets import is_loaded, target_path
from . import routes, slots
from .changes import ChangeFilter
from .graph import ValueGraph
from .imports import attempt, import_each
from .ledger import ChangeLedger, SlotChange
from .slots import package_of


def reference(request: ReferenceRequest) -> BindingSnapshot:
    """Job: run the patcher, and describe each module that it changes or that holds what it has changed."""
    question = request.question
    side = _Side(question, lambda value: value)
    with side.ledger.watching():
        with routes.parsed_arguments() as parsed:
            _prepare(question)
            run = patcher.run(question.port.patcher)
        stub_answers = list(stubs.answers)
        side.load()
        side.describe(side.ledger.records)
        snapshot = side.snapshot()
    snapshot.stub_answers = stub_answers
    snapshot.port_packages = sorted(side.filter.port_packages(side.changes))
    snapshot.port_modules = side.filter.port_modules(side.changes)
    snapshot.flags = routes.patcher_flags(run, parsed, question.port.flags_from, question.flag_names)
    return snapshot


def baked(request: BakedRequest) -> BindingSnapshot:
    """Job: import baked source, and describe the same modules, and any other that it changes."""
    question = request.question
    side = _Side(question, routes.RouteResolver(request.flags))
    with side.ledger.watching():
        _prepare(question)
        if request.run_patcher:
            patcher.run(question.port.patcher)
        side.load()
        side.describe(side.ledger.records)
        left_behind = routes.left_behind()
        described = set(side.ledger.records)
        side.failures += import_each(request.load_last)
        side.describe(name for name in side.ledger.records if name not in described)
        snapshot = side.snapshot()
    snapshot.left_behind = left_behind
    return snapshot


def _prepare(question: BindingQuestion) -> None:
    patcher.set_argv(question.port.argv)
    for name in question.port.imports:
        load(name, "variant.imports")


class _Side:
    """One process of the check."""

    def __init__(self, question: BindingQuestion, resolve: Callable[[object], object]) -> None:
        self.ledger = ChangeLedger(question.suppliers)
        self.filter = ChangeFilter(question, self.ledger)
        self.failures: list[ImportFailure] = []
        self.changes: list[SlotChange] = []
        self._question = question
        self._resolve = resolve
        self._graph = ValueGraph(resolve)
        self._targets: list[TargetSlot | None] = []
        self._target_modules: set[str] = set()
        self._patched: set[int] = set()
        """The `id` of each original and of each patch."""

    def load(self) -> None:
        """Import the modules that were asked for, and those of the targets with their patches."""
        self.failures += import_each(self._question.load)
        for target in self._question.targets:
            if target.load and (failure := attempt(target.text, functools.partial(self._find, target.text))):
                self.failures.append(failure)
        for module, names in self._question.wake.items():
            for name in names:
                # Then the name is missing, and that is reported.
                with contextlib.suppress(Exception):
                    getattr(self.ledger.records[module].module, name)

    def describe(self, modules: Iterable[str]) -> None:
        """Describe those of these modules that the patches concern."""
        candidates = list(modules)
        if not self._targets:
            self._targets = [self._slot(target.text) for target in self._question.targets]
        wanted = set(candidates)
        changes = [change for change in self.ledger.changes() if change.module in wanted]
        # What happens inside a proxy is baked source's own business.
        changes = [change for change in changes if self._resolve(change.holder) is change.holder]
        registrations = [change for change in changes if self.filter.is_registration(change)]
        changes = [change for change in changes if self.filter.counts(change, self._resolve)]
        self.changes += changes
        for change in changes:
            for value in (change.old, change.new):
                self._note_patched(value)
        concerned = {*self._question.describe, *self._question.changed, *self._target_modules}
        concerned.update(change.module for change in changes)
        concerned.update(self.ledger.holders_of(self._patched), self.filter.port_modules(changes))
        names = [name for name in candidates if name in concerned and routes.RUNTIME not in name.split(".")]
        self._graph.add_modules({name: self.ledger.records[name].module for name in names})
        for change in changes:
            self._graph.add_change(change, is_registration=False)
        for change in registrations:
            self._graph.add_change(change, is_registration=True)
        self._graph.add_globals(self._may_be_copied)

    def snapshot(self) -> BindingSnapshot:
        """Give all that has been described."""
        return BindingSnapshot(
            values=self._graph.values,
            modules=self._graph.modules,
            targets=self._targets,
            loaded=[name for name in dict.fromkeys(self.ledger.loaded) if name in self.ledger.records],
            planted=self.ledger.planted(),
            lazy=[name for name in self._graph.modules if _is_lazy(self.ledger.records[name].module)],
            failures=self.failures,
        )

    def _may_be_copied(self, function: FunctionType) -> bool:
        home = slots.module_of(function)
        return home in self._question.changed or package_of(home) in self._question.suppliers

    def _note_patched(self, value: object) -> None:
        if slots.is_code(value):
            self._patched.add(id(value))
        if slots.kind_of(value) == "adapter" and type(value) in (staticmethod, classmethod):
            self._patched.update(map(id, slots.captured(value).values()))

    def _find(self, target: str) -> tuple[object, object, bool]:
        """Give the holder of a target, its name or key there, and whether it is an entry."""
        module, attributes, keys = target_path(target)
        self._target_modules.add(module.__name__)
        steps = [*((name, False) for name in attributes), *((key, True) for key in keys)]
        value: object = module
        for key, is_entry in steps:
            holder = value
            raw = _part(holder, key, is_entry)
            value = self._resolve(raw)
        self._note_patched(raw)
        self._note_patched(value)
        return holder, key, is_entry

    def _slot(self, target: str) -> TargetSlot | None:
        if not is_loaded(target):
            return None
        try:
            holder, key, is_entry = self._find(target)
        except Exception:  # noqa: BLE001 - `load` has noted it, if the target takes a patch
            return None
        if holder is MISSING:
            return None
        return TargetSlot(
            holder=self._graph.number(holder),
            step=self._graph.step(key, is_entry=is_entry),
            value=self._graph.add_patch(_part(holder, key, is_entry)),
        )


def _is_lazy(module: object) -> bool:
    return hasattr(type(module), "__getattr__") or "__getattr__" in slots.contents(module).attributes


def _part(holder: object, key: object, is_entry: bool) -> object:
    """Give a member as its class holds it, a module's attribute even if it is lazy, or a table's entry."""
    if is_entry:
        if slots.kind_of(holder) == "table":
            return slots.contents(holder).entries.get(key, MISSING)
        with contextlib.suppress(LookupError, TypeError):
            return holder[key]  # type: ignore[index]
        return MISSING
    if slots.kind_of(holder) != "class":
        return getattr(holder, str(key), MISSING)
    return slots.member(holder, key)
