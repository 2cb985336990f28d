import random

from torchkiln.patches.verification.bisection import smallest_set


def search(size, shows):
    tries = []
    return smallest_set(range(size), lambda subset: tries.append(subset) or shows(set(subset))), len(tries)


def test_one_culprit_among_hundreds_takes_few_runs():
    for culprit in (0, 100, 240):
        found, tries = search(241, lambda subset, culprit=culprit: culprit in subset)
        assert (found, tries <= 16) == ([culprit], True)


def test_a_set_that_is_needed_whole():
    chance = random.Random(0)
    for _ in range(100):
        needed = set(chance.sample(range(30), chance.randint(1, 5)))
        assert search(30, needed.issubset)[0] == sorted(needed)


def test_the_answer_is_minimal_even_when_patches_cancel():
    chance = random.Random(1)
    for _ in range(300):
        effects = [chance.choice([-1, 0, 1, 1]) for _ in range(9)]

        def shows(subset, effects=effects):
            return abs(sum(effects[each] for each in subset)) >= 2

        if shows(range(9)):
            found = set(search(9, shows)[0])
            assert shows(found)
            assert not any(shows(found - {each}) for each in found)
