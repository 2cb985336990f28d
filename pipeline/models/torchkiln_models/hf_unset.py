"""Values for the settings that a config's defaults leave open, and that its model cannot do without."""

from __future__ import annotations

import re
from typing import Any

from transformers import PreTrainedConfig

from .hf_config import parts_of, setting_of

_PLACEHOLDER = re.compile(r"(image|video|audio)_token_(id|index)")
_USUAL: dict[str, object] = {
    r"(moe_)?(num|n)_(local_|routed_)?experts": 8,
    r"num_experts_per_tok|top_k_experts": 2,
    r"n_shared_experts|n_group|topk_group": 1,
    r"moe_intermediate_size": 128,
    r"vocab_size": 512,
    r"indexer_n_heads|indexer_compress_ratio": 4,
    r"indexer_kv_heads|pad_token_id": 1,
    r"indexer_budget": 8,
    r"vocabulary_map": {"<image>": 511},
    r"sliding_window|prediction_length": 8,
}


def fill_unset(config: PreTrainedConfig) -> bool:
    """Give a value to each setting that is `None` and has a usual one. Say if there was any."""
    was_filled = False
    for part in parts_of(config):
        values = vars(part)
        for name in [name for name, value in values.items() if value is None]:
            values[name] = _usual(name, values)
            was_filled |= values[name] is not None
    return was_filled


def name_placeholders(config: PreTrainedConfig) -> None:
    """Give a token to each medium that has none. A tokenizer would, and ordinary inputs never hold it."""
    values = vars(config)
    unset = [name for name in values if _PLACEHOLDER.fullmatch(name) and values[name] is None]
    size = setting_of(config, "vocab_size")
    if size is not None:
        values.update({name: size - place for place, name in enumerate(unset, 1)})


def _usual(name: str, values: dict[str, Any]) -> object:
    heads, hidden = values.get("num_attention_heads"), values.get("hidden_size")
    layers = values.get("num_hidden_layers")
    if name == "num_key_value_heads":
        return heads
    if name.endswith("_head_dim"):
        return values.get("head_dim")
    if name == "head_dim" and type(heads) is type(hidden) is int:
        return hidden // heads
    if name == "layer_types" and type(layers) is int:
        kinds = ["conv", "full_attention"] if "conv_bias" in values else ["full_attention"]
        return (kinds * layers)[:layers]
    if name == "mlp_layer_types" and type(layers) is int:
        return ["dense", *["sparse"] * (layers - 1)]
    if name.startswith("default_") and (choices := values.get(f"{name.removeprefix('default_')}s")):
        return choices[0]
    return next((value for pattern, value in _USUAL.items() if re.fullmatch(pattern, name)), None)
