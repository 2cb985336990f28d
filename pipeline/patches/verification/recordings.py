"""Run a model in a new process, patched one way or another, and keep what it computes."""

from __future__ import annotations

import dataclasses
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ...errors import ProbeError
from ...formats.capture import Patcher
from ...formats.comparison import Recording, RecordRequest
from ...formats.model import ModelSpec
from ...formats.monkey import MonkeyPlan
from ...formats.request import Answer, Request
from ...probe.pending import Pending
from ..deployment.overlay import write_overlay
from ..results import BakedFile


class ProbeAccess(Protocol):
    """What verification needs from its caller."""

    @property
    def scratch(self) -> Path:
        """A folder for temporary files, which the caller deletes."""

    def ask(self, request: Request[Answer], *, overlay: Path | None = None) -> Answer:
        """Run one of the probe's jobs in a new process, on an overlay if one is given."""

    def begin(self, request: Request[Answer], *, overlay: Path | None = None) -> Pending[Answer]:
        """Start such a job, beside those that were begun before if the machine has room."""

    def progress(self, text: str) -> None:
        """Tell the user what is being done now."""


@dataclass(kw_only=True)
class ModelRun:
    """One run of the model, which may have failed."""

    name: str
    """How the model was patched, for messages."""
    request: RecordRequest
    overlay: Path | None
    recording: Recording
    """Empty if the model did not run."""
    error: str = ""
    """Why it did not run: one line, and then the traceback."""

    @property
    def path(self) -> Path:
        """The folder that holds its values."""
        return Path(self.request.path)

    @property
    def headline(self) -> str:
        """The first line of the error."""
        return self.error.partition("\n")[0]

    @property
    def traceback(self) -> str:
        """The rest of the error."""
        return self.error.partition("\n")[2]

    def discard(self) -> None:
        """Delete the saved values, which are as large as the model."""
        shutil.rmtree(self.path)


@dataclass(frozen=True)
class ModelRecorder:
    """Runs one model, each time in a new process. A run goes on until its `result` is asked for."""

    probe: ProbeAccess
    model: ModelSpec

    def unpatched(self) -> Pending[ModelRun]:
        """Run the model on the original source."""
        return self.record("unpatched", RecordRequest(model=self.model, path=""))

    def eager(self, overlay: Path | None) -> Pending[ModelRun]:
        """Run the model patched as it is, to hold a compiled run against."""
        return self.record("eager", RecordRequest(model=self.model, path=""), overlay)

    def baked(self, overlay: Path) -> Pending[ModelRun]:
        """Run the model on an overlay."""
        return self.record("baked", RecordRequest(model=self.model, path=""), overlay)

    def baked_from(self, baked_files: Iterable[BakedFile]) -> Pending[ModelRun]:
        """Run the model on baked files that have not been written yet."""
        return self.baked(temporary_overlay(self.probe, baked_files))

    def monkey_patched(
        self, plan: MonkeyPlan, *, rebind: bool = False, rebind_only: list[str] | None = None
    ) -> Pending[ModelRun]:
        """Run the model under late monkey patches.

        With `rebind`, the references that they miss are first pointed at them: all, or those at the
        places in `rebind_only`.
        """
        model = dataclasses.replace(self.model, patches=plan)
        request = RecordRequest(model=model, path="", rebind=rebind, rebind_only=rebind_only)
        return self.record("monkey-patched", request)

    def after(self, patcher: str) -> ModelRecorder:
        """Give a recorder whose processes first run a port's own patching."""
        return dataclasses.replace(self, model=dataclasses.replace(self.model, patcher=patcher))

    def port_patched(self, patcher: str) -> Pending[ModelRun]:
        """Run the model on the original source, under the variant's patcher."""
        return self.record("port-patched", RecordRequest(model=self.after(patcher).model, path=""))

    def under_patcher(self, patcher: Patcher, undo: Sequence[str] = ()) -> Pending[ModelRun]:
        """Run the model under a port's own patching, with its changes at the places in `undo` taken back."""
        request = RecordRequest(model=self.model, path="", patcher=patcher, undo=list(undo))
        return self.record("function-patched", request)

    def again(self, run: ModelRun, *, following: ModelRun | None = None) -> Pending[ModelRun]:
        """Repeat a run, perhaps with its optimizer given the gradients of another."""
        follow = following.request.path if following else None
        return self.record(run.name, dataclasses.replace(run.request, follow=follow), run.overlay)

    def record(self, name: str, request: RecordRequest, overlay: Path | None = None) -> Pending[ModelRun]:
        """Start a run, whose values go to a new folder. `name` is for messages."""
        self.probe.progress(f"running the {name} model")
        request = dataclasses.replace(request, path=tempfile.mkdtemp(dir=self.probe.scratch))
        job = self.probe.begin(request, overlay=overlay)

        def finish() -> ModelRun:
            run = ModelRun(name=name, request=request, overlay=overlay, recording=Recording())
            try:
                run.recording = job.result()
            except ProbeError as error:
                run.error = str(error)
            if overlay:
                # The overlay will have moved by the time that anyone reads the traceback.
                run.error = run.error.replace(f"{overlay}/", "overlay/")
            return run

        return Pending(finish)


def temporary_overlay(probe: ProbeAccess, baked_files: Iterable[BakedFile]) -> Path:
    """Write baked files into a new folder of the scratch space."""
    overlay = Path(tempfile.mkdtemp(dir=probe.scratch))
    write_overlay(overlay, baked_files)
    return overlay
