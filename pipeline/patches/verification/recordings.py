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
from ..deployment.overlay import write_overlay
from ..results import BakedFile


class ProbeAccess(Protocol):
    """What verification needs from its caller."""

    @property
    def scratch(self) -> Path:
        """A folder for temporary files, which the caller deletes."""

    def ask(self, request: Request[Answer], *, overlay: Path | None = None) -> Answer:
        """Run one of the probe's jobs in a new process, on an overlay if one is given."""

    def progress(self, text: str) -> None:
        """Tell the user what is being done now."""


@dataclass(kw_only=True)
class ModelRun:
    """One run of the model, which may have failed."""

    name: str
    """How the model was patched, for messages."""
    path: Path
    """The file that holds its outputs and gradients."""
    recording: Recording
    """Empty if the model did not run."""
    error: str = ""
    """Why it did not run: one line, and then the traceback."""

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
        shutil.rmtree(self.path.parent)


@dataclass(frozen=True)
class ModelRecorder:
    """Runs one model, each time in a new process."""

    probe: ProbeAccess
    model: ModelSpec

    def unpatched(self) -> ModelRun:
        """Run the model on the original source."""
        return self._record("unpatched", RecordRequest(model=self.model, path=self._new_path()))

    def baked(self, overlay: Path) -> ModelRun:
        """Run the model on an overlay."""
        request = RecordRequest(model=self.model, path=self._new_path(), repeat=True)
        return self._record("baked", request, overlay)

    def baked_from(self, baked_files: Iterable[BakedFile]) -> ModelRun:
        """Run the model on baked files that have not been written yet."""
        overlay = Path(tempfile.mkdtemp(dir=self.probe.scratch))
        write_overlay(overlay, baked_files)
        return self.baked(overlay)

    def monkey_patched(
        self, plan: MonkeyPlan, *, rebind: bool = False, rebind_only: list[str] | None = None
    ) -> ModelRun:
        """Run the model under late monkey patches.

        With `rebind`, the references that they miss are first pointed at them: all, or those at the
        places in `rebind_only`.
        """
        model = dataclasses.replace(self.model, patches=plan)
        request = RecordRequest(model=model, path=self._new_path(), rebind=rebind, rebind_only=rebind_only)
        return self._record("monkey-patched", request)

    def after(self, patcher: str) -> ModelRecorder:
        """Give a recorder whose processes first run a port's own patching."""
        return dataclasses.replace(self, model=dataclasses.replace(self.model, patcher=patcher))

    def port_patched(self, patcher: str) -> ModelRun:
        """Run the model on the original source, under the variant's patcher."""
        request = RecordRequest(model=self.after(patcher).model, path=self._new_path())
        return self._record("port-patched", request)

    def under_patcher(self, patcher: Patcher, undo: Sequence[str] = ()) -> ModelRun:
        """Run the model under a port's own patching, with its changes at the places in `undo` taken back."""
        request = RecordRequest(model=self.model, path=self._new_path(), patcher=patcher, undo=list(undo))
        return self._record("function-patched", request)

    def _new_path(self) -> str:
        return str(Path(tempfile.mkdtemp(dir=self.probe.scratch), "values.pt"))

    def _record(self, name: str, request: RecordRequest, overlay: Path | None = None) -> ModelRun:
        self.probe.progress(f"running the {name} model")
        path = Path(request.path)
        try:
            return ModelRun(name=name, path=path, recording=self.probe.ask(request, overlay=overlay))
        except ProbeError as error:
            text = str(error)
            if overlay:
                # The overlay will have moved by the time that anyone reads the traceback.
                text = text.replace(f"{overlay}/", "overlay/")
            return ModelRun(name=name, path=path, recording=Recording(), error=text)
