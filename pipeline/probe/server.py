"""A warm process: it imports slow packages once, runs no operator, and forks for each job."""

from __future__ import annotations

import ast
import contextlib
import ctypes
import gc
import glob
import importlib
import os
import select
import signal
import socket
import sys
import time
from collections.abc import Iterable
from typing import NoReturn

from ..formats.probe import JobOrder, ServerOrder, ServerReply
from . import child, overlay, wire
from .watcher import Watcher

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


def main(descriptor: int) -> NoReturn:
    """Serve the orders that arrive on a socket, until the command closes it."""
    watcher = Watcher()
    watcher.note_startup()
    watcher.start()
    _Server(socket.socket(fileno=descriptor), watcher).serve()


def _signal_when_orphaned(number: int) -> None:
    _prctl(_PR_SET_PDEATHSIG, number)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def _children() -> set[int]:
    found = set()
    for path in glob.iglob("/proc/[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError), open(path, "rb") as stream:
            if int(stream.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.add(int(path.split("/")[2]))
    return found


class _Server:
    def __init__(self, channel: socket.socket, watcher: Watcher) -> None:
        self.channel, self.watcher = channel, watcher
        self.job: int | None = None
        self.branches: list[int] = []
        self.spared: set[int] = set()
        """The children that are older than the job."""

    def serve(self) -> NoReturn:
        signal.signal(signal.SIGTERM, lambda *_: self._quit())
        _signal_when_orphaned(signal.SIGTERM)
        # What a job starts in a session of its own becomes this process's child when the job ends.
        _prctl(_PR_SET_CHILD_SUBREAPER, 1)
        with contextlib.suppress(EOFError, ConnectionError):
            while True:
                order, files = wire.receive(self.channel, ServerOrder)
                self.watcher.store = order.bytecode
                if order.job is None:
                    reply = self._branch(order.preload, *files)
                else:
                    reply = self._run(order.job, *files)
                for descriptor in files:
                    os.close(descriptor)
                wire.send(self.channel, reply)
        self._quit()

    def _quit(self) -> NoReturn:
        if self.job is not None:
            self._end_job(self.job)
        for branch in self.branches:
            with contextlib.suppress(OSError):
                os.kill(branch, signal.SIGTERM)
                os.waitpid(branch, 0)
        os._exit(0)

    def _branch(self, preload: Iterable[str], descriptor: int) -> ServerReply:
        """Fork a warmer server, leaving this one for the jobs that cannot use it."""
        if pid := os.fork():
            self.branches.append(pid)
            return ServerReply(outcome="done")
        self.channel.close()
        _signal_when_orphaned(signal.SIGTERM)
        self.branches = []
        _preload(preload)
        _Server(socket.socket(fileno=descriptor), self.watcher).serve()

    def _run(self, order: JobOrder, log: int, answer: int) -> ServerReply:
        if not self.watcher.is_current():
            return ServerReply(outcome="outdated")
        if "torch" in sys.modules:
            if not self._conflicts(order):
                _preload(_declared_preloads(order.job))
            if self._conflicts(order):
                return ServerReply(outcome="conflict")
        self.spared = _children()
        if pid := os.fork():
            self.job = pid
            return self._wait(pid, order.timeout)
        try:
            self.channel.close()
            os.setsid()
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            _signal_when_orphaned(signal.SIGKILL)
            child.run(order, self.watcher, log, answer)
        finally:
            os._exit(0)

    def _conflicts(self, order: JobOrder) -> bool:
        """Whether the job would load other text for a module that is loaded here already."""
        if order.overlay and not sys.modules.keys().isdisjoint(overlay.module_files(order.overlay)):
            return True
        if order.substitutes and any(
            os.path.realpath(path) in order.substitutes for path in self.watcher.files
        ):
            return True
        loaded = {name for name in sys.modules if "." not in name and not name.startswith("__")}
        return child.is_shadowed(loaded - sys.stdlib_module_names, order.roots)

    def _wait(self, pid: int, timeout: float | None) -> ServerReply:
        started = time.monotonic()
        while True:
            done, status = os.waitpid(pid, os.WNOHANG)
            elapsed = time.monotonic() - started
            if done:
                self._end_job(pid)
                return ServerReply(outcome="done", exit_status=os.waitstatus_to_exitcode(status))
            if timeout is not None and elapsed > timeout:
                self._end_job(pid)
                return ServerReply(outcome="timed_out")
            # The command sends nothing during a job, so a readable channel is a closed one.
            if select.select([self.channel], [], [], min(0.05, 0.002 + elapsed / 20))[0]:
                self._quit()

    def _end_job(self, pid: int) -> None:
        """Kill the job with all that it started."""
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
        with contextlib.suppress(OSError):
            if os.waitpid(pid, os.WNOHANG)[0] == 0:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
        with contextlib.suppress(OSError):
            while strays := _children() - self.spared:
                for stray in strays:
                    os.kill(stray, signal.SIGKILL)
                    os.waitpid(stray, 0)
        # Only now: a SIGTERM that arrives above must find the job, and finish this work.
        self.job = None


def _preload(modules: Iterable[str]) -> None:
    # Imports make few cycles, and frozen objects are neither scanned nor copied by a fork's collector.
    gc.disable()
    for name in modules:
        # Only a head start: a job that needs the module meets the same error, and reports it.
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    gc.freeze()
    gc.enable()


def _declared_preloads(job: str) -> tuple[str, ...]:
    """The `PRELOAD` of a job's module, read without running the module."""
    if ":" in job:
        return ()
    with open(os.path.join(os.path.dirname(__file__), *job.split(".")[:-1]) + ".py", "rb") as stream:
        for node in ast.parse(stream.read()).body:
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "PRELOAD":
                return tuple(ast.literal_eval(node.value))
    return ()
