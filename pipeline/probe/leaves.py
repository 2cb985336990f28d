"""Take any Python value apart into the tensors and plain values that it holds."""

from __future__ import annotations

import collections
import contextlib
import enum
import logging
import sys
import types
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from typing import Any

import torch

_PLAIN: tuple[type[Any], ...] = (bool, int, float, complex, str, bytes)
_NAMED_BY_REPR = (enum.Enum, torch.dtype, torch.device, torch.layout, torch.memory_format, range)
_CODE: tuple[type[Any], ...] = (
    types.ModuleType,
    types.FunctionType,
    types.BuiltinFunctionType,
    types.MethodType,
    torch.nn.Module,
)
_DEEPEST = 40
_LONG_LIST = 64


@dataclass(frozen=True)
class Opaque:
    """Something whose contents cannot be read."""

    kind: str
    """The name of its class."""
    is_code: bool = False


Leaf = torch.Tensor | bool | int | float | complex | str | bytes | Opaque


def leaves(value: object, name: str) -> Iterator[tuple[str, Leaf]]:
    """Yield each leaf of a value with its path, such as `output.past_key_values.layers[0].keys`.

    An array becomes a tensor. `None`, classes and loggers are no results, and yield nothing.
    """
    return _Walk().leaves(value, name)


def tensors_in(value: object, name: str) -> Iterator[tuple[str, torch.Tensor]]:
    """Yield the leaves that are tensors."""
    for path, leaf in leaves(value, name):
        if isinstance(leaf, torch.Tensor):
            yield path, leaf


class _Walk:
    def __init__(self) -> None:
        self._ancestors: set[int] = set()
        self._opened: dict[int, object] = {}
        """Objects may form any graph, so each is opened once. They are held, so that no `id` comes again."""

    def leaves(self, value: object, name: str) -> Iterator[tuple[str, Leaf]]:
        if value is None or isinstance(value, type | logging.Logger) or id(value) in self._ancestors:
            return
        leaf = _as_leaf(value)
        if leaf is not None:
            yield name, leaf
            return
        parts = None
        if len(self._ancestors) < _DEEPEST:
            # An object may refuse to be read in any way.
            with contextlib.suppress(Exception):
                parts = self._parts(value)
        if parts is None:
            yield name, Opaque(type(value).__name__)
            return
        self._ancestors.add(id(value))
        for suffix, part in parts:
            yield from self.leaves(part, name + suffix)
        self._ancestors.remove(id(value))

    def _parts(self, value: Any) -> list[tuple[str, object]]:
        """List what a value holds, each with what it adds to the path."""
        if _is_numpy(value):
            return [("", _from_numpy(value))]
        if isinstance(value, Mapping):
            return _entries(value)
        if isinstance(value, tuple | list | collections.deque):
            return _items(value)
        if isinstance(value, Set):
            return [("", _set_text(value))]
        if isinstance(value, bytearray | memoryview):
            return [("", bytes(value))]
        if id(value) in self._opened:
            return []
        self._opened[id(value)] = value
        attributes = _attributes(value)
        if attributes and _keeps_all_in_attributes(type(value)):
            return attributes
        return _pickled_state(value)


def _as_leaf(value: object) -> Leaf | None:
    if isinstance(value, torch.Tensor):
        return value
    if isinstance(value, _NAMED_BY_REPR):
        return repr(value)
    for kind in _PLAIN:
        if isinstance(value, kind):
            plain: Leaf = kind(value)
            return plain
    if isinstance(value, _CODE):
        return Opaque(type(value).__name__, is_code=True)
    return None


def _is_numpy(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.ndarray | numpy.generic)


def _from_numpy(array: Any) -> object:
    try:
        return torch.from_numpy(sys.modules["numpy"].array(array, order="C"))
    except (TypeError, ValueError):
        # Text, objects, dates or records.
        return array.tolist()


def _entries(mapping: Mapping[object, object]) -> list[tuple[str, object]]:
    entries = []
    for position, (key, item) in enumerate(mapping.items()):
        if _has_stable_text(key):
            entries.append((f".{key}", item))
        else:
            entries.append((f".values()[{position}]", item))
    return entries


def _items(sequence: Iterable[Any]) -> list[tuple[str, object]]:
    items = list(sequence)
    if len(items) >= _LONG_LIST and set(map(type, items)) == {int} and max(map(abs, items)) < 2**63:
        return [("", torch.tensor(items, device="cpu"))]
    return [(f"[{index}]", item) for index, item in enumerate(items)]


def _set_text(members: Set[object]) -> str:
    if not all(map(_has_stable_text, members)):
        raise TypeError("the members have no order")
    return "{" + ", ".join(sorted(map(repr, members))) + "}"


def _has_stable_text(value: object) -> bool:
    """Say whether a value reads the same in every process, as one that shows its address does not."""
    if isinstance(value, tuple):
        return all(map(_has_stable_text, value))
    return value is None or isinstance(value, _PLAIN + _NAMED_BY_REPR)


def _attributes(value: object) -> list[tuple[str, object]]:
    found = dict(getattr(value, "__dict__", {}))
    for kind in type(value).__mro__:
        if "__slots__" not in vars(kind):
            continue
        for name, member in vars(kind).items():
            if isinstance(member, types.MemberDescriptorType) and hasattr(value, name):
                found[name] = getattr(value, name)
    return [(f".{name}", item) for name, item in found.items()]


def _keeps_all_in_attributes(kind: type) -> bool:
    """Say whether no base is written in C, where it could keep more."""
    bases = [base for base in kind.__mro__ if base not in (object, types.SimpleNamespace)]
    return not any(isinstance(vars(base).get("__new__"), types.BuiltinFunctionType) for base in bases)


def _pickled_state(value: object) -> list[tuple[str, object]]:
    """Ask an object what it would be rebuilt from, which is how one written in C shows its contents."""
    reduced = value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return [("", reduced)]
    _, arguments, state, items, entries = (*reduced, None, None, None)[:5]
    return [(".args", arguments), ("", state), ("", list(items or ())), ("", dict(entries or ()))]
