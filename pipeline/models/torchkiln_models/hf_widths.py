"""Narrow a transformers config, by what the names of its settings say that they measure."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from transformers import PreTrainedConfig

from .hf_config import parts_of

_HEADS = re.compile(r"(^|_)(n_head|heads)$")
_KEY_HEADS = re.compile(r"key_value|(^|_)kv_|key_heads")
_HEAD_GROUPS = re.compile(r"^(mamba_)?n_?groups$|^o_groups$|query_groups$")
_HEAD_WIDTH = re.compile(r"head_?(dim|size)$|(^|_)(d_kv|d_head|dim_head|kv_channels|rotary_dim)$")
_INNER_WIDTH = re.compile(
    r"intermediate_size|(ffn|ff|mlp|feed_?forward)_(hidden_)?(dim|size)$|^(d_?ff|dim_ff)$"
)
_WIDTH = re.compile(
    r"hidden_sizes?|embed(ding)?_(dims?|size)|(^|_)(dims?|rank|width|channels|channel_list|filters|units|upsample_groups)$"
    r"|^(d_model|n_embd|d_inner|n_inner|dim_feedforward|mamba_d_ssm)$"
)
_NO_WIDTH = re.compile(r"^(num_|in_|input_)channels$|pos_emb|image_width|^input_dim|feat_dim")
_EXPERTS = re.compile(r"^(moe_)?(num|n)_(local_|routed_)?experts$")
_CHOSEN_EXPERTS = re.compile(r"experts_per_tok|^moe_(top_?)?k$|^top_k_experts$")
_TOKEN = re.compile(r"(_token|_start|_end|_bos|_eos|_newline|_patch)_(id|index)$")
_POSITIONS = re.compile(r"^(max_position_embeddings|n_positions|max_seq_len)$")

_MOST_HEADS = 4
_MOST_HEAD_WIDTH = 16
_MOST_INNER_WIDTH = 128
_MOST_EXPERTS = 8
_VOCABULARY = 512
_MOST_POSITIONS = 4096
_PATCHES_A_SIDE = 4
_MOST_PIXELS_A_SIDE = 224
_MOST_FRAMES = 4
_LEAST_WIDTH = 32
"""A narrower size is more likely to mean something else, such as the channels of an image."""


@dataclass(frozen=True)
class Narrowing:
    """Which kinds of size are reduced. A model's code may rely on any of them as it stands."""

    heads: bool = True
    head_width: bool = True
    vocabulary: bool = True
    image: bool = True


NARROWINGS = (
    Narrowing(),
    Narrowing(head_width=False),
    Narrowing(head_width=False, vocabulary=False, image=False),
    Narrowing(heads=False, head_width=False),
    Narrowing(heads=False, head_width=False, vocabulary=False, image=False),
)
"""From the smallest model to the most faithful one."""

Setting = tuple[int, str]
"""The place of a part among `parts_of(config)`, and a name in it."""


def narrow(config: PreTrainedConfig, narrowing: Narrowing, fixed: Collection[Setting], length: int) -> None:
    """Reduce the sizes of a config and of its parts, but for the `fixed` ones."""
    parts = list(parts_of(config))
    # Parts are joined by sizes that are equal, so one old width has one new width in all of them.
    widths: dict[int, int] = {}
    scales = [_part_scale(part, narrowing, widths) for part in parts]
    tokens = _new_token_ids(parts) if narrowing.vocabulary else {}
    for number, (part, scale) in enumerate(zip(parts, scales, strict=True)):
        values = vars(part)
        changes = _narrowed(values, scale, widths)
        changes |= _fewer_experts(values)
        changes |= _fewer_positions(values, length)
        if narrowing.vocabulary:
            changes |= _smaller_vocabulary(values, tokens)
        if narrowing.image:
            changes |= _smaller_image(values)
        values.update({name: value for name, value in changes.items() if (number, name) not in fixed})
        if (number, "rope_parameters") not in fixed:
            _fit_rotary_sections(part)
    _join_vision_to_text(config, parts, fixed)


