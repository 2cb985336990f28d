"""Notice arguments that are changed after a block got them: its recompute would get them as they are then."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping

from ..model import named_tensors
from .storages import version_of


def by_name(
    forward: Callable[..., object], args: tuple[object, ...], kwargs: Mapping[str, object]
) -> dict[str, object]:
    """Name the arguments of a call."""
    try:
        names = list(inspect.signature(forward).parameters)
    except (TypeError, ValueError):
        names = []
    names += map(str, range(len(names), len(args)))
    return dict(zip(names, args, strict=False)) | dict(kwargs)


class PassedArguments:
    """The arguments of the blocks' calls in one forward pass."""

    def __init__(self) -> None:
        self._passed: list[tuple[str, object, list[tuple[int, int]]]] = []

    def note(self, name: str, value: object) -> None:
        """Note one as the block gets it."""
        self._passed.append((name, value, _versions(value)))

    def changed(self) -> Iterator[str]:
        """Name those that hold other tensors or values by now, and let go of all."""
        passed, self._passed = self._passed, []
        return (name for name, value, before in passed if _versions(value) != before)


def _versions(value: object) -> list[tuple[int, int]]:
    tensors = (tensor for _, tensor in named_tensors(value) if not tensor.is_inference())
    return [(id(tensor), version_of(tensor)) for tensor in tensors]
