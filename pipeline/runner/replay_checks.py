"""How the project and its environment differ from what a saved run recorded."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from .. import __version__, files
from ..errors import KilnError, Problem
from ..files.filesystem import search
from ..formats.environment import variable_label
from ..formats.run import InputRecord
from ..probe.interpreter import Interpreter
from ..wording import listing
from . import provenance
from .cache.hashes import hash_file
from .cache.keys import product_digest
from .cache.machine import variable_digest
from .listener import Listener
from .saved_runs import SavedRun


def check_inputs(runs: Iterable[SavedRun], root: Path, listener: Listener, force: bool) -> bool:
    """Raise if an input is not as the runs read it; with `force`, only warn. Say whether one is not.

    The samples that come with torchkiln are part of the release, so another release's are only warned of.
    """
    project = files.Project(root)
    problems: dict[str | None, Problem] = {}
    shipped: dict[str | None, Problem] = {}
    for run in runs:
        for problem in (*_changed_files(run, project), *_new_matches(run, project)):
            is_shipped = (problem.file or "").startswith(files.BUILTIN) and other_release(run)
            (shipped if is_shipped else problems).setdefault(problem.file, problem)
    if problems and not force:
        raise KilnError(*problems.values(), "nothing was built. Restore the inputs, or pass --force.")
    for problem in (*shipped.values(), *problems.values()):
        listener.warn(str(problem))
    return bool(problems)


def other_release(run: SavedRun) -> str | None:
    """Say which torchkiln made a run, unless it is this one."""
    if run.record.code_digest == product_digest():
        return None
    version = run.record.versions.get("torchkiln")
    if version == __version__:
        return f"the run was made by another release of torchkiln {version}"
    return f"the run was made by the release torchkiln {version}, and this is {__version__}"


def _changed_files(run: SavedRun, project: files.Project) -> Iterator[Problem]:
    for name, recorded in run.record.inputs.items():
        path = project.resolve(name)
        now = hash_file(path) if path.is_file() else None
        if now == recorded.sha256:
            continue
        message = "has changed since the run" if now else "is missing"
        yield Problem(message, name, fix=_way_back(name, recorded, run))


def _new_matches(run: SavedRun, project: files.Project) -> Iterator[Problem]:
    for recorded in run.record.searches:
        folder = str(project.resolve(recorded.folder))
        if provenance.is_own_code(folder):
            continue
        matches = search(folder, recorded.pattern)
        for match in sorted(set(matches) - set(recorded.matches)):
            name = os.path.normpath(os.path.join(recorded.folder, match))
            yield Problem(f"is new, and matches '{recorded.pattern}'", name, fix="Move it away.")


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
    """Say which of Python and its packages are not as in the run."""
    main = run.record.versions
    before, now = run.packages | main, python.packages | provenance.versions(python)
    changed = {
        name: f"{name} was {old}, and is {now.get(name, 'absent')}"
        for name, old in before.items()
        if now.get(name) != old
    }
    others = [text for name, text in changed.items() if name not in main]
    warnings = [changed[name] for name in main if name in changed]
    if others:
        warnings.append(f"other packages differ: {listing(others)}")
    return warnings


def changed_variables(run: SavedRun) -> list[str]:
    """Say which environment variables are not as in the run."""
    return [
        f"{variable_label(name)}, which the build depends on, is not as it was in the run"
        for name, before in run.record.variables.items()
        if variable_digest(name) != before
    ]
