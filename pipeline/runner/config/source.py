"""A Hydra config source that reads files as people save them, and names the line of a mistake."""

from __future__ import annotations

import builtins
import functools
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigResult, ConfigSource
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ... import files
from ...errors import InputError, Problem, suggest
from ...schema import check_partial, field_types
from . import documents
from .primary import BASE, PrimaryConfig, defaults_key, primary_defaults, read_primary
from .schema import Config, is_stage_key, target_of
from .stage_groups import StageGroups, check_stage_keys, is_shipped
from .variants import load_variant


@dataclass(kw_only=True)
class _TopLevelFile(Config):
    defaults: list[Any] = field(default_factory=list)
    hydra: dict[str, Any] = field(default_factory=dict)


class ConfFolders(ConfigSource):
    """Several `conf/` folders as one source. The first that has a file wins."""

    @staticmethod
    def scheme() -> str:
        return "torchkiln"

    @staticmethod
    def address(folders: list[Path], primary: str) -> str:
        """Spell the search path entry. It holds all the state, since Hydra rebuilds sources from it."""
        return "torchkiln://" + "\n".join([primary, *map(str, folders)])

    def __init__(self, provider: str, path: str) -> None:
        super().__init__(provider, path)
        self.primary, *folders = self.path.split("\n")
        self.folders = [Path(folder) for folder in folders]
        self.groups = StageGroups(self.folders)

    def available(self) -> bool:
        return True

    def is_group(self, config_path: str) -> bool:
        return any(os.path.isdir(folder / config_path) for folder in self.folders)

    def is_config(self, config_path: str) -> bool:
        return documents.find_first(self.folders, config_path) is not None

    def is_fallback(self, config_path: str) -> bool:
        """Say whether a config is a shipped preset, which must not hide one on `hydra.searchpath`."""
        path = documents.find_first(self.folders, config_path)
        return path is not None and is_shipped(path) and path.stem != "default"

    def list(self, config_path: str, results_filter: ObjectType | None) -> builtins.list[str]:
        names: set[str] = set()
        for folder in (root / config_path for root in self.folders):
            if results_filter != ObjectType.GROUP:
                names.update(documents.names_in(folder))
            if results_filter != ObjectType.CONFIG:
                names.update(documents.groups_in(folder))
        return sorted(names)

    def load_config(self, config_path: str) -> ConfigResult:
        path = documents.find_first(self.folders, config_path)
        assert path is not None
        name = config_path.removesuffix(".yaml").removesuffix(".yml")
        group, _, option = name.partition("/")
        header: dict[str, str | None] = {"package": None}
        try:
            if group == "variant" and option:
                data = load_variant(path, option, self.folders)
            elif is_shipped(path) and option == "default":
                # `StageDefaults.fill` lays it under everything else.
                data = {}
            elif option:
                file = documents.read(path)
                header, data = file.header, self._check_option(file, path, group)
            else:
                file = read_primary(path)
                header, data = file.header, self._check_root(file, path)
            return ConfigResult(self.provider, files.show(path), OmegaConf.create(data), header)
        except (OmegaConfBaseException, ValueError) as error:
            raise InputError(Problem(str(error).splitlines()[0], files.show(path))) from None

    def _check_root(self, file: documents.ConfigFile, path: Path) -> Any:
        """A file that lies in no group."""
        data = file.data
        if file.package not in (None, "_global_"):
            return check_partial(Any, data)
        if path.stem == BASE:
            # Hydra chooses only among the groups that a defaults list has, and overrides stand last there.
            place = sum(not defaults_key(entry).startswith("override ") for entry in data["defaults"])
            data["defaults"][place:place] = [
                {name: "default" if name in self._primary_config.listed_groups else None}
                for name in self.groups.project_names
            ]
        elif path.stem in ("config", Path(self.primary).stem):
            data["defaults"] = primary_defaults(data, path, ["variant", *self.groups.names])
        return self._check_top_level(data, files.show(path))

    def _check_option(self, file: documents.ConfigFile, path: Path, group: str) -> Any:
        """A file of a config group."""
        data, name = file.data, files.show(path)
        if file.package == "_global_":
            return self._check_top_level(data, name)
        if file.package is not None or group not in self.groups.names:
            return check_partial(Any, data)
        checked = {}
        if "defaults" in data:
            checked["defaults"] = check_partial(Any, data.pop("defaults"))
        return checked | check_stage_keys(data, self._settings_type(group), name=group, file=name)

    def _check_top_level(self, data: files.LocatedDict, file: str) -> Any:
        stages = {}
        for key in list(data):
            if not is_stage_key(key):
                continue
            if key in self.groups.names or key in self._primary_config.targets or target_of(data[key]):
                stages[key] = check_stage_keys(data.pop(key), self._settings_type(key), name=key, file=file)
            else:
                self.groups.refuse_broken(key)
                fix = suggest(key, [*field_types(_TopLevelFile), *self.groups.names])
                raise InputError(Problem(f"unknown key '{key}'", file, files.line_of(data, key), fix))
        return check_partial(_TopLevelFile, data, file=file) | stages

    @functools.cached_property
    def _primary_config(self) -> PrimaryConfig:
        return PrimaryConfig.find(self.folders, self.primary)

    def _settings_type(self, stage: str) -> Any:
        return self.groups.settings_type(stage, self._primary_config.targets.get(stage))
