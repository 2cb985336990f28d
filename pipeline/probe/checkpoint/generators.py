"""Random number generators other than torch's default ones, which `checkpoint` alone rewinds."""

from __future__ import annotations

import pickle
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch


def is_generator(value: object) -> bool:
    """Say whether a value is a generator of torch, Python or numpy whose state can be put back."""
    kinds: list[type] = [torch.Generator, random.Random]
    if numpy_random := sys.modules.get("numpy.random"):
        kinds += [numpy_random.Generator, numpy_random.RandomState]
    if value is torch.default_generator or type(value) is random.SystemRandom:
        return False
    return issubclass(type(value), tuple(kinds))


def global_generators(root: torch.nn.Module) -> Iterator[tuple[str, object]]:
    """Name the generators of Python and numpy, and those among the globals of the model's source files."""
    yield "Python's random", random
    if numpy_random := sys.modules.get("numpy.random"):
        yield "numpy.random", numpy_random
    for source in sorted({type(part).__module__ for part in root.modules()}):
        for name, value in getattr(sys.modules.get(source), "__dict__", {}).items():
            if is_generator(value):
                yield f"{source}.{name}", value


class GeneratorState:
    """Where a generator is now."""

    def __init__(self, generator: object) -> None:
        self._get, self._set = _accessors(generator)
        self._state = self._get()

    def restore(self) -> None:
        """Rewind it."""
        self._set(self._state)

    def has_drawn(self) -> bool:
        """Say whether it has moved on."""
        if isinstance(self._state, torch.Tensor):
            return not torch.equal(self._get(), self._state)
        # The state of numpy's holds arrays, which `==` does not compare as a whole.
        return pickle.dumps(self._get()) != pickle.dumps(self._state)


def _accessors(generator: Any) -> tuple[Callable[[], Any], Callable[[Any], object]]:
    """Give the functions that get and set a generator's state."""
    if hasattr(generator, "getstate"):
        return generator.getstate, generator.setstate
    if hasattr(generator, "get_state"):
        return generator.get_state, generator.set_state
    bits = generator.bit_generator
    return lambda: bits.state, lambda state: setattr(bits, "state", state)
