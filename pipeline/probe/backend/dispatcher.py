"""Torch's private handles on the dispatcher, on autograd's nodes and on decompositions."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Mapping
from typing import Any

import torch

from ..failures import private_api
from ..operators import find_operator

FEATURE = "Checking a back end, which needs torch 2.10 or later,"

Overload = Any
"""An `OpOverload`, whose class torch keeps private."""

IMPLICIT = "CompositeImplicitAutograd"
_EXPLICIT = ("CompositeExplicitAutogradNonFunctional", "CompositeExplicitAutograd")


@functools.cache
def internal(name: str) -> Any:
    """Fetch a function or class of `torch._C`."""
    return private_api(f"torch._C:{name}", FEATURE)


def all_overloads() -> dict[str, Overload]:
    """Find every operator that the dispatcher has now, by name."""
    found = {name: find_operator(name) for name in internal("_dispatch_get_all_op_names")()}
    return {name: overload for name, overload in found.items() if overload is not None}


def registered_for(key: str) -> set[str]:
    """Name the operators that have a kernel of their own for a dispatch key."""
    return set(internal("_dispatch_get_registrations_for_dispatch_key")(key))


def explicit_composites() -> dict[str, str]:
    """Give the key of the kernel that any device may use, for each operator that has one below autograd."""
    return {name: key for key in reversed(_EXPLICIT) for name in registered_for(key)}


def is_compiled_kernel(name: str, key: str) -> bool:
    """Say whether an operator's kernel for a key was registered from C++."""
    lines = internal("_dispatch_dump")(name).splitlines()
    return any(line.startswith(f"{key}:") and "unboxed" in line for line in lines)


def call_kernel(overload: Overload, key: str, *args: object, **kwargs: object) -> Any:
    """Call the kernel that is registered for a key, whatever the device of the arguments."""
    return overload._op_dk(internal(f"DispatchKey.{key}"), *args, **kwargs)


def takes_numbers(overload: Overload) -> bool:
    """Say whether Python may pass a number where the operator's schema has a tensor."""
    return bool(internal("_should_allow_numbers_as_tensors")(overload.overloadpacket.__name__))


def without_autocast() -> contextlib.AbstractContextManager[object]:
    """Turn off autocast on every device, for a block."""
    guard: contextlib.AbstractContextManager[object] = internal("_DisableAutocast")()
    return guard


def next_node_number() -> int:
    """Give the sequence number that autograd's next node will have."""
    return int(internal("_autograd._get_sequence_nr")())


def running_node_number() -> int | None:
    """Give the sequence number of the node whose backward step is under way."""
    node = internal("_current_autograd_node")()
    return None if node is None else int(node._sequence_nr())


def swap_contents(tensor: torch.Tensor, other: torch.Tensor) -> None:
    """Exchange what two tensor objects hold, even across devices and while others refer to them."""
    internal("_swap_tensor_impl")(tensor, other)


def decompositions() -> Mapping[Overload, Callable[..., Any]]:
    """Give all of torch's decompositions."""
    table: Mapping[Overload, Callable[..., Any]] = private_api("torch._decomp:decomposition_table", FEATURE)
    return table


def has_fallback(key: str) -> bool:
    """Say whether a dispatch key has a kernel for all operators."""
    return bool(internal("_dispatch_has_backend_fallback")(internal(f"DispatchKey.{key}")))
