"""The graph-break registry in torch's format: each ID with its versions, newest first."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import files
from ..errors import InputError, Problem, suggest

Version = dict[str, Any]
Registry = dict[str, list[Version]]
"""Plain data, so that keys which a later torch adds come through untouched."""

TORCH_REGISTRY = "_dynamo/graph_break_registry.json"
"""Where torch keeps its own, below its package folder."""

_ID = re.compile(r"GB[0-9]{4}")
_TEXT_KEYS = ("Gb_type", "Context", "Explanation")
_LIST_KEYS = ("Hints", "Additional_Info")


@dataclass(frozen=True)
class Content:
    """What an entry says, apart from its type."""

    context: str = ""
    explanation: str = ""
    hints: tuple[str, ...] = ()

    @classmethod
    def of(cls, version: Version) -> Content:
        hints = tuple(_as_list(version["Hints"]))
        return cls(version["Context"] or "", version["Explanation"] or "", hints)

    def differences(self, other: Content) -> list[str]:
        """The fields that differ. As for PyTorch's linter, the order of hints does not count."""
        pairs = {
            "context": (self.context, other.context),
            "explanation": (self.explanation, other.explanation),
            "hints": (sorted(self.hints), sorted(other.hints)),
        }
        return [name for name, (ours, theirs) in pairs.items() if ours != theirs]


def make_version(gb_type: str, content: Content, additional_info: list[str] | None = None) -> Version:
    version: Version = {
        "Gb_type": gb_type,
        "Context": content.context,
        "Explanation": content.explanation,
        "Hints": list(content.hints),
    }
    return {**version, "Additional_Info": additional_info} if additional_info else version


def additional_info(version: Version) -> list[str]:
    return _as_list(version.get("Additional_Info"))


def current_ids(registry: Registry) -> dict[str, str]:
    """The ID of each entry, by its newest type."""
    return {versions[0]["Gb_type"]: gb_id for gb_id, versions in registry.items()}


def known_ids(registry: Registry) -> dict[str, str]:
    """The ID of each type, former ones included."""
    former = {version["Gb_type"]: gb_id for gb_id, versions in registry.items() for version in versions}
    return former | current_ids(registry)


def dump_registry(registry: Registry) -> str:
    return json.dumps(registry, indent=2, ensure_ascii=False) + "\n"


def read_registry(path: Path, *, keep_copy: bool = True) -> Registry:
    """Read and check a registry. With `keep_copy`, a run keeps the file among its inputs."""
    name = files.show(path)
    text = files.read_text(path) if keep_copy else files.decode(files.read_bytes(path), name)
    data = files.parse_json(text, name, lines=False)
    if next(_faults(data), None):
        # Lines are slow to find, and only errors need them.
        faults = _faults(files.parse_json(text, name))
        raise InputError(*(Problem(message, name, line, fix) for message, line, fix in faults))
    return {gb_id: _as_list(versions) for gb_id, versions in data.items()}


def _as_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list) else [value]


_Fault = tuple[str, int | None, str | None]


def _faults(data: Any) -> Iterator[_Fault]:
    if not isinstance(data, dict):
        yield "is not a graph-break registry", None, 'It must map IDs to versions: {"GB0000": [...]}.'
        return
    owners: dict[str, str] = {}
    for gb_id, entry in data.items():
        line, versions = files.line_of(data, gb_id), _as_list(entry)
        if not _ID.fullmatch(gb_id):
            yield f"'{gb_id}' is not an ID", line, "An ID is GB and four digits, such as GB0042."
        elif not versions or not all(isinstance(version, dict) for version in versions):
            yield f"{gb_id} must be a list of versions, newest first", line, None
        elif faults := [fault for version in versions for fault in _version_faults(gb_id, version)]:
            yield from faults
        elif (owner := owners.setdefault(versions[0]["Gb_type"], gb_id)) != gb_id:
            message = f"{owner} and {gb_id} both have the type '{versions[0]['Gb_type']}'"
            yield message, line, "Keep the ID that was published first."


def _version_faults(gb_id: str, version: Version) -> Iterator[_Fault]:
    for key in version:
        # Unknown keys pass through, but a misspelt Additional_Info would be left behind.
        if key != "Additional_Info" and re.sub("[^a-z]", "", key.lower()) == "additionalinfo":
            yield (
                f"{gb_id} has the key '{key}'",
                files.line_of(version, key),
                "Did you mean 'Additional_Info'?",
            )
    unknown = [key for key in version if key not in (*_TEXT_KEYS, *_LIST_KEYS)]
    for key in (*_TEXT_KEYS, "Hints"):
        if key not in version:
            misspelt = [other for other in unknown if suggest(other, [key], most=0)]
            fix = f"Is '{misspelt[0]}' a misspelling of it?" if misspelt else None
            yield f"{gb_id} has no '{key}'", files.line_of(version), fix
    for key in _TEXT_KEYS:
        # PyTorch's generator writes null for an argument that the call leaves out.
        if not isinstance(version.get(key, ""), str if key == "Gb_type" else str | None):
            yield f"{gb_id}: '{key}' must be text", files.line_of(version, key), None
    for key in _LIST_KEYS:
        if not all(isinstance(item, str) for item in _as_list(version.get(key))):
            yield f"{gb_id}: '{key}' must be a list of texts", files.line_of(version, key), None
