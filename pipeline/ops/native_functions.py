"""The kernels that torch's own devices have, from the `native_functions.yaml` of the installed torchgen."""

from __future__ import annotations

from typing import Any

CORE_ATEN = "core_aten"
_DISPATCH_KEYS = {"mps": "MPS", "cuda": "CUDA"}
BUILT_IN_BACKENDS = (*_DISPATCH_KEYS, CORE_ATEN)

# Torch asks a plug-in's device for these. For its own devices it has branches in C++, to code of their own.
_PLUG_IN_HOOKS = (
    "_copy_from",
    "_copy_from_and_resize",
    "convolution_overrideable",
    "convolution_backward_overrideable",
    "native_dropout",
    "native_dropout_backward",
    "_thnn_fused_lstm_cell",
    "_thnn_fused_lstm_cell_backward_impl",
    "_thnn_fused_gru_cell",
    "_thnn_fused_gru_cell_backward",
    "_native_multi_head_attention",
    "_transformer_encoder_layer_fwd",
    "_fused_rms_norm_backward",
)

_Function = dict[str, Any]


def built_in_kernels(functions: list[_Function], backend: str) -> list[str]:
    """Name the overloads that one of `BUILT_IN_BACKENDS` has."""
    if backend == CORE_ATEN:
        return [f"aten::{_name(function)}" for function in functions if "core" in _tags(function)]
    key = _DISPATCH_KEYS[backend]
    names = {_name(function) for function in functions if key in _keys(function)}
    names |= {_name(function) for function in functions if function.get("structured_delegate") in names}
    names |= {_name(function) for function in functions} & set(_PLUG_IN_HOOKS)
    return [f"aten::{name}" for name in sorted(names)]


def _name(function: _Function) -> str:
    return str(function["func"]).partition("(")[0]


def _tags(function: _Function) -> list[str]:
    tags = function.get("tags", [])
    return tags if isinstance(tags, list) else [tags]


def _keys(function: _Function) -> set[str]:
    keys = {key.strip() for joined in function.get("dispatch") or () for key in joined.split(",")}
    # Torchgen writes the kernels of a ufunc.
    if "ufunc_inner_loop" in function:
        keys |= {"CPU", "CUDA"}
    return keys
