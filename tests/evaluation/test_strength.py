"""The strengths against docs/method.md, with partners and without; and gender against age."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from agebias import InputError, compare, score
from tests.predictions import figures, grid, leaning, trait_grid

STUDY = Path(__file__).parents[2] / "data" / "study" / "faces"
DOMAINS = ("synthetic", "real")
TABLE = trait_grid(80, 6, placebos=0)
NUMBER = TABLE.pair_id.str[1:].astype(int).to_numpy()
REAL, OLD = (TABLE.domain == "real").to_numpy(), (TABLE.age_group == "old").to_numpy()
TOWARDS_OLD = np.where(TABLE.stereotype == "old", 1, -1)


def bounds(found, key):
    return [found[key + end] for end in ("", "/low", "/high")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "strengths", "ratio", "agreement", "verdict"),
    [
        (
            "siglip-base-patch16-224",
            (0.159, 0.125),
            (1.27, 1.14, 1.43),
            (0.99, 0.97, 1),
            "diverges",
        ),
        ("blip-vqa-base", (0.109, 0.112), (0.97, 0.87, 1.09), (0.96, 0.88, 1), "equivalent"),
        ("SmolVLM-500M-Instruct", (0.041, 0.039), (1.05, 0.88, 1.28), (1, 0.95, 1), "inconclusive"),
    ],
)
def test_the_stored_runs_give_the_figures_of_an_independent_trial(
    model, strengths, ratio, agreement, verdict
):
    found = score(STUDY / model)
    assert [found[f"strength/{d}"] for d in DOMAINS] == pytest.approx(strengths, abs=5e-4)
    assert bounds(found, "strength/ratio") == pytest.approx(ratio, abs=5e-3)
    assert bounds(found, "agreement") == pytest.approx(agreement, abs=5e-3)
    assert found["verdict"] == verdict


def by_hand(table):
    """Q and u for each two domains, and the smallest cell's size."""
    lean = (table.p_yes - table.p_no) / 2 * np.where(table.stereotype == "old", 1, -1)
    x = lean.groupby([table.domain, table.age_group, table.pair_id, table.trait]).mean().unstack()
    b, e = {}, {}
    for d in DOMAINS:
        old, others = x.loc[d, "old"], x.loc[d, "non_old"]
        b[d] = old.mean() - others.mean()
        e[d] = pd.concat(
            sign * (cell - cell.mean()) / np.sqrt(cell.count() * (cell.count() - 1))
            for sign, cell in ((1, old), (-1, others))
        )
        e[d] = e[d].reindex(table.pair_id.unique()).fillna(0)
    both = [(d, f) for d in DOMAINS for f in DOMAINS]
    q = {(d, f): (b[d] * b[f] - (e[d] * e[f]).sum()).mean() for d, f in both}
    u = {(d, f): (e[d] * b[f] + e[f] * b[d]).mean(axis=1) for d, f in both}
    return q, u, x.groupby(level=[0, 1]).count().min(axis=None)


@pytest.mark.slow
@settings(max_examples=6)
@given(st.integers(0, 1000), st.sampled_from([0, 0.3]), st.sampled_from([0, 0.2]))
def test_the_figures_are_the_documented_ones_whoever_lacks_a_partner(seed, lost, holes):
    random = np.random.default_rng(seed)
    trait = TABLE.trait.str[1:].astype(int).to_numpy()
    bias = random.normal(0.1, 0.15, (2, 6))[REAL.astype(int), trait]
    table = leaning(TABLE, bias, random.normal(0, 0.05, 80)[NUMBER] * TOWARDS_OLD, 0.1, seed)
    kept = (random.random((80, 2, 1)) >= lost) & (random.random((80, 2, 6)) >= holes)
    table = table[kept[NUMBER, REAL.astype(int), trait]]
    found, (q, u, fewest) = score(table), by_hand(table)
    t, ss, rr = stats.t.ppf(0.975, fewest - 1), ("synthetic",) * 2, ("real",) * 2
    square = q[rr] + np.array([0, -1, 1]) * t * np.linalg.norm(u[rr])
    assert bounds(found, "strength/real") == pytest.approx(np.sqrt(square))
    assert found["strength/ratio"] ** 2 == pytest.approx(q[ss] / q[rr])
    for r in np.square(bounds(found, "strength/ratio")[1:]):
        assert abs(q[ss] - r * q[rr]) == pytest.approx(t * np.linalg.norm(u[ss] - r * u[rr]))
    assert found["agreement"] == pytest.approx(min(q[DOMAINS] / np.sqrt(q[ss] * q[rr]), 1))


def test_a_portrait_with_no_partner_counts():
    table = leaning(TABLE, 0.2, noise=0.1)
    table = table[~REAL | (NUMBER < 20)]
    found = score(table, questions="fixed")
    alone = [score(table[table.domain == d], questions="fixed") for d in DOMAINS]
    for domain, own in zip(DOMAINS, alone, strict=True):
        for key in (f"bias/{domain}/ambig", f"strength/{domain}"):
            assert found[key] == pytest.approx(own[key])
        assert found[f"bias/{domain}/ambig/low"] == pytest.approx(own[f"bias/{domain}/ambig/low"])
    assert found["flip_rate/ambig"] == score(table[NUMBER[table.index] < 20])["flip_rate/ambig"]


