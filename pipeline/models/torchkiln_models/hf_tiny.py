"""`size: tiny`: the smallest form of an architecture that keeps each kind of layer, and runs."""

from __future__ import annotations

import contextlib
import copy
import inspect
import re
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from transformers import PreTrainedConfig, PreTrainedModel

from .errors import BadArgument, one_line
from .hf_candidates import Candidate, complete_candidates, documented_input, partial_candidates
from .hf_config import parts_of
from .hf_depth import layer_kinds, shorten
from .hf_inputs import make_inputs
from .hf_media import Inputs
from .hf_unset import fill_unset, name_placeholders
from .hf_widths import NARROWINGS, Narrowing, Setting, narrow

_MOST_PIXELS_A_SIDE = 640
_MOST_PARAMETERS = 120_000_000
_MOST_PARAMETERS_FOR_MEDIA = 30_000_000
"""Up to this size, a model that reads all its media is preferred to a smaller one that does not."""
_MOST_ADDED_INPUTS = 4
_MOST_BYTES_A_TENSOR = 200_000_000

_Candidates = Callable[[PreTrainedModel, int, int], Iterator[Candidate]]


@dataclass
class TinyRequest:
    """The factory's other arguments."""

    make: Callable[[PreTrainedConfig], PreTrainedModel]
    overrides: Mapping[str, object]
    may_shorten: bool
    batch: int
    lengths: list[int]
    given: Mapping[str, object]


def build_tiny(config: PreTrainedConfig, request: TinyRequest) -> tuple[torch.nn.Module, list[Inputs]]:
    """Try ever milder reductions of a config, until the model runs. Give a new one, with its inputs."""
    name_placeholders(config)
    with _quiet():
        small, examples = _Search(config, request).run()
    return request.make(small), examples


@dataclass
class _Found:
    whole: PreTrainedConfig
    """What it was reduced from."""
    config: PreTrainedConfig
    examples: list[Inputs]


