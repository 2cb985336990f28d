"""Functions on which the prediction is compared with real compiles. Run as a script, it compiles them."""

import json
import re
import sys

import torch
import torch.nn.functional as F


def custom(name):
    def kernel(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    operator = torch.library.custom_op(f"kiln_test::{name}", kernel, mutates_args=())
    operator.register_fake(torch.empty_like)
    return operator


plain, decomposable, accepted, for_backward = map(
    custom, ["plain", "decomposable", "accepted", "for_backward"]
)
accepted.register_autograd(lambda context, gradient: for_backward(gradient))


@torch.library.custom_op("kiln_test::fill", mutates_args=["x"])
def fill(x: torch.Tensor) -> None:
    x.fill_(1)


def _register():
    from torch._inductor.lowering import make_fallback

    torch._decomp.register_decomposition(torch.ops.kiln_test.decomposable.default)(lambda x: x * 2)
    make_fallback(torch.ops.kiln_test.accepted.default)


_register()


def _filled(x):
    y = x.clone()
    fill(y)
    return y


def _complex(x):
    return torch.view_as_complex(x.view(4, 2, 2))


INFERENCE = {
    "pointwise": lambda x: x.sin() + 1,
    "matmul": lambda x: x @ x,
    "gelu": F.gelu,
    "softmax": lambda x: x.softmax(-1),
    "attention": lambda x: F.scaled_dot_product_attention(*[x[None, None]] * 3),
    "inverse": lambda x: torch.linalg.inv_ex(x).inverse,
    "histogram": lambda x: torch.histc(x, 4, 0, 1),
    "poisson": torch.poisson,
    "poisson_in_branch": lambda x: torch.cond(x.sum() > 0, torch.poisson, torch.clone, (x,)),
    "binomial": lambda x: torch.binomial(x, x),
    "gamma": torch._standard_gamma,
    "fft": torch.fft.rfft,
    "complex_product": lambda x: _complex(x) * _complex(x),
    "complex_sum": lambda x: _complex(x) + _complex(x),
    "complex_exp": lambda x: _complex(x).exp(),
    "complex_polar": lambda x: torch.polar(x, x),
    "complex_conjugate": lambda x: torch.conj_physical(_complex(x)),
    "custom": plain,
    "custom_with_decomposition": decomposable,
    "custom_with_fallback": accepted,
    "custom_in_place": _filled,
}
TRAINING = {
    "layer_norm": lambda x: F.layer_norm(x, (4,)),
    "custom_backward": accepted,
    "distances": lambda x: torch.cdist(x, x, p=1),
}
MODES = dict.fromkeys(INFERENCE, "inference") | dict.fromkeys(TRAINING, "training")


class Function(torch.nn.Module):
    def __init__(self, name):
        super().__init__()
        self.function = (INFERENCE | TRAINING)[name]

    def forward(self, x):
        return self.function(x)


def build(name):
    return Function(name), (torch.rand(4, 4, requires_grad=name in TRAINING),)


def really_compile(name):
    """The error of a strict compile, or else the eager kernels that the generated code calls."""
    from torch._inductor.exc import InductorError
    from torch._inductor.utils import run_and_get_code

    module, (x,) = build(name)
    torch.compiler.reset()
    compiled = torch.compile(module, fullgraph=True)
    try:
        _, code = run_and_get_code(lambda: compiled(x).sum().backward() if name in TRAINING else compiled(x))
    except InductorError as error:
        return re.search(r"(?P<error>\w+): missing \w+\s+target: (?P<operator>\S+)", str(error)).groupdict()
    return {
        "fallbacks": sorted(set(re.findall(r"^ +(?:\w+ = )?torch\.ops\.([\w.]+)\(", "\n".join(code), re.M)))
    }


if __name__ == "__main__":
    torch._inductor.config.implicit_fallbacks = False
    torch._inductor.config.compile_threads = 1
    # Finding the widest vector instructions takes longer than all these compiles.
    torch._inductor.config.cpp.vec_isa_ok = False
    with open(sys.argv[1], "w", encoding="utf-8") as stream:
        json.dump({name: {"mode": mode, **really_compile(name)} for name, mode in MODES.items()}, stream)
