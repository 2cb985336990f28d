"""One job, in a process that ends with it."""

from __future__ import annotations

import contextlib
import faulthandler
import functools
import importlib
import json
import math
import os
import sys
import time
import traceback
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, get_type_hints

from ..formats import codec
from ..formats.model import ModelSpec
from ..formats.probe import JobOrder, JobResult
from ..formats.stubs import stub_advice
from ..installation import EXTRAS, extra_advice
from . import overlay, stubs
from .failures import BadInput, JobFailed
from .lookup import load
from .watcher import FOLDER, Watcher, hook_children

# Two frames that say nothing stand between each module's `forward` and the next.
_MODULE_PY = "/torch/nn/modules/module.py"
_CALL_FRAMES = ("_wrapped_call_impl", "_call_impl")


@dataclass
class RunningJob:
    """The job of this process."""

    order: JobOrder
    watcher: Watcher
    started: float = field(default_factory=time.monotonic)

    def time_left(self) -> float:
        """Give the seconds that the job may still wait, and yet say why before it is killed."""
        limit = self.order.timeout
        if limit is None:
            return math.inf
        return max(0, limit - min(2, limit / 5) - (time.monotonic() - self.started))


_running: list[RunningJob] = []


def current_job() -> RunningJob:
    """Give the job that this process was forked for."""
    return _running[0]


def is_shadowed(names: Iterable[str], roots: Iterable[str]) -> bool:
    """Say whether one of the roots holds a module or package with one of these top-level names."""
    wanted = set(names)
    return any(
        entry.endswith(".py") or os.path.isfile(os.path.join(root, entry, "__init__.py"))
        for root in filter(os.path.isdir, roots)
        for entry in os.listdir(root)
        if entry.removesuffix(".py") in wanted
    )


def run(order: JobOrder, watcher: Watcher, log: int, answer: int) -> None:
    """Run a job, and write its `JobResult` to the file `answer`. What it prints goes to the file `log`."""
    pid = os.getpid()
    _running.append(RunningJob(order, watcher))
    with watcher.one_job() as journal:
        try:
            _enter(order, watcher, log)
            hook_children(journal)
            value = _call(order.job, order.request)
            text = _with_reads(JobResult(answer=value), pid)
        except BaseException as error:  # noqa: BLE001 - whatever the user's code raises is the job's answer
            text = _with_reads(describe_failure(error), pid)
    for stream in (sys.__stdout__, sys.__stderr__):
        # The model may have closed it, or filled the disk.
        with contextlib.suppress(OSError, ValueError):
            if stream is not None:
                stream.flush()
    with open(answer, "w", encoding="utf-8") as stream:
        stream.write(text)


def _with_reads(result: JobResult, pid: int) -> str:
    # A worker that the model forked may end up here too.
    if os.getpid() != pid:
        os._exit(0)
    job = current_job()
    result.reads = job.watcher.report(job.order.roots)
    return json.dumps(result, default=codec.encode)


def _enter(order: JobOrder, watcher: Watcher, log: int) -> None:
    os.dup2(log, 1)
    os.dup2(log, 2)
    faulthandler.enable()
    os.chdir(order.cwd)
    for name, value in order.environment.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    set_up_imports(order, watcher)


def set_up_imports(order: JobOrder, watcher: Watcher) -> None:
    """Make this process import from the job's roots, overlay and stubs."""
    sys.path[:0] = order.roots
    importlib.invalidate_caches()
    watcher.substitutes = order.substitutes
    watcher.note_shadowing(order.roots)
    if order.overlay:
        overlay.install(order.overlay)
    stubs.install(order.stubs)


def _call(job: str, request: dict[str, Any]) -> Any:
    if ":" not in job:
        module, _, function = job.rpartition(".")
        run_job = getattr(importlib.import_module(f".{module}", __package__), function)
        return run_job(codec.restore(get_type_hints(run_job)["request"], request))
    if "model" not in request:
        return load(job, "probe job")(request)
    # A project's own job cannot import the probe, so it is handed the model ready built.
    spec = codec.restore(ModelSpec, request["model"])
    on_model = importlib.import_module(".command.replay", __package__).on_model
    return on_model(spec, functools.partial(_call_with_model, job, request), "training")[0].answer


def _call_with_model(job: str, request: dict[str, Any], built: object) -> Any:
    return load(job, "probe job")({**request, "model": built})


def describe_failure(error: BaseException) -> JobResult:
    """Turn an error into the result of a job."""
    if isinstance(error, BadInput):
        return JobResult(bad_input=str(error))
    if isinstance(error, JobFailed):
        return JobResult(failure=str(error))
    absent = stubs.absent_package(error)
    if absent in (*EXTRAS, "torch"):
        fix = extra_advice(absent) or "Install it."
        return JobResult(bad_input=f"{absent} is not installed for {sys.executable}. {fix}")
    # A syntax error's place comes before its summary, indented, and any notes come after.
    lines = "".join(traceback.format_exception_only(error)).splitlines()
    summary = next(line for line in lines if not line.startswith(" ")).strip()
    if absent:
        summary += f". {stub_advice([absent], stubs.listed)}"
    return JobResult(failure=f"{summary}\n{format_traceback(error, FOLDER)}")


def format_traceback(error: BaseException, own_folder: str) -> str:
    """Format a traceback without the frames of `own_folder` and of importing, unless it was raised there."""
    report = traceback.TracebackException.from_exception(error)
    if report.stack and (
        not report.stack[-1].filename.startswith(own_folder) or isinstance(error, SyntaxError)
    ):
        report.stack[:] = [
            frame
            for frame in report.stack
            if not frame.filename.startswith(
                (own_folder, "<frozen importlib", os.path.dirname(importlib.__file__))
            )
        ]
    report.stack[:-1] = [
        frame
        for frame in report.stack[:-1]
        if not (frame.filename.endswith(_MODULE_PY) and frame.name in _CALL_FRAMES)
    ]
    return "".join(report.format()).rstrip()
