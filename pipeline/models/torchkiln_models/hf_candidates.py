"""The inputs that may suit a transformers model, the most complete first."""

from __future__ import annotations

import functools
import inspect
import itertools
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import torch

from .hf_config import setting_of
from .hf_inputs import make_tokens, needed_inputs
from .hf_media import Inputs, has_prompt_for, image_forms, sound_forms, with_prompt

if TYPE_CHECKING:
    from transformers import PreTrainedModel

Candidate = Callable[[], Inputs]
"""Makes some inputs, and may run a part of the model for it. `make_inputs` adds the usual rest."""

_WHOLE_NUMBERS = re.compile(r"_ids$|^(bbox|freq|task_inputs|timesteps)$")


def complete_candidates(module: PreTrainedModel, batch: int, length: int) -> Iterator[Candidate]:
    """Yield inputs with every medium that the model takes."""
    forms = {"image": list(image_forms(module, batch)), "audio": list(sound_forms(module, batch, length))}
    forms = {medium: found for medium, found in forms.items() if found}
    for choice in itertools.product(*forms.values()):
        yield functools.partial(_joined, module, dict(zip(forms, choice, strict=True)), batch, length)


def partial_candidates(module: PreTrainedModel, batch: int, length: int) -> Iterator[Candidate]:
    """Yield inputs with one medium of two, and then only those that the model demands."""
    forms = {"image": list(image_forms(module, batch)), "audio": list(sound_forms(module, batch, length))}
    if all(forms.values()):
        for medium, found in forms.items():
            for form in found:
                yield functools.partial(_joined, module, {medium: form}, batch, length)
    if any(forms.values()):
        yield functools.partial(_joined, module, {}, batch, length)


def _joined(module: PreTrainedModel, media: dict[str, Inputs], batch: int, length: int) -> Inputs:
    in_prompt = {medium: form for medium, form in media.items() if has_prompt_for(module, medium)}
    inputs = {name: value for form in media.values() for name, value in form.items()}
    if in_prompt:
        inputs |= with_prompt(module, in_prompt, batch, length)
    elif "input_ids" in inspect.signature(module.forward).parameters:
        inputs["input_ids"] = documented_input(module, "input_ids", batch, length)
    for name in needed_inputs(module):
        if name not in inputs:
            inputs[name] = documented_input(module, name, batch, length)
    return {name: value for name, value in inputs.items() if value is not None}


def documented_input(module: PreTrainedModel, name: str, batch: int, length: int) -> torch.Tensor | None:
    """Make an argument in the shape that the docstring of `forward` gives, if all its sizes are known."""
    shape = _documented_shape(module, name, batch, length)
    if name.endswith("input_ids") and (shape is None or len(shape) == 2):
        return make_tokens(module.config, *(shape or (batch, length)))
    if name == "bbox":
        shape = [batch, length, 4]
    if shape is None or name.startswith(("pixel_values", "input_features", "input_values")):
        return None
    if name.endswith("mask"):
        return torch.ones(shape, dtype=torch.long)
    if _WHOLE_NUMBERS.search(name):
        return torch.zeros(shape, dtype=torch.long)
    return torch.randn(shape, dtype=module.dtype)


def _documented_shape(module: PreTrainedModel, name: str, batch: int, length: int) -> list[int] | None:
    found = re.search(rf"^\s*{name} \(.*?shape[^(\n]*\(([^)]*)\)", module.forward.__doc__ or "", re.MULTILINE)
    if found is None:
        return None
    shape = []
    for dimension in filter(str.strip, found[1].split(",")):
        size = 1
        for word in dimension.split("*"):
            factor = _size_of(word.strip().removeprefix("config."), module, batch, length)
            if type(factor) is not int:
                return None
            size *= factor
        shape.append(size)
    return shape


def _size_of(word: str, module: PreTrainedModel, batch: int, length: int) -> object:
    if word.isdigit():
        return int(word)
    if word in ("batch_size", "bs"):
        return batch
    if re.search(r"length$|_len$|frames$", word):
        return (
            setting_of(module.config, "context_length")
            if word.startswith("seq") and _is_series(module)
            else length
        )
    return setting_of(module.config, word)


def _is_series(module: PreTrainedModel) -> bool:
    return bool(module.main_input_name == "past_values")
