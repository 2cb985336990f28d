"""Read and write patch manifests: our YAML, and MindSpeed's JSON."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

import yaml

from .. import files
from ..errors import InputError, Problem
from ..files import line_of
from ..schema import from_data
from .conditions.condition import Condition, parse_condition
from .conditions.syntax import is_dotted_name
from .patch import Patch

_SHAPE = "A manifest has `patches:` with a list of records, or maps each target to MindSpeed's records."
_WRAPPER_ENDINGS = ("wrapper", "decorator")


@dataclass(kw_only=True)
class _Document:
    patches: Any
    imports: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class _Record:
    target: str
    replace: str | None = None
    wrap: str | None = None
    when: list[str] = field(default_factory=list)
    imports: list[str] = field(default_factory=list)
    force: bool = False
    create: bool = False
    why: str | None = None


@dataclass(kw_only=True)
class _MindSpeedRecord:
    patch_import: str
    patch_name: str | None = None
    condition: list[str] = field(default_factory=list)
    condition_import: list[str] = field(default_factory=list)
    force_patch: bool | None = None


def read_manifest(path: Path, label: str) -> list[Patch]:
    """The patches of a file in either format, in listed order. Raises `InputError` with every problem."""
    return parse_manifest(files.read_text(path), label, is_json=path.suffix.lower() == ".json")


def read_manifests(manifests: Iterable[files.InputFile]) -> list[list[Patch]]:
    """The patches of each file, with the problems of all of them in one error."""
    return _all_or_every_problem(partial(read_manifest, each.path, each.label) for each in manifests)


def parse_manifest(text: str, label: str, *, is_json: bool = False) -> list[Patch]:
    data = files.parse_json(text, label) if is_json else files.parse_yaml(text, label)
    if data is None:
        raise InputError(Problem("is empty", label, fix="Write `patches: []` for a manifest with no patch."))
    if not isinstance(data, Mapping):
        raise InputError(Problem("is not a manifest", label, line_of(data), _SHAPE))
    mindspeed = "patches" not in data and (not data or any("." in str(key) for key in data))
    return _all_or_every_problem((_mindspeed_readers if mindspeed else _readers)(data, label))


def _all_or_every_problem(readers: Iterable[Callable[[], Any]]) -> list[Any]:
    results = []
    problems: list[Problem] = []
    for read in readers:
        try:
            results.append(read())
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*dict.fromkeys(problems))
    return results


def _records(container: Mapping[Any, Any], key: Any) -> list[tuple[Any, int | None]]:
    """Each record with its line. One record stands for a list of one."""
    value = container[key]
    if isinstance(value, list):
        return [(item, line_of(value, index)) for index, item in enumerate(value)]
    return [] if value is None else [(value, line_of(container, key))]


def _readers(data: Mapping[Any, Any], label: str) -> Iterator[Callable[[], Patch]]:
    document = from_data(_Document, data, file=label)
    for record, line in _records(data, "patches"):
        yield partial(_patch, record, document.imports, label, line)


def _mindspeed_readers(data: Mapping[Any, Any], label: str) -> Iterator[Callable[[], Patch]]:
    for target in data:
        for record, line in _records(data, target):
            yield partial(_mindspeed_patch, str(target), line_of(data, target), record, label, line)


def _patch(data: Any, imports: list[str], label: str, line: int | None) -> Patch:
    record = from_data(_Record, data, file=label, line=line)
    if (record.replace is None) == (record.wrap is None):
        message = f"the patch of '{record.target}' needs either `replace` or `wrap`"
        raise InputError(Problem(message, label, line, "Give exactly one of them."))
    kind: Literal["replace", "wrap"] = "replace" if record.wrap is None else "wrap"
    when = [str(data["when"])] if isinstance(data.get("when"), bool) else record.when
    target, patch, condition = _all_or_every_problem(
        [
            partial(_name, record.target, "target", label, line_of(data, "target")),
            partial(_name, record.replace or record.wrap or "", kind, label, line_of(data, kind)),
            partial(_condition, when, [*imports, *record.imports], label, line_of(data, "when")),
        ]
    )
    return Patch(
        target=target,
        patch=patch,
        kind=kind,
        when=condition,
        force=record.force,
        create="yes" if record.create else "no",
        why=record.why or "",
        manifest=label,
        line=line,
    )


def _mindspeed_patch(key: str, key_line: int | None, data: Any, label: str, line: int | None) -> Patch:
    record = from_data(_MindSpeedRecord, data, file=label, line=line)
    condition_line = line_of(data, "condition")
    target, patch, condition = _all_or_every_problem(
        [
            partial(_name, key.strip().strip("'\""), "target", label, key_line),
            partial(_name, record.patch_import, "patch_import", label, line_of(data, "patch_import")),
            partial(_condition, record.condition, record.condition_import, label, condition_line),
        ]
    )
    wraps = patch.endswith(_WRAPPER_ENDINGS)
    if record.patch_name and record.patch_name.endswith(_WRAPPER_ENDINGS) != wraps:
        message = f"only one of '{record.patch_name}' and '{patch}' is named like a wrapper"
        raise InputError(Problem(message, label, line, "Make patch_name the last part of patch_import."))
    return Patch(
        target=target,
        patch=patch,
        kind="wrap" if wraps else "replace",
        when=condition,
        force=bool(record.force_patch),
        create="warn",
        manifest=label,
        line=line,
    )


def _name(text: str, key: str, label: str, line: int | None) -> str:
    dotted = text.strip().replace(":", ".", 1)
    if not is_dotted_name(dotted):
        message = f"{key}: {text[:200]!r} is not a dotted Python name"
        raise InputError(Problem(message, label, line, "Write it like package.module.name."))
    return dotted


def _condition(texts: list[str], imports: list[str], label: str, line: int | None) -> Condition | None:
    try:
        return parse_condition(texts, imports) if texts else None
    except InputError as error:
        raise InputError(*(Problem(each.message, label, line, each.fix) for each in error.problems)) from None


def dump_manifest(patches: Iterable[Patch]) -> str:
    """YAML that `read_manifest` reads back."""
    document = {"patches": [_plain(patch) for patch in patches]}
    # Escapes keep line breaks other than `\n`, which a YAML reader would fold, as they are.
    text = yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=10_000)
    return text if yaml.safe_load(text) == document else yaml.safe_dump(document, sort_keys=False)


def _plain(patch: Patch) -> dict[str, Any]:
    record = {
        "target": patch.target,
        patch.kind: patch.patch,
        "when": patch.when and patch.when.text,
        "imports": patch.when and list(patch.when.imports),
        "force": patch.force,
        "create": patch.create == "yes" or (patch.create == "warn" and patch.kind == "replace"),
        "why": patch.why,
    }
    return {key: value for key, value in record.items() if value}
