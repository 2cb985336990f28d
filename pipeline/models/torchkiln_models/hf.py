"""One factory for any transformers architecture, with random weights."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import transformers
from transformers.models.auto import modeling_auto

from .hf_config import load_config
from .hf_inputs import make_inputs
from .mistakes import Mistake, did_you_mean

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
    overrides: Mapping[str, Any] | None = None,
    layers: int | None = None,
    architecture: str | None = None,
    attention: str | None = None,
    experts: str | None = None,
    dtype: str = "float32",
    batch: int = 2,
    length: int | Sequence[int] = 16,
    inputs: Mapping[str, Any] | None = None,
) -> tuple[torch.nn.Module, list[dict[str, Any]]]:
    """`config` is a model type (`llama`), a local config file or folder, or a name on the hub."""
    lengths = list(length) if isinstance(length, list | tuple) and length else [length]
    examples = [_positive("length", each) for each in lengths]
    batch, layers = _positive("batch", batch), None if layers is None else _positive("layers", layers)
    settings = load_config(str(config), _mapping("overrides", overrides), layers)
    options = {"attn_implementation": attention, "experts_implementation": experts}
    chosen = {name: value for name, value in options.items() if value is not None}
    kind, precision = _model_class(settings, architecture), _dtype(dtype)
    try:
        module = kind._from_config(settings, dtype=precision, **chosen)
    except (ValueError, ImportError) as error:
        # Sizes that do not fit, an implementation that it lacks, or a missing package.
        raise Mistake("config", f"{kind.__name__} cannot be built: {' '.join(str(error).split())}") from None
    # Transformers finds the loss by the class's name. For GPT-2's it logs a warning, which breaks the graph.
    if kind.__name__.endswith("LMHeadModel"):
        module.loss_type = "ForCausalLM"
    return module, [make_inputs(module, batch, each, _mapping("inputs", inputs)) for each in examples]


def _positive(name: str, value: object) -> int:
    if type(value) is not int or value < 1:
        raise Mistake(name, f"expected a whole number above 0, not {value!r}.")
    return value


def _mapping(name: str, value: object) -> dict[str, Any]:
    if not isinstance(value, Mapping | None):
        raise Mistake(name, f"expected keys and values, not {value!r}.")
    return dict(value or {})


def _dtype(name: str) -> torch.dtype:
    choices = ("float32", "bfloat16", "float16", "float64")
    if name not in choices:
        raise Mistake("dtype", f"'{name}' is not one of {', '.join(choices)}.")
    dtype: torch.dtype = getattr(torch, name)
    return dtype


def _model_class(config: Any, architecture: str | None) -> Any:
    """The one asked for, or else the one that the config names, or else the usual one for its type."""
    if architecture is not None:
        found = getattr(transformers, architecture, None)
        if not hasattr(found, "_from_config"):
            hint = did_you_mean(architecture, dir(transformers))
            raise Mistake("architecture", f"transformers has no model class '{architecture}'.{hint}")
        return found
    usual = (getattr(modeling_auto, head).get(config.model_type) for head in _HEADS)
    for names in (*(config.architectures or ()), *filter(None, usual)):
        if found := getattr(transformers, names if isinstance(names, str) else names[0], None):
            return found
    raise Mistake("architecture", f"name the class to build: '{config.model_type}' has no usual one.")
