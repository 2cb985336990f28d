"""A project's own stages: imported from their true text, and watched like the probe's code."""

from __future__ import annotations

import dataclasses
import importlib
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError, KilnError
from ..files import Project, observed
from ..files.project import PACKAGE_DIR
from ..installation import is_installed
from ..probe.child import format_traceback
from ..probe.failures import BadInput
from ..probe.lookup import load
from ..probe.watching import Watcher, python_path
from ..schema import from_data
from ..stages import Outcome, Stage, StageContext
from .config.schema import BUILTIN_STAGES, Config


@dataclass
class Step:
    """A stage with its name and settings, ready to run."""

    name: str
    stage: type[Stage[Any, Any]]
    settings: Any
    watcher: Watcher | None = None

    def run(self, context: StageContext) -> Outcome[Any]:
        if self.watcher is None:
            return self.stage().run(self.settings, context)
        try:
            with self.watcher.watching_data(map(str, context.project.source_roots())):
                outcome = self.stage().run(self.settings, context)
        finally:
            observed.note_imports(self.watcher.report())
        if not isinstance(outcome, Outcome):
            raise KilnError(f"{self.stage.__name__}.run returned {type(outcome).__name__}, not an Outcome")
        return outcome


@contextmanager
def load_steps(config: Config, project: Project) -> Iterator[list[Step]]:
    if BUILTIN_STAGES.keys() >= set(config.stages):
        yield [Step(name, BUILTIN_STAGES[name], getattr(config, name)) for name in config.stages]
        return
    with _project_imports(project.source_roots()) as watcher:
        yield [
            Step(name, BUILTIN_STAGES[name], getattr(config, name))
            if name in BUILTIN_STAGES
            else _own_step(name, config.extra_stages[name], watcher)
            for name in config.stages
        ]


def describe_crash(error: BaseException) -> str:
    """One line, then the traceback from the user's code down."""
    return f"{type(error).__name__}: {error}\n{format_traceback(error, str(PACKAGE_DIR))}"


def _own_step(name: str, entry: Mapping[str, Any], watcher: Watcher) -> Step:
    key = f"extra_stages.{name}"
    try:
        stage = load(entry["stage"], f"{key}.stage")
    except BadInput as error:
        raise InputError(str(error)) from None
    except (Exception, SystemExit) as error:
        raise KilnError(f"{key}: {describe_crash(error)}") from error
    if not (isinstance(stage, type) and issubclass(stage, Stage)):
        raise InputError(f"{key}.stage: {entry['stage']} is not a subclass of torchkiln.stages.Stage")
    if not dataclasses.is_dataclass(stage.settings_type):
        raise InputError(f"{key}.stage: the settings_type of {entry['stage']} is not a dataclass")
    values = {setting: value for setting, value in entry.items() if setting != "stage"}
    return Step(name, stage, from_data(stage.settings_type, values, key=key), watcher)


@contextmanager
def _project_imports(roots: list[Path]) -> Iterator[Watcher]:
    path, loaded = list(sys.path), set(sys.modules)
    # `reproduce` may have set PYTHONPATH since this process started.
    sys.path[:0] = [*map(str, roots), *(entry for entry in python_path() if entry not in path)]
    importlib.invalidate_caches()
    watcher = Watcher()
    watcher.start()
    try:
        yield watcher
    finally:
        watcher.stop()
        sys.path[:] = path
        # The next job of a sweep imports them afresh, and so learns that it depends on them.
        for name in set(sys.modules) - loaded:
            file = getattr(sys.modules[name], "__file__", None) or ""
            if file in watcher.files and not is_installed(file) and not file.startswith(str(PACKAGE_DIR)):
                del sys.modules[name]
