"""Random inputs that suit a transformers model."""

from __future__ import annotations

import inspect
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch

from .errors import BadArgument, did_you_mean
from .hf_config import setting_of

if TYPE_CHECKING:
    from transformers import PreTrainedConfig, PreTrainedModel

_TEXT_HEADS = ("ForCausalLM", "LMHeadModel", "ForMaskedLM", "ForConditionalGeneration")
_CLASS_HEADS = ("ForSequenceClassification", "ForImageClassification", "ForAudioClassification")


def make_inputs(
    module: PreTrainedModel,
    batch: int,
    length: int,
    given: Mapping[str, object],
    made: Mapping[str, object] | None = None,
) -> dict[str, object]:
    """Make the keyword arguments for one call of the model, beyond those that are `made` already.

    `given` adds, replaces or removes some.
    """
    accepted = inspect.signature(module.forward).parameters
    inputs = dict(made or {})
    for name in needed_inputs(module):
        if name not in given and name not in inputs:
            inputs[name] = _sample(name, module, batch, length)
    if "labels" in accepted and (labels := _labels(module, inputs, batch)) is not None:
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


def needed_inputs(module: PreTrainedModel) -> list[str]:
    """Name the arguments that the model's declarations ask for."""
    accepted = inspect.signature(module.forward).parameters
    required = [
        name
        for name, parameter in accepted.items()
        if parameter.default is parameter.empty and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
    ]
    main = module.main_input_name
    names = [name for name in (*([main] if isinstance(main, str) else main), *required) if name in accepted]
    # Two towers, as in CLIP, need both inputs. A generator needs images only where the text asks for them.
    if hasattr(module, "vision_model") and hasattr(module, "text_model"):
        names += ["input_ids", "pixel_values"]
    if module.config.is_encoder_decoder and "decoder_input_ids" in accepted:
        names.append("decoder_input_ids")
    return list(dict.fromkeys(names or list(accepted)[:1]))


def _sample(name: str, module: PreTrainedModel, batch: int, length: int) -> torch.Tensor:
    config = module.config
    if name.endswith("input_ids"):
        return make_tokens(config, batch, length)
    if name.endswith("attention_mask"):
        return torch.ones(batch, length, dtype=torch.long)
    return torch.randn(batch, *_shape(name, config, length), dtype=module.dtype)


def make_tokens(config: PreTrainedConfig, batch: int, length: int) -> torch.Tensor:
    """Make sentences of ordinary tokens."""
    # The lowest ids are special tokens, and so are the highest.
    size = setting_of(config, "vocab_size", default=4)
    tokens = torch.randint(min(3, size // 4), max(size // 2, 1), (batch, length))
    # Some heads read their answer at the end of the sentence.
    end = setting_of(config, "eos_token_id")
    if isinstance(end, int) and 0 <= end < size:
        tokens[:, -1] = end
    return tokens


def _shape(name: str, config: PreTrainedConfig, length: int) -> tuple[int, ...]:
    if name in ("pixel_values", "pixel_values_videos"):
        return _image_shape(config)
    if name == "input_features":
        if bins := setting_of(config, "num_mel_bins"):
            return bins, 2 * setting_of(config, "max_source_positions", default=length)
        if width := setting_of(config, "input_feat_per_channel", "feature_projection_input_dim"):
            return 4 * length, width
    if name == "input_values":
        if bins := setting_of(config, "num_mel_bins"):
            return setting_of(config, "max_length", default=length), bins
        if strides := setting_of(config, "conv_stride"):
            return ((length + 1) * math.prod(strides),)
    raise BadArgument("inputs", f"the shape of '{name}' is not known. Give it as {name}: {{shape: [2, 16]}}.")


def _image_shape(config: PreTrainedConfig) -> tuple[int, ...]:
    size = setting_of(config, "image_size", default=224)
    if isinstance(size, int):
        size = (size, size)
    image = (setting_of(config, "num_channels", default=3), *size)
    if frames := setting_of(config, "num_frames"):
        return (frames, *image)
    return image


def _labels(module: PreTrainedModel, inputs: Mapping[str, Any], batch: int) -> torch.Tensor | None:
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
