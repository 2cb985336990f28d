"""The forms in which transformers models take images and sound. A run of the model tells which one fits."""

from __future__ import annotations

import inspect
import itertools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import torch

from .hf_config import setting_of
from .hf_inputs import make_tokens

if TYPE_CHECKING:
    from transformers import PreTrainedConfig, PreTrainedModel

Inputs = dict[str, Any]

_PATCHES_A_SIDE = 4


def image_forms(module: PreTrainedModel, batch: int) -> Iterator[Inputs]:
    """Yield one image for each of the batch, in each form that the model's arguments allow."""
    accepted = inspect.signature(module.forward).parameters
    config = getattr(module.config, "vision_config", None) or module.config
    channels = _first(setting_of(config, "num_channels", "in_channels", "in_chans", default=3))
    patch = _first(setting_of(config, "patch_size", default=16))
    height, width = _sides(config, patch)
    side = _PATCHES_A_SIDE
    patches = side * side

    def pixels(*shape: int) -> torch.Tensor:
        return torch.randn(shape, dtype=module.dtype)

    def rows(*values: int) -> torch.Tensor:
        return torch.tensor([values] * batch)

    def form(image: torch.Tensor, **others: torch.Tensor) -> Inputs:
        main = next(
            name for name in ("pixel_values", "pixel_values_videos", "hidden_states") if name in accepted
        )
        return {main: image, **{name: value for name, value in others.items() if name in accepted}}

    if {"grid_thw", "image_grid_thw"} & set(accepted):
        frames = setting_of(config, "temporal_patch_size", default=1)
        merge = torch.tensor([setting_of(config, "spatial_merge_size", default=1)] * batch)
        grid = {"grid_thw": rows(1, side, side), "image_grid_thw": rows(1, side, side)}
        grid |= {"merge_sizes": merge, "image_merge_sizes": merge}
        yield form(pixels(batch * patches, channels * frames * patch * patch), **grid)
        yield form(pixels(batch * patches, channels * patch * patch), **grid)
        yield form(pixels(batch * patches, _first_width(module)), **grid)
        yield form(pixels(batch * patches, channels, patch, patch), **grid)
    elif "spatial_shapes" in accepted:
        mask = torch.ones(batch, patches, dtype=torch.long)
        flat = pixels(batch, patches, channels * patch * patch)
        yield form(flat, pixel_attention_mask=mask, spatial_shapes=rows(side, side))
    elif {"pixel_position_ids", "image_position_ids"} & set(accepted):
        pooled = torch.arange(2 * setting_of(config, "pooling_kernel_size", default=2))
        places = torch.cartesian_prod(pooled, pooled).repeat(batch, 1, 1)
        flat = pixels(batch, places.shape[1], channels * patch * patch)
        yield form(flat, pixel_position_ids=places, image_position_ids=places)
    elif {"pixel_values", "pixel_values_videos"} & set(accepted):
        sizes = rows(height, width)
        frames = setting_of(config, "num_frames", "frames_per_clip")
        if frames:
            yield form(pixels(batch, frames, channels, height, width))
        yield form(pixels(batch, channels, height, width))
        if "image_sizes" in accepted:
            yield form(pixels(batch, channels, height, width), image_sizes=sizes)
        # As tiles, a pair to match, or the frames of a film.
        for count in (1, 2):
            yield form(pixels(batch, count, channels, height, width), image_sizes=sizes)


def _first(value: Any) -> int:
    return int(value[-1] if isinstance(value, list | tuple) else value)


def _sides(config: PreTrainedConfig, patch: int) -> tuple[int, int]:
    size = setting_of(config, "image_size", "img_size", default=16 * patch)
    if isinstance(size, list | tuple):
        return size[-2], size[-1]
    return size, size


def sound_forms(module: PreTrainedModel, batch: int, length: int) -> Iterator[Inputs]:
    """Yield one recording for each of the batch, in each form that the model's arguments allow."""
    accepted = inspect.signature(module.forward).parameters
    config = getattr(module.config, "audio_config", None) or module.config
    if "input_features" in accepted:
        names = ("num_mel_bins", "input_feat_per_channel", "feature_projection_input_dim", "feature_size")
        bins = setting_of(config, *names, "input_dim", "input_feat_size", "input_size", default=80)
        lengths = [4 * length]
        if setting_of(config, "num_mel_bins") and (positions := setting_of(config, "max_source_positions")):
            # Such an encoder may take this length only.
            lengths.append(2 * positions)
        if window := setting_of(config, "n_window"):
            lengths = [2 * window]
        for width, frames in itertools.product(dict.fromkeys([bins, _first_width(module)]), lengths):
            for shape in ((width, frames), (frames, width), (1, frames, width)):
                form = {"input_features": torch.randn(batch, *shape, dtype=module.dtype)}
                for name in {"input_features_mask", "feature_attention_mask", "padding_mask"} & set(accepted):
                    form[name] = torch.ones(batch, frames, dtype=torch.bool)
                yield form
    elif "input_values" in accepted:
        strides = setting_of(config, "conv_stride", "downsampling_ratios", "upsampling_ratios") or [320]
        samples = length * math.prod(strides)
        channels = setting_of(config, "audio_channels", default=1)
        yield {"input_values": torch.randn(batch, samples, dtype=module.dtype)}
        yield {"input_values": torch.randn(batch, channels, samples, dtype=module.dtype)}


def _first_width(module: PreTrainedModel) -> int:
    """Give the number of features that the model's first layer takes."""
    layers = (part for part in module.modules() if isinstance(part, torch.nn.Linear | torch.nn.Conv1d))
    return next((int(layer.weight.shape[1]) for layer in layers), 1)


def has_prompt_for(module: PreTrainedModel, medium: str) -> bool:
    """Say whether the model reads an `image` or an `audio` in place of tokens of its text."""
    return (
        _placeholder(module, medium) is not None
        and "input_ids" in inspect.signature(module.forward).parameters
    )


def _placeholder(module: PreTrainedModel, medium: str) -> int | None:
    token = setting_of(module.config, f"{medium}_token_id", f"{medium}_token_index")
    return token if type(token) is int else None


def with_prompt(module: PreTrainedModel, media: dict[str, Inputs], batch: int, length: int) -> Inputs:
    """Add text that has as many placeholders for each medium as the model makes features of it."""
    inputs: Inputs = {}
    pieces = []
    for medium, form in media.items():
        inputs |= form
        count = _feature_count(module, medium, form) // batch
        pieces.append(torch.full((batch, count), _placeholder(module, medium) or 0))
    text = make_tokens(module.config, batch, length + 1)
    inputs["input_ids"] = torch.cat([text[:, :1], *pieces, text[:, 1:]], dim=1)
    accepted = inspect.signature(module.forward).parameters
    for name in {"mm_token_type_ids", "token_type_ids"} & set(accepted):
        inputs[name] = (inputs["input_ids"] == (_placeholder(module, "image") or -1)).long()
    return inputs


def _feature_count(module: PreTrainedModel, medium: str, form: Inputs) -> int:
    name = f"get_{medium}_features"
    encode = getattr(module.base_model, name, None) or getattr(module, name)
    accepted = inspect.signature(encode).parameters
    output = encode(**{name: value for name, value in form.items() if name in accepted})
    features = getattr(output, "pooler_output", output)
    if isinstance(features, torch.Tensor):
        features = [features]
    return sum(feature.numel() // feature.shape[-1] for feature in features)
