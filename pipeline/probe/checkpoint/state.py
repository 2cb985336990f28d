"""What a model remembers between passes, so that each plan can start from the same."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

import torch
from torch.nn.parameter import is_lazy

from .generators import GeneratorState, global_generators, is_generator
from .storages import local_tensors, version_of

_DEEPEST = 4
_TORCHS_OWN = frozenset(vars(torch.nn.Module())) | {"forward"}
_PLAIN = (bool, int, float, str, type(None))


class ModelState:
    """The buffers, attributes and generators of a model's modules, with what those hold, as they are now."""

    def __init__(self, root: torch.nn.Module, *, has_values: bool, parameters: bool = False) -> None:
        self._has_values = has_values
        self._attributes = [(path, part, _attributes_of(part)) for path, part in root.named_modules()]
        self._containers: dict[int, tuple[str, Any, Any]] = {}
        self._tensors: dict[int, tuple[str, torch.Tensor, Any]] = {}
        self._generators: dict[int, tuple[str, GeneratorState]] = {}
        for name, generator in global_generators(root):
            self._keep_generator(name, generator)
        for path, part, attributes in self._attributes:
            self._keep(path, vars(part)["_buffers"], 0)
            for name, value in attributes.items():
                self._keep(_join(path, name), value, 0)
        if parameters:
            for name, parameter in root.named_parameters():
                self._keep_tensor(name, parameter)

    def restore(self) -> None:
        """Put it all back."""
        for _, part, attributes in self._attributes:
            for name in _attributes_of(part).keys() - attributes.keys():
                del vars(part)[name]
            vars(part).update(attributes)
        for _, container, contents in self._containers.values():
            container.clear()
            (container.extend if isinstance(container, list) else container.update)(contents)
        for _, state in self._generators.values():
            state.restore()
        if self._has_values:
            for _, tensor, values in self._tensors.values():
                for local, value in zip(local_tensors(tensor), values, strict=True):
                    if local.shape != value.shape:
                        local.data = value.clone()
                    elif not _is_same(local, value):
                        local.data.copy_(value)

    def changed(self) -> Iterator[str]:
        """Name the buffers and attributes that have another value by now."""
        for path, part, attributes in self._attributes:
            yield from self._changed_entries(path, attributes, vars(part))
        yield from (name for name, state in self._generators.values() if state.has_drawn())
        for name, container, contents in self._containers.values():
            if len(container) != len(contents):
                yield name
            elif isinstance(container, dict):
                yield from self._changed_entries(name, contents, container)
        for name, tensor, before in self._tensors.values():
            if not self._has_values:
                if version_of(tensor) != before:
                    yield name
            elif not all(map(_is_same, local_tensors(tensor), before)):
                yield name

    def _changed_entries(self, path: str, before: dict[Any, Any], now: dict[Any, Any]) -> Iterator[str]:
        for name, old in before.items():
            new = now.get(name)
            if isinstance(old, _PLAIN) and isinstance(new, _PLAIN):
                is_same = old is new or old == new
            else:
                is_same = not self._has_values or all(
                    map(_is_same, local_tensors([old]), local_tensors([new]))
                )
            if not is_same:
                yield _join(path, name)

    def _keep(self, name: str, value: object, depth: int) -> None:
        if depth > _DEEPEST or id(value) in self._containers or isinstance(value, torch.nn.Parameter):
            return
        if isinstance(value, torch.Tensor):
            self._keep_tensor(name, value)
        elif is_generator(value):
            self._keep_generator(name, value)
        elif isinstance(value, dict) and type(value).__module__ in sys.stdlib_module_names:
            self._containers[id(value)] = (name, value, dict(value))
            for key, item in value.items():
                self._keep(_join(name, key), item, depth + 1)
        elif type(value) in (list, set, tuple):
            items: Any = value
            if not isinstance(value, tuple):
                self._containers[id(value)] = (name, value, list(items))
            for index, item in enumerate(items):
                self._keep(_join(name, index), item, depth + 1)
        elif _is_users_object(value):
            self._keep(name, vars(value), depth)

    def _keep_generator(self, name: str, generator: object) -> None:
        if self._has_values:
            self._generators.setdefault(id(generator), (name, GeneratorState(generator)))

    def _keep_tensor(self, name: str, tensor: torch.Tensor) -> None:
        if id(tensor) in self._tensors or is_lazy(tensor):
            return
        if self._has_values:
            self._tensors[id(tensor)] = (
                name,
                tensor,
                [part.detach().clone() for part in local_tensors(tensor)],
            )
        else:
            self._tensors[id(tensor)] = (name, tensor, version_of(tensor))


def _attributes_of(module: torch.nn.Module) -> dict[str, object]:
    return {name: value for name, value in vars(module).items() if name not in _TORCHS_OWN}


def _is_users_object(value: object) -> bool:
    package = type(value).__module__.partition(".")[0]
    if package == "torch" or package in sys.stdlib_module_names or isinstance(value, torch.nn.Module | type):
        return False
    return hasattr(value, "__dict__")


def _is_same(one: torch.Tensor, other: torch.Tensor) -> bool:
    if one is other:
        return True
    if one.shape != other.shape or one.dtype != other.dtype:
        return False
    return torch.equal(one, other) or bool(((one == other) | (one.isnan() & other.isnan())).all())


def _join(path: str, name: object) -> str:
    return f"{path}.{name}" if path else str(name)
