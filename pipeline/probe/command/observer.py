"""What a job implements to watch a command, and what it is shown."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import torch

from ...formats.model import ModelSpec
from .. import model

T = TypeVar("T")


@dataclass
class CommandRun:
    """The command so far, as one of its processes sees it."""

    rank: int | None = None
    step: int = 1
    """The step that is under way. The count starts again when the first optimizer is made."""
    modules: dict[str, torch.nn.Module] = field(default_factory=dict)
    """The outermost modules by name, without the wrappers of DDP and `torch.compile`."""
    paths: dict[int, str] = field(default_factory=dict)
    """The name of each part of those modules, by its `id`, such as `GPT.transformer.h.0`."""
    _kept: list[torch.nn.Module] = field(default_factory=list)
    """So that no `id` is used again."""
    _counts: Counter[str] = field(default_factory=Counter)

    def add(self, called: torch.nn.Module) -> str:
        """Name a module that the command calls, and its parts."""
        if id(called) in self.paths:
            return self.paths[id(called)]
        module = unwrapped(called)
        name = self.paths.get(id(module)) or self._new_name(module)
        for path, part in module.named_modules(prefix=name):
            self.paths.setdefault(id(part), path)
        for part in called.modules():
            self.paths.setdefault(id(part), name)
            self._kept.append(part)
        return name

    def _new_name(self, module: torch.nn.Module) -> str:
        name = type(module).__name__
        # A script may make a new loss module for every step.
        if name in self.modules and not [*module.parameters(), *module.buffers()]:
            return name
        self._counts[name] += 1
        if self._counts[name] > 1:
            name += f"#{self._counts[name]}"
        self.modules[name] = module
        return name

    def largest(self) -> str:
        """Name the outermost module that has the most parameters."""
        return max(self.modules, key=lambda name: model.count_parameters(self.modules[name].parameters()))


def unwrapped(module: torch.nn.Module) -> torch.nn.Module:
    """Give the module inside `DistributedDataParallel`, `DataParallel` and `torch.compile`."""
    if isinstance(module, torch.nn.parallel.DistributedDataParallel | torch.nn.DataParallel):
        return unwrapped(module.module)
    compiled = dict(module.named_children()).get("_orig_mod")
    if compiled is not None:
        return unwrapped(compiled)
    return module


@dataclass(kw_only=True)
class ModelCall:
    """One call of an outermost module."""

    module: torch.nn.Module
    """As the command calls it, with any wrapper."""
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    mode: str
    """`training` if the module is in that mode and gradients are on, and else `inference`."""
    step: int
    number: int
    """Among all the outermost calls of its process, from 1."""
    forward: Callable[..., object]
    """The call as torch would have made it."""
    error: BaseException | None = None
    """What `run` raised. That belongs to the command, and any other error to the observer."""

    def run(self, forward: Callable[..., object] | None = None) -> object:
        """Make the call, or call `forward` in its place with the same arguments."""
        if forward is None:
            forward = self.forward
        try:
            return forward(*self.args, **self.kwargs)
        except BaseException as error:
            self.error = error
            raise


class Observer(Generic[T]):
    """Watches a command. A copy runs in each process that imports torch; those that call a module answer."""

    run: CommandRun

    def start(self) -> None:
        """Begin. Torch has just been imported and seeded, and `run` is set."""

    def patch(self, spec: ModelSpec) -> None:
        """Apply the patches. It is called when the import that brought torch in is over."""
        model.prepare(spec)

    def call(self, call: ModelCall) -> object:
        """Make one call of an outermost module, and return its output."""
        return call.run()

    def after_backward(self, loss: object) -> None:
        """Hear that a backward pass from a tensor, or from several, is over."""

    def before_update(self, optimizer: torch.optim.Optimizer) -> None:
        """Hear that an optimizer is about to take a step."""

    def after_update(self, optimizer: torch.optim.Optimizer) -> None:
        """Hear that an optimizer has taken a step."""

    def wants_more(self) -> bool:
        """Say whether the command should go on, although it has taken the variant's steps."""
        return False

    def answer(self) -> T:
        """Give what was found. The last step is over, and no further call is shown."""
        raise NotImplementedError
