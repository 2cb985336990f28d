"""A step's peak by the allocator's own events, and its FLOPs by torch's counter. It uses no torchkiln."""

import gc
import itertools
import math

import torch
from torch.utils.flop_counter import FlopCounterMode


def loss_of(model, inputs):
    output = model(**inputs)
    return getattr(output, "loss", output)


def held_by(tensors):
    shards = (tensor.to_local() if hasattr(tensor, "to_local") else tensor for tensor in tensors)
    return sum(
        {shard.untyped_storage().data_ptr(): shard.untyped_storage().nbytes() for shard in shards}.values()
    )


def peak_of(model, inputs, optimizer=None):
    """Of the second step."""

    def step():
        loss_of(model, inputs).backward()
        if optimizer is not None:
            optimizer.step()
        model.zero_grad()

    step()
    gc.collect()
    with torch.profiler.profile(profile_memory=True) as profile:
        step()
    events = [event for event in profile.profiler.kineto_results.events() if event.name() == "[memory]"]
    sizes = (event.nbytes() for event in sorted(events, key=lambda event: event.start_ns()))
    state = [value for entry in (optimizer.state.values() if optimizer else ()) for value in entry.values()]
    return held_by([*model.parameters(), *model.buffers(), *inputs.values(), *state]) + max(
        itertools.accumulate(sizes)
    )


def backward_flops(model, inputs):
    """Those of the gradients, and of what is recomputed."""

    def attention(query, key, *_, **__):
        return 4 * math.prod(query) * key[-2]

    def grouped(left, right, *_, **__):
        return 2 * left[-2] * left[-1] * right[-1]

    aten = torch.ops.aten
    formulas = {aten._scaled_dot_product_flash_attention_for_cpu: attention, aten._grouped_mm: grouped}
    loss = loss_of(model, inputs)
    # Compiled, transformers calls an operator of its own for the grouped product.
    if fallback := getattr(torch.ops.transformers, "grouped_mm_fallback", None):
        formulas[fallback] = grouped
    with FlopCounterMode(display=False, custom_mapping=formulas) as counter:
        loss.backward()
    model.zero_grad()
    return counter.get_total_flops()