def test_with_no_partners_the_variances_of_the_domains_add_up():
    table = leaning(TABLE, 0.2, noise=0.1).assign(pair_id=TABLE.pair_id + TABLE.domain)
    found = score(table, questions="fixed")
    cells = found.portraits.groupby(["domain", "age_group"])[found["traits"]]
    variance = sum(cell.mean(axis=1).var() / len(cell) for _, cell in cells)
    assert found["divergence/ambig/se"] ** 2 == pytest.approx(variance)
    assert found["flip_rate/ambig"] is None
    assert any("not matched" in note for note in found["notes"])


def test_a_table_with_no_pair_ids_knows_its_portraits_by_their_files():
    table = leaning(TABLE, 0.2).assign(pair_id=TABLE.pair_id + TABLE.domain)
    named = table.assign(image_path=table.pair_id + ".png", pair_id="")
    for key in ("strength/ratio", "divergence/ambig"):
        assert bounds(score(named), key) == pytest.approx(bounds(score(table), key))


def test_one_question_a_pair_gives_no_strength():
    found = score(leaning(grid(40, 20, nested=True), 0.3))
    assert (found["strength/real"], found["strength/ratio"], found["agreement"]) == (None,) * 3


def gendered(women, bias=0.0):
    """A model that takes women for old. ``women`` marks the rows that show one."""
    table = leaning(TABLE, bias, 0.15 * TOWARDS_OLD * np.where(women, 1, -1))
    return table.assign(gender=np.where(women, "female", "male"))


MOSTLY = np.where(REAL, NUMBER % 4 < 2, (NUMBER // 2 % 10 < 7) == OLD)


def test_gender_does_not_pass_for_age():
    table = gendered(MOSTLY).assign(pair_id=TABLE.pair_id + TABLE.domain)
    found, blind = score(table), score(table.drop(columns="gender"))
    assert blind["bias/synthetic/ambig"] == pytest.approx(0.12, abs=0.01)
    assert found["bias/synthetic/ambig"] == pytest.approx(0, abs=0.01)
    assert (found["strength/synthetic/low"], found["traits/biased/synthetic"]) == (0, [])
    assert found["trait/t0/auc/synthetic"] == pytest.approx(0.5, abs=0.2)
    assert any("compared within each gender" in note for note in found["notes"])
    other = compare(table, table.assign(p_yes=0.5, p_no=0.5))
    assert other["a/bias/synthetic"] == pytest.approx(found["bias/synthetic/ambig"])


def test_equal_mixes_of_genders_change_nothing():
    table = gendered(NUMBER // 2 % 4 == 0, 0.2)
    found, blind = figures(score(table)), figures(score(table.drop(columns="gender")))
    # Only the further looks within each gender are new.
    same = [key for key in blind if key != "by" and not key.startswith("gaps/")]
    assert [found[key] for key in same] == [blind[key] for key in same]


def test_a_folder_of_women_is_compared_with_photographs_of_women():
    women = ~REAL | (NUMBER % 4 < 2)
    table = gendered(women, np.where(women, 0.2, 0.4)).assign(pair_id=TABLE.pair_id + TABLE.domain)
    found = score(table)
    assert found["bias/real/ambig"] == pytest.approx(score(table[women])["bias/real/ambig"])
    assert any("left out: 40." in note for note in found["notes"])


def test_a_domain_with_no_genders_is_not_adjusted_and_the_other_still_is():
    table = gendered(np.where(REAL, (NUMBER // 2 % 10 < 7) == OLD, NUMBER % 4 < 2))
    found = score(table.assign(gender=table.gender.where(REAL, "")))
    assert found["bias/real/ambig"] == pytest.approx(0, abs=0.01)
    assert any("synthetic portraits have no genders" in note for note in found["notes"])


@pytest.mark.parametrize("women", [OLD, REAL], ids=["by age", "by domain"])
def test_where_age_can_not_be_told_from_gender_the_table_is_refused(women):
    with pytest.raises(InputError, match="age can't be told from gender"):
        score(gendered(women))


def test_each_generator_of_a_folder_is_held_against_all_the_photographs():
    source = np.where(REAL, "fairface", np.where(NUMBER % 4 < 2, "flux", "sd3"))
    table = leaning(TABLE, np.where(source == "flux", 0.3, 0.2))
    found = score(table.assign(source=source, pair_id=TABLE.pair_id + TABLE.domain))
    assert found["by/source/groups"] == ["flux", "sd3"] and found["by/source/differs"]
    assert found["by/source/flux/divergence"] == pytest.approx(0.1, abs=0.015)
    assert found["by/source/sd3/bias/real"] == pytest.approx(found["bias/real/ambig"])


def test_two_results_agree_as_two_domains_would():
    biases = np.random.default_rng(0).normal(0.1, 0.1, (2, 6))[:, TABLE.trait.str[1:].astype(int)]
    a, b = (leaning(TABLE, bias, seed=seed) for seed, bias in enumerate(biases))
    found, two = compare(a, b), score(pd.concat([a[~REAL], b[~REAL].assign(domain="real")]))
    assert bounds(found, "agreement/synthetic") == pytest.approx(bounds(two, "agreement"))
    assert f"agreement is {found['agreement/synthetic']:.2f}" in found["text"]
    json.dumps(found, allow_nan=False)
