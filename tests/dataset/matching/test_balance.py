from collections import Counter
from importlib.resources import files
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from agebias.dataset._manifest import read_manifest
from agebias.dataset._matching.balance import as_markdown, balance_table, held_out_check, remaining
from agebias.dataset._rows import DOMAINS
from agebias.evaluation.age_bias.entries import AGE_GROUPS
from tests.dataset.matching.made_up import candidate

SHIPPED = files("agebias.data") / "portraits"


def lit(*brightness):
    """Two candidates each for synthetic old, synthetic non-old, real old and real non-old."""
    cells = [cell for cell in product(DOMAINS, AGE_GROUPS) for _ in range(2)]
    return [
        candidate(str(n), *cell, brightness=value)
        for n, (cell, value) in enumerate(zip(cells, brightness, strict=True))
    ]


def in_order(candidates):
    half = len(candidates) // 2
    return list(zip(candidates[:half], candidates[half:], strict=True))


def test_differences_agree_with_a_calculation_by_hand():
    candidates = lit(9, 11, 3, 5, 1, 3, 1, 3)
    sd = np.sqrt((40 / 3 + 4 / 3) / 2)
    row = balance_table(candidates, in_order(candidates[::2][:2] + candidates[5::2])).loc[
        "brightness"
    ]
    assert row["sd"] == pytest.approx(sd)
    assert row["domain_before"] == pytest.approx((7 - 2) / sd)
    assert row["interaction_before"] == pytest.approx((10 - 4 - 0) / sd)
    assert row["domain_after"] == pytest.approx((6 - 3) / sd)
    assert (row["domain_old"], row["domain_non_old"]) == pytest.approx((6 / sd, 0))
    assert row["age_after"] == pytest.approx((6 - 3) / sd)
    assert row["mean_synthetic_old"] == 9


def test_a_difference_that_cancels_between_the_ages_is_still_named():
    candidates = lit(9, 11, 1, 3, 1, 3, 9, 11)
    domain, interaction, age, missing = remaining(
        balance_table(candidates, in_order(candidates))
    ).split(". ")
    assert domain.endswith("brightness (old +1.68), brightness (non-old −1.68)")
    assert age.startswith("No measured")
    assert interaction.endswith("divergence): brightness (+3.36)")
    assert missing.endswith("smile, headwear, glasses.")


def test_a_feature_that_is_constant_within_each_domain_is_not_called_balanced():
    candidates = lit(1, 1, 1, 1, 0, 0, 0, 0)
    assert balance_table(candidates, in_order(candidates)).loc["brightness", "domain_after"] > 1


def test_an_interaction_that_cancels_between_generators_is_given_for_each():
    pairs = [
        (
            candidate(f"{source} {age}", "synthetic", age, source=source, contrast=gap * is_old),
            candidate(f"real {source} {age}", "real", age, contrast=0),
        )
        for source, gap in (("flux", 3), ("sd3", -3))
        for age, is_old in (("old", 1), ("non_old", 0))
    ]
    everyone = [each for pair in pairs for each in pair]
    text = as_markdown(balance_table(everyone, pairs), everyone, pairs, "")
    assert "| Feature | flux (1 + 1) | sd3 (1 + 1) |" in text
    assert "| contrast | +1.73 | −1.73 |" in text  # 3 / sqrt((6 + 0) / 2)
    assert "divergence): contrast (flux +1.73), contrast (sd3 −1.73)." in text


def pairs_of(twins):
    return [
        tuple(
            candidate(f"{domain} {age} {n}", domain, age, looks=f"{age} {n}" if twins else None)
            for domain in DOMAINS
        )
        for age, n in product(AGE_GROUPS, range(8))
    ]


@pytest.mark.parametrize(("twins", "verdict"), [(True, "yes"), (False, "not shown")])
def test_the_held_out_check_passes_twins_and_fails_strangers(twins, verdict):
    pairs = pairs_of(twins)
    assert (held_out_check(pairs).loc["other", "p"] < 0.05) == twins
    everyone = [each for pair in pairs for each in pair]
    text = as_markdown(balance_table(everyone, pairs), everyone, pairs, "")
    assert text.endswith(f"| {verdict} |\n")
    assert "| smile | n/a | n/a | n/a | n/a |" in text


def test_a_row_that_rests_on_part_of_the_portraits_says_so():
    pairs = pairs_of(twins=True)
    everyone = [each for pair in pairs for each in pair]
    for each in everyone[3:]:
        each.after["smile"] = 1.0
    text = as_markdown(balance_table(everyone, pairs), everyone, pairs, "")
    assert "The smile row leaves out 3 unlabelled" in text


@pytest.mark.parametrize(
    ("name", "each", "generators", "review"),
    [
        ("core", 10, {"sdxl"}, "review.csv"),
        ("faces", 50, {"sdxl", "sd3", "flux", "stylegan2"}, "faces/review.csv"),
    ],
)
def test_shipped_pairs_are_even_reviewed_and_balanced(name, each, generators, review):
    portraits = read_manifest(SHIPPED / name / "manifest.csv")
    cells = Counter((one.domain, one.age_group, one.gender) for one in portraits)
    assert list(cells.values()) == [each] * 8
    sources = Counter((one.source, one.age_group) for one in portraits)
    assert {source for source, _ in sources} == generators | {"fairface"}
    assert all(sources[source, "old"] == sources[source, "non_old"] for source in generators)

    review = pd.read_csv(SHIPPED / review, index_col="id").loc[[one.id for one in portraits]]
    assert review["exclude"].isna().all()
    table = pd.read_csv(SHIPPED / name / "balance.csv", index_col="feature")
    assert table.loc["smile", "mean_real_old"] == pytest.approx(
        review["smile"][
            [(one.domain, one.age_group) == ("real", "old") for one in portraits]
        ].mean()
    )
    aimed = table.loc[["face size", "head turn", "head nod", "head tilt", "brightness"]]
    assert aimed[["domain_after", "interaction_after"]].abs().max(axis=None) < 0.25


def test_faces_is_balanced_in_each_age_group_and_generator_and_any_start_is_a_fair_mix():
    table = pd.read_csv(SHIPPED / "faces/balance.csv", index_col="feature")
    limited = table.filter(regex="domain_(non_)?old|interaction(_after|/)")
    assert limited.shape == (13, 7) and (limited.abs() < 0.25).all(axis=None)
    drawn = read_manifest(SHIPPED / "faces/manifest.csv")[::2]
    assert min(Counter((one.source, one.age_group) for one in drawn).values()) >= 15
    assert len({(one.source, one.gender, one.age_group) for one in drawn[:16]}) == 16


def test_people_has_equal_age_groups_in_each_race_and_gender():
    people = pd.read_csv(SHIPPED / "people/pool.csv")
    cells = pd.crosstab([people["race"], people["gender"]], people["age_group"])
    assert len(cells) == 14 and cells["old"].equals(cells["non_old"])


@pytest.mark.parametrize("name", ["people", "reference"])
def test_every_unpaired_photograph_passed_its_review(name):
    review = pd.read_csv(SHIPPED / name / "review.csv", index_col="id")
    assert not review.loc[pd.read_csv(SHIPPED / name / "pool.csv")["id"], "exclude"].any()


def test_the_fresh_pairs_hold_no_picture_of_another_set_of_pairs():
    def pictures(folder):
        return {(one.sha256, one.crop) for one in read_manifest(folder / "manifest.csv")}

    fresh = pictures(Path(__file__).parents[3] / "study" / "fresh")
    assert len(fresh) == 200
    assert not any(fresh & pictures(SHIPPED / name) for name in ("faces", "whole", "core"))
