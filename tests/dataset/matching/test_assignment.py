from collections import Counter
from itertools import permutations, product

import numpy as np
import pytest

from agebias._base.errors import InputError
from agebias.dataset._matching import assignment
from agebias.dataset._matching.assignment import assign, near_duplicates, quotas
from agebias.dataset._matching.balance import balance_table
from agebias.dataset._rows import DOMAINS
from agebias.evaluation.age_bias.entries import AGE_GROUPS
from tests.dataset.matching.made_up import candidate


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(assignment, "SWEEPS", 30)


def pool(female, male):
    return [
        candidate(f"{domain} {age} {gender} {n}", domain, age, gender)
        for domain, age in product(DOMAINS, AGE_GROUPS)
        for gender, count in (("female", female), ("male", male))
        for n in range(count)
    ]


def paired(candidates, pairs=None):
    return assign(candidates, quotas([each.portrait for each in candidates], pairs))


def ids(pairs):
    return [(a.portrait.id, b.portrait.id) for a, b in pairs]


@pytest.mark.parametrize(("pairs", "female", "male"), [(8, 2, 2), (16, 5, 3), (None, 9, 3)])
def test_genders_are_as_even_as_the_pool_allows_and_alike_in_both_ages(pairs, female, male):
    chosen = paired(pool(9, 3), pairs)
    counts = Counter((a.portrait.age_group, a.portrait.gender) for a, _ in chosen)
    for age in AGE_GROUPS:
        assert (counts[age, "female"], counts[age, "male"]) == (female, male)
    assert len({name for pair in ids(chosen) for name in pair}) == 2 * len(chosen)
    for a, b in ids(chosen):
        assert (a.split()[0], b.split()[0]) == DOMAINS
        assert a.split()[1:3] == b.split()[1:3]


def test_too_many_pairs_are_refused_with_what_the_pool_holds():
    with pytest.raises(InputError, match=r"make 6 pairs.*old male 1/1.*Lower --pairs"):
        paired(pool(2, 1), 8)
    with pytest.raises(InputError, match=r"make 0 pairs.*non_old female 0/0"):
        paired([each for each in pool(2, 0) if each.portrait.age_group == "old"])


def test_the_assignment_is_the_best_of_all_permutations_whatever_the_input_order():
    candidates = pool(5, 0)
    chosen = paired(candidates)
    synthetic, real = ([pair[side].embedding for pair in chosen[:5]] for side in (0, 1))
    similarity = np.array(synthetic) @ np.array(real).T
    best = max(similarity[range(5), order].sum() for order in permutations(range(5)))
    assert similarity.trace() == pytest.approx(best)
    assert ids(paired(candidates[::-1])) == ids(chosen)


def test_twins_find_each_other_among_strangers():
    twins = [
        candidate(f"{domain} twin {age}", domain, age, looks=age)
        for domain, age in product(DOMAINS, AGE_GROUPS)
    ]
    assert ids(paired(pool(30, 0) + twins, 2)) == [
        (f"synthetic twin {age}", f"real twin {age}") for age in AGE_GROUPS
    ]


def test_the_closest_pairs_give_way_when_they_would_fake_a_divergence():
    candidates = []
    for age, n in product(AGE_GROUPS, range(6)):
        # Each look-alike is darker if old and brighter if not, which cancels over the domain.
        light, looks = 100 + 5 * n, f"{age} {n}"
        offset = -20 if age == "old" else 20
        candidates += [
            candidate(f"s {looks}", "synthetic", age, looks=looks, brightness=light),
            candidate(f"twin {looks}", "real", age, looks=looks, brightness=light + offset),
            candidate(f"stranger {looks}", "real", age, brightness=light),
        ]
    brightness = balance_table(candidates, paired(candidates)).loc["brightness"]
    assert brightness["interaction_before"] > 1
    assert abs(brightness["interaction_after"]) < 0.25


def test_each_generator_draws_as_many_old_as_non_old():
    candidates = []
    for age, liked in (("old", "sdxl"), ("non_old", "sd3")):
        for n, source in product(range(2), ("sdxl", "sd3")):
            name = f"{age} {source} {n}"
            candidates += [
                candidate(name, "synthetic", age, source=source),
                candidate(f"real {name}", "real", age, looks=name if source == liked else None),
            ]
    counts = Counter((a.portrait.source, a.portrait.age_group) for a, _ in paired(candidates, 4))
    assert counts["sdxl", "old"] == counts["sdxl", "non_old"]


def test_gaps_that_cancel_between_generators_are_closed_within_each():
    candidates = []
    for age, source, n in product(AGE_GROUPS, ("flux", "sd3"), range(2)):
        name = f"{age} {source} {n}"
        light = 0 if age == "non_old" else {"flux": -10, "sd3": 10}[source]
        candidates += [
            candidate(name, "synthetic", age, source=source, looks=name, contrast=50 + light),
            candidate(f"twin {name}", "real", age, looks=name, contrast=50 - light),
        ]
    contrast = balance_table(candidates, paired(candidates)).loc["contrast"]
    assert (contrast["interaction/flux"], contrast["interaction/sd3"]) == (0, 0)


def test_old_and_non_old_are_chosen_alike_in_headwear():
    candidates = [
        # The look-alikes are the old in hats and the non-old without.
        candidate(f"{domain} {age} {hat} {n}", domain, age, headwear=hat, looks=looks)
        for domain, age, hat, n in product(DOMAINS, AGE_GROUPS, (0, 1), range(2))
        for looks in [f"{age} {n}" if hat == (age == "old") else None]
    ]
    assert balance_table(candidates, paired(candidates, 4)).loc["headwear", "age_after"] == 0


def test_only_the_sharpest_copy_stays_even_across_folders():
    candidates = [
        candidate("soft", "real", "old", looks="same", sharpness=1.0),
        candidate("sharp", "real", "old", looks="same", sharpness=3.0),
        candidate("misfiled", "synthetic", "non_old", looks="same"),
        candidate("another", "real", "old"),
    ]
    assert near_duplicates(candidates) == {"soft": "sharp", "misfiled": "sharp"}
    assert near_duplicates([]) == {}
