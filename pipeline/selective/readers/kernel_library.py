"""ExecuTorch's kernel library YAML: a list of `op:` or `func:` entries, each with its kernels."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ... import files
from ...errors import InputError, Problem
from ..dtypes import EXECUTORCH
from ..kernel_keys import DEFAULT, is_key, make_key
from .reading import Reading

_MOST_KERNELS = 100_000


def read_kernel_library(path: Path) -> dict[str, list[str]]:
    """The kernel keys of each operator in a library."""
    name = files.show(path)
    data = files.read_yaml(path)
    if not is_kernel_library(data):
        raise InputError(
            Problem("is not a kernel library", name, fix="It must be a list of `op:` or `func:` entries.")
        )
    reading = Reading(name, name, "executorch")
    kernels = read_kernels(data, reading)
    if reading.problems:
        raise InputError(*reading.problems)
    return {operator: sorted(keys) for operator, keys in kernels.items()}


def is_kernel_library(data: Any) -> bool:
    return isinstance(data, list) and any(_operator(entry) for entry in data)


def read_kernels(data: list[Any], reading: Reading) -> dict[str, frozenset[str]]:
    kernels: dict[str, frozenset[str]] = {}
    room = _MOST_KERNELS
    for index, entry in enumerate(data):
        line = files.line_of(data, index)
        if (name := _operator(entry)) is None:
            reading.complain(line, "this entry of a kernel library has no `op` or `func`", "Add one of them.")
        elif reading.is_name(name, line):
            try:
                keys = _keys(entry, room)
            except ValueError as error:
                fix = "Give each tensor as [type alias, dim order alias], and define both aliases."
                reading.complain(line, f"the kernels of {name} cannot be read: {error}", fix)
            else:
                room -= len(keys)
                kernels[name] = kernels.get(name, frozenset()).union(keys)
    return kernels


def _operator(entry: Any) -> str | None:
    schema = entry.get("op") or entry.get("func") if isinstance(entry, dict) else None
    if not isinstance(schema, str):
        return None
    name = schema.partition("(")[0].strip()
    return name if "::" in name else f"aten::{name}"


def _keys(entry: Mapping[str, Any], room: int) -> list[str]:
    """An entry with a `dispatch` table, or a kernel without `arg_meta`, takes any call."""
    kernels = entry.get("kernels") or [{}]
    if not isinstance(kernels, list) or not all(isinstance(kernel, dict) for kernel in kernels):
        raise ValueError("`kernels` must be a list of mappings")
    keys: list[str] = []
    for kernel in kernels:
        keys += (
            _specialised(entry, kernel["arg_meta"], room - len(keys)) if kernel.get("arg_meta") else [DEFAULT]
        )
    return keys


def _specialised(entry: Mapping[str, Any], arg_meta: Any, room: int) -> list[str]:
    """One key for each way to choose a dtype for every type alias."""
    tensors = list(arg_meta.values()) if isinstance(arg_meta, dict) else []
    if not tensors or not all(isinstance(each, list) and len(each) == 2 for each in tensors):
        raise ValueError("`arg_meta` must give a pair for each tensor")
    dtypes = {str(alias): _alias(entry, "type_alias", alias) for alias, _ in tensors}
    orders = [(str(alias), _alias(entry, "dim_order_alias", order)) for alias, order in tensors]
    if unknown := [each for choices in dtypes.values() for each in choices if each not in EXECUTORCH]:
        raise ValueError(f"'{unknown[0]}' is not a dtype")
    if math.prod(map(len, dtypes.values())) * len(orders) > room:
        raise ValueError(f"the library expands to more than the limit of {_MOST_KERNELS:,} kernels")
    choices = (dict(zip(dtypes, each, strict=True)) for each in itertools.product(*dtypes.values()))
    keys = [make_key((choice[alias], order) for alias, order in orders) for choice in choices]
    if not all(map(is_key, keys)):
        raise ValueError("a dim order must be a list of whole numbers")
    return keys


def _alias(entry: Mapping[str, Any], table: str, alias: Any) -> list[Any]:
    aliases = entry.get(table)
    value = aliases.get(str(alias)) if isinstance(aliases, dict) else None
    if value is None:
        raise ValueError(f"`{table}` does not define '{alias}'")
    return value if isinstance(value, list) else [value]