def _join_vision_to_text(
    config: PreTrainedConfig, parts: list[PreTrainedConfig], fixed: Collection[Setting]
) -> None:
    """Give merged patches the width of the text. The defaults of the two parts often disagree."""
    text = getattr(config, "text_config", None)
    width = _size(text, "hidden_size") if isinstance(text, PreTrainedConfig) else None
    for number, part in enumerate(parts):
        values = vars(part)
        output = "hidden_size" if {"embed_dim", "spatial_merge_size"} <= values.keys() else "out_hidden_size"
        if width and output in values and (number, output) not in fixed:
            values[output] = width


@dataclass(frozen=True)
class _Scale:
    """By how much one part's sizes are multiplied."""

    heads: Fraction = Fraction(1)
    head_width: Fraction = Fraction(1)
    width: Fraction = Fraction(1)


def _part_scale(part: PreTrainedConfig, narrowing: Narrowing, widths: dict[int, int]) -> _Scale:
    hidden = _size(part, "embed_dim", "hidden_size", "d_model", "dim")
    heads = _size(part, "num_attention_heads", "num_heads", "attention_heads", "n_heads")
    if not narrowing.heads:
        return _Scale()
    if hidden is None or heads is None:
        return _Scale(width=Fraction(1, 4)) if narrowing.head_width else _Scale()
    # A head that has a width of its own may be wider or narrower than its share of the hidden size.
    head_width = Fraction(_size(part, "head_dim") or Fraction(hidden, heads))
    head_scale = Fraction(1)
    if narrowing.head_width and head_width > _MOST_HEAD_WIDTH:
        head_scale = _MOST_HEAD_WIDTH / head_width
    new_heads = min(heads, _MOST_HEADS)
    # The heads of a state-space layer divide an expanded width.
    share = head_width * head_scale / (_size(part, "expand") or 1)
    if hidden not in widths:
        # Widths that differed still do, or the projection between them would be left out.
        while _multiple(new_heads * share, 1) in widths.values():
            new_heads += 2
        widths[hidden] = _multiple(new_heads * share, 1)
    return _Scale(Fraction(new_heads, heads), head_scale, Fraction(widths[hidden], hidden))


def _size(part: PreTrainedConfig, *names: str) -> int | None:
    sizes = (vars(part).get(part.attribute_map.get(name, name)) for name in names)
    return next((size for size in sizes if type(size) is int and size > 0), None)


@dataclass(frozen=True)
class _Sizes:
    """The new value for each kind of size in one part."""

    scale: _Scale
    widths: dict[int, int]
    most_heads: int

    def heads(self, size: int) -> int:
        return max(round(size * self.scale.heads), 1) if size > 1 else size

    def key_heads(self, size: int) -> int:
        # Grouped queries stay grouped.
        if size < self.most_heads and self.scale.heads != 1:
            return min(size, 2)
        return self.heads(size)

    def head_width(self, size: int) -> int:
        if size <= 0 or self.scale.head_width == 1:
            return size
        return _multiple(size * self.scale.head_width, 4)

    def width(self, size: int) -> int:
        if size in self.widths:
            return self.widths[size]
        if size < _LEAST_WIDTH or self.scale.width == 1:
            return size
        return _multiple(size * self.scale.width, 8)

    def inner_width(self, size: int) -> int:
        if size < _LEAST_WIDTH or size in self.widths:
            return self.width(size)
        if self.scale.width == 1:
            return min(size, _MOST_INNER_WIDTH)
        return _multiple(size * self.scale.width, 16)


def _narrowed(values: dict[str, Any], scale: _Scale, widths: dict[int, int]) -> dict[str, Any]:
    most_heads = max((size for name, size in _sizes(values) if _HEADS.search(name)), default=0)
    new = _Sizes(scale, widths, most_heads)
    changes = {}
    for name, value in values.items():
        if _HEADS.search(name):
            changes[name] = _each(value, new.key_heads if _KEY_HEADS.search(name) else new.heads)
        elif _HEAD_GROUPS.search(name) and scale.heads != 1:
            changes[name] = _each(value, lambda size: min(size, 2))
        elif _HEAD_WIDTH.search(name):
            changes[name] = _each(value, new.head_width)
        elif _INNER_WIDTH.search(name):
            changes[name] = _each(value, new.inner_width)
        elif _WIDTH.search(name) and not _NO_WIDTH.search(name):
            changes[name] = _each(value, new.width)
    return changes


