"""ExecuTorch's kernel library YAML: a list of `op:` or `func:` entries, each with its kernels."""

from __future__ import annotations

import itertools
import json
import math
from pathlib import Path
from typing import Any, TypeGuard

from ... import files
from ...errors import InputError, Problem
from ..dtypes import EXECUTORCH
from ..kernel_keys import DEFAULT, is_key, make_key
from .fields import FieldReader, ParsedMapping

_MOST_KERNELS = 100_000


def read_kernel_library(path: Path) -> dict[str, list[str]]:
    """Read the kernel keys of each operator in a library, or raise `InputError`."""
    return library_kernels(files.read_yaml(path), files.show(path))


def library_kernels(data: object, file: str) -> dict[str, list[str]]:
    """Give the kernel keys of each operator in a parsed library, or raise `InputError`."""
    reader = FieldReader(file)
    if not is_kernel_library(data):
        fix = "It must be a list of `op:` or `func:` entries."
        raise InputError(Problem("is not a kernel library", reader.file, fix=fix))
    kernels = read_kernels(data, reader)
    if reader.problems:
        raise InputError(*reader.problems)
    return {operator: sorted(keys) for operator, keys in kernels.items()}


def library_entries(data: object) -> dict[str, dict[str, Any]]:
    """Give each operator's entry in a library that `library_kernels` accepts, as plain data."""
    entries = json.loads(json.dumps(data, default=str))
    return {str(_operator_name(entry)): entry for entry in entries}


def is_kernel_library(data: object) -> TypeGuard[list[object]]:
    """Say whether a parsed file is a list with any entry of a kernel library."""
    return isinstance(data, list) and any(_operator_name(entry) for entry in data)


def read_kernels(entries: list[object], reader: FieldReader) -> dict[str, frozenset[str]]:
    """Read the kernel keys of each operator from the entries of a library."""
    kernels: dict[str, frozenset[str]] = {}
    room = _MOST_KERNELS
    for index, entry in enumerate(entries):
        line = files.line_of(entries, index)
        name = _operator_name(entry)
        if name is None or not isinstance(entry, dict):
            reader.complain(line, "this entry of a kernel library has no `op` or `func`", "Add one of them.")
            continue
        if not reader.accept_name(name, line):
            continue
        try:
            keys = _entry_keys(entry, room)
        except ValueError as error:
            fix = "Give each tensor as [type alias, dim order alias], and define both aliases."
            reader.complain(line, f"the kernels of {name} cannot be read: {error}", fix)
            continue
        room -= len(keys)
        kernels[name] = kernels.get(name, frozenset()).union(keys)
    return kernels


def _operator_name(entry: object) -> str | None:
    if not isinstance(entry, dict):
        return None
    schema = entry.get("op") or entry.get("func")
    if not isinstance(schema, str):
        return None
    name = schema.partition("(")[0].strip()
    return name if "::" in name else f"aten::{name}"


def _entry_keys(entry: ParsedMapping, room: int) -> list[str]:
    """An entry with a `dispatch` table, or a kernel without `arg_meta`, takes any call."""
    kernels = entry.get("kernels")
    if not kernels:
        return [DEFAULT]
    if not isinstance(kernels, list) or not all(isinstance(kernel, dict) for kernel in kernels):
        raise ValueError("`kernels` must be a list of mappings")
    keys: list[str] = []
    for kernel in kernels:
        if kernel.get("arg_meta"):
            keys += _specialised_keys(entry, kernel["arg_meta"], room - len(keys))
        else:
            keys.append(DEFAULT)
    return keys


def _specialised_keys(entry: ParsedMapping, arg_meta: object, room: int) -> list[str]:
    """Make one key for each way to choose a dtype for every type alias."""
    if not isinstance(arg_meta, dict) or not all(map(_is_pair, arg_meta.values())):
        raise ValueError("`arg_meta` must give a pair for each tensor")
    pairs = [(str(type_alias), str(order_alias)) for type_alias, order_alias in arg_meta.values()]
    dtypes = {type_alias: _alias_values(entry, "type_alias", type_alias) for type_alias, _ in pairs}
    tensors = [(type_alias, _alias_values(entry, "dim_order_alias", order)) for type_alias, order in pairs]
    for dtype in itertools.chain(*dtypes.values()):
        if dtype not in EXECUTORCH:
            raise ValueError(f"'{dtype}' is not a dtype")
    if math.prod(map(len, dtypes.values())) * len(tensors) > room:
        raise ValueError(f"the library expands to more than the limit of {_MOST_KERNELS:,} kernels")
    keys = []
    for choice in itertools.product(*dtypes.values()):
        chosen = dict(zip(dtypes, choice, strict=True))
        keys.append(make_key((chosen[type_alias], order) for type_alias, order in tensors))
    if not all(map(is_key, keys)):
        raise ValueError("a dim order must be a list of whole numbers")
    return keys


def _is_pair(value: object) -> bool:
    return isinstance(value, list) and len(value) == 2


def _alias_values(entry: ParsedMapping, table: str, alias: str) -> list[Any]:
    aliases = entry.get(table)
    if not isinstance(aliases, dict) or aliases.get(alias) is None:
        raise ValueError(f"`{table}` does not define '{alias}'")
    value = aliases[alias]
    return value if isinstance(value, list) else [value]
