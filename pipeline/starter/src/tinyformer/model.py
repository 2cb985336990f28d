import torch
from torch import Tensor, nn

from . import layers as parts


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.attention_norm = parts.Norm(width)
        self.attention = parts.Attention(width, heads)
        self.feed_forward_norm = parts.Norm(width)
        self.feed_forward = parts.FeedForward(width)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(self.attention_norm(x))
        result: Tensor = x + self.feed_forward(self.feed_forward_norm(x))
        return result


class Transformer(nn.Module):
    def __init__(self, layers: int, width: int, heads: int, vocabulary: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, width)
        self.blocks = nn.ModuleList(Block(width, heads) for _ in range(layers))
        self.head = nn.Linear(width, vocabulary)

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.embedding(tokens)
        for block in self.blocks:
            x = block(x)
        logits: Tensor = self.head(x)
        return logits


def build(
    layers: int = 2, width: int = 32, heads: int = 4, vocabulary: int = 128
) -> tuple[nn.Module, tuple[Tensor]]:
    """The factory that a variant names: the module, and example inputs for it."""
    return Transformer(layers, width, heads, vocabulary), (torch.randint(vocabulary, (2, 16)),)
