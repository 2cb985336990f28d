"""The stages that `conf/` folders define: each is a config group whose `default.yaml` has a `_target_`."""

from __future__ import annotations

import contextlib
import functools
import importlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ... import files, stages
from ...errors import InputError, Problem
from ...schema import check_partial
from ...stages import Stage
from . import documents
from .schema import TARGET, is_stage_key, target_of

ANY_SETTINGS = dict[str, Any]
"""Stands for the settings of a project's class, which are checked once the run has imported it."""

_NAME = re.compile(r"[a-zA-Z]\w*", re.ASCII)
_BUILTIN_PREFIX = "torchkiln.stages."


def builtin_class(target: str | None) -> type[Stage[Any, Any]] | None:
    """Import the class that a `_target_` names, if it is one of torchkiln's own stages.

    A project's class waits for the run, since the variant says where its modules are.
    """
    if target is None or not target.startswith(_BUILTIN_PREFIX):
        return None
    module_name, _, class_name = target.removeprefix(_BUILTIN_PREFIX).rpartition(".")
    try:
        module = importlib.import_module(f"{stages.__name__}.{module_name}")
    except ModuleNotFoundError:
        return None
    found = getattr(module, class_name, None)
    if isinstance(found, type) and issubclass(found, Stage):
        return found
    return None


def check_stage_keys(data: Any, settings_type: Any, *, name: str, file: str) -> Any:
    """Check one file's keys for a stage, and return them as plain data.

    They are held against `settings_type`, unless they name a class of their own.
    """
    if not isinstance(data, dict) or TARGET not in data:
        return check_partial(settings_type, data, file=file, key=name)
    target = target_of(data)
    if not target:
        message = f"{name}.{TARGET}: expected a class, such as my_module.MyStage"
        raise InputError(Problem(message, file, files.line_of(data, TARGET)))
    del data[TARGET]
    builtin = builtin_class(target)
    settings_type = builtin.settings_type if builtin else ANY_SETTINGS
    return {TARGET: target, **check_partial(settings_type, data, file=file, key=name)}


class StageGroups:
    """The stages of several `conf/` folders, of which the first that has a file wins."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders

    @functools.cached_property
    def names(self) -> list[str]:
        """The built-in stages, then the project's."""
        groups = [name for folder in reversed(self._folders) for name in documents.groups_in(folder)]
        return [name for name in dict.fromkeys(groups) if self._is_stage(name)]

    @property
    def project_names(self) -> list[str]:
        """The stages that are not built in."""
        return [name for name in self.names if not _is_builtin(name)]

    def default_file(self, name: str) -> Path | None:
        """Find the first `default.yaml` of a group that names a class."""
        for folder in self._folders:
            for path in documents.files_in(folder / name):
                if path.stem == "default" and _target_in(path) is not None:
                    return path
        return None

    def has_own_class(self, name: str) -> bool:
        """Say whether it is the project's `default.yaml` that names a stage's class."""
        path = self.default_file(name) if name in self.names else None
        return path is not None and not is_shipped(path)

    def default_keys(self, name: str) -> dict[str, Any]:
        """Read the keys of that file, if there is one."""
        path = self.default_file(name)
        if path is None:
            return {}
        keys: dict[str, Any] = check_partial(Any, documents.read(path).data)
        return keys

    def settings_type(self, name: str, target: str | None = None) -> Any:
        """Give the type of a stage's keys, or `ANY_SETTINGS` where a project's class may take them.

        `target` is a class that is named for the stage outside its group.
        """
        paths = [self.default_file(name), *self._project_files(name)]
        targets = {target, *(_target_in(path) for path in paths if path is not None)} - {None}
        builtin = builtin_class(targets.pop()) if len(targets) == 1 else None
        if builtin is None:
            return ANY_SETTINGS
        return builtin.settings_type

    def refuse_broken(self, name: str) -> None:
        """Say why a group that is used as a stage is none. Nothing is raised if there is no such group."""
        if name in self.names or not is_stage_key(name) or not name.isidentifier():
            return
        paths = list(self._project_files(name))
        if not paths:
            return
        folder = paths[0].parent
        if not _NAME.fullmatch(name):
            fix = "Start it with a letter, and keep to ASCII, as Hydra's overrides do."
            raise InputError(Problem(f"'{name}' cannot name a stage", files.show(folder), fix=fix))
        default = documents.find(folder, "default")
        if default is None:
            fix = f"Write the stage's `{TARGET}` and settings there."
            raise InputError(Problem("is missing", files.show(folder / "default.yaml"), fix=fix))
        if target_of(documents.read(default).data) is None:
            fix = f"Name the stage's class: `{TARGET}: my_module.MyStage`."
        else:
            fix = "Remove the `# @package` lines in its folder."
        raise InputError(Problem(f"defines no stage '{name}'", files.show(default), fix=fix))

    def _is_stage(self, name: str) -> bool:
        if not is_stage_key(name) or not _NAME.fullmatch(name) or self.default_file(name) is None:
            return False
        # A group whose files go elsewhere, such as under `variant.model.args`, is for something else.
        packages = {_package_of(path) for path in self._project_files(name)}
        return _is_builtin(name) or packages <= {None, name, "_global_"}

    def _project_files(self, name: str) -> Iterator[Path]:
        for folder in self._folders:
            if folder != documents.BUILTIN_CONF:
                yield from documents.files_in(folder / name)


@functools.cache
def builtin_groups() -> StageGroups:
    """Give the stages that torchkiln ships, whatever a project puts in their place."""
    return StageGroups([documents.BUILTIN_CONF])


def is_shipped(path: Path) -> bool:
    """Say whether a config is one that torchkiln ships for a stage."""
    return path.parent.parent == documents.BUILTIN_CONF and is_stage_key(path.parent.name)


def _is_builtin(name: str) -> bool:
    return (documents.BUILTIN_CONF / name).is_dir()


def _package_of(path: Path) -> str | None:
    with contextlib.suppress(InputError):
        return documents.read(path).package
    return None


def _target_in(path: Path) -> str | None:
    # `conf/` may also hold another Hydra app's files. A mistake in a stage's is reported when it is used.
    with contextlib.suppress(InputError):
        file = documents.read(path)
        if file.package in (None, path.parent.name):
            return target_of(file.data)
    return None
