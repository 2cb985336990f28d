"""Record the operator calls of one process of a command, from its import of torch to its last step."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping

import torch

from ..eager import run_uncompiled
from .callers import SCRIPT, UNSEEN, CallerMarker, OperatorCaller
from .calls import OperatorCall, OperatorProfile
from .patches import PatchFinder

_CALLS_PER_PROFILE = 16
"""Of outermost modules. The profiler keeps every event until it is stopped."""
_INSIDE_AN_EVENT = tuple(os.path.join(os.path.dirname(torch.__file__), name) for name in ("autograd", "_ops"))


class WholeRunProfile:
    """Hands every operator call to `hear`, in order but in batches."""

    def __init__(
        self, paths: Mapping[int, str], patches: PatchFinder, hear: Callable[[OperatorCall], None]
    ) -> None:
        self._marker = CallerMarker(paths, patches, SCRIPT)
        self._profile = OperatorProfile(self._marker)
        self._hear = hear
        self._calls = 0
        self.has_lost_callers = False
        """Whether the command has set a profile function of its own."""
        run_uncompiled()
        # A device's backward pass would run on a thread of autograd's own, where no Python hook follows it.
        torch.autograd.set_multithreading_enabled(False)
        self._profile.start()
        self._is_running = True
        atexit.register(self._abandon)

    def calling_as(self, module: str, mode: str | None = None) -> contextlib.AbstractContextManager[None]:
        """Set the origin of what a block calls."""
        return self._marker.calling_as(OperatorCaller(module, None, mode))

    def unseen(self) -> contextlib.AbstractContextManager[None]:
        """Leave out what a block calls."""
        return self.calling_as(UNSEEN)

    @contextlib.contextmanager
    def model_call(self, name: str, mode: str) -> Iterator[None]:
        """Surround the call of an outermost module."""
        self._calls += 1
        if self._calls > _CALLS_PER_PROFILE and self._is_between_events():
            self._calls = 0
            self.stop()
            self._profile.start()
            self._is_running = True
        with self.calling_as(name, mode):
            yield

    def stop(self) -> None:
        """End the recording, and hand on what is left."""
        self.has_lost_callers |= not self._marker.is_listening
        self._is_running = False
        for call in self._profile.stop():
            self._hear(call)

    def _is_between_events(self) -> bool:
        """An event that began in one profile and ends in the next writes to freed memory."""
        if self._marker.foreign_ranges or not self._marker.is_listening:
            return False
        files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
        return not any(file.startswith(_INSIDE_AN_EVENT) for file in files)

    def _abandon(self) -> None:
        if self._is_running:
            self._is_running = False
            self._profile.stop()
