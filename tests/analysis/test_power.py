import json

import numpy as np
import pytest

from agebias import score
from agebias._analysis.power import what_it_can_show
from agebias.dataset._rows import Row
from tests.predictions import grid, leaning


def study(pairs, ratio=1.0, noise=0.2, seed=0):
    table = grid(pairs, 6)
    bias = np.where(table.domain == "real", 0.2, 0.2 * ratio)
    table = leaning(table, bias, noise=noise, seed=seed)
    return table.assign(pair_id=table.pair_id + table.domain)


def power(cli, tmp_path, table):
    table.to_csv(tmp_path / "t.csv")
    return json.loads(cli("power", tmp_path / "t.csv", "--json").out)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 2])
def test_the_count_is_where_the_same_estimates_give_a_verdict(cli, tmp_path, seed):
    table = study(80, seed=seed)
    found = power(cli, tmp_path, table)
    assert (found["verdict"], found["portraits"]) == (
        "inconclusive",
        score(table)["verdict/portraits"],
    )
    assert f"about {found['portraits']} old" in found["text"]

    def with_errors_of(portraits):
        """Shrinking the residuals stands in for more portraits."""
        means = table.groupby(["domain", "age_group", "question_id"]).p_yes.transform("mean")
        p = means + (table.p_yes - means) * (40 / portraits) ** 0.5
        return score(table.assign(p_yes=p, p_no=1 - p))

    settled = with_errors_of(1.25 * found["portraits"])
    assert settled["verdict"] != "inconclusive" or settled["traits/diverging"]
    assert with_errors_of(0.7 * found["portraits"])["verdict"] == "inconclusive"


def test_it_says_whether_more_of_ones_own_pictures_would_do(cli, tmp_path):
    table = study(800, seed=1)
    early = table.pair_id.str.extract(r"(\d+)")[0].astype(int) < 24
    few_own = power(cli, tmp_path, table[early | (table.domain == "real")])
    assert 12 < few_own["portraits_alone"] < 400
    swapped = table.replace({"domain": {"real": "synthetic", "synthetic": "real"}})
    few_photographs = power(cli, tmp_path, swapped[early | (table.domain == "real")])
    assert few_photographs["portraits_alone"] is None
    assert "no number of synthetic portraits would do" in few_photographs["text"]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (study(80, 2, 0.03), "needs no more portraits"),
        (study(80).assign(p_yes=0.5, p_no=0.5), "nothing to plan from"),
        (study(6), "too small to plan from"),
        (study(20).query("domain == 'real'"), "it takes two domains"),
    ],
)
def test_where_portraits_are_not_what_is_lacking_there_is_no_count(cli, tmp_path, table, words):
    found = power(cli, tmp_path, table)
    assert found["portraits"] is None and words in found["text"]


@pytest.mark.parametrize(
    ("fewest", "words"),
    [(4, "too few for a verdict"), (30, "not that they are equivalent"), (31, "")],
)
def test_a_design_is_told_what_it_is_too_small_for(fewest, words):
    rows = [
        Row(image_path=f"{domain}{age}{n}", domain=domain, age_group=age, condition="ambig")
        for domain, count in (("synthetic", fewest), ("real", 100))
        for age in ("old", "non_old")
        for n in range(count)
    ]
    text = what_it_can_show(rows)
    assert words in text and bool(text) == bool(words)
