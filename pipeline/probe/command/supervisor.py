"""Start the user's command, wait until each of its ranks has answered, and say plainly if one does not.

The warm process kills whatever is left of the command when the job ends.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NoReturn, TypeVar

from ...formats.command import CommandOrder, ProcessState, RankAnswer
from ...formats.model import ModelSpec
from ...formats.probe import JobResult
from ...installation import extra_advice
from .. import child
from ..failures import BadInput, JobFailed, describe_exit
from . import program
from .mailbox import Mailbox
from .observer import Observer

T = TypeVar("T")

_LAST_LINES = 20
_TIME_TO_END = 20
"""The seconds that a command has for its `finally` blocks, once it is stopped."""


def observe(spec: ModelSpec, observer: Observer[T]) -> list[RankAnswer[T]]:
    """Run the variant's command under an observer, and give the answer of each rank, in their order."""
    job = child.current_job()
    with tempfile.TemporaryDirectory(prefix="torchkiln-", ignore_cleanup_errors=True) as folder:
        mailbox = Mailbox(folder)
        order = CommandOrder(
            job=job.order, model=spec, observer=pickle.dumps(observer), bytecode=job.watcher.store
        )
        mailbox.send("order", order)
        command = _RunningCommand(spec, mailbox, job)
        try:
            return command.answers()
        finally:
            command.pass_on()


