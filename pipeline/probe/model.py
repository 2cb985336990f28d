"""Build the variant's model and run it, the same way for every job."""

from __future__ import annotations

import dataclasses
import inspect
import random
import sys
from collections.abc import Callable, Mapping

import torch

from ..formats.model import ModelSpec
from . import patcher
from .failures import BadInput, JobFailed
from .lookup import load
from .model_inputs import Example as Example
from .model_inputs import examples_of
from .model_inputs import named_tensors as named_tensors
from .model_placement import Placement


@dataclasses.dataclass
class Built:
    """The variant's model, with all that is needed to run it."""

    module: torch.nn.Module
    examples: list[Example]
    modes: list[str]
    seed: int
    placement: Placement = dataclasses.field(default_factory=Placement)

    @property
    def has_values(self) -> bool:
        """Whether its tensors hold values. Of fake and meta tensors, only shapes and dtypes are known."""
        return not self.placement.fake and not any(tensor.is_meta for tensor in self.module.parameters())


def prepare(spec: ModelSpec) -> None:
    """Load custom operators, then run the patcher or apply the monkey patches."""
    patcher.set_argv(spec.argv)
    for name in spec.imports:
        load(name, "variant.imports")
    if spec.patcher is not None:
        patcher.run(spec.patcher)
    if spec.patches is not None:
        from .monkey import applier

        applier.apply_plan(spec.patches)


def build(spec: ModelSpec) -> Built:
    """Patch, seed and call the model's factory, and put the module and its inputs on their device."""
    prepare(spec)
    assert spec.factory is not None
    factory = load(spec.factory, "variant.model.factory")
    if not callable(factory):
        raise BadInput(f"variant.model.factory: {spec.factory} is not a function")
    _check_arguments(factory, spec)
    placement = Placement(spec.device, fake=spec.fake)
    set_seed(spec.seed)
    with placement.building():
        module, inputs = _call_factory(factory, spec)
        placement.move_module(module)
        examples = examples_of(inputs, placement)
    return Built(module, examples, list(dict.fromkeys(spec.modes)), spec.seed, placement)


def _call_factory(factory: Callable[..., object], spec: ModelSpec) -> tuple[torch.nn.Module, object]:
    try:
        made = factory(**spec.args)
    except ValueError as error:
        # A factory cannot import BadInput, so it asks for a plain message with this attribute.
        if getattr(error, "bad_input", False):
            raise BadInput(str(error)) from None
        raise
    if not (isinstance(made, tuple | list) and len(made) == 2 and isinstance(made[0], torch.nn.Module)):
        raise BadInput(
            f"variant.model.factory: {spec.factory} returned {type(made).__name__}. "
            "It must return (module, inputs), with inputs as a tuple or a dict."
        )
    return made[0], made[1]


def _check_arguments(factory: Callable[..., object], spec: ModelSpec) -> None:
    signature = inspect.signature(factory)
    try:
        signature.bind(**spec.args)
    except TypeError as error:
        names = ", ".join(signature.parameters) or "nothing"
        raise BadInput(f"variant.model.args: {error}. {spec.factory} takes {names}.") from None


def set_seed(seed: int) -> None:
    """Seed Python, torch, and numpy if it is loaded."""
    random.seed(seed)
    torch.manual_seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed % 2**32)


def enter_mode(built: Built, mode: str) -> None:
    """Do all that precedes a pass. It is kept apart so that a tracer does not record it."""
    try:
        built.module.train(mode == "training")
    except NotImplementedError:
        # A module from `torch.export` refuses to switch: its mode is fixed in its graph.
        if not isinstance(built.module, torch.fx.GraphModule):
            raise
    built.module.zero_grad(set_to_none=True)
    for example in built.examples:
        example.renew(built.module)
    set_seed(built.seed)


def run_pass(forward: Callable[..., object], example: Example, mode: str) -> object:
    """Run forward without gradients, or forward and backward. `forward` is the module, perhaps compiled."""
    with example.placement.running(), torch.set_grad_enabled(mode == "training"):
        output = example.call(forward)
        if mode == "training":
            loss_of(output).backward()
    return output


def loss_of(output: object) -> torch.Tensor:
    """Give the output's `loss`, or else the sum of its tensors that have gradients."""
    loss = output.get("loss") if isinstance(output, Mapping) else getattr(output, "loss", None)
    if isinstance(loss, torch.Tensor):
        output_tensors = [loss]
    else:
        output_tensors = [tensor for _, tensor in named_tensors(output)]
    parts = [_real(tensor) for tensor in output_tensors if tensor.requires_grad]
    if not parts:
        raise JobFailed(
            "training needs an output with gradients, and the model gave none.\n"
            f"It returned a {type(output).__name__}. Return a `loss` or a float tensor that depends on a "
            "parameter, or set variant.model.modes=[inference]."
        )
    first, *others = map(_total, parts)
    return sum(others, start=first)


def _real(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.is_complex():
        return torch.view_as_real(tensor)
    return tensor


def _total(tensor: torch.Tensor) -> torch.Tensor:
    # A model that returns its own loss must not gain an operator from us.
    if tensor.dim() == 0:
        return tensor
    return tensor.sum()
