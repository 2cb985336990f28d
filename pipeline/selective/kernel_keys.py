"""ExecuTorch's kernel keys: `default`, or `v1/` and a `dtype number;dim order` for each tensor."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Sequence

from .dtypes import EXECUTORCH

DEFAULT = "default"

_TENSOR = r"\d\d?;(?:\d+(?:,\d+)*)?"
_KEY = re.compile(rf"v\d+(?:/{_TENSOR}(?:\|{_TENSOR})*|/)", re.ASCII)


def make_key(tensors: Iterable[tuple[str, Iterable[int]]]) -> str:
    """Make the key of a call, from the dtype and dim order of each tensor."""
    parts = (f"{EXECUTORCH.index(dtype)};{','.join(map(str, order))}" for dtype, order in tensors)
    return "v1/" + "|".join(parts)


def dtype_key(dtype: str) -> str:
    """Make a key that names a dtype alone, as ExecuTorch's `--ops_dict` writes it."""
    return make_key([(dtype, ())])


@functools.lru_cache(maxsize=2**12)
def is_key(text: str) -> bool:
    """Say whether text is a kernel key whose dtypes all exist."""
    if text == DEFAULT:
        return True
    return bool(_KEY.fullmatch(text)) and all(number < len(EXECUTORCH) for number in _dtype_numbers(text))


def key_dtypes(key: str) -> set[str]:
    """Return the dtypes that a key names. `default` names none."""
    return {EXECUTORCH[number] for number in _dtype_numbers(key)}


def covering(wanted: str, available: Sequence[str]) -> list[str]:
    """Choose the kernels that serve one key. `default` stands for any call, so it needs them all."""
    if wanted == DEFAULT:
        return list(available)
    for key in available:
        if key != DEFAULT and _tensors(key) == _tensors(wanted):
            return [key]
    return [key for key in available if key == DEFAULT]


def _tensors(key: str) -> str:
    return key.partition("/")[2]


def _dtype_numbers(key: str) -> list[int]:
    return [int(tensor.partition(";")[0]) for tensor in _tensors(key).split("|") if tensor]
