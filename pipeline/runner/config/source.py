"""A Hydra config source that reads files as people save them, and names the line of a mistake."""

from __future__ import annotations

import builtins
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigResult, ConfigSource
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ... import files
from ...errors import InputError, Problem
from ...schema import check_partial, field_types
from . import documents
from .schema import BUILTIN_STAGES, GROUPS, Config
from .variants import load_variant

BASE = "torchkiln_base"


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
        """The search path entry. It holds all the state, since Hydra rebuilds sources from it."""
        return "torchkiln://" + "\n".join([primary, *map(str, folders)])

    def __init__(self, provider: str, path: str) -> None:
        super().__init__(provider, path)
        self.primary, *folders = self.path.split("\n")
        self.folders = [Path(folder) for folder in folders]

    def available(self) -> bool:
        return True

    def is_group(self, config_path: str) -> bool:
        return any(os.path.isdir(folder / config_path) for folder in self.folders)

    def is_config(self, config_path: str) -> bool:
        return self._find(config_path) is not None

    def list(self, config_path: str, results_filter: ObjectType | None) -> builtins.list[str]:
        names: set[str] = set()
        for folder in (each / config_path for each in self.folders):
            if results_filter != ObjectType.GROUP:
                names.update(documents.names_in(folder))
            if results_filter != ObjectType.CONFIG:
                names.update(documents.groups_in(folder))
        return sorted(names)

    def load_config(self, config_path: str) -> ConfigResult:
        path = self._find(config_path)
        assert path is not None
        group, _, option = config_path.removesuffix(".yaml").removesuffix(".yml").partition("/")
        header: dict[str, str | None] = {"package": None}
        try:
            if group == "variant" and option:
                data = load_variant(path, option, self.folders)
            else:
                text, data = documents.read(path)
                header = self._get_header_dict(text)
                data = self._checked(data, path, group if option else "", header["package"])
            return ConfigResult(self.provider, files.show(path), OmegaConf.create(data), header)
        except (OmegaConfBaseException, ValueError) as error:
            raise InputError(Problem(str(error).splitlines()[0], files.show(path))) from None

    def _find(self, config_path: str) -> Path | None:
        return next(filter(None, (documents.find(folder, config_path) for folder in self.folders)), None)

    def _checked(self, data: dict[str, Any], path: Path, group: str, package: str | None) -> Any:
        name = files.show(path)
        if package == "_global_" or not (group or package):
            if not group and path.stem in ("config", Path(self.primary).stem):
                data["defaults"] = _primary_defaults(data, path.stem)
            return check_partial(_TopLevelFile, data, file=name)
        if group in BUILTIN_STAGES and package is None:
            defaults = {"defaults": check_partial(Any, data.pop("defaults"))} if "defaults" in data else {}
            return {**defaults, **check_partial(field_types(Config)[group], data, file=name, key=group)}
        return check_partial(Any, data)


def _primary_defaults(data: dict[str, Any], name: str) -> list[Any]:
    """A project's `config.yaml` needs no defaults list, and picks a group's option by `variant: llama`."""
    listed = data.get("defaults") or []
    listed = list(listed) if isinstance(listed, list) else [listed]
    for group in GROUPS:
        if group in data and isinstance(option := files.text_of(data, group), str):
            listed.append({group: option})
            del data[group]
    entries, overrides = [], []
    for entry in listed:
        key = str(next(iter(entry), "")) if isinstance(entry, dict) else ""
        if key in GROUPS:
            overrides.append({f"override {key}": entry[key]})
        elif key.startswith("override "):
            overrides.append(entry)
        elif entry not in (BASE, "config"):
            entries.append(entry)
    base = "config" if "config" in listed and name != "config" else BASE
    return [base, *entries, *([] if "_self_" in entries else ["_self_"]), *overrides]
