"""Record what a model computes, so that it can be compared with another build of it."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator
from types import CodeType

import torch

from ...formats.comparison import MissedReference, Recording, RecordRequest
from ...formats.model import ModelSpec
from .. import model
from ..command.observer import ModelCall
from ..monkey import applier, coverage
from ..monkey.members import MISSING, function_of
from ..monkey.references import find_stale_references
from ..monkey.sites import MonkeySite
from .command_steps import TracingRecorder, record_command
from .factory_steps import only_at_first, record_passes
from .steps import StepRecorder, use_deterministic_algorithms

PRELOAD = ("torch._dynamo", "torch.utils.flop_counter")


def record(request: RecordRequest) -> Recording:
    """Job: patch the model as asked, run its steps, and save all that they yield or change."""
    if not request.model.command:
        return _record_factory(request)
    return record_command(_PatchedRecorder(request))


def _record_factory(request: RecordRequest) -> Recording:
    use_deterministic_algorithms()
    patching = _Patching(request)
    patching.apply()
    with patching.watching:
        built = model.build(dataclasses.replace(request.model, patches=None, patcher=None))
        recorder = StepRecorder(request.path, has_values=built.has_values, follow=request.follow)
        operators = record_passes(built, recorder)
    recording = recorder.finish()
    operators.fill_in(recording)
    if request.repeat:
        recording.only_at_first = sorted(only_at_first(built, operators.names))
    return patching.added_to(recording)


class _PatchedRecorder(TracingRecorder):
    """Also tells the patches that build, run or update the model from those that only run around it."""

    def patch(self, spec: ModelSpec) -> None:
        self._patching = _Patching(dataclasses.replace(self.request, model=spec))
        self._on_the_model: dict[int, CodeType] = {}
        self._updating = contextlib.ExitStack()
        with self.patching():
            self._patching.apply()

    def make_call(self, call: ModelCall) -> object:
        if call.number == 1:
            self._on_the_model |= self._patching.seen
        with self._working_on_the_model():
            return super().make_call(call)

    def before_update(self, optimizer: torch.optim.Optimizer) -> None:
        super().before_update(optimizer)
        self._updating.enter_context(self._working_on_the_model())

    def after_update(self, optimizer: torch.optim.Optimizer) -> None:
        self._updating.close()
        super().after_update(optimizer)

    def answer(self) -> Recording:
        self._patching.watching.close()
        self._patching.seen |= self._on_the_model
        recording = self._patching.added_to(super().answer())
        on_the_model = coverage.reached(self._on_the_model)
        recording.between_calls = [
            place for place, ran in recording.reached if ran and not on_the_model[place]
        ]
        return recording

    @contextlib.contextmanager
    def _working_on_the_model(self) -> Iterator[None]:
        if not coverage.has_patches():
            yield
            return
        with coverage.running_code() as seen:
            yield
        self._on_the_model |= seen


class _Patching:
    """All that comes before the model is built, and what the monkey patches then reach or miss."""

    def __init__(self, request: RecordRequest) -> None:
        self._request = request
        self._references: list[MissedReference] = []
        self._used_at_import: list[str] = []
        self.seen: dict[int, CodeType] = {}
        self.watching = contextlib.ExitStack()
        """From `apply` until this is closed, the code that runs is noted."""

    def apply(self) -> None:
        request = self._request
        if request.rebind:
            with coverage.running_code() as seen:
                model.prepare(request.model)
            self._references = _rebind(request.rebind_only)
            self._used_at_import = [
                site.name for site in applier.sites if coverage.original_ran(site, seen) or _is_data(site)
            ]
        else:
            model.prepare(request.model)
        if request.patcher is not None:
            # Imported late: few recordings need it.
            from ..capture.patcher import replay

            replay(request.patcher, request.undo)
        if coverage.has_patches():
            self.seen = self.watching.enter_context(coverage.running_code())

    def added_to(self, recording: Recording) -> Recording:
        recording.references = self._references
        recording.used_at_import = self._used_at_import
        recording.reached = list(coverage.reached(self.seen).items())
        return recording


def _rebind(places: list[str] | None) -> list[MissedReference]:
    """List all the references that still hold an original, and point those at `places` at the patch."""
    missed = []
    for stale in find_stale_references():
        rebound = False
        if places is None or stale.place in places:
            # Python refuses some changes of a base class, and some tables cannot be changed.
            with contextlib.suppress(TypeError, AttributeError):
                stale.rebind()
                rebound = True
        missed.append(
            MissedReference(kind=stale.kind, place=stale.place, target=stale.site.name, rebound=rebound)
        )
    return missed


def _is_data(site: MonkeySite) -> bool:
    """Say whether a target is a constant. Nothing shows where one has been read."""
    return site.original is not MISSING and not callable(function_of(site.original))
