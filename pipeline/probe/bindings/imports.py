"""Import modules, and say of each that fails why it does."""

from __future__ import annotations

import importlib
import json
import os
import tempfile
import traceback
from collections.abc import Callable, Iterable, Sequence
from typing import IO

from ...formats import codec
from ...formats.bindings import ImportFailure, ImportsRequest
from ..patcher import set_argv
from ..stubs import absent_package


def attempt(module: str, work: Callable[[], object]) -> ImportFailure | None:
    """Do something that imports a module, and give its failure, if any."""
    try:
        work()
    except (Exception, SystemExit) as error:  # noqa: BLE001 - whatever the user's module raises is the answer
        return ImportFailure(module=module, error=_describe(error), absent=absent_package(error))
    return None


def import_each(modules: Iterable[str]) -> list[ImportFailure]:
    """Import modules in order. Those below a package that fails get its failure, with no second try."""
    failures: dict[str, ImportFailure] = {}
    for name in modules:
        above = failures.get(name.rpartition(".")[0])
        if above is not None:
            failures[name] = ImportFailure(module=name, error=above.error, absent=above.absent)
        elif failure := _import(name):
            failures[name] = failure
    return list(failures.values())


def first_imports(request: ImportsRequest) -> list[ImportFailure]:
    """Job: list the modules that fail when they are the first that a process imports."""
    set_argv(request.argv)
    with tempfile.TemporaryFile("a+", encoding="utf-8") as results:
        _in_forks("", request.modules, results)
        results.seek(0)
        failures = [codec.restore(ImportFailure, json.loads(line)) for line in results]
    # The cache hears only of what this process itself reads.
    import_each(request.modules)
    return failures


def _in_forks(package: str, modules: Sequence[str], results: IO[str]) -> None:
    """Import each child of a loaded package in a fork of its own, so that they share only its import."""
    depth = package.count(".") + 2 if package else 1
    children: dict[str, list[str]] = {}
    for name in modules:
        if name != package:
            children.setdefault(".".join(name.split(".")[:depth]), []).append(name)
    for child, below in children.items():
        if pid := os.fork():
            if status := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]):
                _write(results, below, ImportFailure(module=child, error=f"the process ends with {status}"))
            continue
        try:
            if failure := _import(child):
                _write(results, below, failure)
            else:
                _in_forks(child, below, results)
        finally:
            os._exit(0)


def _write(results: IO[str], modules: Sequence[str], failure: ImportFailure) -> None:
    for name in modules:
        print(json.dumps({**vars(failure), "module": name}), file=results, flush=True)


def _import(name: str) -> ImportFailure | None:
    return attempt(name, lambda: importlib.import_module(name))


def _describe(error: BaseException) -> str:
    """Give an error in one line, with no path in it."""
    message = str(error).partition("\n")[0]
    if isinstance(error, ImportError) and error.path:
        message = message.replace(f" ({error.path})", "")
    text = f"{type(error).__name__}: {message}"
    frames = [
        (frame.f_globals.get("__name__", ""), line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    for module, line in reversed(frames):
        if module.partition(".")[0] not in ("importlib", "_frozen_importlib", __name__.partition(".")[0]):
            return f"{text} (raised in {module}, line {line})"
    return text
