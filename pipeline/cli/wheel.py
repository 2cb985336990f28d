"""Write a run's baked packages as wheels."""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path

from packaging.utils import canonicalize_name

from .. import files
from ..errors import KilnError, Problem
from ..formats import codec
from ..formats.document import FORMAT
from ..formats.patches import ENVIRONMENT, PatchesDocument
from ..formats.storage import read_document
from ..patches.deployment import journal
from ..patches.deployment.command import project_of_run
from ..patches.wheels.archive import other_bakes, write_wheels
from ..patches.wheels.gathering import WheelSources, gather_wheels
from ..probe.client import Probe
from ..probe.interpreter import Interpreter
from ..pysource.source import top_package
from ..runner.saved_runs import SavedRun, open_run
from ..wording import count, listing
from . import baked_runs
from .console import Console


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("run", metavar="RUN", help="a run's folder, its id, or latest")
    parser.add_argument("--out", metavar="DIR", type=Path, default=Path("dist"), help="default: dist")
    parser.add_argument(
        "--python", metavar="EXE", help="the interpreter that has the packages; default: the variant's"
    )


def run(arguments: argparse.Namespace, console: Console) -> int:
    """Pack the named run, and return the exit status."""
    saved = open_run(arguments.run)
    name = files.show(saved.folder)
    if saved.status != "ok":
        raise KilnError(
            Problem(f"the status of this run is '{saved.status}'", name, fix="Mend it and build again.")
        )
    overlay = baked_runs.overlay_of(saved)
    if not overlay.files:
        console.say(f"Nothing to pack: {name} changed no source file.")
        return 0
    if not arguments.python and any(file.root == ENVIRONMENT for file in overlay.files):
        baked_runs.refuse_unknown_python(saved)
    python = arguments.python or baked_runs.ConfiguredVariant(saved.variant.name).python
    project = project_of_run(saved.folder, saved.variant.sources)
    patches = read_document(
        PatchesDocument, saved.folder / baked_runs.STAGE / PatchesDocument.file_name
    ).patches
    active = [patch for patch in patches if patch.status != "inactive"]
    interpreter = Probe(python).interpreter
    sources = WheelSources(
        project=project,
        environment=[Path(entry) for entry in interpreter.path],
        originals=journal.originals(project.root),
        inputs={label: read.sha256 for label, read in saved.record.inputs.items()},
        patch_packages={top_package(patch.patch) for patch in active},
        upgraded=_upgraded(saved, interpreter),
    )
    record = {
        "format": FORMAT,
        "run": saved.record.id,
        "variant": saved.variant.name,
        "commit": saved.record.commit,
        "patches": [codec.dump(patch) for patch in active],
    }
    wheels = gather_wheels(overlay, sources)
    paths = write_wheels(wheels, record, arguments.out)
    for path in paths:
        console.say(("  wrote  ", "green"), files.show(path))
    command = shlex.join(["pip", "install", *map(files.show, paths)])
    console.say(f"Packed {name}: {count(len(paths), 'wheel')}. To install: {command}")
    for wheel in wheels:
        if names := wheel.left_to_the_user():
            console.warn(f"{wheel.name} imports {listing(names)}, which its wheel does not require.")
    if others := other_bakes(paths):
        console.warn(
            f"`pip install --find-links` may take another run's {listing(map(files.show, others), 3)}. "
            "Remove what you do not ship."
        )
    return 0


def _upgraded(saved: SavedRun, interpreter: Interpreter) -> dict[str, str]:
    """Give the run's version of each package that has another now."""
    return {
        canonicalize_name(name): version
        for name, version in saved.packages.items()
        if interpreter.packages.get(name, version) != version
    }
