"""A run's `.hydra/config.yaml` or `run.yaml`, given to `--config-name` to build it again."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ... import files
from ...errors import InputError, Problem
from ...formats.run import RunRecord
from ...formats.storage import read_document
from .. import secrets
from .documents import ConfigFile
from .values import literal

# Every saved config has all of these, whichever release saved it. Nobody writes them all by hand.
_TOP_KEYS = {"variant", "stages", "extra_stages", "cache", "cache_dir", "python", "probe", "dry_run"}
_VARIANT_KEYS = {
    *("name", "runtime", "model", "imports", "ops", "save_ops", "optional_ops"),
    *("selections", "sources", "patches", "flags", "flags_from"),
}
_RESOLVER_CALL = re.compile(r"\$\{\s*[\w.]+\s*:")


def is_saved(data: Mapping[str, Any], path: Path) -> bool:
    """Say whether a config is whole, as a run saves it and `--cfg job` prints it.

    A project's own `conf/config.yaml` is always laid over the groups, whatever it holds.
    """
    if (path.parent.name, path.stem) == ("conf", "config") or "defaults" in data:
        return False
    variant = data.get("variant")
    return data.keys() >= _TOP_KEYS and isinstance(variant, dict) and variant.keys() >= _VARIANT_KEYS


def with_secret_variables(data: Mapping[str, Any], variables: Mapping[str, str]) -> Any:
    """Have each secret that was left out read from its variable, so that no placeholder passes for one."""
    needed = {key: secrets.default_variable(key) for key in secrets.hidden_keys(data)} | dict(variables)
    if not needed:
        return data
    return secrets.reveal(data, {key: f"${{oc.env:{variable}}}" for key, variable in needed.items()})


def run_folder_of(path: Path) -> Path | None:
    """Give the folder of the run that saved this file, if one did."""
    if path.name == "run.yaml":
        folder = path.parent
    elif path.name == "config.yaml" and path.parent.name == ".hydra":
        folder = path.parent.parent
    else:
        return None
    return folder if (folder / RunRecord.file_name).is_file() else None


def read_from_run(path: Path, folder: Path) -> ConfigFile:
    """Read a saved config so that it gives the values which its run had."""
    resolved = _read_mapping(folder / "run.yaml")
    data = secrets.map_leaves(resolved, _as_literal)
    if path.name != "run.yaml":
        data = _keep_references(_read_mapping(path), data)
    variables = read_document(RunRecord, folder / RunRecord.file_name).secrets
    located = files.LocatedDict()
    located.update(with_secret_variables(data, variables))
    return ConfigFile(located, {"package": None})


def _read_mapping(path: Path) -> dict[str, Any]:
    data = files.read_yaml(path)
    # With `hydra` or `defaults`, a run that somebody sent could have Hydra call any function.
    if not isinstance(data, dict) or not is_saved(data, path) or "hydra" in data:
        raise InputError(Problem("is not a configuration that a run saved", files.show(path)))
    return data


def _as_literal(key: str, value: Any) -> Any:
    return literal(value) if isinstance(value, str) else value


def _keep_references(written: Any, resolved: Any) -> Any:
    """`${variant.name}` stays, and follows an override. `${now:}` or `${oc.env:X}` gives what it gave."""
    if isinstance(written, str) and _RESOLVER_CALL.search(written):
        return resolved
    if isinstance(written, dict) and isinstance(resolved, dict):
        return {key: _keep_references(value, resolved.get(key, value)) for key, value in written.items()}
    if isinstance(written, list) and isinstance(resolved, list) and len(written) == len(resolved):
        return [_keep_references(*pair) for pair in zip(written, resolved, strict=True)]
    return written
