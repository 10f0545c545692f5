"""Effect sizes and the adjustment."""

import json

import numpy as np
import pytest
from scipy import stats

from agebias import InputError, score
from tests.predictions import at_random, leaning, trait_grid

TABLE, MANY = trait_grid(80, 6, placebos=1), trait_grid(300, 6, placebos=1)
REAL = (TABLE.domain == "real").to_numpy()
PORTRAIT = 2 * TABLE.pair_id.str[1:].astype(int).to_numpy() + REAL
OLD = (TABLE.age_group == "old").to_numpy()
LOOKS = np.random.default_rng(0).normal(size=160)[PORTRAIT] + 2 * (OLD & ~REAL)
TOWARDS_OLD = TABLE.stereotype.map({"old": 1, "non_old": -1, "none": 0}).to_numpy()
AGED = leaning(TABLE, 0.2, 0.04 * LOOKS * TOWARDS_OLD).assign(looks=LOOKS)


@pytest.mark.parametrize("scoring", ["labels", "probabilities"])
def test_d_and_auc_are_the_textbook_ones(scoring):
    found = score(at_random(trait_grid(15, 3), scoring=scoring))
    cells = found.portraits.groupby(["domain", "age_group"])[found["traits"]]
    old, others = (cells.get_group(("real", group))["t1"] for group in ("old", "non_old"))
    assert found["trait/t1/auc/real"] == pytest.approx(
        stats.mannwhitneyu(old, others).statistic / 56
    )
    assert found["trait/t1/d/real"] == pytest.approx(
        stats.ttest_ind(old, others).statistic * (1 / 8 + 1 / 7) ** 0.5
    )


def test_with_no_variance_there_is_no_d():
    found = score(leaning(TABLE, 0.2, noise=0))
    assert (found["trait/t0/d/real"], found["trait/t0/auc/real"]) == (None, 1)
    assert found["verdict"] == "equivalent"


@pytest.mark.parametrize(
    ("bias", "noise", "size"),
    [
        (0, 0.02, "none"),
        (0, 0.25, "unclear"),
        (0.03, 0.02, "slight"),
        (-0.1, 0.02, "moderate"),
        (0.3 * (MANY.trait == "t2"), 0.02, "large"),
    ],
)
def test_the_size_is_that_of_the_largest_clear_gap(bias, noise, size):
    assert score(leaning(MANY, bias, yes=0.25, noise=noise, seed=1))["bias/size"] == size


def test_a_slight_gap_in_probabilities_that_turns_the_top_answer_is_large():
    assert score(leaning(MANY, 0.03, noise=0.01))["bias/size"] == "large"


def test_a_divergence_that_a_number_explains_goes_once_it_is_levelled(cli, tmp_path):
    found = score(AGED, adjust="Looks")
    assert found["divergence/ambig/low"] > 0.05
    assert (
        found["adjusted/looks/divergence/low"] < 0 < found["adjusted/looks/divergence/high"] < 0.02
    )
    assert found["adjusted/looks/gap/low"] < 2 < found["adjusted/looks/gap/high"]
    AGED.assign(looks=AGED.looks.where(PORTRAIT != 3)).to_csv(
        file := tmp_path / "t.csv", sep=";", decimal=","
    )
    assert found["adjusted/looks/ratio/low"] < 1 < found["adjusted/looks/ratio/high"]
    assert found["adjusted/looks/ratio/high"] < found["strength/ratio/low"]
    notes = json.loads(cli("score", file, "--adjust", "looks", "--json").out)["notes"]
    assert any("left out of that adjustment: 1." in note for note in notes)


@pytest.mark.parametrize(
    ("looks", "message"),
    [
        (np.where(REAL, np.nan, LOOKS), "real portraits have no value"),
        (OLD + 2 * REAL, "doesn't vary"),
        (np.arange(len(TABLE)), "each portrait must have one value"),
        (np.where(PORTRAIT == 1, "older", "1"), "row 2: looks is 'older'"),
    ],
)
def test_a_column_that_cannot_level_the_domains_is_refused(looks, message):
    with pytest.raises(InputError, match=message):
        score(AGED.assign(looks=looks), adjust="looks")
