"""Models of many kinds, each a factory."""

import functools

import torch
from torch import nn
from torch.nn import functional


def mlp():
    return nn.Sequential(nn.Linear(8, 16), nn.SiLU(), nn.Dropout(), nn.Linear(16, 4)), (torch.randn(3, 8),)


def convolutional():
    layers = [nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    layers += [nn.Upsample(scale_factor=2), nn.GroupNorm(2, 4), nn.AdaptiveAvgPool2d(2), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(16, 2)), (torch.randn(2, 3, 10, 10),)


def encoder():
    return nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), (torch.randn(2, 5, 16),)


class Recurrent(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.embed, self.rnn = nn.Embedding(10, 8), kind(8, 8)

    def forward(self, tokens):
        return self.rnn(self.embed(tokens))[0].softmax(-1)[..., 0]


def lstm():
    return Recurrent(nn.LSTM), (torch.randint(10, (4, 2)),)


def gru():
    return Recurrent(nn.GRU), (torch.randint(10, (4, 2)),)


class Reader(nn.Module):
    """Its branches and shapes depend on values."""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)

    def forward(self, x):
        y = self.linear(x)
        y = y.erf() if x.sum().item() > 0 else y.atan()
        chosen = y[y > 0]
        for index in (x[:, 0] > 0).nonzero().flatten().tolist()[:2]:
            chosen = torch.cat([chosen, y[index] % 2])
        return functional.mse_loss(chosen, torch.arange(len(chosen), device=x.device).float())


def reader():
    return Reader(), (torch.rand(5, 4),)


def transformers_model(config, **args):
    from torchkiln_models import hf

    return hf.build(config, size="tiny", **args)


llama = functools.partial(transformers_model, "llama")
gpt2 = functools.partial(transformers_model, "gpt2")
bert = functools.partial(transformers_model, "bert")
t5 = functools.partial(transformers_model, "t5")
vit = functools.partial(transformers_model, "vit")
mixtral = functools.partial(transformers_model, "mixtral", experts="eager")
mamba = functools.partial(transformers_model, "mamba", length=4)
