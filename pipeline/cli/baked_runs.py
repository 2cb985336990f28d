"""What `apply`, `revert` and `exec` share: the run that they name, and where they may write."""

from __future__ import annotations

import argparse
import functools
import re
from pathlib import Path

from .. import files
from ..errors import InputError, KilnError, Problem
from ..patches.deployment.overlay import SavedOverlay, read_overlay
from ..patches.deployment.permissions import WritePermissions
from ..patches.deployment.transaction import TreeChanges
from ..probe.client import Probe
from ..runner.saved_runs import SavedRun, open_run
from .console import Console

STAGE = "merge_patches"
_VARIANT_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*")


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments that `open_baked` takes."""
    parser.add_argument("run", metavar="RUN", help="a run's folder, its id, or latest")
    parser.add_argument("--force", action="store_true", help="use the run although it failed")


def open_baked(reference: str, force: bool) -> tuple[SavedRun, SavedOverlay]:
    """Open a run and its overlay. A run that did not succeed needs `force`."""
    saved = open_run(reference)
    name = files.show(saved.folder)
    if saved.status != "ok" and not force:
        fix = "Mend it and build again, or pass `--force` to use what it baked."
        raise KilnError(Problem(f"the status of this run is '{saved.status}'", name, fix=fix))
    return saved, overlay_of(saved)


def overlay_of(saved: SavedRun) -> SavedOverlay:
    """Read the source that a run has baked, or raise `InputError` if it has none."""
    overlay = read_overlay(saved.folder / STAGE, saved.variant.sources)
    if overlay is None:
        fix = f"Build it with {STAGE} in `stages`."
        raise InputError(Problem("has no baked source", files.show(saved.folder), fix=fix))
    return overlay


def add_permission_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments that `permissions` reads."""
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


def permissions(arguments: argparse.Namespace, variant: str) -> WritePermissions:
    """Gather what the command line and the project's configuration permit. A saved run permits nothing."""
    project = files.Project(Path.cwd())
    allowed = [project.resolve(spec) for spec in arguments.allow]
    if missing := [folder for folder in allowed if not folder.is_dir()]:
        raise InputError(*(f"--allow: {files.show(folder)} is not a folder" for folder in missing))
    configured = ConfiguredVariant(variant)

    def sources() -> list[Path]:
        return [*allowed, *map(project.resolve, configured.sources)]

    @functools.cache
    def environment() -> list[Path]:
        return [Path(entry) for entry in Probe(arguments.python or configured.python).interpreter.path]

    return WritePermissions(project.root, sources, environment, arguments.installed)


def refuse_unknown_python(saved: SavedRun) -> None:
    """To find an interpreter's packages we would have to run it, and a saved run may name any program."""
    python = saved.config.get("python")
    if python and ConfiguredVariant(saved.variant.name).python is None:
        fix = "To use that interpreter's packages, name it with `--python`."
        raise InputError(Problem(f"this run was built with python={python}", fix=fix))


class ConfiguredVariant:
    """A variant as the project configures it today. That is only read if it is asked for."""

    def __init__(self, name: str) -> None:
        self._name = name

    @property
    def sources(self) -> list[str]:
        """Its import roots."""
        return self._settings[0]

    @property
    def python(self) -> str | None:
        """Its interpreter, if that is not the command's own."""
        return self._settings[1]

    @functools.cached_property
    def _settings(self) -> tuple[list[str], str | None]:
        # Imported late: files inside the project need no configuration.
        from ..runner.standalone import load_config

        # The name comes from a saved run, and must not smuggle in other overrides.
        if not _VARIANT_NAME.fullmatch(self._name):
            return [], None
        try:
            config = load_config([f"variant={self._name}"])
        except InputError:
            # A variant that is gone or broken permits nothing more, and the refusal names `--allow`.
            return [], None
        return config.variant.sources, config.python


def show_changes(changes: TreeChanges, console: Console) -> None:
    """Print one line for each file that was written, restored, removed or kept."""
    for path in changes.written:
        console.say(("  baked     ", "green"), files.show(path))
    for path in changes.restored:
        console.say(("  restored  " if path.exists() else "  removed   ", "cyan"), files.show(path))
    for path in changes.kept:
        console.say(("  kept      ", "yellow"), files.show(path))
    for path, original in changes.not_found.items():
        console.warn(
            f"{files.show(path)} is not found, and may still be baked. Once it is back, `torchkiln revert` "
            f"restores it. If it is gone for good, delete its original, {files.show(original)}."
        )
