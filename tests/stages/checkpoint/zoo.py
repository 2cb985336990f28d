"""Models to checkpoint. Each factory gives a module whose output is, or has, its loss."""

import torch
from torch import nn
from torch.nn import functional


class GptBlock(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norms = nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)])
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        heads = self.qkv(self.norms[0](x)).unflatten(-1, (3, -1, 32)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(*heads.unbind(), is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        return x + self.down(functional.gelu(self.up(self.norms[1](x))))


class Gpt(nn.Module):
    def __init__(self, layers, width, words):
        super().__init__()
        self.embed, self.norm = nn.Embedding(words, width), nn.LayerNorm(width)
        self.blocks = nn.ModuleList(GptBlock(width) for _ in range(layers))

    def forward(self, tokens):
        x = self.embed(tokens)
        for block in self.blocks:
            x = block(x)
        logits = functional.linear(self.norm(x), self.embed.weight)
        return functional.cross_entropy(logits.flatten(0, 1), tokens.flatten())


def gpt(layers=6, width=128, words=1024, length=128):
    return Gpt(layers, width, words), {"tokens": torch.randint(words, (8, length))}


def _transformers(kind, **settings):
    import transformers

    sizes = {"hidden_size": 128, "num_hidden_layers": 6, "num_attention_heads": 4, "vocab_size": 1024}
    config = transformers.AutoConfig.for_model(kind, num_key_value_heads=2, **sizes, **settings)
    tokens = torch.randint(1024, (8, 128))
    return transformers.AutoModelForCausalLM.from_config(config), {"input_ids": tokens, "labels": tokens}


def llama(use_cache=False):
    return _transformers("llama", intermediate_size=352, use_cache=use_cache)


def experts():
    return _transformers("mixtral", intermediate_size=192, num_local_experts=4, use_cache=False)


class Residual(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.one, self.two = (nn.Conv2d(channels, channels, 3, padding=1, bias=False) for _ in range(2))
        self.first, self.second = nn.GroupNorm(4, channels), nn.GroupNorm(4, channels)

    def forward(self, x):
        return (x + self.second(self.two(self.first(self.one(x)).relu_()))).relu_()


class Convolutional(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.reduce = nn.Conv2d(3, 16, 3, padding=1), nn.Conv2d(16, 32, 3, 2, 1)
        self.wide, self.deep = (nn.Sequential(*(Residual(size) for _ in range(4))) for size in (16, 32))

    def forward(self, images):
        return self.deep(self.reduce(self.wide(self.stem(images)))).mean((2, 3)).square().mean()


def convolutional():
    return Convolutional(), {"images": torch.randn(16, 3, 32, 32)}


def tensor_parallel():
    import torch.distributed as dist
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
    from torch.testing._internal.distributed.fake_pg import FakeStore

    dist.init_process_group("fake", rank=0, world_size=8, store=FakeStore())
    mesh = init_device_mesh("cpu", (8,))
    model, inputs = gpt()
    for block in model.blocks:
        parallelize_module(block, mesh, {"up": ColwiseParallel(), "down": RowwiseParallel()})
    return model, inputs
