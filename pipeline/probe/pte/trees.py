"""Nested inputs and outputs, taken apart as `torch.export` does it."""

from __future__ import annotations

from typing import Any

import torch

from ..failures import private_api

_FEATURE = "running an exported program"


def leaves(value: object) -> list[Any]:
    """List inputs or outputs in the order in which an exported program takes or gives them."""
    found: list[Any] = private_api("torch.utils._pytree:tree_leaves", _FEATURE)(value)
    return found


def copied(value: object) -> Any:
    """Give the same nesting, with a detached copy of each tensor."""
    map_only = private_api("torch.utils._pytree:tree_map_only", _FEATURE)
    return map_only(torch.Tensor, lambda tensor: tensor.detach().clone(), value)


def flattened(value: object) -> list[Any]:
    """List the leaves, as copies that a later call cannot change."""
    return [copied(leaf) for leaf in leaves(value)]
