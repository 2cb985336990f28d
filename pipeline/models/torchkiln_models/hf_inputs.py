"""Random inputs that suit a transformers model."""

from __future__ import annotations

import inspect
import math
from collections.abc import Mapping
from typing import Any

import torch

from .mistakes import Mistake, did_you_mean

_TEXT_HEADS = ("ForCausalLM", "LMHeadModel", "ForMaskedLM", "ForConditionalGeneration")
_CLASS_HEADS = ("ForSequenceClassification", "ForImageClassification", "ForAudioClassification")


def make_inputs(module: Any, batch: int, length: int, given: Mapping[str, Any]) -> dict[str, Any]:
    """`given` adds, replaces or removes inputs."""
    accepted = inspect.signature(module.forward).parameters
    inputs = {
        name: _sample(name, module, batch, length) for name in _needed(module, accepted) if name not in given
    }
    if "labels" in accepted and (labels := _labels(module, inputs, batch)) is not None:
        inputs["labels"] = labels
    open_ended = any(each.kind is each.VAR_KEYWORD for each in accepted.values())
    for name, value in given.items():
        hint = did_you_mean(name, accepted)
        if name not in accepted and (isinstance(value, Mapping) or not open_ended):
            raise Mistake("inputs", f"{type(module).__name__} takes no input '{name}'.{hint}")
        inputs[name] = _described(name, value, module.dtype) if isinstance(value, Mapping) else value
    return {name: value for name, value in inputs.items() if value is not None}


def _needed(module: Any, accepted: Mapping[str, inspect.Parameter]) -> list[str]:
    required = [
        name
        for name, each in accepted.items()
        if each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD
    ]
    names = [name for name in (module.main_input_name, *required) if name in accepted]
    # Two towers, as in CLIP, need both inputs. A generator needs images only where the text asks for them.
    if hasattr(module, "vision_model") and hasattr(module, "text_model"):
        names += ["input_ids", "pixel_values"]
    if module.config.is_encoder_decoder and "decoder_input_ids" in accepted:
        names.append("decoder_input_ids")
    return list(dict.fromkeys(names or list(accepted)[:1]))


def _setting(config: Any, *names: str, default: Any = None) -> Any:
    """The first of the names that the config, or one of its parts, has."""
    parts = ("vision_config", "text_config", "audio_config", "encoder", "decoder")
    owners = [config, *filter(None, (getattr(config, part, None) for part in parts))]
    values = (getattr(owner, name, None) for name in names for owner in owners)
    return next((value for value in values if value is not None), default)


def _sample(name: str, module: Any, batch: int, length: int) -> torch.Tensor:
    config = module.config
    if name in ("input_ids", "decoder_input_ids"):
        return _tokens(config, batch, length)
    if name == "attention_mask":
        return torch.ones(batch, length, dtype=torch.long)
    return torch.randn(batch, *_shape(name, config, length), dtype=module.dtype)


def _tokens(config: Any, batch: int, length: int) -> torch.Tensor:
    # The lowest ids are special tokens, and so are the highest.
    size = _setting(config, "vocab_size", default=4)
    tokens = torch.randint(min(3, size // 4), max(size // 2, 1), (batch, length))
    # Some heads read their answer at the end of the sentence.
    end = _setting(config, "eos_token_id")
    if isinstance(end, int) and 0 <= end < size:
        tokens[:, -1] = end
    return tokens


def _shape(name: str, config: Any, length: int) -> tuple[int, ...]:
    if name in ("pixel_values", "pixel_values_videos"):
        size = _setting(config, "image_size", default=224)
        frames = _setting(config, "num_frames")
        image = (
            _setting(config, "num_channels", default=3),
            *((size, size) if isinstance(size, int) else size),
        )
        return (frames, *image) if frames else image
    if name == "input_features":
        if bins := _setting(config, "num_mel_bins"):
            return bins, 2 * _setting(config, "max_source_positions", default=length)
        if width := _setting(config, "input_feat_per_channel", "feature_projection_input_dim"):
            return 4 * length, width
    if name == "input_values":
        if bins := _setting(config, "num_mel_bins"):
            return _setting(config, "max_length", default=length), bins
        if strides := _setting(config, "conv_stride"):
            return ((length + 1) * math.prod(strides),)
    raise Mistake("inputs", f"the shape of '{name}' is not known. Give it as {name}: {{shape: [2, 16]}}.")


def _labels(module: Any, inputs: Mapping[str, torch.Tensor], batch: int) -> torch.Tensor | None:
    """With labels a model computes its own loss, as it does in training."""
    kind = type(module).__name__
    if kind.endswith(_TEXT_HEADS):
        text = inputs.get("decoder_input_ids", inputs.get("input_ids"))
        return None if text is None else text.clone()
    if kind.endswith(_CLASS_HEADS) and module.config.num_labels > 1:
        return torch.randint(module.config.num_labels, (batch,))
    return None


def _described(name: str, value: Mapping[str, Any], dtype: torch.dtype) -> torch.Tensor:
    """Normal floats of a `shape`, or whole numbers from `low` to below `high`."""
    shape = value.get("shape")
    numbers = [*shape, value.get("low", 0), value.get("high", 1)] if isinstance(shape, list) else [None]
    if set(value) - {"shape", "low", "high"} or not all(type(each) is int for each in numbers):
        raise Mistake(f"inputs.{name}", "write {shape: [2, 16]}, and for whole numbers add `high` and `low`.")
    if "high" in value:
        return torch.randint(value.get("low", 0), value["high"], value["shape"])
    return torch.randn(value["shape"], dtype=dtype)
