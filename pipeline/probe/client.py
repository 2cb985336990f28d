"""The command's side of the probe: starts warm processes, and turns their answers into values or errors."""

from __future__ import annotations

import contextlib
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import InputError, Problem
from ..formats import codec
from ..formats.probe import JobOrder, ServerOrder, ServerReply
from ..formats.request import Answer, Request, answer_type
from . import interpreter, wire
from .child import is_shadowed
from .pending import Pending, StartedJob, unanswered
from .watcher import python_path

_FOLDER = Path(__file__).parent
_STARTUP_PREFIXES = (
    "TORCH",
    "PYTORCH",
    "PYTHON",
    "OMP_",
    "MKL_",
    "ATEN_",
    "ONEDNN_",
    "DNNL_",
    "MKLDNN_",
    "CUBLAS_",
    "CUDNN_",
    "CUDA_",
    "LD_",
)
_TORCH = ("torch",)

_Layers = tuple[tuple[str, ...], ...]


def startup_variables() -> dict[str, str]:
    """Give the environment variables that Python and torch read once, as they start."""
    return {
        name: value
        for name, value in sorted(os.environ.items())
        if name.startswith(_STARTUP_PREFIXES) and not name.startswith("TORCHKILN_")
    }


def find_python(python: str | None) -> str:
    """Find the executable for a path or a command. Links are kept: they select the virtual environment."""
    if python is None:
        return sys.executable
    if found := shutil.which(os.path.expanduser(python)):
        return os.path.abspath(found)
    fix = "Give the path of an interpreter, such as .venv/bin/python."
    raise InputError(Problem(f"python: '{python}' is no executable file", fix=fix))


