"""A warm process: it imports slow packages once, runs no operator, and forks for each job."""

from __future__ import annotations

import ast
import contextlib
import functools
import gc
import importlib
import os
import signal
import socket
import sys
from collections.abc import Iterable
from typing import NoReturn

from ..formats.probe import JobOrder, ServerOrder, ServerReply
from . import child, devices, overlay, wire
from .keeper import keep, signal_when_orphaned
from .watcher import Watcher


def main(descriptor: int) -> NoReturn:
    """Serve the orders that arrive on a socket, until the command closes it."""
    watcher = Watcher()
    watcher.note_startup()
    watcher.watch_process()
    _Server(socket.socket(fileno=descriptor), watcher).serve()


class _Server:
    def __init__(self, channel: socket.socket, watcher: Watcher) -> None:
        self.channel, self.watcher = channel, watcher
        self.forks: list[int] = []
        """The warmer servers, and the keepers of jobs."""

    def serve(self) -> NoReturn:
        signal.signal(signal.SIGTERM, lambda *_: self._quit())
        signal_when_orphaned(signal.SIGTERM)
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
        for pid in self.forks:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGTERM)
                os.waitpid(pid, 0)
        os._exit(0)

    def _fork(self) -> bool:
        """Fork, and say whether this is the new process."""
        self.forks = [pid for pid in self.forks if os.waitpid(pid, os.WNOHANG)[0] == 0]
        if pid := os.fork():
            self.forks.append(pid)
            return False
        self.forks = []
        self.channel.close()
        return True

    def _branch(self, preload: Iterable[str], descriptor: int) -> ServerReply:
        """Fork a warmer server, leaving this one for the jobs that cannot use it."""
        if self._fork():
            signal_when_orphaned(signal.SIGTERM)
            _preload(preload)
            _Server(socket.socket(fileno=descriptor), self.watcher).serve()
        return ServerReply(outcome="done")

    def _run(self, order: JobOrder, log: int, answer: int, channel: int) -> ServerReply:
        if not self.watcher.is_current(order.environment):
            return ServerReply(outcome="outdated")
        if "torch" in sys.modules:
            if not self._conflicts(order):
                _preload(_declared_preloads(order.job))
            if self._conflicts(order) or devices.is_accelerator_initialised():
                return ServerReply(outcome="conflict")
        if self._fork():
            job = functools.partial(child.run, order, self.watcher, log, answer)
            keep(job, order.timeout, socket.socket(fileno=channel))
        return ServerReply(outcome="started")

    def _conflicts(self, order: JobOrder) -> bool:
        """Whether the job would load other text for a module that is loaded here already."""
        if order.overlay and not sys.modules.keys().isdisjoint(overlay.module_files(order.overlay)):
            return True
        if order.substitutes and any(
            os.path.realpath(path) in order.substitutes for path in self.watcher.modules
        ):
            return True
        loaded = {name for name in sys.modules if "." not in name and not name.startswith("__")}
        return child.is_shadowed(loaded - sys.stdlib_module_names, order.roots)


def _preload(modules: Iterable[str]) -> None:
    # Imports make few cycles, and frozen objects are neither scanned nor copied by a fork's collector.
    gc.disable()
    for name in modules:
        # Only a head start: a job that needs the module meets the same error, and reports it.
        with contextlib.suppress(Exception), devices.asking_without_initialising():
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
