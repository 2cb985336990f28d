"""Models on which a policy goes wrong, or a figure would."""

import functools
import itertools
import random

import numpy as np
import pytest
import torch
from torch import nn
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
from torch.utils.checkpoint import checkpoint

from torchkiln import ops
from torchkiln.ops.checkpoint import checkpoint_spec, review_figures
from torchkiln.probe import model
from torchkiln.probe.checkpoint.flops import count_flops
from torchkiln.probe.checkpoint.planner import Option, Planner
from torchkiln.probe.checkpoint.plans import study_checkpointing

from .test_checkpoint import catalog

WIDTH = 64


def review(module, *entries, rows=512, autocast=None, **budgets):
    example = model.Example((torch.randn(rows, WIDTH),), {})
    example.placement.autocast = autocast
    saved = ops.resolve_listing(ops.Listing([ops.ListEntry(text) for text in entries]), catalog())
    spec = checkpoint_spec(saved, ops.policy_source(saved, catalog()), [])
    vars(spec).update({key: ops.parse_budget(text) for key, text in budgets.items()})
    answer = study_checkpointing(model.Built(module, [example], ["training"], 0, example.placement), spec)
    assert answer.figures is not None, answer.error
    return review_figures(saved, answer.blocks, answer.figures, [], fail_on_dead=False)


class Block(nn.Module):
    def __init__(self, extra=lambda block, x: x):
        super().__init__()
        self.linear, self.extra, self.kept = nn.Linear(WIDTH, WIDTH, bias=False), extra, None

    def forward(self, x):
        return self.linear(self.extra(self, x)).sin().cos().tanh()


def stack(extra=lambda block, x: x):
    return nn.Sequential(*(Block(extra) for _ in range(4)))


def table():
    return torch.linspace(0, 1, 512)[:, None] @ torch.linspace(0, 1, WIDTH)[None]


def in_attribute():
    def extra(block, x):
        if block.kept is None:
            block.kept = table()
        return x + block.kept

    return extra


def in_cache():
    cached = functools.cache(table)
    return lambda block, x: x + cached()


@pytest.mark.parametrize("extra", [in_attribute, in_cache])
def test_a_list_that_breaks_only_the_first_step_fails_and_a_proposal_avoids_it(extra):
    (failure,) = review(stack(extra()), "aten.mm").failures
    assert "differ from those without checkpointing on the first step of a new model" in failure
    assert "The block 0 calls aten::linspace on its first step" in failure
    found = review(stack(extra()), peak="80%")
    assert found.failures == []
    assert found.section.plans["proposal"].blocks.get("0", {}) == {}


@pytest.mark.skipif(torch.__version__ < "2.13", reason="an older selective policy bears the extra cast")
def test_a_weight_that_autocast_casts_once_fails_the_list():
    module = stack()
    module[1].linear = module[0].linear
    (failure,) = review(module, "aten.mm", autocast=("cpu", torch.bfloat16)).failures
    assert "training fails under this list" in failure
    assert "autocast casts a weight only for its first use" in failure


def test_blocks_that_count_their_calls_fail_and_the_counter_is_named():
    def counting(block, x):
        block.kept = (block.kept or 0) + 1
        return x * block.kept

    (failure,) = review(stack(counting), "aten.mm").failures
    assert "Plain checkpointing changes them too: its blocks keep state between calls, in 0.kept" in failure


def noise_from(generator):
    def extra(block, x):
        if isinstance(generator, torch.Generator):
            return x * torch.rand(x.shape, generator=generator)
        return x * generator.random()

    return extra


@pytest.mark.parametrize(
    "make", [torch.Generator, random.Random, np.random.default_rng, np.random.RandomState]
)
def test_a_generator_that_checkpoint_does_not_rewind_is_a_fault_and_no_noise(make):
    generator = make()
    module = stack(noise_from(generator))
    module[0].generator = generator
    found = review(module, "aten.mm")
    (failure,) = found.failures
    assert "its blocks keep state between calls, in 0.generator" in failure
    assert not any("noise" in warning for warning in found.warnings)


def test_pythons_own_generator_is_named():
    (failure,) = review(stack(noise_from(random)), "aten.mm").failures
    assert "in Python's random" in failure


def test_a_gate_that_starts_at_zero_hides_no_fault_behind_it():
    class Gated(Block):
        def __init__(self):
            super().__init__(noise_from(random))
            self.gate = nn.Parameter(torch.zeros(WIDTH))

        def forward(self, x):
            return x + self.gate * super().forward(x)

    module = nn.Sequential(Gated(), Gated())
    (failure,) = review(module, "aten.mm").failures
    assert "0.linear.weight" in failure
    assert not module[0].gate.any()


class Dense(nn.Module):
    """Each block gets the list of all results so far, as in a DenseNet."""

    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(Block(lambda block, results: results[-1]) for _ in range(2))

    def forward(self, x):
        results = [x.requires_grad_()]
        for block in self.blocks:
            results.append(block(results))
        return results[-1]


def test_an_argument_that_is_changed_after_the_call_is_named():
    (failure,) = review(Dense(), "aten.mm").failures
    assert "the model changes `x` of blocks.0" in failure