class Probe:
    """Runs jobs in forks of a warm process. Nothing starts before the first job."""

    def __init__(self, python: str | None = None) -> None:
        self.executable = find_python(python)
        self._process: subprocess.Popen[bytes] | None = None
        self._channels: dict[_Layers, socket.socket] = {}
        self._environment: dict[str, str] = {}
        self._startup: dict[str, str] = {}
        self._jobs: list[StartedJob] = []

    def __enter__(self) -> Probe:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def interpreter(self) -> interpreter.Interpreter:
        """The installation as it is now."""
        if self.executable == sys.executable:
            return interpreter.describe(_own_path())
        done = subprocess.run(
            [self.executable, "-c", (_FOLDER / "interpreter.py").read_text(encoding="utf-8")],
            capture_output=True,
            stdin=subprocess.DEVNULL,
            cwd=_FOLDER.parent / "models",
            env=_environment(),
        )
        try:
            facts = json.loads(done.stdout.splitlines()[-1])
            return interpreter.Interpreter(**{**facts, "path": tuple(facts["path"])})
        except (ValueError, LookupError, TypeError):
            detail = done.stderr.decode(errors="replace").strip()[-300:]
            raise InputError(
                f"python: {self.executable} is not Python 3.10 or later. {detail}".strip()
            ) from None

    def ask(self, request: Request[Answer], **options: Any) -> Answer:
        """Run one of this package's jobs, with the options of `start`, and return its answer."""
        return self.begin(request, **options).result()

    def begin(self, request: Request[Answer], **options: Any) -> Pending[Answer]:
        """Do as `ask` does, but return as soon as the job has started."""
        job = self.start(request.job, codec.dump(request), **options)
        return Pending(lambda: codec.restore(answer_type(type(request)), job.result()))

    def call(self, job: str, request: Mapping[str, Any], **options: Any) -> Any:
        """Run a job, with the options of `start`, and return its JSON answer."""
        return self.start(job, request, **options).result()

    def start(
        self,
        job: str,
        request: Mapping[str, Any],
        *,
        roots: Sequence[Path] = (),
        stubs: Sequence[str] = (),
        cwd: Path | None = None,
        overlay: Path | None = None,
        substitutes: Mapping[Path, Path] | None = None,
        preload: Sequence[str] = (),
        starts_bare: bool = False,
        timeout: float | None = None,
        bytecode: Path | None = None,
        log: Callable[[str], None] | None = None,
        at_once: int = 1,
    ) -> StartedJob:
        """Start `module.function` of this package, or a project's `module:function`.

        `preload` names modules that the job is certain to import, and that do no harm imported early.
        With `starts_bare`, nothing is imported for it, not even torch. It waits until fewer than `at_once`
        other jobs run.
        """
        order = JobOrder(
            job=job,
            request=request,
            roots=[os.path.abspath(root) for root in roots],
            stubs=list(stubs),
            cwd=os.path.abspath(cwd or "."),
            overlay=os.path.abspath(overlay) if overlay else None,
            substitutes={os.path.realpath(path): str(text) for path, text in (substitutes or {}).items()},
            timeout=timeout,
            environment={},
        )
        store = str(bytecode) if bytecode else None
        layers: _Layers = (_TORCH,)
        if starts_bare:
            layers = ()
        elif preload and not is_shadowed((name.partition(".")[0] for name in preload), order.roots):
            layers += (tuple(preload),)
        started = StartedJob(order, log)
        try:
            self._wait_for_room(at_once)
            self._submit(order, layers, store, started.descriptors())
        except BaseException as error:
            started.close()
            self.close()
            if isinstance(error, EOFError | ConnectionError):
                message = f"the probe's warm process died. Does `import torch` work in {self.executable}?"
                raise unanswered(message) from None
            raise
        started.note_start()
        self._jobs = [*(other for other in self._jobs if other.is_running), started]
        return started

    def end_jobs(self) -> None:
        """End the jobs whose answers are no longer wanted."""
        while self._jobs:
            self._jobs.pop().close()

    def close(self) -> None:
        """End the warm processes, and their jobs. The next job starts new ones."""
        for channel in self._channels.values():
            channel.close()
        self._channels.clear()
        if self._process is not None:
            process, self._process = self._process, None
            # In the middle of importing torch, it would not notice its closed channel for seconds.
            process.terminate()
            try:
                process.wait(5)
            except subprocess.TimeoutExpired:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    def _wait_for_room(self, at_once: int) -> None:
        while len(running := {job.channel: job for job in self._jobs if job.is_running}) >= at_once:
            for channel in select.select(list(running), [], [])[0]:
                running[channel].wait()

    def _restart(self) -> None:
        self._wait_for_room(1)
        self.close()

    def _submit(self, order: JobOrder, layers: _Layers, bytecode: str | None, files: list[int]) -> None:
        if self._startup != startup_variables():
            self._restart()
        while True:
            channel = self._channel(layers, bytecode)
            now = _environment()
            order.environment = {name: now.get(name) for name, _ in now.items() ^ self._environment.items()}
            wire.send(channel, ServerOrder(bytecode=bytecode, job=order), files)
            reply, _ = wire.receive(channel, ServerReply)
            if reply.outcome == "outdated":
                self._restart()
            elif reply.outcome == "conflict":
                layers = layers[:-1]
            else:
                return

    def _channel(self, layers: _Layers, bytecode: str | None) -> socket.socket:
        """The server that has imported these layers. Each forks the one before, so none is paid twice."""
        if layers not in self._channels:
            parent = self._channel(layers[:-1], bytecode) if layers else None
            self._channels[layers], theirs = socket.socketpair()
            with theirs:
                if parent is None:
                    self._start(theirs.fileno())
                else:
                    wire.send(parent, ServerOrder(bytecode=bytecode, preload=layers[-1]), [theirs.fileno()])
                    wire.receive(parent, ServerReply)
        return self._channels[layers]

    def _start(self, descriptor: int) -> None:
        self._environment, self._startup = _environment(), startup_variables()
        self._process = subprocess.Popen(
            [self.executable, str(_FOLDER / "boot.py"), str(descriptor)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[descriptor],
            env=self._environment,
            # Ctrl-C goes to the command alone, which then closes the channels.
            start_new_session=True,
        )


def _environment() -> dict[str, str]:
    # A fixed hash seed: the order of a set in the model's code must not reach the outputs.
    environment = {**os.environ, "PYTHONHASHSEED": "0", "PYTHONUTF8": "1"}
    # OpenMP's idle threads spin by default, which on a busy machine costs several times the work itself.
    environment.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    if "PYTHONPATH" in environment:
        environment["PYTHONPATH"] = os.pathsep.join(python_path())
    return environment


def _own_path() -> list[str]:
    """`sys.path` as a new process would have it: without the script's folder, or what was put first."""
    standard = sysconfig.get_path("stdlib")
    return [*python_path(), *sys.path[sys.path.index(standard) if standard in sys.path else 1 :]]
