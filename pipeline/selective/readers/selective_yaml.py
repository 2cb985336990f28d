"""The selective-build YAML, and the model metadata that it is made from."""

from __future__ import annotations

import re
from dataclasses import replace

from ...files import line_of
from ..dtypes import LIBTORCH, dtype_fix
from ..kernel_keys import is_key
from ..merger import merge
from ..selection import Selection, SelectionEntry
from .fields import ENTRY_KEYS, ParsedMapping, describe
from .input_reader import InputReader

SELECTION_KEYS = (
    "include_all_operators",
    "include_all_non_op_selectives",
    "operators",
    "debug_info",
    "kernel_metadata",
    "et_kernel_metadata",
    "custom_classes",
    "build_features",
)
_METADATA_KEYS = ("root_operators", "traced_operators", "train", "model")


def read_selective(data: ParsedMapping, reader: InputReader) -> Selection:
    """Read torchgen's selective-build format."""
    reader.check_keys(data, SELECTION_KEYS)
    return _read_selection_keys(data, reader)


def read_metadata(data: ParsedMapping, reader: InputReader) -> Selection:
    """Read a model's root and traced operators. With none traced, the roots are a legacy allow list."""
    reader.check_keys(data, (*SELECTION_KEYS, *_METADATA_KEYS))
    traced = reader.names(data, "traced_operators")
    root = SelectionEntry(
        is_used_for_training=reader.flag(data, "train", False),
        include_all_overloads=reader.runtime.has_legacy_allow_lists and not traced,
        inputs=reader.inputs,
    )
    operators = dict.fromkeys(traced, replace(root, is_root_operator=False))
    operators.update(dict.fromkeys(reader.names(data, "root_operators"), root))
    selection = _read_selection_keys(data, reader)
    if reader.runtime.uses_kernel_metadata and not (traced and selection.kernel_metadata):
        selection = replace(selection, include_all_non_op_selectives=True)
    return replace(selection, operators=merge([selection, Selection(operators=operators)]).operators)


def _read_selection_keys(data: ParsedMapping, reader: InputReader) -> Selection:
    tags = reader.mapping(data, "kernel_metadata")
    kernels = reader.mapping(data, "et_kernel_metadata")
    return Selection(
        operators=_read_operators(data, reader),
        include_all_operators=reader.flag(data, "include_all_operators", False),
        include_all_non_op_selectives=reader.flag(data, "include_all_non_op_selectives", False),
        kernel_metadata={str(tag): reader.texts(tags, tag, _check_dtype) for tag in tags},
        et_kernel_metadata={
            name: reader.texts(kernels, name, check_key) for name in reader.name_keys(kernels)
        },
        custom_classes=reader.texts(data, "custom_classes", _check_macro_word),
        build_features=reader.texts(data, "build_features", _check_macro_word),
        debug_info=reader.texts(data, "debug_info"),
    )


def _read_operators(data: ParsedMapping, reader: InputReader) -> dict[str, SelectionEntry]:
    if isinstance(data.get("operators"), list | str):
        return dict.fromkeys(reader.names(data, "operators"), SelectionEntry(inputs=reader.inputs))
    table = reader.mapping(data, "operators")
    operators = {}
    # Most of a file's entries are equal, and sharing them saves time and memory.
    entries: dict[tuple[bool, bool, bool, frozenset[str]], SelectionEntry] = {}
    for name in reader.name_keys(table):
        body = reader.mapping(table, name)
        if body.get("name", name) != name:
            message = f"name: {describe(body['name'])} differs from its key '{name}'"
            reader.complain(line_of(body, "name"), message, "Make them equal, or remove `name`.")
        reader.check_keys(body, ENTRY_KEYS)
        fields = (
            reader.flag(body, "is_root_operator", True),
            reader.flag(body, "is_used_for_training", True),
            reader.flag(body, "include_all_overloads", True),
            reader.texts(body, "debug_info"),
        )
        if fields not in entries:
            entries[fields] = SelectionEntry(*fields, inputs=reader.inputs)
        operators[name] = entries[fields]
    return operators


def check_key(text: str) -> tuple[str, str] | None:
    """Say what is wrong with an ExecuTorch kernel key, and give the fix."""
    if is_key(text):
        return None
    fix = "Write `default`, or a dtype number and a dim order for each tensor, such as v1/6;0,1|6;0,1."
    return "is not a kernel key", fix


def _check_dtype(text: str) -> tuple[str, str] | None:
    if text in LIBTORCH:
        return None
    return "is not a dtype", dtype_fix(text)


def _check_macro_word(text: str) -> tuple[str, str] | None:
    """These become part of a C macro, which has no quoting."""
    if re.fullmatch(r"[\w.:-]+", text, re.ASCII):
        return None
    return "cannot stand in a C++ allow list", "Give one name for each item, of letters, digits and _ . : -"