def _sizes(values: dict[str, Any]) -> list[tuple[str, int]]:
    return [(name, value) for name, value in values.items() if type(value) is int]


def _each(value: object, change: Callable[[int], int]) -> object:
    """Change a size, or each one of a list."""
    if isinstance(value, list | tuple):
        return type(value)(_each(item, change) for item in value)
    return change(value) if type(value) is int else value


def _multiple(size: Fraction, unit: int) -> int:
    return max(round(size / unit), 1) * unit


def _fit_rotary_sections(part: PreTrainedConfig) -> None:
    """Share a head's frequencies among time, height and width. The model's own shares suit one size only."""
    rope = vars(part).get("rope_parameters") or {}
    hidden, heads = _size(part, "hidden_size"), _size(part, "num_attention_heads")
    declared = {*rope, *(getattr(part, "ignore_keys_at_rope_validation", None) or ())}
    if "mrope_section" not in declared or "rope_theta" not in rope or not (hidden and heads):
        return
    frequencies = (
        int((_size(part, "head_dim") or hidden // heads) * rope.get("partial_rotary_factor", 1)) // 2
    )
    if sum(rope.get("mrope_section") or ()) != frequencies:
        third = frequencies // 3
        rope["mrope_section"] = [frequencies - 2 * third, third, third]


def _fewer_experts(values: dict[str, Any]) -> dict[str, int]:
    changes = {
        name: _MOST_EXPERTS for name, n in _sizes(values) if _EXPERTS.search(name) and n > _MOST_EXPERTS
    }
    if not changes:
        return {}
    for name, size in _sizes(values):
        if _CHOSEN_EXPERTS.search(name) or name in ("n_group", "num_expert_group"):
            changes[name] = min(size, 2)
        elif name == "topk_group":
            changes[name] = min(size, 1)
    return changes


def _fewer_positions(values: dict[str, Any], length: int) -> dict[str, int]:
    most = max(_MOST_POSITIONS, 2 * length)
    return {name: min(size, most) for name, size in _sizes(values) if _POSITIONS.search(name)}


def _new_token_ids(parts: list[PreTrainedConfig]) -> dict[int, int]:
    """Give the special tokens that lie beyond the new vocabulary its last places, which inputs leave free."""
    ids: set[object] = set()
    for part in parts:
        for name, value in vars(part).items():
            if _TOKEN.search(name):
                ids.update(value if isinstance(value, list | tuple) else [value])
    beyond = sorted(
        (token for token in ids if type(token) is int and token >= _VOCABULARY // 2), reverse=True
    )
    return {token: _VOCABULARY - place for place, token in enumerate(beyond, 1)}


def _smaller_vocabulary(values: dict[str, Any], tokens: dict[int, int]) -> dict[str, object]:
    changes: dict[str, object] = {}
    for name, value in values.items():
        if _TOKEN.search(name):
            changes[name] = _each(value, lambda token: tokens.get(token, token))
        elif re.search(r"vocab(_size|$)", name) and "divisible" not in name:
            changes[name] = _each(value, lambda size: min(size, _VOCABULARY))
    return changes


def _smaller_image(values: dict[str, Any]) -> dict[str, object]:
    patch = values.get("patch_size")
    most = _MOST_PIXELS_A_SIDE
    # A model of several stages halves its image again and again.
    if type(patch) is int and "depths" not in values:
        most = patch * _PATCHES_A_SIDE
    limits = {"image_size": most, "crop_size": most, "image_embedding_size": _PATCHES_A_SIDE}
    limits |= {"num_frames": _MOST_FRAMES, "frames_per_clip": _MOST_FRAMES}
    limits["mm_tokens_per_image"] = _PATCHES_A_SIDE
    return {
        name: _each(values[name], functools.partial(min, limits[name])) for name in limits.keys() & values
    }
