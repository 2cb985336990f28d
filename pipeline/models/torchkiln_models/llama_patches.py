"""The patches of the `llama_fused` variant."""

from typing import Any

import torch


def fused_rms_norm(self: Any, hidden_states: torch.Tensor) -> torch.Tensor:
    """`LlamaRMSNorm.forward` as one operator, for which a back end can have one kernel."""
    return torch.nn.functional.rms_norm(hidden_states, self.weight.shape, self.weight, self.variance_epsilon)


# No annotations, as in the original: one that names something the target's module lacks prevents inlining.
def fused_mlp(self, x):  # type: ignore[no-untyped-def]
    """`LlamaMLP.forward` with the gate and up projections as one matrix product."""
    weight = torch.cat([self.gate_proj.weight, self.up_proj.weight])
    bias = torch.cat([self.gate_proj.bias, self.up_proj.bias]) if self.config.mlp_bias else None
    gate, up = torch.nn.functional.linear(x, weight, bias).chunk(2, dim=-1)
    return self.down_proj(self.act_fn(gate) * up)