def test_buffers_that_are_updated_twice_are_named():
    module = nn.Sequential(*(nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.BatchNorm1d(WIDTH)) for _ in range(2)))
    found = review(module, "aten.addmm")
    names = sorted(name for name, _ in module.named_buffers())
    assert found.section.plans["list"].updated_twice == names
    assert found.warnings == [f"a recompute updates {', '.join(names)} a second time in each step"]


def test_noise_between_equal_runs_does_not_empty_the_proposal():
    def noisy(block, x):
        x = x * 1
        if x.requires_grad:
            x.register_hook(lambda gradient: gradient * (1 + random.SystemRandom().random() / 100))
        return x

    found = review(stack(noisy), "aten.mm", budget="90%")
    assert (found.section.plans["proposal"].operators, found.failures) == (["aten::mm"], [])


class Checkpointing(nn.Module):
    def __init__(self, call):
        super().__init__()
        self.blocks, self.call = nn.ModuleList(stack()), call

    def forward(self, x):
        return functools.reduce(lambda x, block: self.call(block, x), self.blocks, x.requires_grad_())


@pytest.mark.parametrize(
    "call",
    [
        functools.partial(checkpoint, use_reentrant=False),
        functools.partial(checkpoint, use_reentrant=True),
        lambda block, x: checkpoint_wrapper(block)(x),
    ],
    ids=["function", "reentrant", "wrapper"],
)
def test_a_models_own_checkpointing_is_off_in_the_baseline_and_a_plan_of_its_own(call):
    plain = review(Checkpointing(lambda block, x: block(x)), "aten.mm").section.plans
    found = review(Checkpointing(call), "aten.mm")
    own = found.section.plans.pop("own")
    assert found.section.plans == plain
    assert (own.bytes_kept, own.flops_recomputed) == (0, plain["full"].flops_recomputed)
    assert "the model checkpoints by itself, at test_checkpoint_faults.py:" in found.warnings[0]


def test_a_recompute_that_cannot_be_switched_off_is_refused():
    class Recompute(torch.autograd.Function):
        @staticmethod
        def forward(context, block, x):
            context.block, context.x = block, x.detach().requires_grad_()
            return block(x)

        @staticmethod
        def backward(context, gradient):
            with torch.enable_grad():
                context.block(context.x).backward(gradient)
            return None, context.x.grad

    with pytest.raises(AssertionError, match=r"the model recomputes blocks\.3 by code of its own"):
        review(Checkpointing(Recompute.apply))


def test_an_operator_with_no_formula_is_named_and_saved_where_there_is_room():
    found = review(stack(lambda block, x: torch.fft.rfft(x).abs().mean(-1, keepdim=True) * x), peak="90%")
    assert "aten._fft_r2c.default" in found.warnings[0]
    assert "aten::_fft_r2c" in found.section.plans["full"].without_formula
    assert "aten::_fft_r2c" not in found.section.plans["proposal"].without_formula


def test_a_saved_call_never_shifts_the_random_numbers_of_a_later_one():
    found = review(stack(lambda block, x: nn.functional.dropout(x + torch.rand_like(x))), peak="70%")
    assert (found.failures, found.section.plans["proposal"].gradients_equal) == ([], True)


def test_a_block_that_is_called_several_times_fits_too():
    block = Block()
    module = nn.Module()
    module.blocks = nn.ModuleList([block, Block()])
    module.forward = lambda x: functools.reduce(lambda x, one: one(x), [*module.blocks] * 4, x)
    found = review(module, peak="60%")
    assert (found.failures, found.section.plans["proposal"].fits) == ([], True)


@pytest.mark.skipif(not hasattr(torch, "_grouped_mm"), reason="this torch has no grouped product")
def test_leaf_and_grouped_products_cost_what_their_plain_forms_do():
    aten, rows, weight = torch.ops.aten, torch.ones(6, 8), torch.ones(4, 8)
    plain = count_flops(aten.mm.default, (rows, weight.T), {}, rows @ weight.T)
    assert count_flops(aten.linear.default, (rows, weight), {}, rows @ weight.T) == plain == 2 * 6 * 8 * 4
    assert count_flops(aten._grouped_mm.default, (rows, torch.ones(3, 8, 4)), {}, None) == plain


@pytest.mark.parametrize("seed", range(20))
def test_the_planner_finds_what_trying_every_plan_does(seed):
    chance = random.Random(seed)

    def option(saved, cost):
        return Option(saved, chance.randint(0, 9), chance.randint(5, 20), cost)

    blocks = [[option(None, 0), *(option((), chance.randint(1, 9)) for _ in range(3))] for _ in range(5)]

    def peak(plan):
        return max(
            one.height + sum(earlier.kept for earlier in plan[:place]) for place, one in enumerate(plan)
        )

    plans = [(peak(plan), sum(one.cost for one in plan)) for plan in itertools.product(*blocks)]
    planner = Planner(blocks, 0)
    assert planner.lowest == min(plans)[0]
    for limit in range(planner.lowest, 60, 3):
        best = planner.best(limit)
        assert peak(best) <= limit
        assert sum(one.cost for one in best) == min(cost for height, cost in plans if height <= limit)
