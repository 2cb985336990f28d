"""The process that stands between a warm process and one job, and leaves nothing of that job running."""

from __future__ import annotations

import contextlib
import ctypes
import glob
import os
import select
import signal
import socket
import sys
import time
from collections.abc import Callable
from typing import NoReturn

from ..formats.probe import ServerReply
from . import wire

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


def keep(job: Callable[[], None], timeout: float | None, channel: socket.socket) -> NoReturn:
    """Run a job in a fork until it ends, passes its time limit or is no longer wanted, and say which."""
    try:
        # It is looked for while waiting, so that it cannot cut the cleaning up short.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        signal_when_orphaned(signal.SIGTERM)
        # What a job starts in a session of its own becomes this process's child when the job ends.
        _prctl(_PR_SET_CHILD_SUBREAPER, 1)
        pid = os.fork()
        if pid == 0:
            channel.close()
            os.setsid()
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
            signal_when_orphaned(signal.SIGKILL)
            job()
        else:
            reply = _wait(pid, timeout, channel)
            _end_job(pid)
            if reply is not None:
                wire.send(channel, reply)
    finally:
        os._exit(0)


def signal_when_orphaned(number: int) -> None:
    """Have this process sent a signal when its parent dies."""
    _prctl(_PR_SET_PDEATHSIG, number)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def _wait(pid: int, timeout: float | None, channel: socket.socket) -> ServerReply | None:
    started = time.monotonic()
    while signal.SIGTERM not in signal.sigpending():
        done, status = os.waitpid(pid, os.WNOHANG)
        elapsed = time.monotonic() - started
        if done:
            return ServerReply(outcome="done", exit_status=os.waitstatus_to_exitcode(status))
        if timeout is not None and elapsed > timeout:
            return ServerReply(outcome="timed_out")
        # The command sends nothing here, so a readable channel is a closed one.
        if select.select([channel], [], [], min(0.05, 0.002 + elapsed / 20))[0]:
            break
    return None


def _end_job(pid: int) -> None:
    """Kill the job with all that it started."""
    with contextlib.suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    with contextlib.suppress(OSError):
        if os.waitpid(pid, os.WNOHANG)[0] == 0:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    with contextlib.suppress(OSError):
        while strays := _children():
            for stray in strays:
                os.kill(stray, signal.SIGKILL)
                os.waitpid(stray, 0)


def _children() -> set[int]:
    found = set()
    for path in glob.iglob("/proc/[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError), open(path, "rb") as stream:
            if int(stream.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.add(int(path.split("/")[2]))
    return found
