"""One training pass with the blocks checkpointed one way."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn.parameter import is_lazy
from torch.utils.checkpoint import checkpoint

from .. import model
from ..tracing.profile import uncompiled
from .meter import BlockCall, Meter

ContextFn = Callable[[], Any]


@dataclass
class Measured:
    meter: Meter
    bytes_kept: int
    gradients: dict[str, torch.Tensor | None]


def measure(
    built: model.Built,
    example: model.Example,
    blocks: Mapping[str, torch.nn.Module],
    context_fn: ContextFn | None,
) -> Measured:
    """Without `context_fn`, nothing is checkpointed."""
    meter = Meter()
    model.enter_mode(built, "training")
    inputs = dict(model.named_tensors((example.args, example.kwargs), "input"))
    leaves = {name: each for name, each in inputs.items() if each.is_leaf and each.requires_grad}
    for each in leaves.values():
        each.grad = None
    with _same_buffers(built), forwards_wrapped(blocks, meter, context_fn), running(example), meter:
        with _garbage_collected_after():
            loss = model.loss_of(example.call(built.module))
        bytes_kept = meter.bytes_alive()
        loss.backward()
    leaves.update(built.module.named_parameters())
    return Measured(meter, bytes_kept, {name: each.grad for name, each in leaves.items()})


@contextlib.contextmanager
def running(example: model.Example) -> Iterator[None]:
    with uncompiled(), example.placement.running(), torch.enable_grad():
        yield


@contextlib.contextmanager
def forwards_wrapped(
    blocks: Mapping[str, torch.nn.Module], meter: Meter, context_fn: ContextFn | None
) -> Iterator[None]:
    own = [(block, vars(block).get("forward")) for block in blocks.values()]
    for block in blocks.values():
        vars(block)["forward"] = _wrap(block.forward, meter, context_fn)
    try:
        yield
    finally:
        for block, forward in own:
            del vars(block)["forward"]
            vars(block).update({} if forward is None else {"forward": forward})


def _wrap(forward: Callable[..., Any], meter: Meter, context_fn: ContextFn | None) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        call = BlockCall()
        meter.calls.append(call)
        args = tuple(map(_without_cache, args))
        kwargs = {name: _without_cache(value) for name, value in kwargs.items()}

        # Keywords stay in the closure, since a block's own may be named like those of `checkpoint`.
        def run(*positional: Any) -> Any:
            with meter.inside(call):
                return forward(*positional, **kwargs)

        if context_fn is None:
            result = run(*args)
        else:
            result = checkpoint(run, *args, use_reentrant=False, context_fn=context_fn)
        meter.leave_out(result)
        return result

    return wrapper


def _without_cache(value: Any) -> Any:
    """A recomputed block would fill a key-value cache twice. Transformers drops it in the same way."""
    kinds = type(value).__mro__
    cached = any(each.__name__ == "Cache" and each.__module__.startswith("transformers.") for each in kinds)
    return None if cached else value


@contextlib.contextmanager
def _garbage_collected_after() -> Iterator[None]:
    """With the collector off, all new garbage is in the youngest generation, which is cheap to collect."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
        gc.collect(0)
    finally:
        if enabled:
            gc.enable()


@contextlib.contextmanager
def _same_buffers(built: model.Built) -> Iterator[None]:
    """Running statistics must not make one plan's pass differ from the next one's."""
    buffers = built.module.named_buffers() if built.has_values else ()
    before = {name: each.clone() for name, each in buffers if not is_lazy(each)}
    try:
        yield
    finally:
        for name, each in built.module.named_buffers():
            if name in before:
                each.data = before[name]
