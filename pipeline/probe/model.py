"""Build the variant's model and run it, the same way for every job."""

from __future__ import annotations

import dataclasses
import inspect
import random
import sys
from collections.abc import Callable, Iterable, Iterator

import torch
from torch.nn.parameter import is_lazy

from ..formats.model import ModelSpec
from . import patcher
from .failures import BadInput
from .lookup import load
from .loss import has_loss, loss_of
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
    steps: int = 1
    """How often each example is run in each mode."""

    @property
    def has_values(self) -> bool:
        """Whether its tensors hold values. Of fake and meta tensors, only shapes and dtypes are known."""
        return not self.placement.fake and not any(tensor.is_meta for tensor in self.module.parameters())


@dataclasses.dataclass(frozen=True)
class ModelPass:
    """One run of the model on one example."""

    example: Example
    mode: str
    label: str
    """Its name in messages, such as `training, step 2`."""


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
        optimizer = _make_optimizer(spec.optimizer, module)
    for example in examples:
        example.optimizer = optimizer
    if spec.autocast is not None:
        placement.cast_to(spec.autocast, device_type(module))
    return Built(module, examples, list(dict.fromkeys(spec.modes)), spec.seed, placement, spec.step_count)


def _make_optimizer(name: str | None, module: torch.nn.Module) -> torch.optim.Optimizer | None:
    if name is None:
        return None
    key = "variant.model.optimizer"
    make = load(name, key)
    parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
    if not parameters:
        raise BadInput(f"{key}: the model has no parameter to train")
    try:
        inspect.signature(make).bind(parameters)
    except TypeError as error:
        raise BadInput(
            f"{key}: {name} cannot be called with the parameters alone: {error}. Name a function that can."
        ) from None
    optimizer: torch.optim.Optimizer = make(parameters)
    if not callable(getattr(optimizer, "step", None)):
        raise BadInput(f"{key}: {name} returned {type(optimizer).__name__}, which has no `step`")
    return optimizer


def count_parameters(parameters: Iterable[torch.nn.Parameter]) -> int:
    """Count the elements of those parameters that have a shape yet."""
    return sum(parameter.numel() for parameter in parameters if not is_lazy(parameter))


def device_type(module: torch.nn.Module) -> str:
    """Give the kind of device that a module computes on, such as `cuda`."""
    kinds = (tensor.device.type for tensor in (*module.parameters(), *module.buffers()))
    return next((kind for kind in kinds if kind != "cpu"), "cpu")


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


def passes(built: Built, mode: str, steps: int | None = None) -> Iterator[ModelPass]:
    """Yield each step's pass over each example, with the model made ready for it."""
    steps = steps or built.steps
    for step in range(1, steps + 1):
        for number, example in enumerate(built.examples, 1):
            label = mode
            if steps > 1:
                label += f", step {step}"
            if len(built.examples) > 1:
                label += f", example {number}"
            enter_mode(built, mode, step)
            yield ModelPass(example, mode, label)


def enter_mode(built: Built, mode: str, step: int = 1) -> None:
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
    set_seed(built.seed + step - 1)


def run_pass(forward: Callable[..., object], example: Example, mode: str) -> object:
    """Run a whole pass, and return its output. `forward` is the module, perhaps compiled."""
    output = run_model(forward, example, mode)
    update(example, mode)
    return output


def run_model(
    forward: Callable[..., object], example: Example, mode: str, *, weighted: bool = False
) -> object:
    """Run forward without gradients, or forward and backward. `weighted` is as for `loss_of`."""
    with example.placement.running(), torch.set_grad_enabled(mode == "training"):
        output = example.call(forward)
        if mode == "training" and not _has_trained_itself(forward, output):
            loss_of(output, weighted=weighted).backward()
    return output


def update(example: Example, mode: str) -> None:
    """End a training pass with the optimizer's step, if there is an optimizer."""
    if mode == "training" and example.optimizer is not None:
        with example.placement.running():
            example.optimizer.step()


def _has_trained_itself(forward: Callable[..., object], output: object) -> bool:
    """Say whether `forward` has made the backward pass too, and left nothing to differentiate."""
    if not isinstance(forward, torch.nn.Module) or has_loss(output):
        return False
    return any(parameter.grad is not None for parameter in forward.parameters())
