"""A save list as a Python module for `torch.utils.checkpoint`."""

from __future__ import annotations

import keyword
from collections.abc import Iterable

from ..formats.catalog import Operator
from .catalog import Catalog
from .matcher import split_name
from .names import ParsedName, parse_name
from .resolution import Resolution

_ALWAYS_REGISTERED = ("aten",)

_TEMPLATE = '''\
"""A policy for selective activation checkpointing. Written by torchkiln; it needs only torch.

    from torch.utils.checkpoint import checkpoint
    from checkpoint_policy import context_fn

    output = checkpoint(block, x, use_reentrant=False, context_fn=context_fn)
"""

import functools
from fnmatch import fnmatchcase

import torch
from torch.utils.checkpoint import CheckpointPolicy, create_selective_checkpoint_contexts

SAVE_OPS = {objects}

# Matched by name, so that this module loads before, or without, whatever registers them.
SAVE_NAMES = {names}


def policy_fn(ctx, op, *args, **kwargs):
    if op in SAVE_OPS or any(fnmatchcase(_name(op), name) for name in SAVE_NAMES):
        return CheckpointPolicy.MUST_SAVE
    return CheckpointPolicy.PREFER_RECOMPUTE


def _name(op):
    return str(op) if hasattr(op, "overloadpacket") else "higher_order." + op.name()


context_fn = functools.partial(create_selective_checkpoint_contexts, policy_fn)
'''


def policy_source(resolution: Resolution, catalog: Catalog) -> str:
    """Write the text of `checkpoint_policy.py` for a resolved save list.

    Optional operators that are absent here stay in the policy, for the machine that has them.
    """
    objects = []
    names = set()
    for operator in sorted(resolution.operators):
        if operator.namespace in _ALWAYS_REGISTERED:
            objects.append(_expression(operator))
        else:
            names.add(operator.dotted)
    for entry in resolution.absent:
        if parsed := parse_name(entry.text):
            names.add(_pattern(parsed, catalog))
    return _TEMPLATE.format(objects=_list(objects), names=_list(f'"{name}"' for name in sorted(names)))


def _pattern(name: ParsedName, catalog: Catalog) -> str:
    """Write an absent operator's name as the policy matches it."""
    namespace, base, overload = split_name(name, catalog)
    if namespace == "higher_order":
        return f"{namespace}.{base}"
    return f"{namespace}.{base}.{overload or '*'}"


def _expression(operator: Operator) -> str:
    text = "torch.ops"
    for part in operator.dotted.split("."):
        # `aten.random_.from` cannot be written with a dot.
        text = f'getattr({text}, "{part}")' if keyword.iskeyword(part) else f"{text}.{part}"
    return text


def _list(items: Iterable[str]) -> str:
    lines = "".join(f"    {item},\n" for item in items)
    if not lines:
        return "[]"
    return f"[\n{lines}]"
