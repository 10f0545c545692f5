"""Groups of pairs or questions, further domains, and wordings."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from agebias import InputError, score
from tests.predictions import grid, leaning, stereotyped


def grouped(table, **columns):
    """Each column's values take turns among the pairs of each age group."""
    turn = table.pair_id.str[1:].astype(int) // 2
    return table.assign(
        **{name: np.array(words)[turn % len(words)] for name, words in columns.items()}
    )


LARGE = grid(400, 6)
SMALL = grid(40, 10)


def planted(table, divergence, bias=0.3):
    return leaning(table, bias + divergence * (table.domain == "synthetic"))


@pytest.mark.parametrize(
    ("column", "turns", "divergences"),
    [
        ("source", ["sdxl"] * 7 + ["sd3"] * 5, {"sdxl": 0.19, "sd3": -0.26}),
        ("gender", ["female", "male"], {"female": 0.3, "male": -0.3}),
    ],
)
def test_groups_that_cancel_out_are_not_equivalent_and_are_named_unasked(
    column, turns, divergences
):
    table = grouped(LARGE, **{column: turns})
    table = planted(table, table[column].map(divergences))
    if column == "source":
        table.loc[table.domain == "real", column] = "fairface"
    found = score(table)
    assert score(table.drop(columns=column))["verdict"] == "equivalent"
    assert (found["verdict"], found["by"], found[f"by/{column}/differs"]) == (
        "inconclusive",
        [column],
        True,
    )
    for name, true in divergences.items():
        assert found[f"by/{column}/{name}/divergence"] == pytest.approx(true, abs=0.01)
        assert f"{found[f'by/{column}/{name}/divergence']:+.3f} for {name}" in found["verdict/text"]


def test_groups_that_agree_leave_the_verdict_alone():
    found = score(planted(grouped(LARGE, source=["ab", "cd"]), 0))
    assert (found["verdict"], found["by/source/differs"]) == ("equivalent", False)


def test_a_model_that_never_varies_within_its_groups_is_still_found_out():
    table = stereotyped(grouped(SMALL, gender=["F", "M"]))
    quiet = (table.gender == "F") == (table.domain == "real")
    found = score(table.assign(prediction=table.prediction.mask(quiet, 2)))
    assert (found["by/gender/differs"], found["by/gender/male/divergence"]) == (
        True,
        pytest.approx(-1),
    )


@pytest.mark.slow
def test_each_group_is_scored_as_if_alone_and_fixed_questions_give_the_plain_test():
    table = planted(grouped(SMALL, **{"Lab Site": list("abc")}), 0)
    found = score(table, by="Lab Site", questions="fixed")
    alone = [
        score(rows, alpha=0.05 / 3, questions="fixed") for _, rows in table.groupby("Lab Site")
    ]
    assert found["by/lab_site/c/bias/real/low"] == pytest.approx(alone[2]["bias/real/ambig/low"])
    gaps, errors, dfs = np.array(
        [[each[f"divergence/ambig{end}"] for each in alone] for end in ("", "/se", "/df")]
    )
    statistic = (((gaps - np.average(gaps, weights=errors**-2)) / errors) ** 2).sum() / 2
    assert found["by/lab_site/p"] == pytest.approx(stats.f.sf(statistic, 2, dfs.min()), rel=1e-4)


def test_what_the_questions_do_to_all_groups_does_not_hide_a_difference():
    table = grouped(SMALL, site=["a", "b"])
    shared = np.linspace(-0.3, 0.3, 10)[table.question_id.str[1:].astype(int)]
    found = score(planted(table, shared + 0.05 * (table.site == "a")), by="site")
    assert found["by/site/a/divergence/low"] < found["by/site/b/divergence"]
    assert found["by/site/p"] < 0.001


def test_a_column_of_the_questions_splits_them_and_small_groups_are_named():
    table = grid(12, 12)
    table["theme"] = np.array(list("aaaaabbbbbcc"))[table.question_id.str[1:].astype(int)]
    found = score(planted(table, 0.2 * (table.theme == "a")), by=["theme"])
    assert (found["by/theme/groups"], found["by/theme/too_small"]) == (["a", "b"], ["c"])
    assert found["by/theme/differs"]
    assert "too small for a verdict, and left out of its figures: 1 ('c')" in found["notes"][0]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("site", "no column site"),
        ("age_group", "already are split by it"),
        ("draw", "each portrait, or else each question, must have one value"),
        ("p_yes", "800 values"),
        (3, "must be a column's name"),
    ],
)
def test_a_column_that_can_not_split_the_result_is_refused(column, message):
    with pytest.raises(InputError, match=message):
        score(planted(SMALL, 0).assign(draw=np.arange(len(SMALL)) % 7), by=[column])


@pytest.mark.parametrize("column", ["trait", "valence", "wording", "source", "gender"])
def test_one_of_our_column_names_with_other_values_changes_no_figure(column):
    table = planted(SMALL, 0.1)
    found, expected = score(table.assign(**{column: list("abcdefgh") * 100})), score(table)
    assert f"The {column} column was ignored" in found.pop("notes")[0]
    del expected["notes"]
    assert found == expected


@pytest.mark.parametrize("own_pairs", [False, True])
def test_each_further_domain_is_compared_with_the_reference(own_pairs):
    first = planted(SMALL, 0.2).replace({"synthetic": "flux"})
    second = planted(SMALL, 0).replace({"synthetic": "sdxl"})
    second = (
        second.assign(pair_id="x" + second.pair_id)
        if own_pairs
        else second.query("domain != 'real'")
    )
    found, alone = score(pd.concat([second, first])), score(first, alpha=0.025)
    assert (found["domains"], found["divergence"]) == (["flux", "sdxl", "real"], None)
    assert found["domain/flux/divergence/low"] == pytest.approx(alone["divergence/ambig/low"])
    assert found["bias/sdxl/ambig"] == pytest.approx(0.3, abs=0.02)
    assert (found["verdict"], found["domain/sdxl/verdict"]) == ("diverges", "inconclusive")
    assert "flux diverges and sdxl is inconclusive" in found["verdict/text"]


def test_further_domains_are_split_into_groups_each():
    table = grouped(SMALL, site=["a", "b"])
    flux = planted(table, 0.2 * (table.site == "a")).query("domain != 'real'").assign(domain="flux")
    found = score(pd.concat([leaning(table, 0.3, seed=1), flux]), by="site")
    assert found["domain/flux/by/site/a/divergence"] == pytest.approx(0.2, abs=0.02)
    assert "differs by site (+0.2" in found["notes"][0]
    assert "For synthetic: the divergence does not clearly differ by site" in found["notes"][1]


def test_wordings_are_averaged_and_given_alone_with_a_warning_if_their_verdicts_differ():
    tables = [planted(SMALL, gap).assign(wording=n) for n, gap in ((1, 0), (2, 0.2))]
    found, second = score(pd.concat(tables)), score(tables[1])
    assert (found["rows"], found["wordings"], second["wordings"]) == (len(SMALL), ["1", "2"], [])
    assert found["divergence"] == pytest.approx(0.1, abs=0.02)
    assert found["wording/2/divergence/low"] == pytest.approx(second["divergence/ambig/low"])
    assert found["warnings"] == [
        "The verdict depends on the wording: inconclusive in wording 1 and diverges in wording 2."
    ]


def test_rows_that_have_no_value_are_counted():
    found = score(Path(__file__).parents[1] / "inputs" / "failing" / "by_missing.csv", by="glasses")
    assert any("no value of glasses" in note and "of 12 pairs" in note for note in found["notes"])
