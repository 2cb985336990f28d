"""Read and write patch manifests: our YAML, and MindSpeed's JSON."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import files
from ..errors import InputError, Problem
from ..files import line_of
from ..schema import from_data
from .conditions.condition import Condition, parse_condition
from .conditions.syntax import is_dotted_name
from .kinds import KINDS
from .patch import Edit, Imported, Patch, edit_name, fragment_tree, split_target

_SHAPE = "A manifest has `patches:` with a list of records, or maps each target to MindSpeed's records."
_WRAPPER_ENDINGS = ("wrapper", "decorator")


@dataclass(kw_only=True)
class _YamlManifest:
    patches: Any
    """Checked one by one, so that a bad record does not hide the problems of the others."""
    imports: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class _YamlEdit:
    old: str
    new: str


@dataclass(kw_only=True)
class _YamlRecord:
    target: str
    replace: str | None = None
    wrap: str | None = None
    edit: list[_YamlEdit] | None = None
    when: list[str] = field(default_factory=list)
    imports: list[str] = field(default_factory=list)
    force: bool = False
    create: bool = False
    local: bool = False
    imported: Imported | None = None
    retires: list[str] = field(default_factory=list)
    why: str | None = None


@dataclass(kw_only=True)
class _MindSpeedRecord:
    patch_import: str
    patch_name: str | None = None
    condition: list[str] = field(default_factory=list)
    condition_import: list[str] = field(default_factory=list)
    force_patch: bool | None = None


class _ProblemCollector:
    """Lets reading go on after a problem, so that one error names them all."""

    def __init__(self) -> None:
        self._problems: list[Problem] = []

    @contextmanager
    def collect(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._problems += error.problems

    def raise_if_any(self) -> None:
        if self._problems:
            raise InputError(*dict.fromkeys(self._problems))


def read_manifest(path: Path, label: str) -> list[Patch]:
    """Read the patches of a file in either format, in order. Raises `InputError` with every problem."""
    return parse_manifest(files.read_text(path), label, is_json=path.suffix.lower() == ".json")


def read_manifests(manifests: Iterable[files.InputFile]) -> list[list[Patch]]:
    """Read the patches of each file. Raises one `InputError` with the problems of all of them."""
    patch_lists = []
    problems = _ProblemCollector()
    for manifest in manifests:
        with problems.collect():
            patch_lists.append(read_manifest(manifest.path, manifest.label))
    problems.raise_if_any()
    return patch_lists


def parse_manifest(text: str, label: str, *, is_json: bool = False) -> list[Patch]:
    """Return the patches in a manifest's text. Its keys tell whose format it has."""
    data = files.parse_json(text, label) if is_json else files.parse_yaml(text, label)
    if data is None:
        raise InputError(Problem("is empty", label, fix="Write `patches: []` for a manifest with no patch."))
    if not isinstance(data, Mapping):
        raise InputError(Problem("is not a manifest", label, line_of(data), _SHAPE))

    patches = []
    problems = _ProblemCollector()
    if _is_mindspeed(data):
        for target in data:
            for record, line in _records(data, target):
                with problems.collect():
                    patches.append(_mindspeed_patch(str(target), line_of(data, target), record, label, line))
    else:
        shared_imports = from_data(_YamlManifest, data, file=label).imports
        for record, line in _records(data, "patches"):
            with problems.collect():
                patches.append(_yaml_patch(record, shared_imports, label, line))
    problems.raise_if_any()
    return patches


def dump_manifest(patches: Iterable[Patch]) -> str:
    """Return the patches as YAML that `read_manifest` reads back."""
    return files.dump_yaml({"patches": [_as_record(patch) for patch in patches]}, wrap=False)


def _is_mindspeed(data: Mapping[object, object]) -> bool:
    """Its keys are dotted names. Any other key is taken for a misspelling of ours."""
    if "patches" in data:
        return False
    return not data or any("." in str(key) for key in data)


def _records(container: Mapping[object, object], key: object) -> list[tuple[object, int | None]]:
    """Return each record under a key, with its line. One record stands for a list of one."""
    value = container[key]
    if value is None:
        return []
    if isinstance(value, list):
        return [(item, line_of(value, index)) for index, item in enumerate(value)]
    return [(value, line_of(container, key))]


