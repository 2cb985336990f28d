"""How the project and its environment differ from what a saved run recorded."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from .. import files
from ..errors import KilnError, Problem
from ..files.reading import search
from ..probe.interpreter import Interpreter
from ..wording import listing
from . import provenance
from .cache.hashes import digest, hash_file
from .listener import Listener
from .record import InputRecord
from .saved import SavedRun


def check_inputs(runs: Iterable[SavedRun], root: Path, listener: Listener, force: bool) -> None:
    project = files.Project(root)
    problems: dict[str, Problem] = {}
    for run in runs:
        for name, recorded in run.record.inputs.items():
            path = project.resolve(name)
            now = hash_file(path) if path.is_file() else None
            if now != recorded.sha256:
                message = "has changed since the run" if now else "is missing"
                problems.setdefault(name, Problem(message, name, fix=_way_back(name, recorded, run)))
        for each in run.record.searches:
            for match in sorted(
                set(search(str(project.resolve(each.folder)), each.pattern)) - set(each.matches)
            ):
                name = os.path.normpath(os.path.join(each.folder, match))
                problems.setdefault(
                    name, Problem(f"is new, and matches '{each.pattern}'", name, fix="Move it away.")
                )
    if problems and not force:
        raise KilnError(*problems.values(), "nothing was built. Restore the inputs, or pass --force.")
    for problem in problems.values():
        listener.warn(str(problem))


def _way_back(name: str, recorded: InputRecord, run: SavedRun) -> str:
    ways = []
    if recorded.copy:
        ways.append(f"A copy is at {files.show(run.folder / recorded.copy)}.")
    if recorded.commit:
        ways.append(f"Its repository was at commit {recorded.commit}.")
    if name.startswith(files.BUILTIN):
        ways.append(f"It came with torchkiln {run.record.versions.get('torchkiln')}.")
    return " ".join(ways) or "The run has no copy of it, and it was in no git repository."


def changed_versions(run: SavedRun, python: Interpreter) -> list[str]:
    before, now = dict(run.record.versions), {**python.packages, **provenance.versions(python)}
    main = list(before)
    if (listed := run.folder / "inputs/requirements.txt").is_file():
        before = {**dict(line.partition("==")[::2] for line in files.read_text(listed).split()), **before}
    changed = {
        name: f"{name} was {old}, and is {now.get(name, 'absent')}"
        for name, old in before.items()
        if now.get(name) != old
    }
    others = [text for name, text in changed.items() if name not in main]
    return [changed[name] for name in main if name in changed] + (
        [f"other packages differ: {listing(others)}"] if others else []
    )


def changed_variables(run: SavedRun) -> list[str]:
    return [
        f"${name}, which the project's code names, is not as it was in the run"
        for name, before in run.record.variables.items()
        if digest(os.environ.get(name)) != before
    ]
