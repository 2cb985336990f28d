import pytest
import torch
from torch.utils.checkpoint import CheckpointPolicy, checkpoint

from tests.ops.support import resolution
from torchkiln import ops
from torchkiln.errors import InputError


def load(catalog, *texts, optional=()):
    module = {}
    exec(ops.policy_source(resolution(catalog, *texts, optional=optional), catalog), module)
    return module


@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_gradients_under_the_policy_equal_those_without_it(catalog, compiled):
    block, x = torch.nn.TransformerEncoderLayer(16, 2, 32, 0.0, batch_first=True), torch.randn(2, 4, 16)
    context_fn = load(catalog, "aten.addmm", "aten._scaled_dot_product_*", "prims.sin")["context_fn"]

    def gradients(forward):
        torch.manual_seed(0)
        return torch.autograd.grad(forward(x).square().sum(), list(block.parameters()))

    def saving(x):
        return checkpoint(block, x, use_reentrant=False, context_fn=context_fn)

    saved = gradients(torch.compile(saving, backend="aot_eager", fullgraph=True) if compiled else saving)
    torch.testing.assert_close(saved, gradients(block))


def test_every_aten_operator_can_be_written(catalog):
    saved = load(catalog, "aten.*")["SAVE_OPS"]
    assert getattr(torch.ops.aten.random_, "from") in saved
    assert len(saved) == sum(each.namespace == "aten" and each.kind == "dispatcher" for each in catalog)


def test_an_absent_operator_is_saved_where_it_exists(catalog):
    policy = load(catalog, "policy_later.fwd", "higher_order.flex_attention", optional=["policy_later.*"])[
        "policy_fn"
    ]
    with torch.library._scoped_library("policy_later", "DEF") as library:
        library.define("fwd(Tensor x) -> Tensor")
        library.define("fwd2(Tensor x) -> Tensor")
        assert policy(None, torch.ops.policy_later.fwd.default) is CheckpointPolicy.MUST_SAVE
        assert policy(None, torch.ops.policy_later.fwd2.default) is CheckpointPolicy.PREFER_RECOMPUTE
    assert policy(None, torch.ops.higher_order.flex_attention) is CheckpointPolicy.MUST_SAVE


def test_dead_entries_take_their_relatives_as_json(catalog):
    matches = resolution(catalog, "aten.linear", "aten.mm").matches
    relatives = {"aten::linear": {"becomes": ["aten::mm"]}}
    (dead,) = ops.find_dead_entries(matches, ["aten::t", "aten::mm"], relatives, [])
    assert (dead.entry.text, dead.instead) == ("aten.linear", ["aten::mm"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [("0", 0), ("65_536", 65536), ("1.5 GB", 15 * 10**8), ("512MiB", 2**29), ("64k", 64000), ("1e9", 10**9)],
)
def test_budgets(text, expected):
    assert ops.parse_budget(text) == ops.Budget(bytes=expected)


def test_a_budget_may_be_a_share():
    assert ops.parse_budget("40 %") == ops.Budget(share=0.4)


@pytest.mark.parametrize("text", ["", "-1", "0.5", "1,5GB", "lots", "3 parsecs"])
def test_an_unclear_budget_is_refused(text):
    with pytest.raises(InputError, match="40%"):
        ops.parse_budget(text)
