"""The patch of the `mixtral_dense` variant."""

from typing import Any

import torch


def dense_experts(
    self: Any, hidden_states: torch.Tensor, top_k_index: torch.Tensor, top_k_weights: torch.Tensor
) -> torch.Tensor:
    """`MixtralExperts.forward` with every expert run on every token, so that no shape depends on data."""
    weights = top_k_weights.new_zeros(hidden_states.shape[0], self.num_experts)
    weights = weights.scatter(1, top_k_index, top_k_weights).to(hidden_states.dtype)
    gate, up = torch.einsum("th,eih->eti", hidden_states, self.gate_up_proj).chunk(2, dim=-1)
    outputs = torch.einsum("eti,ehi->eth", self.act_fn(gate) * up, self.down_proj)
    return torch.einsum("eth,te->th", outputs, weights)
