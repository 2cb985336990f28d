"""Shorten the stacks of a transformers config, and keep each kind of layer."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

import torch
from transformers import PreTrainedConfig

from .hf_config import parts_of
from .hf_widths import Setting

_DEPTH = re.compile(r"(\w+coder_)?(num_|n_)?(hidden_|encoder_|decoder_)?layers?|depth")
_PLACES = re.compile(r"(index|indexes|indices|idxs?|layer_ids|layers?|blocks)$")
_MOST_KINDS = 4
"""A list with more values than this holds a measure for each layer, and not its kind."""


def shorten(config: PreTrainedConfig, layers: int, fixed: Collection[Setting]) -> bool:
    """Cut each stack to `layers`, or to as many as hold each kind that it declares. Say if any was cut."""
    was_cut = False
    for number, part in enumerate(parts_of(config)):
        values = vars(part)
        changes: dict[str, Any] = {}
        for name, value in values.items():
            if (number, name) in fixed:
                continue
            if _DEPTH.fullmatch(name) and type(value) is int and value > layers:
                changes |= _shortened(values, name, layers)
            elif name == "depths" and isinstance(value, list | tuple):
                changes[name] = type(value)(min(depth, layers) for depth in value)
        was_cut |= any(values[name] != value for name, value in changes.items())
        values.update(changes)
    return was_cut


def _shortened(values: dict[str, Any], key: str, layers: int) -> dict[str, Any]:
    depth = values[key]
    lists = {name: value for name, value in values.items() if isinstance(value, list | tuple) and value}
    per_layer = {name: value for name, value in lists.items() if len(value) == depth}
    places = {
        name: value
        for name, value in lists.items()
        if name not in per_layer
        and _PLACES.search(name)
        and all(type(place) is int and 0 <= place < depth for place in value)
    }
    columns = [list(map(repr, value)) for value in per_layer.values()]
    kinds = list(zip(*(column for column in columns if len(set(column)) <= _MOST_KINDS), strict=True))
    firsts = [*(kinds.index(kind) for kind in kinds), *(min(value) for value in places.values())]
    layers = max([layers, *(first + 1 for first in firsts)])
    changes: dict[str, Any] = {name: value[:layers] for name, value in per_layer.items()}
    for name, value in places.items():
        changes[name] = type(value)(place for place in value if place < layers)
    return {**changes, key: layers}


def layer_kinds(model: torch.nn.Module) -> set[object]:
    """List the classes of a model's modules, each with the switches that it has set."""
    return {
        (type(module), frozenset(name for name, value in vars(module).items() if value is True))
        for module in model.modules()
    }
