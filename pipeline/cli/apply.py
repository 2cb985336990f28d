"""Write a run's baked source into the source trees."""

from __future__ import annotations

import argparse
import functools
import re
import shlex
from pathlib import Path

from .. import files
from ..errors import InputError, KilnError, Problem
from ..patches.applying import journal
from ..patches.applying.apply import Changes, apply
from ..patches.applying.overlay import ENVIRONMENT, OverlayFile, list_overlay
from ..patches.applying.places import Places
from ..probe.client import Probe
from ..runner.saved import SavedRun, open_run
from ..wording import count
from .console import Console

STAGE = "merge_patches"


def configure(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    add_permissions(parser)


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's folder, its id, or latest")
    parser.add_argument("--force", action="store_true", help="use the run although it failed")


def add_permissions(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--installed", action="store_true", help="also change installed packages")
    parser.add_argument(
        "--python", metavar="EXE", help="the interpreter that has them; default: the variant's"
    )
    parser.add_argument(
        "--allow",
        metavar="DIR",
        action="append",
        default=[],
        help="also write below this folder, which the project's configuration does not name",
    )


def run(arguments: argparse.Namespace, console: Console) -> int:
    saved, listed = open_baked(arguments.run, arguments.force)
    name, variant = files.show(saved.folder), saved.variant.name
    if not listed and not journal.read(Path.cwd()).files:
        console.say(f"Nothing to apply: {name} changed no source file.")
        return 0
    if saved.config.get("python") and any(each.root == ENVIRONMENT for each in listed):
        _require_python(arguments.python or _settings(variant)[1], saved)
    changes = apply(
        saved.folder / STAGE / "overlay", listed, places(arguments, variant), run=name, variant=variant
    )
    show_changes(changes, console)
    if changes.written or changes.restored:
        console.say(f"Applied {name}: {count(len(listed), 'file')}. To undo it: {_undo(arguments)}")
    else:
        console.say(f"{name} is already applied: nothing changed.")
    return 0


def _require_python(python: str | None, saved: SavedRun) -> None:
    if python is None:
        # To find its packages we would have to run it, and a saved run may name any program.
        message = f"this run was built with python={saved.config['python']}"
        raise InputError(
            Problem(message, fix="To change that interpreter's packages, name it with `--python`.")
        )


def open_baked(reference: str, force: bool) -> tuple[SavedRun, list[OverlayFile]]:
    """A run that may be used, with the files of its overlay."""
    saved = open_run(reference)
    name = files.show(saved.folder)
    if saved.status != "ok" and not force:
        fix = "Mend it and build again, or pass `--force` to use what it baked."
        raise KilnError(Problem(f"the status of this run is '{saved.status}'", name, fix=fix))
    document = saved.read_json(f"{STAGE}/patches.json")
    if document is None:
        raise InputError(Problem("has no baked source", name, fix=f"Build it with {STAGE} in `stages`."))
    return saved, list_overlay(document, f"{name}/{STAGE}/patches.json", saved.variant.sources)


def places(arguments: argparse.Namespace, variant: str) -> Places:
    """What the command line and the project's own configuration permit. A saved run permits nothing."""
    project = files.Project(Path.cwd())
    allowed = [project.resolve(each) for each in arguments.allow]
    if missing := [folder for folder in allowed if not folder.is_dir()]:
        raise InputError(*(f"--allow: {files.show(folder)} is not a folder" for folder in missing))
    settings = functools.cache(lambda: _settings(variant))

    @functools.cache
    def environment() -> list[Path]:
        return [Path(entry) for entry in Probe(arguments.python or settings()[1]).interpreter.path]

    def sources() -> list[Path]:
        return [*allowed, *map(project.resolve, settings()[0])]

    return Places(project.root, sources, environment, arguments.installed)


def _settings(variant: str) -> tuple[list[str], str | None]:
    """The `sources` and the `python` that the project gives a variant today."""
    # Imported late: files inside the project need no configuration.
    from ..runner.standalone import load_config

    if re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)*", variant):
        try:
            config = load_config([f"variant={variant}"])
        except InputError:
            # A variant that is gone or broken permits nothing more, and the refusal names `--allow`.
            return [], None
        return config.variant.sources, config.python
    return [], None


def show_changes(changes: Changes, console: Console) -> None:
    for path in changes.written:
        console.say(("  baked     ", "green"), files.show(path))
    for path in changes.restored:
        console.say(("  restored  " if path.exists() else "  removed   ", "cyan"), files.show(path))
    for path in changes.kept:
        console.say(("  kept      ", "yellow"), files.show(path))


def _undo(arguments: argparse.Namespace) -> str:
    words = ["torchkiln", "revert", *["--installed"] * arguments.installed]
    words += ["--python", arguments.python] if arguments.python else []
    return shlex.join([*words, *(word for folder in arguments.allow for word in ("--allow", folder))])
