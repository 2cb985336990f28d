"""A variant's file, with the variants that it extends merged in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ... import files
from ...errors import InputError, Problem, suggest
from ...schema import check_partial, field_types
from ...stages import Variant
from . import documents
from .schema import Config


@dataclass(kw_only=True)
class _VariantFile(Variant):
    extends: list[str] = field(default_factory=list)


def load_variant(path: Path, name: str, folders: Sequence[Path]) -> dict[str, Any]:
    """Read a variant over those that it extends.

    Mappings merge, and lists other than the command append. An ancestor that is reached twice counts once.
    """
    layers: dict[Path, dict[str, Any]] = {}
    _collect(path, [folder / "variant" for folder in folders], (), layers)
    merged: dict[str, Any] = {}
    for file, layer in layers.items():
        merged = _merge(merged, layer, file)
        if isinstance(layer.get("model"), dict) and "command" in layer["model"]:
            merged["model"]["command"] = layer["model"]["command"]
    model = merged["model"] if isinstance(merged.get("model"), dict) else {}
    for holder in (merged, model):
        for key, value in holder.items():
            # Two options of a command line may well have the same value.
            if isinstance(value, list) and key not in ("patcher_argv", "command"):
                holder[key] = list(dict.fromkeys(value))
    if model.get("args") and "factory" not in model:
        fix = "Name the function, or write `factory: null` if it is given later."
        raise InputError(Problem("model.args is set, but model.factory is not", files.show(path), fix=fix))
    return {**merged, "name": layers[path].get("name", name)}


def written_values(conf: Path, name: str) -> dict[str, Any]:
    """Read a project's variant as its files have it now, unresolved; nothing if it has no such file."""
    path = documents.find(conf / "variant", name)
    if path is None:
        return {}
    return load_variant(path, name, [conf, documents.BUILTIN_CONF])


def _collect(
    path: Path, folders: list[Path], chain: tuple[Path, ...], layers: dict[Path, dict[str, Any]]
) -> None:
    if path in layers:
        return
    data = documents.read(path).data
    where = files.show(path), files.line_of(data, "extends")
    if path in chain or len(chain) > files.limits.NESTING:
        circle = " -> ".join(file.stem for file in (*chain, path)[-10:])
        raise InputError(Problem(f"extends: these variants extend each other without end: {circle}", *where))
    _refuse_misplaced_keys(data, where[0])
    layer = check_partial(_VariantFile, data, file=where[0])
    parents = layer.pop("extends", [])
    if isinstance(parents, str):
        parents = [parents]
    for parent in parents:
        # A project's variant may extend the built-in one whose name it takes.
        candidates = [documents.find(folder, parent) for folder in folders]
        found = [file for file in candidates if file is not None and file != path]
        if not found:
            known = {name for folder in folders for name in documents.names_in(folder)} - {path.stem}
            raise InputError(
                Problem(f"extends: there is no other variant '{parent}'", *where, suggest(parent, known))
            )
        _collect(found[0], folders, (*chain, path), layers)
    layers[path] = layer


def _refuse_misplaced_keys(data: files.LocatedDict, name: str) -> None:
    top_level = [*field_types(Config), *documents.groups_in(documents.BUILTIN_CONF)]
    fixes = dict.fromkeys(top_level, "Set it in conf/config.yaml or on the command line.")
    fixes["variant"] = "Write its keys at the top of the file, which needs no header."
    fixes["defaults"] = "Build on other variants with `extends: [NAME]`."
    misplaced = [key for key in data if key in fixes]
    if misplaced:
        raise InputError(
            *(
                Problem(f"'{key}' is no key of a variant", name, files.line_of(data, key), fixes[key])
                for key in misplaced
            )
        )


def _merge(base: Any, layer: Any, file: Path) -> Any:
    if isinstance(base, dict) and isinstance(layer, dict):
        return {**base, **{key: _merge(base.get(key), value, file) for key, value in layer.items()}}
    for whole, other in ((base, layer), (layer, base)):
        if isinstance(whole, str) and "${" in whole and isinstance(other, list | dict):
            fix = "Write the entries out, or interpolate them one by one."
            raise InputError(
                Problem(f"extends: nothing can be merged with '{whole}'", files.show(file), fix=fix)
            )
    if isinstance(base, list) and isinstance(layer, list):
        return base + layer
    return layer
