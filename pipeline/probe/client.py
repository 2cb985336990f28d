"""The command's side of the probe: starts warm processes, and turns their answers into values or errors."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from ..errors import InputError, ProbeError, Problem
from ..files import observations
from ..formats import codec
from ..formats.probe import JobOrder, JobResult, ServerOrder, ServerReply, WatchedReads
from ..formats.request import Answer, Request, answer_type
from . import interpreter, wire
from .child import is_shadowed
from .watcher import python_path

_FOLDER = Path(__file__).parent
_STARTUP_PREFIXES = (
    "TORCH",
    "PYTORCH",
    "PYTHON",
    "OMP_",
    "MKL_",
    "ATEN_",
    "CUDA_",
    "LD_",
    "HF_",
    "TRANSFORMERS_",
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
            )
        )


class Probe:
    """Runs jobs in forks of a warm process. Nothing starts before the first job."""

    def __init__(self, python: str | None = None) -> None:
        self.executable = find_python(python)
        self._process: subprocess.Popen[bytes] | None = None
        self._channels: dict[_Layers, socket.socket] = {}
        self._environment: dict[str, str] = {}
        self._startup: dict[str, str] = {}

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
        """Run one of this package's jobs, with the options of `call`, and return its answer."""
        answer = self.call(request.job, codec.dump(request), **options)
        return codec.restore(answer_type(type(request)), answer)

    def call(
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
    ) -> Any:
        """Run `module.function` of this package, or a project's `module:function`, and return its answer.

        `preload` names modules that the job is certain to import, and that do no harm imported early.
        With `starts_bare`, nothing is imported for it, not even torch.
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
        with tempfile.TemporaryFile() as output, _answer_file() as answer:
            try:
                reply = self._submit(order, layers, store, [output.fileno(), answer.fileno()])
            except (EOFError, ConnectionError):
                self.close()
                raise _unanswered(
                    f"the probe's warm process died. Does `import torch` work in {self.executable}?"
                ) from None
            except BaseException:
                self.close()
                raise
            printed = _tail(output, 2**20)
            if printed and log is not None:
                log(f"--- {job}\n{printed}\n")
            answer.seek(0)
            return _answer(answer.read(), reply, printed, timeout)

    def close(self) -> None:
        """End the warm processes. The next job starts new ones."""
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

    def _submit(
        self, order: JobOrder, layers: _Layers, bytecode: str | None, files: list[int]
    ) -> ServerReply:
        if self._startup != startup_variables():
            self.close()
        while True:
            channel = self._channel(layers, bytecode)
            now = _environment()
            order.environment = {name: now.get(name) for name, _ in now.items() ^ self._environment.items()}
            wire.send(channel, ServerOrder(bytecode=bytecode, job=order), files)
            reply, _ = wire.receive(channel, ServerReply)
            if reply.outcome == "outdated":
                self.close()
            elif reply.outcome == "conflict":
                layers = layers[:-1]
            else:
                return reply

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
        raise _unanswered(
            f"the probe passed its time limit of {timeout:g} s. Raise `probe.timeout`.{last_words}"
        )
    try:
        result = codec.restore(JobResult, json.loads(written))
    except ValueError:
        how = _describe_exit(reply.exit_status)
        raise _unanswered(f"the probe crashed: it {how} before it answered{last_words}") from None
    note_reads(result.reads)
    if result.bad_input is not None:
        raise InputError(result.bad_input)
    if result.failure is not None:
        raise ProbeError(result.failure)
    return result.answer


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    names = {number.value: number.name for number in signal.Signals}
    return f"was killed by {names.get(-status, -status)}"


def _unanswered(message: str) -> ProbeError:
    """A stage may go on without the answer, but what the job read is lost with it."""
    observations.note_gap("a probe ended before it could say what it read")
    return ProbeError(message)
