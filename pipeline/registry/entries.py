"""The graph-break registry in torch's format: each ID with its versions, newest first."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from .. import files
from ..errors import InputError, Problem, suggest

T = TypeVar("T")

Version = dict[str, Any]
"""Plain data, so that keys which a later torch adds come through untouched."""
Registry = dict[str, list[Version]]

TORCH_REGISTRY = "_dynamo/graph_break_registry.json"
"""Where torch keeps its own, below its package folder."""

_ID = re.compile(r"GB[0-9]{4}")
_TEXT_KEYS = ("Gb_type", "Context", "Explanation")
_LIST_KEYS = ("Hints", "Additional_Info")


@dataclass(frozen=True)
class EntryContent:
    """What an entry says, apart from its type."""

    context: str = ""
    explanation: str = ""
    hints: tuple[str, ...] = ()

    @classmethod
    def of(cls, version: Version) -> EntryContent:
        """Take the content of a stored version."""
        return cls(version["Context"] or "", version["Explanation"] or "", tuple(_as_list(version["Hints"])))

    def differences(self, other: EntryContent) -> list[str]:
        """Name the fields that differ. As for PyTorch's linter, the order of hints does not count."""
        fields = []
        if self.context != other.context:
            fields.append("context")
        if self.explanation != other.explanation:
            fields.append("explanation")
        if sorted(self.hints) != sorted(other.hints):
            fields.append("hints")
        return fields


def make_version(gb_type: str, content: EntryContent, additional_info: list[str] | None = None) -> Version:
    """Make a version to store, with torch's keys in torch's order."""
    version: Version = {
        "Gb_type": gb_type,
        "Context": content.context,
        "Explanation": content.explanation,
        "Hints": list(content.hints),
    }
    if additional_info:
        version["Additional_Info"] = additional_info
    return version


def additional_info(version: Version) -> list[str]:
    """List what people have added to a version, which no call says."""
    return _as_list(version.get("Additional_Info"))


def current_ids(registry: Registry) -> dict[str, str]:
    """Give the ID of each entry, by its newest type."""
    return {versions[0]["Gb_type"]: gb_id for gb_id, versions in registry.items()}


def known_ids(registry: Registry) -> dict[str, str]:
    """Give the ID of each type, former ones included."""
    former = {version["Gb_type"]: gb_id for gb_id, versions in registry.items() for version in versions}
    return former | current_ids(registry)


def dump_registry(registry: Registry) -> str:
    """Give the text of a registry's file, laid out as torch's own."""
    return json.dumps(registry, indent=2, ensure_ascii=False) + "\n"


def read_registry(path: Path, *, keep_copy: bool = True) -> Registry:
    """Read and check a registry. With `keep_copy`, a run keeps the file among its inputs."""
    name = files.show(path)
    text = files.read_text(path) if keep_copy else files.decode(files.read_bytes(path), name)
    data = files.parse_json(text, name, lines=False)
    if any(_faults(data, name)):
        # Lines are slow to find, and only errors need them.
        raise InputError(*_faults(files.parse_json(text, name), name))
    return {gb_id: _as_list(versions) for gb_id, versions in data.items()}


def _as_list(value: list[T] | T | None) -> list[T]:
    """A single item may stand in place of a list, and null in place of an empty one."""
    if value is None:
        return []
    if isinstance(value, list):
        return list(value)
    return [value]


def _faults(data: object, file: str) -> Iterator[Problem]:
    if not isinstance(data, dict):
        fix = 'It must map IDs to versions: {"GB0000": [...]}.'
        yield Problem("is not a graph-break registry", file, fix=fix)
        return
    ids_by_type: dict[str, str] = {}
    for gb_id, entry in data.items():
        line = files.line_of(data, gb_id)
        versions = _as_list(entry)
        if not _ID.fullmatch(gb_id):
            yield Problem(
                f"'{gb_id}' is not an ID", file, line, "An ID is GB and four digits, such as GB0042."
            )
        elif not versions or not all(isinstance(version, dict) for version in versions):
            yield Problem(f"{gb_id} must be a list of versions, newest first", file, line)
        elif faults := [fault for version in versions for fault in _version_faults(gb_id, version, file)]:
            yield from faults
        else:
            gb_type = versions[0]["Gb_type"]
            first_id = ids_by_type.setdefault(gb_type, gb_id)
            if first_id != gb_id:
                message = f"{first_id} and {gb_id} both have the type '{gb_type}'"
                yield Problem(message, file, line, "Keep the ID that was published first.")


def _version_faults(gb_id: str, version: Version, file: str) -> Iterator[Problem]:
    unknown = [key for key in version if key not in (*_TEXT_KEYS, *_LIST_KEYS)]
    for key in unknown:
        # Unknown keys pass through, but a misspelt Additional_Info would be left behind.
        if re.sub("[^a-z]", "", key.lower()) == "additionalinfo":
            fix = "Did you mean 'Additional_Info'?"
            yield Problem(f"{gb_id} has the key '{key}'", file, files.line_of(version, key), fix)
    for key in (*_TEXT_KEYS, "Hints"):
        if key not in version:
            yield Problem(f"{gb_id} has no '{key}'", file, files.line_of(version), _misspelling(key, unknown))
    for key in _TEXT_KEYS:
        text = version.get(key, "")
        # PyTorch's generator writes null for an argument that the call leaves out.
        is_left_out = text is None and key != "Gb_type"
        if not isinstance(text, str) and not is_left_out:
            yield Problem(f"{gb_id}: '{key}' must be text", file, files.line_of(version, key))
    for key in _LIST_KEYS:
        if not all(isinstance(item, str) for item in _as_list(version.get(key))):
            yield Problem(f"{gb_id}: '{key}' must be a list of texts", file, files.line_of(version, key))


def _misspelling(key: str, unknown: list[str]) -> str | None:
    for other in unknown:
        if suggest(other, [key], most=0):
            return f"Is '{other}' a misspelling of it?"
    return None
