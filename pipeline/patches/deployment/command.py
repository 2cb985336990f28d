"""Prepare any command to run on a saved overlay, without changing the installation."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ... import files
from ...errors import InputError, Problem
from ...probe.command.program import is_isolated_python
from ...probe.reads.log import JOURNAL_VARIABLE
from ...probe.watcher import SITE
from ...wording import listing
from . import journal
from .overlay import SavedOverlay

_REPLACES_THE_PATH = re.compile(r"\bPYTHONPATH=(?!\S*\$\{?PYTHONPATH)")


@dataclass(kw_only=True)
class BakedCommand:
    """A command, with the environment in which every Python below it loads the baked modules."""

    arguments: list[str]
    """The first is the path of the program."""
    environment: dict[str, str]
    warnings: list[str]
    """The ways in which it would not quite run on the overlay."""


def prepare_command(command: Sequence[str], overlay: SavedOverlay, project: files.Project) -> BakedCommand:
    """Find a command's program and build its environment. What would run unpatched is an `InputError`."""
    paths = [overlay.folder / file.path for file in overlay.files]
    if lost := [path for path in paths if not path.is_file()]:
        raise InputError(*(Problem("is missing", files.show(path), fix="Build it again.") for path in lost))
    if is_isolated_python(command):
        fix = "Leave that option out, or use `torchkiln apply`."
        raise InputError(Problem("Python with -E, -I or -S would run the unpatched source", fix=fix))
    return BakedCommand(
        arguments=[_find_program(command[0]), *command[1:]],
        environment=_environment(overlay, project),
        warnings=list(_warnings(command, overlay, project)),
    )


def project_of_run(run_folder: Path, sources: Sequence[str]) -> files.Project:
    """Choose the working directory if it is a project with these sources, else the one that holds the run."""
    here = files.Project(Path.cwd(), sources)
    has_sources = all(here.resolve(spec).is_dir() for spec in sources)
    if has_sources and any((here.root / name).is_dir() for name in ("conf", "outputs")):
        return here
    for folder in run_folder.resolve().parents:
        if folder.name == "outputs":
            return files.Project(folder.parent, sources)
    return here


def _find_program(name: str) -> str:
    # torchkiln may have been started by its path, from an environment that is not activated.
    found = shutil.which(name) or shutil.which(name, path=os.path.dirname(sys.executable))
    if found:
        return found
    fix = None
    if name.endswith(".py") and os.path.isfile(name):
        fix = f"Run it as `python {name}`."
    raise InputError(Problem(f"there is no command '{name}'", fix=fix))


def _environment(overlay: SavedOverlay, project: files.Project) -> dict[str, str]:
    python_path = [SITE]
    if rest := os.environ.get("PYTHONPATH"):
        python_path.append(rest)
    return {
        # A model that is being built may itself call `exec`.
        **{name: value for name, value in os.environ.items() if name != JOURNAL_VARIABLE},
        "PYTHONPATH": os.pathsep.join(python_path),
        "TORCHKILN_BAKED": str(overlay.folder.parent),
        "TORCHKILN_ROOTS": "\n".join(map(str, project.source_roots())),
    }


def _warnings(command: Sequence[str], overlay: SavedOverlay, project: files.Project) -> Iterator[str]:
    if not overlay.files:
        yield "this run changed no source file"
    baked = {file.after for file in overlay.files}
    others = [entry.path for entry in journal.read(project.root).files if baked.isdisjoint(entry.written)]
    if others:
        yield f"another run is applied to {listing(others)}. `torchkiln revert` takes it out."
    if any(map(_REPLACES_THE_PATH.search, command)):
        yield "the command replaces PYTHONPATH, which carries the baked source. Set it before `torchkiln`."
    scripts = {os.path.realpath(word) for word in command if word.endswith(".py")}
    for file in overlay.files:
        if os.path.realpath(project.resolve(file.root) / file.path) in scripts:
            module = file.path.removesuffix(".py").replace("/", ".")
            yield f"{file.path} is baked, but not when it is run as a script. Run it with `-m {module}`."
