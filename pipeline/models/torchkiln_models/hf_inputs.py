"""Random inputs that suit a transformers model."""

from __future__ import annotations

import inspect
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch

from .errors import BadArgument, did_you_mean

if TYPE_CHECKING:
    from transformers import PreTrainedConfig, PreTrainedModel

_TEXT_HEADS = ("ForCausalLM", "LMHeadModel", "ForMaskedLM", "ForConditionalGeneration")
_CLASS_HEADS = ("ForSequenceClassification", "ForImageClassification", "ForAudioClassification")


def make_inputs(
    module: PreTrainedModel, batch: int, length: int, given: Mapping[str, object]
) -> dict[str, object]:
    """Make the keyword arguments for one call of the model. `given` adds, replaces or removes some."""
    accepted = inspect.signature(module.forward).parameters
    samples = {
        name: _sample(name, module, batch, length) for name in _needed(module, accepted) if name not in given
    }
    inputs: dict[str, object] = dict(samples)
    if "labels" in accepted and (labels := _labels(module, samples, batch)) is not None:
        inputs["labels"] = labels
    open_ended = any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values())
    for name, value in given.items():
        if name not in accepted and (isinstance(value, Mapping) or not open_ended):
            hint = did_you_mean(name, accepted)
            raise BadArgument("inputs", f"{type(module).__name__} takes no input '{name}'.{hint}")
        if isinstance(value, Mapping):
            value = _described(name, value, module.dtype)
        inputs[name] = value
    return {name: value for name, value in inputs.items() if value is not None}


def _needed(module: PreTrainedModel, accepted: Mapping[str, inspect.Parameter]) -> list[str]:
    required = [
        name
        for name, parameter in accepted.items()
        if parameter.default is parameter.empty and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
    ]
    names = [name for name in (module.main_input_name, *required) if name in accepted]
    # Two towers, as in CLIP, need both inputs. A generator needs images only where the text asks for them.
    if hasattr(module, "vision_model") and hasattr(module, "text_model"):
        names += ["input_ids", "pixel_values"]
    if module.config.is_encoder_decoder and "decoder_input_ids" in accepted:
        names.append("decoder_input_ids")
    return list(dict.fromkeys(names or list(accepted)[:1]))


def _setting(config: PreTrainedConfig, *names: str, default: int | None = None) -> Any:
    """Read the first of the names that the config, or one of its parts, has."""
    parts = ("vision_config", "text_config", "audio_config", "encoder", "decoder")
    owners = [config, *filter(None, (getattr(config, part, None) for part in parts))]
    for name in names:
        for owner in owners:
            value = getattr(owner, name, None)
            if value is not None:
                return value
    return default


def _sample(name: str, module: PreTrainedModel, batch: int, length: int) -> torch.Tensor:
    config = module.config
    if name in ("input_ids", "decoder_input_ids"):
        return _tokens(config, batch, length)
    if name == "attention_mask":
        return torch.ones(batch, length, dtype=torch.long)
    return torch.randn(batch, *_shape(name, config, length), dtype=module.dtype)


def _tokens(config: PreTrainedConfig, batch: int, length: int) -> torch.Tensor:
    # The lowest ids are special tokens, and so are the highest.
    size = _setting(config, "vocab_size", default=4)
    tokens = torch.randint(min(3, size // 4), max(size // 2, 1), (batch, length))
    # Some heads read their answer at the end of the sentence.
    end = _setting(config, "eos_token_id")
    if isinstance(end, int) and 0 <= end < size:
        tokens[:, -1] = end
    return tokens


def _shape(name: str, config: PreTrainedConfig, length: int) -> tuple[int, ...]:
    if name in ("pixel_values", "pixel_values_videos"):
        return _image_shape(config)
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
    raise BadArgument("inputs", f"the shape of '{name}' is not known. Give it as {name}: {{shape: [2, 16]}}.")


def _image_shape(config: PreTrainedConfig) -> tuple[int, ...]:
    size = _setting(config, "image_size", default=224)
    if isinstance(size, int):
        size = (size, size)
    image = (_setting(config, "num_channels", default=3), *size)
    if frames := _setting(config, "num_frames"):
        return (frames, *image)
    return image


def _labels(module: PreTrainedModel, inputs: Mapping[str, torch.Tensor], batch: int) -> torch.Tensor | None:
    """Make labels, with which a model computes its own loss, as it does in training."""
    kind = type(module).__name__
    if kind.endswith(_TEXT_HEADS):
        text = inputs.get("decoder_input_ids", inputs.get("input_ids"))
        return None if text is None else text.clone()
    if kind.endswith(_CLASS_HEADS) and module.config.num_labels > 1:
        return torch.randint(module.config.num_labels, (batch,))
    return None


def _described(name: str, value: Mapping[str, Any], dtype: torch.dtype) -> torch.Tensor:
    """Make normal floats of a `shape`, or whole numbers from `low` to below `high`."""
    shape = value.get("shape")
    low = value.get("low", 0)
    high = value.get("high", 1)
    if (
        not set(value) <= {"shape", "low", "high"}
        or not isinstance(shape, list)
        or not all(type(number) is int for number in (*shape, low, high))
    ):
        message = "write {shape: [2, 16]}, and for whole numbers add `high` and `low`."
        raise BadArgument(f"inputs.{name}", message)
    if "high" in value:
        return torch.randint(low, high, shape)
    return torch.randn(shape, dtype=dtype)
