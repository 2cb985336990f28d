"""A merge that never loses: commutative, associative and idempotent."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import TypeVar

from .selection import Entry, Selection

T = TypeVar("T")


def merge(selections: Iterable[Selection]) -> Selection:
    """The selection that keeps whatever any of these keeps."""
    parts = list(selections)
    return Selection(
        operators=_operators(parts),
        include_all_operators=_any(parts, "include_all_operators"),
        include_all_non_op_selectives=_needs_all_dtypes(parts),
        kernel_metadata=_union_by_key(each.kernel_metadata for each in parts),
        et_kernel_metadata=_kernel_keys(parts),
        custom_classes=_union(parts, "custom_classes"),
        build_features=_union(parts, "build_features"),
        debug_info=_union(parts, "debug_info"),
        delegates=_union(parts, "delegates"),
    )


def _any(items: Iterable[object], attribute: str) -> bool:
    return any(map(attrgetter(attribute), items))


def _union(items: Iterable[object], attribute: str) -> frozenset[str]:
    return frozenset().union(*map(attrgetter(attribute), items))


def _group(tables: Iterable[Mapping[str, T]]) -> dict[str, list[T]]:
    groups: dict[str, list[T]] = defaultdict(list)
    for table in tables:
        for key, value in table.items():
            groups[key].append(value)
    return {key: groups[key] for key in sorted(groups)}


def _union_by_key(tables: Iterable[Mapping[str, frozenset[str]]]) -> dict[str, frozenset[str]]:
    return {key: frozenset().union(*values) for key, values in _group(tables).items()}


def _operators(parts: Sequence[Selection]) -> dict[str, Entry]:
    merged = {name: _entry(entries) for name, entries in _group(each.operators for each in parts).items()}
    together = Selection(operators=merged)
    for name, entry in merged.items():
        family = together.family(name)
        if family and family.is_root_operator and not entry.is_root_operator and not _exempt(name, parts):
            merged[name] = replace(entry, is_root_operator=True)
    return merged


def _entry(entries: Sequence[Entry]) -> Entry:
    return Entry(
        _any(entries, "is_root_operator"),
        _any(entries, "is_used_for_training"),
        _any(entries, "include_all_overloads"),
        _union(entries, "debug_info"),
        _union(entries, "inputs"),
    )


def _exempt(name: str, parts: Sequence[Selection]) -> bool:
    """Whether every input that selects an overload's family makes this overload an exception to its roots.

    An overload's own entry hides its family's, so without this a non-root entry would undo another
    input's root family. Families that are not root count too, or the grouping of merges would matter.
    """
    for part in parts:
        if (family := part.family(name)) and not (family.is_root_operator and name in part.operators):
            return False
    return True


def _needs_all_dtypes(parts: Sequence[Selection]) -> bool:
    """An input with no dtype data must not be held to the dtypes that another input traced."""
    mixed = _any(parts, "lacks_dtype_data") and _any(parts, "kernel_metadata")
    return mixed or _any(parts, "include_all_non_op_selectives")


def _kernel_keys(parts: Sequence[Selection]) -> dict[str, frozenset[str]]:
    """Under `include_all_operators` an operator without keys has all its kernels, so it must get no keys."""
    complete = [each.et_kernel_metadata for each in parts if each.include_all_operators]
    merged = _union_by_key(each.et_kernel_metadata for each in parts)
    return {name: keys for name, keys in merged.items() if all(name in table for table in complete)}
