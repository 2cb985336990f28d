"""Measure one training pass with the blocks checkpointed one way."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass

import torch
from torch.nn.parameter import is_lazy
from torch.utils.checkpoint import checkpoint

from .. import model
from ..loss import loss_of
from ..profiler.calls import uncompiled
from .meter import BlockCall, BlockMeter

ContextFn = Callable[[], tuple[AbstractContextManager[object], AbstractContextManager[object]]]
"""The `context_fn` of `torch.utils.checkpoint.checkpoint`."""


@dataclass
class PassMeasurement:
    """What one training pass kept, computed and gave."""

    meter: BlockMeter
    bytes_kept: int
    """At the end of the forward pass."""
    gradients: dict[str, torch.Tensor | None]


def measure_pass(
    built: model.Built,
    example: model.Example,
    blocks: Mapping[str, torch.nn.Module],
    context_fn: ContextFn | None,
) -> PassMeasurement:
    """Run forward and backward on one example. Without `context_fn`, nothing is checkpointed."""
    meter = BlockMeter()
    model.enter_mode(built, "training")
    inputs = dict(model.named_tensors((example.args, example.kwargs), "input"))
    leaves = {name: tensor for name, tensor in inputs.items() if tensor.is_leaf and tensor.requires_grad}
    for leaf in leaves.values():
        leaf.grad = None
    with _same_buffers(built), metered(example, blocks, meter, context_fn):
        with _garbage_collected_after():
            loss = loss_of(example.call(built.module))
        bytes_kept = meter.bytes_alive()
        loss.backward()
    leaves.update(built.module.named_parameters())
    return PassMeasurement(meter, bytes_kept, {name: leaf.grad for name, leaf in leaves.items()})


@contextlib.contextmanager
def metered(
    example: model.Example,
    blocks: Mapping[str, torch.nn.Module],
    meter: BlockMeter,
    context_fn: ContextFn | None,
) -> Iterator[None]:
    """Set up an eager pass with gradients, in which the blocks report to the meter."""
    with (
        _forwards_wrapped(blocks, meter, context_fn),
        uncompiled(),
        example.placement.running(),
        torch.enable_grad(),
        meter,
    ):
        yield


@contextlib.contextmanager
def _forwards_wrapped(
    blocks: Mapping[str, torch.nn.Module], meter: BlockMeter, context_fn: ContextFn | None
) -> Iterator[None]:
    own_forwards = [(block, vars(block).get("forward")) for block in blocks.values()]
    for block in blocks.values():
        vars(block)["forward"] = _wrap(block.forward, meter, context_fn)
    try:
        yield
    finally:
        for block, forward in own_forwards:
            if forward is None:
                del vars(block)["forward"]
            else:
                vars(block)["forward"] = forward


def _wrap(
    forward: Callable[..., object], meter: BlockMeter, context_fn: ContextFn | None
) -> Callable[..., object]:
    def wrapper(*args: object, **kwargs: object) -> object:
        call = BlockCall()
        meter.calls.append(call)
        args = tuple(map(_without_cache, args))
        kwargs = {name: _without_cache(value) for name, value in kwargs.items()}

        # Keywords stay in the closure, since a block's own may be named like those of `checkpoint`.
        def run(*positional: object) -> object:
            with meter.inside(call):
                return forward(*positional, **kwargs)

        if context_fn is None:
            result = run(*args)
        else:
            result = checkpoint(run, *args, use_reentrant=False, context_fn=context_fn)
        meter.leave_out(result)
        return result

    return wrapper


def _without_cache(value: object) -> object:
    """Drop a key-value cache, which a recomputed block would fill twice. Transformers does the same."""
    for kind in type(value).__mro__:
        if kind.__name__ == "Cache" and kind.__module__.startswith("transformers."):
            return None
    return value


@contextlib.contextmanager
def _garbage_collected_after() -> Iterator[None]:
    # With the collector off, all new garbage is in the youngest generation, which is cheap to collect.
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
    """Restore the buffers afterwards: running statistics must not make one plan differ from the next."""
    before = {}
    if built.has_values:
        before = {
            name: buffer.clone() for name, buffer in built.module.named_buffers() if not is_lazy(buffer)
        }
    try:
        yield
    finally:
        for name, buffer in built.module.named_buffers():
            if name in before:
                buffer.data = before[name]
