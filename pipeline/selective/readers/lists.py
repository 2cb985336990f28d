"""Plain lists of operators: YAML or JSON lists, comma lists, and a mapping from operator to dtypes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ...errors import InputError, Problem
from ...files import limits
from ..dtypes import EXECUTORCH, dtype_fix
from ..kernel_keys import DEFAULT, dtype_key
from ..selection import Selection
from .reading import Reading
from .selective_yaml import check_key

_TOKEN = re.compile(r"""(?:#.*|[\s,;"']+)|([^\s,;"'#]+)""")


def read_flat_list(data: list[Any], reading: Reading) -> Selection:
    return reading.roots(reading.listed({"operators": data}, "operators"), exact=False)


def read_comma_list(text: str, reading: Reading) -> Selection:
    """Names between commas, semicolons or white space."""
    names, line = [], 1
    for number, token in enumerate(_TOKEN.finditer(text)):
        if number > 2 * limits.VALUES:
            raise InputError(Problem(f"holds more than the limit of {limits.VALUES:,} values", reading.file))
        if token[1] and reading.is_name(token[1], line):
            names.append(token[1])
        line += token[0].count("\n")
    return reading.roots(names, exact=False)


def read_dtype_table(data: Mapping[Any, Any], reading: Reading) -> Selection:
    """ExecuTorch's `--ops_dict`: dtypes or kernel keys for each operator, and none for all of them."""
    keys = {}
    for name in reading.names(data):
        items = reading.texts(data, name, _check_dtype_or_key) or {DEFAULT}
        keys[name] = frozenset(dtype_key(each) if each in EXECUTORCH else each for each in items)
    if reading.runtime == "libtorch":
        reading.notes.append("gives dtypes by operator, which only ExecuTorch can use; every dtype is kept")
    return reading.roots(keys, et_kernel_metadata=keys)


def _check_dtype_or_key(text: str) -> tuple[str, str] | None:
    if text == DEFAULT or "/" in text:
        return check_key(text)
    return None if text in EXECUTORCH else ("is not a dtype of ExecuTorch", dtype_fix(text))
