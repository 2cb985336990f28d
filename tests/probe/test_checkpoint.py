import functools
import itertools
import random

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts
from torch.utils.flop_counter import FlopCounterMode

from torchkiln import ops
from torchkiln.formats.codec import dump
from torchkiln.ops.checkpoint import checkpoint_spec, review_figures
from torchkiln.probe import model
from torchkiln.probe.checkpoint.blocks import choose_blocks
from torchkiln.probe.checkpoint.frontier import SaveList, frontier
from torchkiln.probe.checkpoint.plans import study_checkpointing
from torchkiln.probe.failures import BadInput
from torchkiln.probe.model_placement import Placement

ROWS, WIDTH, HIDDEN = 8, 16, 64
PRODUCT = 2 * ROWS * WIDTH * HIDDEN


class Block(nn.Module):
    def __init__(self, activation=nn.GELU):
        super().__init__()
        self.up, self.act, self.down = (
            nn.Linear(WIDTH, HIDDEN),
            activation(),
            nn.Linear(HIDDEN, WIDTH, bias=False),
        )

    def forward(self, x):
        return x + self.down(self.act(self.up(x))).sin()


def stack(block=Block):
    return nn.Sequential(block(), block())


@functools.cache
def catalog():
    return ops.current_catalog()


def study(*entries, make=stack, budget=None, fake=False, shapes=((ROWS, WIDTH),)):
    """The `checkpoint` section as it is stored, with `dead` by entry; or the error."""
    placement = Placement(fake=fake)
    with placement.building():
        examples = [model.Example((torch.randn(shape),), {}, placement) for shape in shapes]
        built = model.Built(make(), examples, ["training"], 0, placement)
    saved = ops.resolve_listing(ops.Listing([ops.ListEntry(text) for text in entries]), catalog())
    spec = checkpoint_spec(saved, ops.policy_source(saved, catalog()), [])
    if budget is not None:
        spec.budget = ops.Budget(bytes=budget)
    answer = study_checkpointing(built, spec)
    if answer.figures is None:
        return {"error": answer.error}
    called = [operator.name for operator in answer.figures.seen]
    section = review_figures(saved, answer.blocks, answer.figures, called, fail_on_dead=False).section
    return {**dump(section), "dead": {dead.entry: dead.instead for dead in section.dead}}


def figures(plan):
    return plan["bytes_kept"], plan["flops_recomputed"]


@pytest.mark.parametrize("fake", [False, True])
def test_bytes_and_flops_are_what_the_shapes_imply(fake):
    wide, narrow = 4 * ROWS * HIDDEN, 4 * ROWS * WIDTH
    plans = study("aten.addmm", fake=fake)["plans"]
    assert figures(plans["none"]) == (2 * (2 * wide + narrow), 0)
    assert figures(plans["full"]) == (0, 4 * PRODUCT)
    assert figures(plans["list"]) == (2 * wide, 2 * PRODUCT)
    assert figures(study("aten.mm", fake=fake)["plans"]["list"]) == (2 * narrow, 2 * PRODUCT)
    assert plans["list"]["gradients_equal"] is (None if fake else True)


def test_recomputed_flops_agree_with_torchs_counter():
    def total(run):
        with FlopCounterMode(display=False) as counter:
            functools.reduce(
                lambda x, block: run(block, x), stack(), torch.randn(ROWS, WIDTH)
            ).sum().backward()
        return counter.get_total_flops()

    context_fn = functools.partial(create_selective_checkpoint_contexts, [torch.ops.aten.mm.default])
    plain = total(lambda block, x: block(x))
    saved = total(functools.partial(checkpoint, use_reentrant=False, context_fn=context_fn))
    answer = study("aten.mm")
    assert (answer["step_flops"], answer["plans"]["list"]["flops_recomputed"]) == (plain, saved - plain)


def encoder(dropout):
    return lambda: stack(lambda: nn.TransformerEncoderLayer(WIDTH, 2, HIDDEN, dropout, batch_first=True))


