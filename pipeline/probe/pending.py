"""A job that has started, and how its end becomes a value or an error."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any, Generic, TypeVar

from ..errors import InputError, ProbeError
from ..files import observations
from ..formats import codec
from ..formats.environment import PROCESSOR, THREAD_COUNT
from ..formats.probe import JobOrder, JobResult, ServerReply, WatchedReads
from . import wire
from .failures import describe_exit

T = TypeVar("T")


@dataclass(frozen=True)
class Pending(Generic[T]):
    """The answer to a job that runs meanwhile."""

    result: Callable[[], T]
    """Waits for the job, and gives its answer or raises its error. Call it once."""


class StartedJob:
    """The files through which the command hears from one job."""

    def __init__(self, order: JobOrder, log: Callable[[str], None] | None) -> None:
        self._order = order
        self._log = log
        self._files = contextlib.ExitStack()
        self._output = self._files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115 - `close` does
        self._answer = self._files.enter_context(_answer_file())
        self.channel, self._their_channel = map(self._files.enter_context, socket.socketpair())
        self._reply: ServerReply | None = None
        self.is_running = False

    def descriptors(self) -> list[int]:
        """Give the files that go with the order."""
        return [self._output.fileno(), self._answer.fileno(), self._their_channel.fileno()]

    def note_start(self) -> None:
        """Hear that a process has taken the job on. Its end then shows on the channel, whatever the cause."""
        self._their_channel.close()
        self.is_running = True

    def wait(self) -> None:
        """Wait until the job, and all that it started, has ended."""
        if self.is_running:
            with contextlib.suppress(EOFError, ConnectionError):
                self._reply, _ = wire.receive(self.channel, ServerReply)
            self.is_running = False

    def close(self) -> None:
        """End the job if it still runs, and let go of its files."""
        if self.is_running:
            with contextlib.suppress(OSError):
                self.channel.shutdown(socket.SHUT_WR)
            self.wait()
        self._files.close()

    def result(self) -> Any:
        """Wait for the job's JSON answer."""
        with contextlib.closing(self):
            self.wait()
            printed = _tail(self._output, 2**20)
            self._answer.seek(0)
            written = self._answer.read()
        if printed and self._log is not None:
            self._log(f"--- {self._order.job}\n{printed}\n")
        if self._reply is None:
            raise unanswered("the probe's warm process died while it ran a job")
        return _answer(written, self._reply, printed, self._order.timeout)


def note_reads(reads: WatchedReads) -> None:
    """Make what a watcher saw an input of the work in progress."""
    if (seen := observations.current()) is not None:
        seen.add(
            observations.Observations(
                hashes=reads.files,
                kinds=reads.kinds,
                listings=reads.listings,
                modules={folder: set(names) for folder, names in reads.searched.items()},
                variables=set(reads.variables),
                library_variables=set(reads.library_variables),
                links=reads.links,
            )
        )


def _answer_file() -> IO[bytes]:
    """In memory where that can be, so that a full disk is not taken for a crash."""
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("answer"), "w+b")
    return tempfile.TemporaryFile()


def _tail(stream: IO[bytes], size: int) -> str:
    stream.seek(max(0, stream.seek(0, os.SEEK_END) - size))
    return stream.read().decode(errors="replace").strip()


def _answer(written: bytes, reply: ServerReply, printed: str, timeout: float | None) -> Any:
    last_words = "".join(f"\n{line}" for line in printed.split("\nExtension modules")[0].splitlines()[-25:])
    if reply.outcome == "timed_out":
        raise unanswered(
            f"the probe passed its time limit of {timeout:g} s. Raise `probe.timeout`.{last_words}"
        )
    try:
        result = codec.restore(JobResult, json.loads(written))
    except ValueError:
        how = describe_exit(reply.exit_status)
        raise unanswered(f"the probe crashed: it {how} before it answered{last_words}") from None
    result.reads.variables += [THREAD_COUNT, PROCESSOR]
    note_reads(result.reads)
    if result.bad_input is not None:
        raise InputError(result.bad_input)
    if result.failure is not None:
        raise ProbeError(result.failure)
    return result.answer


def unanswered(message: str) -> ProbeError:
    """A stage may go on without the answer, but what the job read is lost with it."""
    observations.note_gap("a probe ended before it could say what it read")
    return ProbeError(message)
