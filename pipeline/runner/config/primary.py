"""The config that composition starts from: a project's `config.yaml`, or one that a run saved."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ... import files
from . import documents, saved_config
from .schema import is_stage_key, target_of

BASE = "torchkiln_base"


@dataclass
class PrimaryConfig:
    """What overrides are checked against, besides the schema and the config groups."""

    is_saved: bool = False
    targets: dict[str, str] = field(default_factory=dict)
    """The class of each stage that the file itself defines."""
    listed_groups: list[str] = field(default_factory=list)
    """The other stages of its `stages`. They are in the config even if an override leaves them out."""

    @classmethod
    def find(cls, folders: Sequence[Path], name: str) -> PrimaryConfig:
        """Read the config of this name. If there is none, Hydra will say so."""
        path = documents.find_first(folders, name)
        if path is None:
            return cls()
        data = read_primary(path).data
        primary = cls(saved_config.is_saved(data, path))
        for key, value in data.items():
            if is_stage_key(key) and (target := target_of(value)):
                primary.targets[key] = target
        listed, extra = data.get("stages"), data.get("extra_stages")
        for stage in listed if isinstance(listed, list) else [listed]:
            if not isinstance(stage, str) or stage in primary.targets:
                continue
            if not (isinstance(extra, dict) and stage in extra):
                primary.listed_groups.append(stage)
        return primary


def read_primary(path: Path) -> documents.ConfigFile:
    """Read a config that composition may start from."""
    if folder := saved_config.run_folder_of(path):
        return saved_config.read_from_run(path, folder)
    file = documents.read(path)
    if saved_config.is_saved(file.data, path):
        file.data.update(saved_config.with_secret_variables(file.data, {}))
    return file


def defaults_key(entry: object) -> str:
    """Give the group of an entry of a defaults list, with its `override`; nothing for a plain name."""
    if isinstance(entry, dict):
        return str(next(iter(entry), ""))
    return ""


def primary_defaults(data: dict[str, Any], path: Path, groups: Collection[str]) -> list[Any]:
    """Make the defaults list of a primary config, and take its choices of groups out of `data`.

    A project's `config.yaml` needs no defaults list, and picks a group's option by `variant: llama`.
    """
    if saved_config.is_saved(data, path):
        return [BASE, "_self_", *({f"override {group}": None} for group in groups)]
    written = data.get("defaults") or []
    listed = list(written) if isinstance(written, list) else [written]
    for group in groups:
        if group in data and isinstance(option := files.text_of(data, group), str):
            listed.append({group: option})
            del data[group]
    entries, overrides = [], []
    for entry in listed:
        key = defaults_key(entry)
        if key in groups:
            overrides.append({f"override {key}": entry[key]})
        elif key.startswith("override "):
            overrides.append(entry)
        elif entry not in (BASE, "config"):
            entries.append(entry)
    if "_self_" not in entries:
        entries.append("_self_")
    base = "config" if "config" in listed and path.stem != "config" else BASE
    return [base, *entries, *overrides]
