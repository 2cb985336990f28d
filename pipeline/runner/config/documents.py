"""Find and read the YAML files of a `conf/` folder."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from omegaconf import grammar_parser
from omegaconf.errors import GrammarParseError

from ... import files
from ...errors import InputError, Problem
from ...files.project import PACKAGE_DIR
from .hydra_internals import header_of

# In a checkout, `conf/` lies beside the package; in an installation, inside it.
BUILTIN_CONF = PACKAGE_DIR / "conf" if (PACKAGE_DIR / "conf").is_dir() else PACKAGE_DIR.parent / "conf"
_parse_interpolation = functools.lru_cache(grammar_parser.parse)
SUFFIXES = (".yaml", ".yml")


@dataclass
class ConfigFile:
    """One YAML file of a `conf/` folder."""

    data: files.LocatedDict
    header: dict[str, str | None]
    """Hydra's `# @key value` lines."""

    @property
    def package(self) -> str | None:
        return self.header["package"]


def find(folder: Path, name: str) -> Path | None:
    """Find the file for a config's name, with either suffix."""
    stem = re.sub(r"\.ya?ml$", "", name)
    found = [path for suffix in SUFFIXES if (path := folder / f"{stem}{suffix}").is_file()]
    if len(found) > 1:
        raise InputError(
            Problem(f"also exists as {found[1].name}", files.show(found[0]), fix="Keep one of them.")
        )
    return found[0] if found else None


def find_first(folders: Sequence[Path], name: str) -> Path | None:
    """Find the file for a config's name in the first folder that has one."""
    for folder in folders:
        if path := find(folder, name):
            return path
    return None


def files_in(folder: Path) -> list[Path]:
    """List the configs of one folder."""
    return sorted(path for path in folder.glob("[!.]*") if path.suffix in SUFFIXES)


def names_in(folder: Path) -> list[str]:
    """List the names of the configs of one folder."""
    return sorted({path.stem for path in files_in(folder)})


def groups_in(folder: Path) -> list[str]:
    """List the names of the config groups of one folder."""
    return sorted(path.name for path in folder.glob("[!._]*") if path.is_dir())


def read(path: Path) -> ConfigFile:
    """Read a config, within the limits. A file of comments alone is an empty mapping."""
    name, text = files.show(path), files.read_text(path)
    if not text.strip():
        raise InputError(Problem("is empty", name, fix="If that is meant, write `{}` or a comment in it."))
    data = files.parse_yaml(text, name, exponents=True)
    if data is None:
        data = files.LocatedDict()
    if not isinstance(data, files.LocatedDict):
        raise InputError(Problem("expected `key: value` lines", name, files.line_of(data) or 1))
    _check_values(data, name)
    try:
        return ConfigFile(data, header_of(text))
    except ValueError as error:
        raise InputError(Problem(str(error), name)) from None


def _entries(container: Any) -> list[Any]:
    return list(container) if isinstance(container, dict) else list(range(len(container)))


def _check_values(data: files.LocatedDict, name: str) -> None:
    """OmegaConf is slow and recursive, so a config has lower limits than a data file."""
    level: list[Any] = [data]
    total = 0
    for _ in range(files.limits.CONFIG_NESTING):
        entries = [(container, key) for container in level for key in _entries(container)]
        total += len(entries)
        if total > files.limits.CONFIG_VALUES:
            message = f"holds more than the limit of {files.limits.CONFIG_VALUES:,} values for a config"
            raise InputError(
                Problem(message, name, fix="Keep long lists in files of their own, and name those.")
            )
        for container, key in entries:
            _check_interpolation(container[key], name, files.line_of(container, key))
        level = [container[key] for container, key in entries if isinstance(container[key], list | dict)]
    if level:
        message = f"is nested deeper than the limit of {files.limits.CONFIG_NESTING} levels for a config"
        raise InputError(Problem(message, name, files.line_of(level[0])))


def _check_interpolation(value: object, name: str, line: int | None) -> None:
    if isinstance(value, str) and "${" in value:
        try:
            _parse_interpolation(value)
        except (GrammarParseError, RecursionError):
            fix = "Write \\${ for the characters themselves."
            raise InputError(Problem(f"'{value[:60]}' is no valid interpolation", name, line, fix)) from None
