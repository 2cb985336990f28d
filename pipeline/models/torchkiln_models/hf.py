"""One factory for any transformers architecture, with random weights."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
import transformers
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.models.auto import modeling_auto

from .errors import BadArgument, did_you_mean, one_line
from .hf_config import load_config, parts_of
from .hf_inputs import make_inputs
from .hf_tiny import TinyRequest, build_tiny

# In order of preference, for a config that names no architecture.
_HEADS = (
    "MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES",
    "MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING_NAMES",
    "MODEL_FOR_MASKED_LM_MAPPING_NAMES",
    "MODEL_FOR_CAUSAL_LM_MAPPING_NAMES",
    "MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES",
    "MODEL_FOR_ZERO_SHOT_IMAGE_CLASSIFICATION_MAPPING_NAMES",
    "MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES",
    "MODEL_MAPPING_NAMES",
)


def build(
    config: str,
    *,
    size: str | None = None,
    overrides: Mapping[str, object] | None = None,
    layers: int | None = None,
    architecture: str | None = None,
    attention: str | None = None,
    experts: str | None = None,
    dtype: str = "float32",
    batch: int = 2,
    length: int | Sequence[int] = 16,
    inputs: Mapping[str, object] | None = None,
) -> tuple[torch.nn.Module, list[dict[str, object]]]:
    """Build a model, and one example of its inputs for each length.

    `config` is a model type (`llama`), a local config file or folder, or a name on the hub.
    """
    lengths = _lengths(length)
    batch = _positive("batch", batch)
    if layers is not None:
        layers = _positive("layers", layers)
    if size not in (None, "tiny"):
        raise BadArgument("size", f"expected tiny, or null for the config's own size, not {size!r}.")
    changed = _mapping("overrides", overrides)
    given = _mapping("inputs", inputs)
    settings = load_config(str(config), changed, layers)
    options = {"attn_implementation": attention, "experts_implementation": experts}
    chosen = {name: value for name, value in options.items() if value is not None}
    make = functools.partial(_make, _model_class(settings, architecture), {**chosen, "dtype": _dtype(dtype)})
    if size == "tiny":
        request = TinyRequest(make, changed, layers is None, batch, lengths, given)
        return build_tiny(settings, request)
    module = make(settings)
    return module, [make_inputs(module, batch, length, given) for length in lengths]


def _make(kind: Any, options: Mapping[str, object], config: PreTrainedConfig) -> PreTrainedModel:
    try:
        module: PreTrainedModel = kind._from_config(_part_for(kind, config), **options)
    except (ValueError, ImportError) as error:
        # Sizes that do not fit, an implementation that it lacks, or a missing package.
        raise BadArgument("config", f"{kind.__name__} cannot be built: {one_line(error)}") from error
    # Transformers finds the loss by the class's name. For GPT-2's it logs a warning, which breaks the graph.
    if kind.__name__.endswith("LMHeadModel"):
        module.loss_type = "ForCausalLM"
    return module


def _lengths(length: object) -> list[int]:
    if isinstance(length, list | tuple) and length:
        return [_positive("length", size) for size in length]
    return [_positive("length", length)]


def _positive(name: str, value: object) -> int:
    if type(value) is not int or value < 1:
        raise BadArgument(name, f"expected a whole number above 0, not {value!r}.")
    return value


def _mapping(name: str, value: object) -> dict[str, object]:
    if not isinstance(value, Mapping | None):
        raise BadArgument(name, f"expected keys and values, not {value!r}.")
    return dict(value or {})


def _dtype(name: str) -> torch.dtype:
    choices = ("float32", "bfloat16", "float16", "float64")
    if name not in choices:
        raise BadArgument("dtype", f"'{name}' is not one of {', '.join(choices)}.")
    dtype: torch.dtype = getattr(torch, name)
    return dtype


def _model_class(config: PreTrainedConfig, architecture: str | None) -> Any:
    """Find the class asked for, or else the one that the config names, or else the usual one for its type."""
    if architecture is not None:
        found = getattr(transformers, architecture, None)
        if not hasattr(found, "_from_config"):
            hint = did_you_mean(architecture, dir(transformers))
            raise BadArgument("architecture", f"transformers has no model class '{architecture}'.{hint}")
        return found
    names = (*(config.architectures or ()), *_usual_classes(config.model_type))
    try:
        classes = [found for name in names if (found := getattr(transformers, name, None))]
    except ImportError as error:
        raise BadArgument("config", f"'{config.model_type}' cannot be imported: {one_line(error)}") from error
    if classes:
        # The language model of a multimodal type may take only a part of its config.
        return next((kind for kind in classes if _part_for(kind, config) is config), classes[0])
    raise BadArgument("architecture", f"name the class to build: '{config.model_type}' has no usual one.")


def _part_for(kind: Any, config: PreTrainedConfig) -> PreTrainedConfig:
    """Find the part of a config that a model class is built from."""
    return next((part for part in parts_of(config) if type(part) is kind.config_class), config)


def _usual_classes(model_type: str) -> Iterator[str]:
    for head in _HEADS:
        names = getattr(modeling_auto, head).get(model_type)
        if isinstance(names, str):
            yield names
        elif names:
            yield names[0]
