"""The patch of the `llama_fused` variant."""

from typing import Any

import torch


def fused_rms_norm(self: Any, hidden_states: torch.Tensor) -> torch.Tensor:
    """`LlamaRMSNorm.forward` as one operator, for which a back end can have one kernel."""
    return torch.nn.functional.rms_norm(hidden_states, self.weight.shape, self.weight, self.variance_epsilon)