class _RunningCommand:
    def __init__(self, spec: ModelSpec, mailbox: Mailbox, job: child.RunningJob) -> None:
        self._spec = spec
        self._mailbox = mailbox
        self._job = job
        self._results: dict[int, JobResult] = {}
        self._states: list[ProcessState] = []
        self._output = mailbox.folder / "output"
        environment = program.hooked_environment(str(mailbox.folder))
        arguments = program.arguments_of(spec.command, environment)
        # No Python opens a shell script.
        for word in arguments:
            if os.path.isfile(word) and not word.startswith(os.path.dirname(sys.executable)):
                job.watcher.log.add("stat", os.path.abspath(word), "file")
        with self._output.open("wb") as output:
            self._process = subprocess.Popen(arguments, env=environment, stdout=output, stderr=output)

    def answers(self) -> list[RankAnswer[T]]:
        """Wait for the ranks, and let the command end."""
        self._wait_for_ranks()
        self._mailbox.send("release", True)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(min(_TIME_TO_END, self._job.time_left()))
        ranks = sorted(self._ranks(), key=lambda state: state.rank or 0)
        if self._process.returncode and not any(state.is_stopped for state in ranks):
            self._fail(f"{describe_exit(self._process.returncode)} after its last step")
        return [
            RankAnswer(rank=state.rank, answer=self._results[state.pid].answer, warnings=self._unseen(state))
            for state in ranks
        ]

    def pass_on(self) -> None:
        """Hand what the command printed to the log."""
        sys.stdout.write(self._output.read_text(errors="replace"))

    def _wait_for_ranks(self) -> None:
        while True:
            # Asked first: what a process sent before it ended is then surely read.
            has_ended = self._process.poll() is not None
            gone = {state.pid for state in self._states if not _is_alive(state.pid)}
            self._read_mail()
            if self._all_have_answered(gone):
                return
            if has_ended or any(state.pid in gone - self._results.keys() for state in self._ranks()):
                self._fail_for_ending()
            if self._job.time_left() == 0:
                self._fail_for_hanging()
            time.sleep(0.02)

    def _read_mail(self) -> None:
        for pid in set(self._mailbox.senders("result")) - self._results.keys():
            result = self._results[pid] = self._mailbox.read("result", pid)
            if result.bad_input is not None:
                raise BadInput(result.bad_input)
            if result.failure is not None:
                raise JobFailed(result.failure)
        self._states = self._mailbox.read_all("state")
        for other in self._mailbox.folder.glob("other-python"):
            raise BadInput(
                f"{program.KEY}: it imports torch in {other.read_text()}, and the variant's Python is "
                f"{sys.executable}. Set python={other.read_text()}."
            )

    def _ranks(self) -> list[ProcessState]:
        """List the processes that run the model."""
        return [state for state in self._states if state.calls]

    def _all_have_answered(self, gone: set[int]) -> bool:
        ranks = self._ranks()
        if not ranks or any(state.pid not in self._results for state in ranks):
            return False
        # A rank that has yet to call its model is waited for, unless it has ended without a call.
        alive = {state.rank for state in self._states if state.pid not in gone}
        ended = {state.rank for state in self._states} - alive - {None}
        expected = max(state.ranks_here for state in ranks)
        return len(ended | {state.rank for state in ranks}) >= expected or self._process.poll() is not None

    def _fail_for_ending(self) -> NoReturn:
        # A launcher needs a moment to notice that a rank has ended, and to say why.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(min(3, self._job.time_left()))
        status = self._process.returncode
        for rank, traceback in self._mailbox.read_all("error")[:1]:
            where = f" on rank {rank}" if rank else ""
            summary = traceback.splitlines()[-1]
            absent = summary.partition("No module named ")[2].strip("'")
            advice = extra_advice(absent) or ""
            self._fail(f"failed{where} {self._progress()}: {summary}", advice, traceback=traceback)
        if status:
            self._fail(f"{describe_exit(status)} {self._progress()}")
        if not self._ranks():
            self._fail("ended without calling a module", self._why_no_call())
        slowest = self._slowest()
        advice = "An optimizer exists, so only its steps count."
        if slowest.steps:
            advice = f"Set variant.model.steps={slowest.steps}, or let it run longer."
        who = "" if slowest.rank is None else f" on rank {slowest.rank}"
        self._fail(f"ended{who} {self._progress()}", advice)

    def _fail_for_hanging(self) -> NoReturn:
        who = ""
        if len(self._ranks()) > 1:
            who = f" on rank {self._slowest().rank}"
        self._fail(
            f"was still running{who} at its time limit of {self._job.order.timeout:g} s, {self._progress()}",
            "If it does not hang, raise `probe.timeout`.",
        )

    def _slowest(self) -> ProcessState:
        return min(self._ranks(), key=lambda state: (state.steps, state.rank or 0))

    def _progress(self) -> str:
        if not self._ranks():
            return "before it called a module"
        return f"after {self._slowest().steps} of {self._spec.step_count} steps"

    def _why_no_call(self) -> str:
        if any(state.calls_on_other_threads for state in self._states):
            return "It calls modules on another thread than the one that imported torch, which is not seen."
        if self._states:
            return "The model is whatever `torch.nn.Module` it calls, as `model(inputs)`."
        return "No Python that it started imported torch, or one had its PYTHONPATH replaced."

    def _fail(self, what: str, advice: str = "", *, traceback: str = "") -> NoReturn:
        lines = [f"`{shlex.join(self._spec.command)}` {what.rstrip('.')}. {advice}".rstrip()]
        printed = _last_lines(
            self._output, before="Traceback (most recent call last):" if traceback else None
        )
        if printed:
            lines += ["Its last output:", *printed]
        elif not traceback:
            lines.append("It printed nothing.")
        raise JobFailed("\n".join([*lines, traceback]).rstrip())

    def _unseen(self, state: ProcessState) -> list[str]:
        warnings = []
        if state.calls_on_other_threads:
            warnings.append("the command also calls modules on other threads, and those calls are not seen")
        for name in state.uncalled:
            warnings.append(
                f"the command calls parts of {name} one by one, and was stopped before the last. "
                "Raise variant.model.steps if it would."
            )
        idle = {other.rank for other in self._states} - {other.rank for other in self._ranks()} - {None}
        for rank in sorted(idle, key=str):
            warnings.append(f"rank {rank} calls no module, so nothing of it is seen")
        return warnings


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def _last_lines(path: Path, before: str | None) -> list[str]:
    """Give the end of an output, or of what precedes the first line that ends with `before`."""
    lines = path.read_text(errors="replace").splitlines()
    if before is not None:
        ends = [number for number, line in enumerate(lines) if line.endswith(before)]
        lines = lines[: min(ends, default=len(lines))]
    return [line for line in lines if line.strip()][-_LAST_LINES:]
