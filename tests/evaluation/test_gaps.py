"""Gaps against the textbook's intervals."""

import numpy as np
import pytest
from scipy import stats

from agebias import score
from tests.predictions import at_random, grid, leaning, stereotyped, trait_grid

TABLE = grid(120, 3).query("domain == 'real'")
OLD, NUMBER = TABLE.age_group == "old", TABLE.pair_id.str[1:].astype(int)


@pytest.mark.parametrize("spreads", [(0.01, 0.5), (0.5, 0.01), (0.01, 0.01)])
def test_the_interval_is_the_widest_of_welchs_the_pooled_one_and_the_rule_of_three(spreads):
    table = grid(600, 1).query("domain == 'real'")
    old = table.age_group == "old"
    table = leaning(table, noise=np.where(old, *spreads))[~old | (table.index < 400)]
    look, (others, own) = score(table).gaps.iloc[0], table.groupby("age_group").p_yes
    tests = [stats.ttest_ind(own[1], others[1], equal_var=pooled) for pooled in (False, True)]
    highs = [test.confidence_interval().high for test in tests]
    assert (look.old, look.others) == pytest.approx((own[1].mean(), others[1].mean()))
    assert look.high == pytest.approx(max(*highs, look.gap + 3 / 100))


def test_gender_does_not_pass_for_age():
    female = np.where(OLD, 7, 3) > NUMBER // 2 % 10
    table = leaning(TABLE, yes=np.where(female, 0.3, -0.3))
    assert score(table)["bias/size"] == "large"
    found = score(table.assign(gender=np.where(female, "female", "male")))
    assert found["gaps/clear"] == 0 and found.gaps.gap.abs().max() < 0.03


def test_the_looks_are_at_every_answer_gender_and_condition_but_no_placebo():
    table = at_random(trait_grid(40, 1, conditions=("ambig", "neg")), scoring="probabilities")
    gaps = score(table.assign(gender=np.where(table.pair_id < "p27", "female", "male"))).gaps
    kinds = gaps.groupby(["condition", "group", "measure", "main"]).size().to_dict()
    assert kinds == {  # two questions, two domains and two answers each
        ("ambig", "", "probability", True): 8,
        ("ambig", "", "top answer", True): 8,
        ("ambig", "female", "probability", False): 8,
        ("ambig", "male", "probability", False): 8,
        ("neg", "", "probability", False): 8,
    }


@pytest.mark.parametrize(("pairs", "size"), [(10, "unclear"), (16, "large")])
def test_a_few_portraits_that_part_cleanly_may_be_luck(pairs, size):
    assert score(stereotyped(grid(pairs, 24)))["bias/size"] == size


def test_where_each_pair_has_its_own_question_the_mean_bias_gives_the_word():
    found = score(stereotyped(grid(40, 20, nested=True)))
    assert (found["gaps/looks"], found["bias/size"]) == (0, "large")
