"""Show an observer the outermost calls and optimizer steps of a process, and tell when it has seen enough."""

from __future__ import annotations

import contextlib
import functools
import gc
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import torch
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from ...formats.command import ProcessState
from ..failures import own_failure, private_api
from .observer import ModelCall, Observer, unwrapped

_FEATURE = "variant.model.command"


class Process(Protocol):
    """What the counting of steps needs from the process around it."""

    state: ProcessState

    def before_first_call(self) -> None: ...

    def announce(self) -> None: ...

    def stop(self) -> None: ...

    def fail(self, error: BaseException) -> None: ...


class StepCounter:
    """Counts the steps of optimizers, or the outermost calls until there is an optimizer."""

    def __init__(self, observer: Observer[Any], process: Process, steps: int) -> None:
        self._observer = observer
        self._process = process
        self._steps = steps
        self._module_call = torch.nn.Module.__call__
        self._graph_task = private_api("torch._C:_current_graph_task_id", _FEATURE)
        self._thread = threading.get_ident()
        self._updates: weakref.WeakKeyDictionary[Optimizer, int] = weakref.WeakKeyDictionary()
        """How many steps each optimizer has taken."""
        self._in_call = False
        self._is_busy = False
        """Whether the observer is at work, so that what torch does now is not the command's doing."""
        self.is_watching = True

    @property
    def has_enough(self) -> bool:
        """Whether all the steps have been seen."""
        return self._process.state.steps >= self._steps

    def install(self) -> None:
        """Hook into torch, for the rest of the process."""
        self._hook_calls()
        _after(Optimizer, "__init__", self._on_new_optimizer)
        _after(torch.autograd, "backward", self._on_backward)
        register_optimizer_step_pre_hook(self._before_update)
        register_optimizer_step_post_hook(self._after_update)

    def adopt_fork(self) -> None:
        """Go on in a forked process. That of one which runs the model is a helper, and no rank."""
        self._thread = threading.get_ident()
        if self._process.state.calls:
            self.is_watching = False

    def uncalled_siblings(self) -> list[str]:
        """Name the modules whose `forward` was left half-way, since the command calls it directly."""
        if self._process.state.has_optimizer:
            return []
        names = set()
        for value in gc.get_objects():
            if issubclass(type(value), torch.nn.Module) and id(value) not in self._observer.run.paths:
                parts = {id(part) for part in value.modules() if list(part.parameters(recurse=False))}
                if parts & self._observer.run.paths.keys() and parts - self._observer.run.paths.keys():
                    names.add(type(value).__name__)
        return sorted(names)

    def _hook_calls(self) -> None:
        module_call = self._module_call

        @functools.wraps(module_call)
        def call(module: torch.nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            if self._in_call or torch.compiler.is_compiling() or not self._is_outermost():
                return module_call(module, *args, **kwargs)
            return self._on_call(module, args, kwargs)

        self._hooked_call = call
        torch.nn.Module.__call__ = call  # type: ignore[method-assign]

    def _is_outermost(self) -> bool:
        # A checkpointed block is called again by the backward pass, and a data loader calls transforms.
        if self._is_busy or self._graph_task() != -1 or torch.utils.data.get_worker_info():
            return False
        if threading.get_ident() != self._thread:
            if not self._process.state.calls_on_other_threads:
                self._process.state.calls_on_other_threads = True
                self._process.announce()
            return False
        if self._is_over():
            self._process.stop()
        return self.is_watching

    def _on_call(self, module: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
        state, run = self._process.state, self._observer.run
        state.calls += 1
        if state.calls == 1:
            self._process.before_first_call()
        call = ModelCall(
            module=module,
            name=run.add(module),
            args=args,
            kwargs=kwargs,
            mode=_mode_of(module),
            step=run.step,
            number=state.calls,
            forward=functools.partial(self._module_call, module),
        )
        try:
            with self._inside_call():
                output = self._observer.call(call)
        except Exception as error:
            if error is not call.error:
                self._process.fail(own_failure(error, "watch this command") or error)
            raise
        if not state.has_optimizer:
            self._count(state.steps + 1)
            # Only the way to the next call shows what the command does with an output.
            if self._steps == 1:
                return output
        if self._is_over():
            self._process.stop()
        return output

    @contextlib.contextmanager
    def _inside_call(self) -> Iterator[None]:
        """Take the hook out, so that the model runs, and is compiled, just as it would be without it."""
        is_hooked = torch.nn.Module.__call__ is self._hooked_call
        self._in_call = True
        if is_hooked:
            torch.nn.Module.__call__ = self._module_call  # type: ignore[method-assign]
        try:
            yield
        finally:
            self._in_call = False
            if is_hooked:
                torch.nn.Module.__call__ = self._hooked_call  # type: ignore[method-assign]

    def _on_new_optimizer(self, optimizer: Optimizer, *_: object, **__: object) -> None:
        if not self.is_watching or self._is_busy:
            return
        state = self._process.state
        if not state.has_optimizer:
            state.has_optimizer = True
            self._count(0)
        self._updates.setdefault(optimizer, state.steps)

    def _on_backward(self, tensors: object, *_: object, **__: object) -> None:
        if self._graph_task() == -1:
            self._tell(self._observer.after_backward, tensors)

    def _before_update(self, optimizer: Optimizer, *_: object) -> None:
        # An optimizer that was unpickled or copied has not been through `__init__`.
        self._on_new_optimizer(optimizer)
        self._tell(self._observer.before_update, optimizer)

    def _after_update(self, optimizer: Optimizer, *_: object) -> None:
        if not self._tell(self._observer.after_update, optimizer):
            return
        self._updates[optimizer] += 1
        self._count(_steps_taken(list(self._updates.values())))
        if self._is_over() and not self._in_call and self._graph_task() == -1:
            self._process.stop()

    def _tell(self, method: Callable[..., None], *arguments: object) -> bool:
        """Call one of the observer's methods, if this process runs the model."""
        if not self.is_watching or self._is_busy or not self._process.state.calls:
            return False
        self._is_busy = True
        try:
            method(*arguments)
        except Exception as error:  # noqa: BLE001 - the command must not take it for one of its own
            self._process.fail(own_failure(error, "watch this command") or error)
        finally:
            self._is_busy = False
        return True

    def _count(self, steps: int) -> None:
        self._process.state.steps = steps
        self._observer.run.step = steps + 1
        self._process.announce()

    def _is_over(self) -> bool:
        return self.is_watching and self.has_enough and not self._observer.wants_more()


def _steps_taken(updates: list[int]) -> int:
    """Count the rounds in which every optimizer has stepped. One that lags is not waited for twice."""
    return max(min(updates), max(updates) - 1)


def _mode_of(module: torch.nn.Module) -> str:
    if unwrapped(module).training and torch.is_grad_enabled():
        return "training"
    return "inference"


def _after(owner: object, name: str, hook: Callable[..., None]) -> None:
    """Call `hook` after each call of a function, with the same arguments."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def hooked(*args: object, **kwargs: object) -> object:
        result = original(*args, **kwargs)
        hook(*args, **kwargs)
        return result

    setattr(owner, name, hooked)
