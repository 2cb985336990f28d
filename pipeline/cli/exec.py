"""Run any command on a run's baked source, without changing the installation."""

from __future__ import annotations

import argparse
import itertools
import os
import re
import shutil
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

from .. import files
from ..errors import InputError, Problem
from ..files.project import PACKAGE_DIR
from ..patches.applying import journal
from ..patches.applying.overlay import OverlayFile
from ..runner.saved import SavedRun
from ..wording import listing
from .apply import STAGE, add_run_arguments, open_baked
from .console import Console

_SITE = PACKAGE_DIR / "probe" / "exec_site"
_IGNORES_THE_HOOK = re.compile(r"-[bBdiOPqsuvx]*[EIS]")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [--force] RUN -- COMMAND..."
    add_run_arguments(parser)
    parser.add_argument("command", metavar="COMMAND", nargs=argparse.REMAINDER, help="what to run")


def run(arguments: argparse.Namespace, console: Console) -> int:
    """Becomes the command, so that its exit status, signals and terminal need no passing on."""
    command, force = list(arguments.command), arguments.force
    # argparse leaves everything after RUN alone, which keeps the command's own options and `--` intact.
    if command[:1] == ["--force"]:
        command, force = command[1:], True
    command = command[1:] if command[:1] == ["--"] else command
    if not command:
        raise InputError(
            Problem("there is no command", fix="Try `torchkiln exec latest -- python train.py`.")
        )
    saved, listed = open_baked(arguments.run, force)
    overlay = saved.folder / STAGE / "overlay"
    if lost := [overlay / each.path for each in listed if not (overlay / each.path).is_file()]:
        raise InputError(*(Problem("is missing", files.show(path), fix="Build it again.") for path in lost))
    project = _project(saved)
    executable, environment = _find(command), _environment(saved, project)
    for warning in _warnings(command, project, listed):
        console.warn(warning)
    sys.stdout.flush()
    # Python ignores these two, and an ignored signal stays so in the new program.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(executable, [executable, *command[1:]], environment)
    except OSError as error:
        raise InputError(Problem(f"cannot be run: {error.strerror}", command[0])) from None


def _find(command: list[str]) -> str:
    name = command[0]
    options = itertools.takewhile(lambda each: each[:1] == "-" and each[:2] not in ("-c", "-m"), command[1:])
    if Path(name).name.startswith("python") and any(map(_IGNORES_THE_HOOK.match, options)):
        fix = "Leave that option out, or use `torchkiln apply`."
        raise InputError(Problem("Python with -E, -I or -S would run the unpatched source", fix=fix))
    # torchkiln may have been started by its path, from an environment that is not activated.
    if found := shutil.which(name) or shutil.which(name, path=os.path.dirname(sys.executable)):
        return found
    hint = f"Run it as `python {name}`." if name.endswith(".py") and os.path.isfile(name) else None
    raise InputError(Problem(f"there is no command '{name}'", fix=hint))


def _project(saved: SavedRun) -> files.Project:
    """The working directory if it is a project with these sources; else the one that holds the run."""
    here = saved.project
    home = next((each.parent for each in saved.folder.resolve().parents if each.name == "outputs"), None)
    has_sources = all(here.resolve(spec).is_dir() for spec in here.sources)
    is_project = has_sources and any((here.root / name).is_dir() for name in ("conf", "outputs"))
    return here if is_project or home is None else files.Project(home, here.sources)


def _environment(saved: SavedRun, project: files.Project) -> dict[str, str]:
    rest = os.environ.get("PYTHONPATH")
    return {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([str(_SITE), rest]) if rest else str(_SITE),
        "TORCHKILN_BAKED": str(saved.folder / STAGE),
        "TORCHKILN_ROOTS": "\n".join(map(str, project.source_roots())),
    }


def _warnings(command: list[str], project: files.Project, listed: list[OverlayFile]) -> Iterator[str]:
    """The ways in which the command would not quite run on this run's source."""
    if not listed:
        yield "this run changed no source file"
    baked = {each.after for each in listed}
    if others := [each.path for each in journal.read(project.root).files if baked.isdisjoint(each.written)]:
        yield f"another run is applied to {listing(others)}. `torchkiln revert` takes it out."
    if any(re.search(r"\bPYTHONPATH=(?!\S*\$\{?PYTHONPATH)", each) for each in command):
        yield "the command replaces PYTHONPATH, which carries the baked source. Set it before `torchkiln`."
    scripts = {os.path.realpath(each) for each in command if each.endswith(".py")}
    for each in listed:
        if os.path.realpath(project.resolve(each.root) / each.path) in scripts:
            module = each.path.removesuffix(".py").replace("/", ".")
            yield f"{each.path} is baked, but not when it is run as a script. Run it with `-m {module}`."
