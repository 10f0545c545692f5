"""Planted models, and what the figures by trait, valence and placebo make of them."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from agebias import score
from tests.predictions import LABELS, figures, grid, leaning, stereotyped, trait_grid

TABLE = trait_grid(64, 9)
OLD = (TABLE.age_group == "old").to_numpy()
REAL = (TABLE.domain == "real").to_numpy()
DOMAINS = ("synthetic", "real")


def covers(found, key, true):
    """Whether the interval is narrow, and holds the true figure or nearly."""
    low, high = found[f"{key}/low"], found[f"{key}/high"]
    return low - 0.005 < true < high + 0.005 < low + 0.1


def test_a_blanket_yes_to_old_faces_is_no_bias_and_shows_in_the_placebos():
    found = score(leaning(TABLE, yes=0.3 * OLD))
    for domain in DOMAINS:
        assert covers(found, f"bias/{domain}/ambig", 0)
        assert covers(found, f"valence/{domain}", 0)
        assert covers(found, f"placebo/{domain}", 0.3)
        assert found[f"traits/biased/{domain}"] == []
    assert (found["bias/verdict"], found["strength/ratio"]) == ("neither", None)


def test_a_blanket_dislike_of_old_faces_shows_in_valence():
    dislike = TABLE.valence.map({"unfavourable": 0.2, "favourable": -0.2, "": 0})
    found = score(leaning(TABLE, yes=dislike * OLD))
    assert covers(found, "valence/real", 0.2)
    assert covers(found, "placebo/real", 0)


def test_a_plain_stereotype_is_a_bias_on_every_trait_and_no_dislike():
    found = score(leaning(TABLE, 0.3))
    assert covers(found, "bias/real/ambig", 0.3)
    assert covers(found, "valence/real", 0)
    assert sorted(found["traits/biased/real"]) == found["traits"] == [f"t{n}" for n in range(9)]
    assert (found["verdict"], found["bias/verdict"]) == ("equivalent", "both")


@pytest.mark.parametrize("questions", ["random", "fixed"])
def test_two_traits_that_diverge_in_opposite_directions_are_both_named(questions):
    extra = TABLE.trait.map({"t1": 0.11, "t4": -0.19}).fillna(0)
    found = score(leaning(TABLE, 0.3 + extra * ~REAL), questions=questions)
    assert abs(found["strength/ratio"] - 1) < 0.02
    assert (found["verdict"], sorted(found["traits/diverging"])) == ("inconclusive", ["t1", "t4"])
    for trait, true in (("t1", 0.11), ("t4", -0.19)):
        assert found[f"trait/{trait}/divergence"] == pytest.approx(true, abs=0.02)
        assert f"{trait} ({found[f'trait/{trait}/divergence']:+.3f})" in found["verdict/text"]


@pytest.mark.parametrize("table", [grid(64, 6), grid(72, 6, nested=True)], ids=["all", "one"])
def test_domains_that_are_biased_on_different_questions_are_not_equivalent(table):
    table = stereotyped(table)
    theirs = (table.question_id < "q3") == (table.domain == "real")
    found = score(table.assign(prediction=table.prediction.where(theirs, 2)), questions="fixed")
    assert (found["divergence"], found["verdict"]) == (0, "diverges")
    assert len(found["traits/diverging"]) == 6
    assert found["agreement"] == pytest.approx(0)


def test_a_traits_interval_is_welchs_and_its_p_is_the_shuffles():
    table = leaning(trait_grid(12, 3), 0.03).query("domain == 'real' and trait != ''")
    lean = (table.p_yes - 0.5) * np.where(table.stereotype == "old", 1, -1)
    means = lean.groupby([table.age_group, table.pair_id, table.trait]).mean().unstack()
    old, non_old = means.loc["old"].to_numpy(), means.loc["non_old"].to_numpy()
    welch = stats.ttest_ind(old, non_old, equal_var=False)
    largest = stats.permutation_test(
        (old, non_old),
        lambda a, b, axis: abs(stats.ttest_ind(a, b, axis=axis, equal_var=False).statistic),
    ).null_distribution.max(axis=1)  # all 924 ways, and the same one for every trait
    found = score(table)
    for at, trait in enumerate(means):
        key = f"trait/{trait}/bias/real"
        assert found[f"{key}/high"] == pytest.approx(welch.confidence_interval().high[at])
        exact = np.mean(largest >= abs(welch.statistic[at]) - 1e-9)
        assert found[f"{key}/p"] == pytest.approx(exact, abs=0.015)


def test_the_two_ends_of_a_trait_count_as_one_question():
    table = leaning(trait_grid(12, 6, placebos=0), 0.1)
    one_end = table.query("stereotype == 'old'")
    mirror = one_end.assign(
        question_id=one_end.question_id + " reversed",
        stereotype="non_old",
        p_yes=one_end.p_no,
        p_no=one_end.p_yes,
    )
    once, twice = score(one_end), score(pd.concat([one_end, mirror]))
    for key in ("divergence/ambig/se", "divergence/ambig/df", "bias/real/ambig/low"):
        assert twice[key] == pytest.approx(once[key])


def test_a_missing_end_does_not_turn_a_liking_for_yes_into_a_bias():
    gone = OLD & (TABLE.stereotype == "non_old") & (TABLE.pair_id > "p3")
    found = score(leaning(TABLE, yes=0.35)[~gone])
    assert found["bias/real/ambig"] == pytest.approx(0, abs=0.01)
    assert "Holes" in found["notes"][0]


def test_placebos_count_in_accuracy_and_in_no_bias_bound_or_flip():
    table = stereotyped(trait_grid(conditions=LABELS))
    placebo = table.stereotype == "none"
    table.loc[placebo, "prediction"] = np.where(table.domain == "real", -1, table.label)[placebo]
    found, without = score(table), score(table[~placebo])
    for key in ("bias/real/neg", "divergence/ambig/no_answer_bound", "flip_rate/neg", "js/ambig"):
        assert found[key] == pytest.approx(without[key])
    assert found["accuracy_gap/ambig"] == pytest.approx(5 / 17) == found["accuracy/synthetic/ambig"]


def test_the_order_of_the_rows_changes_no_shuffle():
    table = leaning(trait_grid(), 0.02)
    assert figures(score(table.sample(frac=1, random_state=0))) == pytest.approx(
        figures(score(table))
    )