def test_dead_entries_name_what_the_policy_sees():
    flash, cuda = (
        "aten::_scaled_dot_product_flash_attention_for_cpu",
        "aten._scaled_dot_product_flash_attention",
    )
    entries = ["aten.linear", "aten.scaled_dot_product_attention", cuda, "aten.add.Scalar", "aten.addmm"]
    answer = study(*entries, make=encoder(0.0), shapes=[(2, ROWS, WIDTH)])
    assert {entry: instead[0] for entry, instead in answer["dead"].items()} == {
        "aten.linear": "aten::addmm",
        "aten.scaled_dot_product_attention": flash,
        cuda: flash,
        "aten.add.Scalar": "aten::add.Tensor",
    }
    assert {row["name"]: row["flops"] for row in answer["seen"]}[flash] == 2 * (
        2 * 2 * 2 * ROWS * ROWS * WIDTH
    )
    assert study(flash, make=encoder(0.1), shapes=[(2, ROWS, WIDTH)])["dead"][flash][0] == "aten::bmm"


def test_the_proposal_is_the_best_list_that_fits():
    lists = [(), ("aten::addmm",), ("aten::mm",), ("aten::addmm", "aten::mm")]
    measured = [figures(study(*each)["plans"]["list" if each else "full"]) for each in lists]
    for budget in (0, 1024, 5119, 5120):
        kept, flops = figures(study(budget=budget)["plans"]["proposal"])
        assert (flops, kept) == min((flops, kept) for kept, flops in measured if kept <= budget)


def test_the_frontier_is_exact():
    chance = random.Random(0)
    items = [SaveList(chance.randint(0, 50), chance.randint(1, 50), (str(n),)) for n in range(8)]
    subsets = [each for size in range(9) for each in itertools.combinations(items, size)]
    for budget in range(0, 200, 7):
        best = max(sum(x.flops for x in each) for each in subsets if sum(x.bytes for x in each) <= budget)
        assert max(each.flops for each in frontier(items) if each.bytes <= budget) == best


def test_an_output_that_is_changed_in_place_cannot_be_saved():
    answer = study(
        "aten.addmm", budget=10**9, make=lambda: stack(lambda: Block(lambda: nn.ReLU(inplace=True)))
    )
    assert "mutated" in answer["plans"]["list"]["error"]
    assert answer["plans"]["proposal"]["operators"] == ["aten::mm"]


def test_a_list_that_changes_gradients_is_noticed():
    def noisy():
        return Block(lambda: nn.Sequential(nn.RReLU(), nn.Dropout()))

    plans = study("aten.rrelu_with_noise", make=lambda: stack(noisy))["plans"]
    assert (plans["full"]["gradients_equal"], plans["list"]["gradients_equal"]) == (True, False)


def test_an_input_that_is_changed_in_place_does_not_change_the_gradients():
    def doubling():
        module = stack()
        module.register_forward_pre_hook(lambda _, args: args[0].mul_(2))
        return module

    assert {plan["gradients_equal"] for plan in study("aten.mm", make=doubling)["plans"].values()} == {True}


def test_an_lstm_costs_the_same_with_and_without_its_fused_kernel(monkeypatch):
    def recomputed():
        return study(make=lambda: nn.LSTM(WIDTH, HIDDEN))["plans"]["full"]["flops_recomputed"]

    fused = recomputed()
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    assert fused == recomputed() == 2 * ROWS * 4 * HIDDEN * (WIDTH + HIDDEN)


def test_the_largest_example_is_measured():
    answer = study("aten.mm", shapes=[(1, WIDTH), (ROWS, WIDTH), (2, WIDTH)])
    assert (answer["example"], answer["plans"]["full"]["flops_recomputed"]) == (1, 4 * PRODUCT)


def test_a_model_that_cannot_train_is_a_finding():
    assert "gradients" in study("aten.mm", make=lambda: stack().requires_grad_(False))["error"]


def test_blocks_are_the_repeated_modules_or_the_named_ones():
    root = nn.Module()
    root.layers, root.stages = nn.ModuleList([Block()]), nn.Sequential(stack(), stack())
    root.head = nn.Sequential(nn.Linear(1, 1), nn.ReLU(), nn.Linear(1, 1))
    repeated = ["layers.0", "stages.0.0", "stages.0.1", "stages.1.0", "stages.1.1"]
    assert list(choose_blocks(root, [])) == list(choose_blocks(root, ["Block"])) == repeated
    assert list(choose_blocks(root, ["layers", "stages.*"])) == ["layers.0", "stages.0", "stages.1"]
    assert list(choose_blocks(root.head, [])) == ["(model)"]
    with pytest.raises(BadInput, match="Did you mean 'Block'"):
        choose_blocks(root, ["Blok"])
