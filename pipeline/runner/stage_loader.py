"""Import the classes of a run's stages. A project's own are read from their true text, and watched."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import files
from ..errors import InputError, KilnError, Problem
from ..files import Project, observations
from ..files.project import PACKAGE_DIR
from ..installation import is_installed
from ..probe.child import format_traceback
from ..probe.failures import BadInput
from ..probe.lookup import load
from ..probe.pending import note_reads
from ..probe.watcher import Watcher, python_path
from ..stages import Outcome, Stage, StageContext
from .config import documents
from .config.pipeline import Pipeline, StageConfig
from .config.schema import TARGET
from .config.stage_groups import check_stage_keys
from .secrets import leaves


@dataclass
class LoadedStage:
    """A stage's class with its name and settings, ready to run."""

    name: str
    cls: type[Stage[Any, Any]]
    settings: Any
    watcher: Watcher | None = None
    """For a project's class, whose code and files are inputs of the cache."""

    def run(self, context: StageContext) -> Outcome[Any]:
        """Run the stage, noting what a project's code reads."""
        if self.watcher is None:
            return self.cls().run(self.settings, context)
        with self.watcher.one_job():
            try:
                with self.watcher.listening():
                    outcome = self.cls().run(self.settings, context)
            finally:
                note_reads(self.watcher.report(map(str, context.project.source_roots())))
        if not isinstance(outcome, Outcome):
            raise KilnError(f"{self.cls.__name__}.run returned {type(outcome).__name__}, not an Outcome")
        return outcome


class StageLoader:
    """Loads each stage when it is first asked for. The project's modules are forgotten at the end."""

    def __init__(self, pipeline: Pipeline, project: Project) -> None:
        self._pipeline = pipeline
        self._project = project
        self._loaded: dict[str, LoadedStage] = {}
        self._imports = contextlib.ExitStack()
        self._watcher: Watcher | None = None

    def __enter__(self) -> StageLoader:
        return self

    def __exit__(self, *_: object) -> None:
        self._imports.close()

    def listed(self) -> list[LoadedStage]:
        """Load the stages that run, in their order."""
        return [self.load(name) for name in self._pipeline.stages]

    def load(self, name: str) -> LoadedStage:
        """Load one stage, whether it runs or another stage only reads its settings."""
        if name not in self._loaded:
            definition = self._pipeline.definitions[name]
            if builtin := definition.builtin:
                self._loaded[name] = LoadedStage(name, builtin, definition.settings(builtin))
            else:
                self._loaded[name] = self._load_own(name, definition)
        return self._loaded[name]

    def _load_own(self, name: str, definition: StageConfig) -> LoadedStage:
        if self._watcher is None:
            self._watcher = self._imports.enter_context(_project_imports(self._project.source_roots()))
        with self._watcher.listening():
            cls = _import_class(definition)
        try:
            settings = definition.settings(cls)
        except InputError as error:
            located = _mistakes_in_group(self._project.root / "conf" / name, cls)
            raise InputError(*(located.get(problem.message, problem) for problem in error.problems)) from None
        except Exception as error:
            raise KilnError(f"{definition.key}: {describe_crash(error)}") from error
        if definition.target_key.endswith(TARGET):
            _refuse_numbers_as_text(definition, settings)
        return LoadedStage(name, cls, settings, self._watcher)


def describe_crash(error: BaseException) -> str:
    """Give an exception in one line, then its traceback from the user's code down."""
    return f"{type(error).__name__}: {error}\n{format_traceback(error, str(PACKAGE_DIR))}"


def _import_class(definition: StageConfig) -> type[Stage[Any, Any]]:
    """What the name leads to is never called unless it is a `Stage`: the name may come from a saved run."""
    target, key = definition.target, definition.target_key
    try:
        found = load(target, key)
    except BadInput as error:
        raise InputError(str(error)) from None
    except (Exception, SystemExit) as error:
        raise KilnError(f"{definition.key}: {describe_crash(error)}") from error
    if not (isinstance(found, type) and issubclass(found, Stage)):
        raise InputError(f"{key}: {target} is not a subclass of torchkiln.stages.Stage")
    if not dataclasses.is_dataclass(found.settings_type):
        raise InputError(f"{key}: the settings_type of {target} is not a dataclass")
    return found


def _refuse_numbers_as_text(definition: StageConfig, settings: Any) -> None:
    """The class was not known when `3.10` was read, so only 3.1 is left of it."""
    typed = dict(leaves(dataclasses.asdict(settings)))
    for key, value in leaves(definition.values):
        if isinstance(value, float) and isinstance(typed.get(key, typed.get(f"{key}.0")), str):
            fix = f"Put it in quotes; on the command line, as \"{definition.key}.{key}='{value}'\"."
            raise InputError(
                Problem(f"{definition.key}.{key}: expected text, not the number {value}", fix=fix)
            )


def _mistakes_in_group(folder: Path, cls: type[Stage[Any, Any]]) -> dict[str, Problem]:
    """With file and line, by message. The class was not known yet when these files were composed."""
    located: dict[str, Problem] = {}
    with observations.unobserved():
        for path in documents.files_in(folder):
            try:
                keys = documents.read(path).data
                for key in (TARGET, "defaults"):
                    keys.pop(key, None)
                check_stage_keys(keys, cls.settings_type, name=folder.name, file=files.show(path))
            except InputError as error:
                for problem in error.problems:
                    located.setdefault(problem.message, problem)
    return located


@contextlib.contextmanager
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
        imported = watcher.modules
        for name in set(sys.modules) - loaded:
            file = getattr(sys.modules[name], "__file__", None) or ""
            if file in imported and not is_installed(file) and not file.startswith(str(PACKAGE_DIR)):
                del sys.modules[name]
