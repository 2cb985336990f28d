"""`proposed_policy.py`: a plan as a Python module. Every plan is measured by running such a text."""

from __future__ import annotations

import json
from types import ModuleType

from ...formats.catalog import dotted_name
from ...formats.ops import BlockChoices
from ..profiler.callers import MODEL

_TEMPLATE = '''\
"""A plan for activation checkpointing. Written by torchkiln; it needs only torch.

    import proposed_policy

    proposed_policy.apply(model)  # before DDP or torch.compile, with the model's own checkpointing off
"""

import collections
import functools

import torch
import torch._dynamo.config
from torch.utils.checkpoint import CheckpointPolicy, checkpoint, create_selective_checkpoint_contexts

# The blocks to checkpoint, with the calls to save: for each operator their numbers from 0, or None for all.
BLOCKS = {blocks}


def apply(model):
    """Checkpoint the model's blocks in place, and return it. Its `state_dict` stays as it is."""
    # Else torch.compile refuses a block that sets any attribute. With this, only its forward pass does so.
    if hasattr(torch._dynamo.config, "skip_fwd_side_effects_in_bwd_under_checkpoint"):
        torch._dynamo.config.skip_fwd_side_effects_in_bwd_under_checkpoint = True
    blocks = [(model.get_submodule(path), saved) for path, saved in BLOCKS.items()]
    for block, saved in blocks:
        if getattr(block.forward, "func", None) is _checkpointed:
            continue
        options = {{"context_fn": functools.partial(_contexts, saved)}} if saved else {{}}
        forward = functools.partial(_checkpointed, block, block.forward, options)
        forward.__wrapped__ = block.forward
        block.forward = forward
    return model


def _checkpointed(block, forward, options, /, *args, **kwargs):
    if not torch.is_grad_enabled():
        return forward(*args, **kwargs)
    if block.training:
        args = [None if _is_cache(value) else value for value in args]
        kwargs = {{name: None if _is_cache(value) else value for name, value in kwargs.items()}}

    def run(*positional):
        return forward(*positional, **kwargs)

    return checkpoint(run, *args, use_reentrant=False, **options)


def _is_cache(value):
    """A recomputed block would fill it twice, so transformers' own checkpointing leaves it out too."""
    return type(value).__name__.endswith("Cache") and type(value).__module__.startswith("transformers.")


def _contexts(saved):
    counts = collections.Counter()

    def policy(context, op, *args, **kwargs):
        name = str(op) if hasattr(op, "overloadpacket") else "higher_order." + op.name()
        number = counts[name, context.is_recompute]
        counts[name, context.is_recompute] += 1
        if name in saved and (saved[name] is None or number in saved[name]):
            return CheckpointPolicy.MUST_SAVE
        return CheckpointPolicy.PREFER_RECOMPUTE

    return create_selective_checkpoint_contexts(policy)
'''


def policy_text(choices: BlockChoices) -> str:
    """Write the module that applies a plan."""
    lines = []
    for path, saved in choices.items():
        calls = ", ".join(f'"{dotted_name(name)}": {numbers}' for name, numbers in saved.items())
        lines.append(f"    {json.dumps('' if path == MODEL else path, ensure_ascii=False)}: {{{calls}}},\n")
    return _TEMPLATE.format(blocks=f"{{\n{''.join(lines)}}}" if lines else "{}")


def load_text(source: str, name: str) -> ModuleType:
    """Run the very text that the user gets, so that it is what is measured."""
    module = ModuleType(name)
    exec(compile(source, f"<{name}>", "exec"), vars(module))
    return module
