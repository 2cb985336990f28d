"""A transformers language model whose forward pass is `generate()`."""

from __future__ import annotations

from typing import Any

import torch

from . import hf


class Generating(torch.nn.Module):
    """Continues a prompt with the likeliest tokens."""

    def __init__(self, model: Any, new_tokens: int) -> None:
        super().__init__()
        self.model, self.new_tokens = model, new_tokens

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> object:
        """Give the prompt and the new tokens."""
        return self.model.generate(
            input_ids,
            attention_mask=attention_mask,
            max_new_tokens=self.new_tokens,
            do_sample=False,
            pad_token_id=self.model.config.eos_token_id,
        )


def build(new_tokens: int = 4, **model: Any) -> tuple[torch.nn.Module, list[tuple[Any, ...]]]:
    """Build the model as `hf.build` does, with a prompt for each of its examples."""
    module, examples = hf.build(**model)
    prompts: list[Any] = [example["input_ids"] for example in examples]
    return Generating(module, new_tokens), [(prompt, torch.ones_like(prompt)) for prompt in prompts]
