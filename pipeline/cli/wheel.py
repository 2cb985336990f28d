"""Write a run's baked packages as wheels."""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path

from .. import files
from ..errors import KilnError, Problem
from ..formats import codec
from ..formats.document import FORMAT
from ..formats.patches import ENVIRONMENT, PatchesDocument
from ..formats.storage import read_document
from ..patches.deployment import journal
from ..patches.deployment.command import project_of_run
from ..patches.wheels.archive import write_wheels
from ..patches.wheels.gathering import WheelSources, gather_wheels
from ..probe.client import Probe
from ..pysource.source import top_package
from ..runner.saved_runs import open_run
from ..wording import count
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
    sources = WheelSources(
        project=project,
        environment=[Path(entry) for entry in Probe(python).interpreter.path],
        originals=journal.originals(project.root),
        inputs={label: read.sha256 for label, read in saved.record.inputs.items()},
        patch_packages={top_package(patch.patch) for patch in active},
    )
    record = {
        "format": FORMAT,
        "run": saved.record.id,
        "variant": saved.variant.name,
        "commit": saved.record.commit,
        "patches": [codec.dump(patch) for patch in active],
    }
    paths = write_wheels(gather_wheels(overlay, sources), record, arguments.out)
    for path in paths:
        console.say(("  wrote  ", "green"), files.show(path))
    command = shlex.join(["pip", "install", *map(files.show, paths)])
    console.say(f"Packed {name}: {count(len(paths), 'wheel')}. To install: {command}")
    return 0
