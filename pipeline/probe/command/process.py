"""One process of the command, from its import of torch to its answer."""

from __future__ import annotations

import atexit
import contextlib
import os
import pickle
import sys
import time
from pathlib import Path
from typing import Any, NoReturn

import torch

from ...formats.command import CommandOrder, ProcessState
from ...formats.probe import JobResult
from .. import child, model, overlay
from ..failures import JobFailed
from .mailbox import Mailbox
from .observer import CommandRun, Observer
from .steps import StepCounter


class CommandProcess:
    """Seeds and patches the process, shows its steps to the observer, and stops it after the last."""

    def __init__(self, order: CommandOrder, mailbox: Mailbox) -> None:
        self._spec = order.model
        self._overlay = order.job.overlay
        self._mailbox = mailbox
        self._is_patched = False
        self.state = ProcessState(pid=os.getpid())
        try:
            self._observer: Observer[Any] = pickle.loads(order.observer)
            self._observer.run = CommandRun()
            self._counter = StepCounter(self._observer, self, self._spec.step_count)
            self._counter.install()
            self._find_rank()
            self._seed()
            self._observer.start()
        except Exception as error:  # noqa: BLE001 - the command must not take it for one of its own
            self.fail(error)
        os.register_at_fork(after_in_child=self._adopt_fork)
        atexit.register(self._at_exit)

    def patch(self) -> None:
        """Apply the patches, once. They may draw random numbers, so the seed is set again."""
        if self._is_patched:
            return
        self._is_patched = True
        argv = sys.argv[:]
        self._spec.argv = self._spec.argv or argv[1:]
        try:
            self._refuse_patches_of_the_script()
            self._observer.patch(self._spec)
        except Exception as error:  # noqa: BLE001 - as above
            self.fail(error)
        sys.argv[:] = argv
        if not self.state.calls:
            self._seed()

    def before_first_call(self) -> None:
        """Settle what only a process that runs the model needs."""
        # A script may do all its work while it is being imported.
        self.patch()
        self._find_rank()

    def announce(self) -> None:
        """Tell the supervisor how far this process has come."""
        self._mailbox.send("state", self.state)

    def stop(self) -> NoReturn:
        """Answer, and end the command as if it had called `sys.exit(0)`."""
        self.state.is_stopped = True
        self._answer()
        # Another rank may still need this one to finish its last step.
        while not self._mailbox.senders("release"):
            time.sleep(0.02)
        # A command that catches the exit ends at its next call of a module.
        torch.nn.Module.__call__ = lambda *_, **__: _exit(0)  # type: ignore[method-assign]
        if "PYTEST_CURRENT_TEST" in os.environ and "pytest" in sys.modules:
            sys.modules["pytest"].exit("torchkiln has seen enough steps", returncode=0)
        raise SystemExit(0)

    def fail(self, error: BaseException) -> NoReturn:
        """End the job with an error that is not the command's own."""
        self._mailbox.send("result", child.describe_failure(error))
        _exit(1)

    def _refuse_patches_of_the_script(self) -> None:
        """Python runs the main script without importing it, so no patch of its module would take effect."""
        patched = []
        if self._spec.patches is not None:
            patched += [patch.target for patch in self._spec.patches.patches]
        if self._overlay is not None:
            patched += overlay.module_files(self._overlay)
        for name in _names_of_the_script():
            if any(f"{target}.".startswith(f"{name}.") for target in patched):
                raise JobFailed(
                    f"a patch changes {name}, which the command runs as its main script, and so would never "
                    "see patched. Move the target into a module that the script imports."
                )

    def _answer(self) -> None:
        self._counter.is_watching = False
        try:
            answer = self._observer.answer()
            self.state.uncalled = self._counter.uncalled_siblings()
            self.announce()
            self._mailbox.send("result", JobResult(answer=answer))
        except Exception as error:  # noqa: BLE001 - as above
            self.fail(error)

    def _at_exit(self) -> None:
        if self._counter.is_watching and self._counter.has_enough:
            self._answer()

    def _adopt_fork(self) -> None:
        self._counter.adopt_fork()
        self.state = ProcessState(pid=os.getpid(), has_optimizer=self.state.has_optimizer)

    def _find_rank(self) -> None:
        """Read the rank from the process group, or else from the launcher's variables."""
        state = self.state
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            state.rank = torch.distributed.get_rank()
            state.ranks_here = torch.distributed.get_world_size()
        elif os.environ.get("RANK", "").isdigit():
            state.rank = int(os.environ["RANK"])
        if state.rank is not None and os.environ.get("LOCAL_WORLD_SIZE", "").isdigit():
            state.ranks_here = int(os.environ["LOCAL_WORLD_SIZE"])
        self._observer.run.rank = state.rank
        self.announce()

    def _seed(self) -> None:
        # Ranks that drew the same data would hide a wrong reduction.
        model.set_seed(self._spec.seed + (self.state.rank or 0))


def _names_of_the_script() -> set[str]:
    """Give the names by which the main script could be imported."""
    script = getattr(sys.modules["__main__"], "__file__", None)
    if script is None:
        return set()
    path = Path(script).resolve().with_suffix("")
    roots = [Path(entry).resolve() for entry in sys.path]
    return {".".join(path.relative_to(root).parts) for root in roots if root in path.parents}


def _exit(status: int) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError, AttributeError):
            stream.flush()
    os._exit(status)