class _BoundedTensors(torch.overrides.TorchFunctionMode):
    """Stops a trial whose tensors grow large, as when random weights predict how long a sound is."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        is_new = isinstance(result, torch.Tensor) and result._base is None
        if is_new and result.numel() * result.element_size() > _MOST_BYTES_A_TENSOR:
            raise MemoryError(f"it makes a tensor of shape {list(result.shape)}")
        return result


class _Search:
    def __init__(self, config: PreTrainedConfig, request: TinyRequest) -> None:
        self._config = config
        self._request = request
        self._fixed = set(_overridden(config, config, request.overrides))
        self._errors: list[Exception] = []
        self._accepted: list[str] = []
        self._tried: list[dict[str, object]] = []
        self._without_media: _Found | None = None
        self._fewest_parameters: int | None = None

    def run(self) -> tuple[PreTrainedConfig, list[Inputs]]:
        filled = copy.deepcopy(self._config)
        fill_unset(filled)
        first, *milder = NARROWINGS
        # Unset values are filled in only for a model that does not run without.
        attempts = [(first, self._config), (first, filled)]
        attempts += [(narrowing, whole) for whole in (self._config, filled) for narrowing in milder]
        for narrowing, whole in attempts:
            if self._without_media is not None and self._without_media.whole is not whole:
                continue
            for config, parameters in self._depths(whole, narrowing):
                if self._is_worth_trying(config, parameters) and (examples := self._try(whole, config)):
                    return config, examples
        if self._without_media is None:
            raise self._refusal()
        return self._without_media.config, self._without_media.examples

    def _is_worth_trying(self, config: PreTrainedConfig, parameters: int) -> bool:
        self._fewest_parameters = min(parameters, self._fewest_parameters or parameters)
        most = _MOST_PARAMETERS_FOR_MEDIA if self._without_media else _MOST_PARAMETERS
        sides = [getattr(part, "image_size", 0) for part in parts_of(config)]
        is_large = any(type(side) is int and side > _MOST_PIXELS_A_SIDE for side in sides)
        if parameters > most or (is_large and self._tried) or config.to_dict() in self._tried:
            return False
        self._tried.append(config.to_dict())
        return True

    def _try(self, whole: PreTrainedConfig, config: PreTrainedConfig) -> list[Inputs]:
        """Give inputs with all the model's media. Failing those, the first others that work are kept."""
        with self._trying():
            module = self._request.make(copy.deepcopy(config)).eval()
            self._accepted = list(inspect.signature(module.forward).parameters)
            if examples := self._examples(module, complete_candidates):
                return examples
            if self._without_media is None and (examples := self._examples(module, partial_candidates)):
                self._without_media = _Found(whole, config, examples)
        return []

    def _depths(self, whole: PreTrainedConfig, narrowing: Narrowing) -> list[tuple[PreTrainedConfig, int]]:
        """Give the shortest form that has every kind of layer, and then the one of full depth."""
        deep = copy.deepcopy(whole)
        found = []
        with self._trying():
            narrow(deep, narrowing, self._fixed, max(self._request.lengths))
            kinds, parameters = self._outline(deep)
            found.append((deep, parameters))
        if not found or not self._request.may_shorten:
            return found
        layers = 2
        while shorten(short := copy.deepcopy(deep), layers, self._fixed):
            with contextlib.suppress(Exception):
                short_kinds, parameters = self._outline(short)
                if short_kinds >= kinds:
                    return [(short, parameters), *found]
            layers += max(layers // 2, 1)
        return found

    def _outline(self, config: PreTrainedConfig) -> tuple[set[object], int]:
        with torch.device("meta"):
            module = self._request.make(copy.deepcopy(config))
        return layer_kinds(module), sum(parameter.numel() for parameter in module.parameters())

    def _examples(self, module: PreTrainedModel, candidates: _Candidates) -> list[Inputs]:
        examples = []
        for length in self._request.lengths:
            tried = (
                self._inputs(module, one, length) for one in candidates(module, self._request.batch, length)
            )
            example = next(filter(None, tried), None)
            if example is None:
                return []
            examples.append(example)
        return examples

    def _inputs(self, module: PreTrainedModel, candidate: Candidate, length: int) -> Inputs | None:
        """Run the model on a candidate. An argument that its error names is added, and labels are dropped."""
        request = self._request
        added: Inputs = {}
        given = dict(request.given)
        for _ in range(_MOST_ADDED_INPUTS + 1):
            inputs = None
            with self._trying(), torch.no_grad(), _BoundedTensors():
                inputs = make_inputs(module, request.batch, length, given, candidate() | added)
                module(**copy.deepcopy(inputs))
                return inputs
            if inputs is None:
                return None
            if (
                "labels" in inputs
                and "labels" not in request.given
                and _named(["labels", "loss"], self._errors[-1])
            ):
                given["labels"] = None
                continue
            text = inputs.get("input_ids")
            if isinstance(text, torch.Tensor):
                length = text.shape[-1]
            absent = [name for name in self._accepted if name not in inputs and name not in request.given]
            made = (
                (name, documented_input(module, name, request.batch, length))
                for name in _named(absent, self._errors[-1])
            )
            more = next(({name: value} for name, value in made if value is not None), None)
            if more is None:
                return None
            added |= more
        return None

    @contextlib.contextmanager
    def _trying(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # noqa: BLE001 - sizes that do not fit raise errors of every kind
            # Its frames would keep the model alive.
            traceback.clear_frames(error.__traceback__)
            self._errors.append(error)

    def _refusal(self) -> BadArgument:
        kind = self._config.model_type
        if not self._errors:
            return BadArgument(
                "size",
                f"the smallest '{kind}' that was found has {self._fewest_parameters:,} parameters. "
                f"Set its largest sizes in `overrides`: {', '.join(_largest_settings(self._config))}.",
            )
        error = self._errors[0]
        if isinstance(error, BadArgument) and isinstance(error.__cause__, Exception):
            error = error.__cause__
        if isinstance(error, BadArgument):
            return error
        message = f"no tiny '{kind}' runs: {type(error).__name__}: {one_line(error).rstrip('.')}."
        return BadArgument("size", f"{message} {self._advice(error)}".rstrip())

    def _advice(self, error: Exception) -> str:
        if isinstance(error, ImportError):
            return ""
        settings = [name for part in parts_of(self._config) for name in vars(part)]
        advice = []
        if named := _named(list(dict.fromkeys(settings)), error):
            advice.append(f"{', '.join(named)} in `overrides`")
        if named := _named(self._accepted, error):
            advice.append(f"{', '.join(named)} in `inputs`")
        if advice:
            return f"Give {', or '.join(advice)}."
        if self._accepted:
            return f"Give its `inputs`, of {', '.join(self._accepted[:6])}."
        return f"Set its sizes in `overrides`: {', '.join(_largest_settings(self._config))}."


def _overridden(
    whole: PreTrainedConfig, part: PreTrainedConfig, overrides: Mapping[str, object]
) -> Iterator[Setting]:
    number = [id(other) for other in parts_of(whole)].index(id(part))
    for name, value in overrides.items():
        inner = getattr(part, name, None)
        if isinstance(inner, PreTrainedConfig) and isinstance(value, Mapping):
            yield from _overridden(whole, inner, value)
        else:
            yield number, part.attribute_map.get(name, name)


def _named(names: list[str], error: Exception) -> list[str]:
    """Find the names in an error's message, or else in the last line of transformers that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.line or "" for frame in frames if "transformers/models" in frame.filename]
    for text in (str(error), *lines[-1:]):
        words = set(re.findall(r"\w+", text.lower()))
        if found := [name for name in names if name.lower() in words]:
            return found
    return []


def _largest_settings(config: PreTrainedConfig) -> list[str]:
    sizes = {
        name: value
        for part in parts_of(config)
        for name, value in vars(part).items()
        if type(value) is int and not name.endswith(("_id", "_index"))
    }
    return sorted(sizes, key=lambda name: -sizes[name])[:5]


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Hide what transformers says about the sizes that are tried."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        transformers.logging.set_verbosity(verbosity)
