"""Switch off the checkpointing that a model does by itself, however it imported `checkpoint`."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch.utils.checkpoint

from ..failures import private_api
from .steps import user_line
from .storages import FEATURE

_GENERATOR = "_checkpoint_without_reentrant_generator"
_USERS_OF_GENERATOR = ("torch.utils.checkpoint", "torch.distributed._composable.checkpoint_activation")


class OwnCheckpointing:
    """While it is `off`, torch's `checkpoint` only calls its function, unless it is called through here."""

    def __init__(self) -> None:
        self.places: dict[str, None] = {}
        """The lines at which the model has asked for it."""
        self._is_ours = False
        self._generator = private_api(f"torch.utils.checkpoint:{_GENERATOR}", FEATURE)

    @contextlib.contextmanager
    def off(self) -> Iterator[None]:
        """Switch it off, in both of its forms."""
        with contextlib.ExitStack() as stack:
            for name in _USERS_OF_GENERATOR:
                if name in sys.modules:
                    stack.enter_context(mock.patch.object(sys.modules[name], _GENERATOR, self._not_reentrant))
            reentrant = SimpleNamespace(apply=self._reentrant)
            stack.enter_context(mock.patch.object(torch.utils.checkpoint, "CheckpointFunction", reentrant))
            yield

    def checkpoint(self, *args: Any, **kwargs: Any) -> object:
        """Call torch's `checkpoint` for a plan."""
        self._is_ours = True
        return torch.utils.checkpoint.checkpoint(*args, **kwargs)

    def _not_reentrant(self, *args: Any, **kwargs: Any) -> Any:
        if self._is_ours:
            self._is_ours = False
            return self._generator(*args, **kwargs)
        self.places[user_line()] = None
        return (None for _ in range(1))

    def _reentrant(self, function: Callable[..., object], _preserve_rng_state: bool, *args: object) -> object:
        self.places[user_line()] = None
        return function(*args)
