"""Plain lists of operators: YAML or JSON lists, comma lists, and a mapping from operator to dtypes."""

from __future__ import annotations

import re

from ...errors import InputError, Problem
from ...files import limits
from ..dtypes import EXECUTORCH, dtype_fix
from ..kernel_keys import DEFAULT, dtype_key
from ..selection import Selection
from .fields import ParsedMapping
from .input_reader import InputReader
from .selective_yaml import check_key

_TOKEN = re.compile(r"""(?:#.*|[\s,;"']+)|(?P<name>[^\s,;"'#]+)""")


def read_flat_list(data: list[object], reader: InputReader) -> Selection:
    """Read a YAML or JSON list of names."""
    names = reader.names({"operators": data}, "operators")
    return reader.select_roots(names, all_overloads=reader.runtime.has_legacy_allow_lists)


def read_comma_list(text: str, reader: InputReader) -> Selection:
    """Read names between commas, semicolons or white space."""
    names = []
    line = 1
    for number, token in enumerate(_TOKEN.finditer(text)):
        if number > 2 * limits.VALUES:
            raise InputError(Problem(f"holds more than the limit of {limits.VALUES:,} values", reader.file))
        if token["name"] and reader.accept_name(token["name"], line):
            names.append(token["name"])
        line += token[0].count("\n")
    return reader.select_roots(names, all_overloads=reader.runtime.has_legacy_allow_lists)


def read_dtype_table(data: ParsedMapping, reader: InputReader) -> Selection:
    """Read ExecuTorch's `--ops_dict`: dtypes or kernel keys for each operator, and none for all of them."""
    kernel_keys = {}
    for name in reader.name_keys(data):
        items = reader.texts(data, name, _check_dtype_or_key) or {DEFAULT}
        kernel_keys[name] = frozenset(map(_as_kernel_key, items))
    return reader.select_kernels(kernel_keys)


def _as_kernel_key(text: str) -> str:
    return dtype_key(text) if text in EXECUTORCH else text


def _check_dtype_or_key(text: str) -> tuple[str, str] | None:
    if text == DEFAULT or "/" in text:
        return check_key(text)
    if text in EXECUTORCH:
        return None
    return "is not a dtype of ExecuTorch", dtype_fix(text)
