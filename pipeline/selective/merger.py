"""A merge that never loses: commutative, associative and idempotent."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from .selection import Selection, SelectionEntry

T = TypeVar("T")


def merge(selections: Iterable[Selection]) -> Selection:
    """Return the selection that keeps whatever any of these keeps."""
    parts = list(selections)
    return Selection(
        operators=_merge_operators(parts),
        include_all_operators=any(part.include_all_operators for part in parts),
        include_all_non_op_selectives=_needs_all_dtypes(parts),
        kernel_metadata=_union_by_key(part.kernel_metadata for part in parts),
        et_kernel_metadata=_merge_kernel_keys(parts),
        custom_classes=_union(part.custom_classes for part in parts),
        build_features=_union(part.build_features for part in parts),
        debug_info=_union(part.debug_info for part in parts),
        delegates=_union(part.delegates for part in parts),
    )


def _union(sets: Iterable[frozenset[str]]) -> frozenset[str]:
    return frozenset().union(*sets)


def _group_by_key(tables: Iterable[Mapping[str, T]]) -> dict[str, list[T]]:
    groups: dict[str, list[T]] = defaultdict(list)
    for table in tables:
        for key, value in table.items():
            groups[key].append(value)
    return {key: groups[key] for key in sorted(groups)}


def _union_by_key(tables: Iterable[Mapping[str, frozenset[str]]]) -> dict[str, frozenset[str]]:
    return {key: _union(sets) for key, sets in _group_by_key(tables).items()}


def _merge_operators(parts: Sequence[Selection]) -> dict[str, SelectionEntry]:
    groups = _group_by_key(part.operators for part in parts)
    merged = {name: _merge_entries(entries) for name, entries in groups.items()}
    together = Selection(operators=merged)
    for name, entry in merged.items():
        family = together.family(name)
        hides_root_family = family is not None and family.is_root_operator and not entry.is_root_operator
        if hides_root_family and not _is_exception_everywhere(name, parts):
            merged[name] = replace(entry, is_root_operator=True)
    return merged


def _merge_entries(entries: Sequence[SelectionEntry]) -> SelectionEntry:
    return SelectionEntry(
        is_root_operator=any(entry.is_root_operator for entry in entries),
        is_used_for_training=any(entry.is_used_for_training for entry in entries),
        include_all_overloads=any(entry.include_all_overloads for entry in entries),
        debug_info=_union(entry.debug_info for entry in entries),
        inputs=_union(entry.inputs for entry in entries),
    )


def _is_exception_everywhere(name: str, parts: Sequence[Selection]) -> bool:
    """Say whether every input that selects an overload's family makes the overload an exception to its roots.

    An overload's own entry hides its family's, so without this a non-root entry would undo another
    input's root family. Families that are not root count too, or the grouping of merges would matter.
    """
    for part in parts:
        family = part.family(name)
        if family is not None and not (family.is_root_operator and name in part.operators):
            return False
    return True


def _needs_all_dtypes(parts: Sequence[Selection]) -> bool:
    """An input with no dtype data must not be held to the dtypes that another input traced."""
    if any(part.include_all_non_op_selectives for part in parts):
        return True
    return any(part.lacks_dtype_data for part in parts) and any(part.kernel_metadata for part in parts)


def _merge_kernel_keys(parts: Sequence[Selection]) -> dict[str, frozenset[str]]:
    """Under `include_all_operators` an operator without keys has all its kernels, so it must get no keys."""
    complete = [part.et_kernel_metadata for part in parts if part.include_all_operators]
    merged = _union_by_key(part.et_kernel_metadata for part in parts)
    return {name: keys for name, keys in merged.items() if all(name in table for table in complete)}
