"""The selective-build YAML, and the model metadata that it is made from."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import chain, repeat
from typing import Any

from ...files import line_of
from ..dtypes import LIBTORCH, dtype_fix
from ..kernel_keys import is_key
from ..merging import merge
from ..selection import Entry, Selection
from .reading import ENTRY_KEYS, FLAGS, Reading, describe

SELECTION_KEYS = (
    *("include_all_operators", "include_all_non_op_selectives", "operators", "debug_info"),
    *("kernel_metadata", "et_kernel_metadata", "custom_classes", "build_features"),
)
METADATA_KEYS = ("root_operators", "traced_operators", "train", "model")
_KEYS_UNUSED = (
    "has `et_kernel_metadata`, which libtorch does not use, so it is merged but not checked. "
    "For an ExecuTorch build, set `runtime: executorch`"
)
_NO_BODY: dict[Any, Any] = {}


def read_selective(data: Mapping[Any, Any], reading: Reading) -> Selection:
    reading.known_keys(data, SELECTION_KEYS)
    return _selection(data, reading)


def read_metadata(data: Mapping[Any, Any], reading: Reading) -> Selection:
    """Without traced operators the roots are a static list, which means every overload."""
    reading.known_keys(data, (*SELECTION_KEYS, *METADATA_KEYS))
    traced, training = reading.listed(data, "traced_operators"), reading.flag(data, "train", False)
    static = not traced and reading.runtime == "libtorch"
    root = Entry(True, training, static, inputs=reading.inputs)
    operators = dict.fromkeys(traced, replace(root, is_root_operator=False))
    operators.update(dict.fromkeys(reading.listed(data, "root_operators"), root))
    rest = _selection(data, reading)
    all_dtypes = reading.runtime == "libtorch" and (static or not rest.kernel_metadata)
    return replace(
        rest,
        operators=merge([rest, Selection(operators=operators)]).operators,
        include_all_non_op_selectives=rest.include_all_non_op_selectives or all_dtypes,
    )


def _selection(data: Mapping[Any, Any], reading: Reading) -> Selection:
    tags, kernels = reading.mapping(data, "kernel_metadata"), reading.mapping(data, "et_kernel_metadata")
    if kernels and reading.runtime == "libtorch":
        reading.notes.append(_KEYS_UNUSED)
    return Selection(
        operators=_operators(data, reading),
        include_all_operators=reading.flag(data, "include_all_operators", False),
        include_all_non_op_selectives=reading.flag(data, "include_all_non_op_selectives", False),
        kernel_metadata={str(tag): reading.texts(tags, tag, _check_dtype) for tag in tags},
        et_kernel_metadata={name: reading.texts(kernels, name, check_key) for name in reading.names(kernels)},
        custom_classes=reading.texts(data, "custom_classes", _check_macro_word),
        build_features=reading.texts(data, "build_features", _check_macro_word),
        debug_info=reading.texts(data, "debug_info"),
    )


def _operators(data: Mapping[Any, Any], reading: Reading) -> dict[str, Entry]:
    if isinstance(data.get("operators"), list | str):
        return dict.fromkeys(reading.listed(data, "operators"), Entry(inputs=reading.inputs))
    table = reading.mapping(data, "operators")
    names = list(reading.names(table))
    bodies = list(map(table.__getitem__, names))
    if not all(map(isinstance, bodies, repeat(dict))):
        bodies = [reading.mapping(table, name) or _NO_BODY for name in names]
    if list(map(dict.get, bodies, repeat("name"), names)) != names:
        for name, body in zip(names, bodies, strict=True):
            _check_name(name, body, reading)
    # Entries with the same text are one object, from an alias or from the fast reader: each is read once.
    identities = list(map(id, bodies))
    distinct = dict(zip(identities, bodies, strict=True))
    read = _plain_entries(distinct.values(), reading) or [_entry(body, reading) for body in distinct.values()]
    entries = dict(zip(distinct, read, strict=True))
    return dict(zip(names, map(entries.__getitem__, identities), strict=True))


def _plain_entries(bodies: Collection[dict[Any, Any]], reading: Reading) -> list[Entry] | None:
    """What `_entry` gives for each, at a tenth of the cost; `None` if any of them needs a closer look."""
    flags = [list(map(dict.get, bodies, repeat(key), repeat(True))) for key in FLAGS]
    lists: list[Any] = list(map(dict.get, bodies, repeat("debug_info"), repeat([])))
    if (
        set().union(*bodies).difference(ENTRY_KEYS)
        or set(map(type, chain(*flags))) - {bool}
        or set(map(type, lists)) - {list}
        or set(map(type, chain(*lists))) - {str}
    ):
        return None
    rows = list(zip(*flags, map(frozenset, lists), repeat(reading.inputs)))
    entries = {row: Entry(*row) for row in set(rows)}
    return list(map(entries.__getitem__, rows))


def _check_name(name: str, body: Mapping[Any, Any], reading: Reading) -> None:
    if body.get("name", name) != name:
        message = f"name: {describe(body['name'])} differs from its key '{name}'"
        reading.complain(line_of(body, "name"), message, "Make them equal, or remove `name`.")


def _entry(body: Mapping[Any, Any], reading: Reading) -> Entry:
    reading.known_keys(body, ENTRY_KEYS)
    root, training, all_overloads = (reading.flag(body, key, True) for key in FLAGS)
    return Entry(root, training, all_overloads, reading.texts(body, "debug_info"), reading.inputs)


def _check_dtype(text: str) -> tuple[str, str] | None:
    return None if text in LIBTORCH else ("is not a dtype", dtype_fix(text))


@functools.lru_cache(maxsize=2**12)
def check_key(text: str) -> tuple[str, str] | None:
    fix = "Write `default`, or a dtype number and a dim order for each tensor, such as v1/6;0,1|6;0,1."
    return None if is_key(text) else ("is not a kernel key", fix)


def _check_macro_word(text: str) -> tuple[str, str] | None:
    """These become part of a C macro, which has no quoting."""
    if re.fullmatch(r"[\w.:-]+", text, re.ASCII):
        return None
    return "cannot stand in a C++ allow list", "Give one name for each item, of letters, digits and _ . : -"
