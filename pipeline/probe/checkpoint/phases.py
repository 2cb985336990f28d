"""Tell a recorder when each block's forward and backward pass begins."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping

import torch

from ..model import named_tensors
from .blocks import forwards_wrapped
from .recorders import Recorder
from .storages import in_backward
from .timeline import Phase


def phases_marked(
    blocks: Mapping[str, torch.nn.Module], recorder: Recorder, numbers: Iterator[int]
) -> contextlib.AbstractContextManager[None]:
    """Surround calls of the model. `numbers` counts the blocks' calls."""

    def call_block(_path: str, forward: Callable[..., object], /, *args: object, **kwargs: object) -> object:
        if in_backward():
            return forward(*args, **kwargs)
        number = next(numbers)
        recorder.enter(Phase("forward", number))
        result = forward(*args, **kwargs)
        recorder.enter(Phase("after", number))
        waiting = [Phase("backward", number)]

        def enter_backward(_gradients: object) -> None:
            if waiting:
                recorder.enter(waiting.pop())

        for _, tensor in named_tensors(result):
            if tensor.grad_fn is not None:
                tensor.grad_fn.register_prehook(enter_backward)
        return result

    return forwards_wrapped(blocks, call_block)