def _yaml_patch(data: object, shared_imports: list[str], label: str, line: int | None) -> Patch:
    record = from_data(_YamlRecord, data, file=label, line=line)
    kinds = [kind for kind in KINDS if getattr(record, kind) is not None]
    if len(kinds) != 1:
        message = f"the patch of '{record.target}' needs either `replace` or `wrap`, or else `edit`"
        raise InputError(Problem(message, label, line, "Give exactly one of them."))
    (kind,) = kinds
    when = record.when
    if isinstance(data, Mapping) and isinstance(data.get("when"), bool):
        # YAML has many spellings of a boolean, such as `off`, and Python has one.
        when = [str(data["when"])]

    imports = [*shared_imports, *record.imports]
    edits: list[Edit] = []
    problems = _ProblemCollector()
    with problems.collect():
        target = _target(record.target, label, line_of(data, "target"))
    with problems.collect():
        if kind == "edit":
            code, edits = edit_name(record.target.strip().replace(":", ".")), _edits(record, data, label)
            imports = [_dotted_name(name, "imports", label, line_of(data, "imports")) for name in imports]
        else:
            code = _dotted_name(getattr(record, kind), kind, label, line_of(data, kind))
    with problems.collect():
        # An edit may import a whole module, which a condition cannot.
        for_condition = [name for name in imports if "." in name or kind != "edit"]
        condition = _condition(when, for_condition, label, line_of(data, "when"))
    with problems.collect():
        retires = [_dotted_name(name, "retires", label, line_of(data, "retires")) for name in record.retires]
    problems.raise_if_any()
    return Patch(
        target=target,
        patch=code,
        kind=kind,
        when=condition,
        force=record.force,
        create="yes" if record.create else "no",
        local=record.local,
        imported=record.imported,
        retires=tuple(retires),
        why=record.why or "",
        manifest=label,
        line=line,
        edits=tuple(edits),
        imports=tuple(imports) if edits else (),
    )


def _edits(record: _YamlRecord, data: Any, label: str) -> list[Edit]:
    problems = [
        Problem(f"an edit cannot have `{key}`: it changes the one definition", label, line_of(data, key))
        for key in ("force", "create", "local", "imported", "retires")
        if getattr(record, key)
    ]
    if not record.edit:
        problems.append(Problem("edit: give at least one `old` and `new`", label, line_of(data, "edit")))
    for index, edit in enumerate(record.edit or ()):
        line = line_of(data["edit"], index)
        if Edit(edit.old, "").is_of_parameters != Edit(edit.new, "").is_of_parameters:
            problems.append(Problem("parameters can only be replaced by parameters", label, line))
        for key, text in vars(edit).items():
            try:
                if not fragment_tree(text).body and key == "old":
                    problems.append(Problem("old: is empty", label, line))
            except (SyntaxError, ValueError, RecursionError) as error:
                message = (
                    f"{key}: is neither an expression nor whole statements ({getattr(error, 'msg', error)})"
                )
                problems.append(Problem(message, label, line))
    if problems:
        raise InputError(*problems)
    return [Edit(edit.old, edit.new) for edit in record.edit or ()]


def _mindspeed_patch(key: str, key_line: int | None, data: object, label: str, line: int | None) -> Patch:
    record = from_data(_MindSpeedRecord, data, file=label, line=line)
    problems = _ProblemCollector()
    with problems.collect():
        target = _target(key.strip().strip("'\""), label, key_line)
    with problems.collect():
        code = _dotted_name(record.patch_import, "patch_import", label, line_of(data, "patch_import"))
    with problems.collect():
        condition = _condition(record.condition, record.condition_import, label, line_of(data, "condition"))
    problems.raise_if_any()

    is_wrapper = code.endswith(_WRAPPER_ENDINGS)
    if record.patch_name and record.patch_name.endswith(_WRAPPER_ENDINGS) != is_wrapper:
        message = f"only one of '{record.patch_name}' and '{code}' is named like a wrapper"
        raise InputError(Problem(message, label, line, "Make patch_name the last part of patch_import."))
    return Patch(
        target=target,
        patch=code,
        kind="wrap" if is_wrapper else "replace",
        when=condition,
        force=bool(record.force_patch),
        create="warn",
        manifest=label,
        line=line,
    )


def _target(text: str, label: str, line: int | None) -> str:
    name, bracket, subscripts = text.strip().partition("[")
    target = _dotted_name(name, "target", label, line) + bracket + subscripts
    try:
        split_target(target)
    except ValueError:
        message = f"target: {text[:200]!r} is not a table entry with a literal key"
        raise InputError(
            Problem(message, label, line, "Write it like package.module.TABLE['key'].")
        ) from None
    return target


def _dotted_name(text: str, key: str, label: str, line: int | None) -> str:
    dotted = text.strip().replace(":", ".", 1)
    if not is_dotted_name(dotted):
        message = f"{key}: {text[:200]!r} is not a dotted Python name"
        raise InputError(Problem(message, label, line, "Write it like package.module.name."))
    return dotted


def _condition(texts: list[str], imports: list[str], label: str, line: int | None) -> Condition | None:
    if not texts:
        return None
    try:
        return parse_condition(texts, imports)
    except InputError as error:
        located = [Problem(problem.message, label, line, problem.fix) for problem in error.problems]
        raise InputError(*located) from None


def _as_record(patch: Patch) -> dict[str, object]:
    record: dict[str, object] = {"target": patch.target, patch.kind: patch.patch}
    if patch.when:
        record["when"] = patch.when.text
        record["imports"] = list(patch.when.imports)
    if patch.edits:
        record["edit"] = [dict(vars(edit)) for edit in patch.edits]
        record["imports"] = list(patch.imports)
    record["force"] = patch.force
    record["create"] = patch.create == "yes" or (patch.create == "warn" and patch.traits.replaces)
    record["local"] = patch.local
    record["imported"] = patch.imported
    record["retires"] = list(patch.retires)
    record["why"] = patch.why
    return {key: value for key, value in record.items() if value}
