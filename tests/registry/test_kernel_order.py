import itertools
import random

import pytest

from torchkiln.registry.kernel_order import kernel_order


def waiting(order, lacking):
    """How many kernels are written before each job runs, summed."""
    return sum(max(map(order.index, names), default=-1) + 1 for names in lacking)


@pytest.mark.parametrize("seed", range(20))
def test_no_order_runs_the_jobs_sooner(seed):
    chance = random.Random(seed)
    lacking = [frozenset(chance.sample("abcdef", chance.randint(0, 4))) for _ in range(8)]
    kernels = sorted(frozenset().union(*lacking))
    order = kernel_order(lacking)
    assert sorted(order) == kernels
    assert waiting(order, lacking) == min(
        waiting(other, lacking) for other in itertools.permutations(kernels)
    )


def test_a_large_survey_is_ordered_better_than_by_demand():
    chance = random.Random(0)
    lacking = [frozenset(chance.sample(range(40), chance.randint(1, 6))) for _ in range(60)]
    by_demand = sorted(range(40), key=lambda name: -sum(name in names for names in lacking))
    assert waiting(kernel_order(lacking), lacking) < waiting(by_demand, lacking)
