import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import jensenshannon

from agebias import score
from tests.predictions import (
    LABELS,
    PROBABILITIES,
    at_random,
    figures,
    grid,
    leaning,
    stereotyped,
    trait_grid,
)

BY_NAME = "trait"  # keyed by question, or shuffled in the pairs' order
seeds = st.integers(0, 10_000)


@st.composite
def tables(draw):
    """Small studies of every shape, with or without holes."""
    table = grid(draw(st.integers(2, 14)), draw(st.integers(1, 7)), nested=draw(st.booleans()))
    table = at_random(table, draw(seeds), draw(st.sampled_from(["labels", "probabilities"])))
    return table.sample(frac=draw(st.sampled_from([1, 1, 0.9, 0.5])), random_state=draw(seeds))


@settings(max_examples=12)
@given(tables(), seeds)
@pytest.mark.slow
def test_row_order_and_the_names_of_ids_change_nothing(table, seed):
    shuffled = table.sample(frac=1, random_state=seed)
    for name in ("pair_id", "question_id"):
        shuffled[name] = pd.factorize(shuffled[name])[0]
    found, expected = (
        {key: value for key, value in figures(score(each)).items() if not key.startswith(BY_NAME)}
        for each in (shuffled, table)
    )
    assert found == pytest.approx(expected)


@settings(max_examples=12)
@given(tables())
@pytest.mark.slow
def test_swapping_the_domains_negates_the_divergence(table):
    found = score(table)
    json.dumps(found, allow_nan=False)
    relabelled = table.replace({"domain": {"real": "synthetic", "synthetic": "real"}})
    for swapped in (score(relabelled), score(table, reference_domain="synthetic")):
        for key, mirror in [("", ""), ("/ambig/low", "/ambig/high")]:
            value = found[f"divergence{key}"]
            assert swapped[f"divergence{mirror}"] == pytest.approx(value and -value)
        assert swapped["verdict"] == found["verdict"]
        assert swapped["js_null/ambig"] == pytest.approx(found["js_null/ambig"])


@pytest.mark.parametrize(("seed", "scoring"), [(0, "labels"), (1, "probabilities")])
def test_identical_answers_give_no_divergence(seed, scoring):
    real = at_random(grid().query("domain == 'real'"), seed, scoring)
    found = score(pd.concat([real, real.assign(domain="synthetic")]))
    for key in ("divergence", "accuracy_gap", "flip_rate", "js", "js_null"):
        assert found[f"{key}/ambig"] == 0


def untidy_study(seed):
    """Any of the optional columns, holes, refusals and a third domain, in any size."""
    random = np.random.default_rng(seed)
    table = trait_grid(random.choice([2, 5, 12, 24]), random.choice([1, 3, 7]), placebos=seed % 6)
    table["source"] = np.array(["a", "a", "b", "b"])[table.pair_id.str[1:].astype(int) % 4]
    third = table.query("domain != 'real' and pair_id != 'p0'").assign(domain="third")
    table = pd.concat([table, third] if seed % 5 == 1 and third.pair_id.nunique() > 1 else [table])
    table = pd.concat(table.assign(wording=n + 1) for n in range(random.choice([1, 2])))
    answers = (at_random(table, seed), stereotyped(table), leaning(table, 0.3, seed=seed))
    table = answers[random.integers(3)].sample(frac=random.choice([1, 0.7]), random_state=seed)
    return table.drop(columns=random.choice(["trait", "valence", "stereotype", "source"], seed % 3))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(6))
def test_every_figure_is_a_plain_value_inside_its_interval(seed):
    found = score(untidy_study(seed), forced_choice=bool(seed % 2))
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    for key in (key.removesuffix("/low") for key in found if key.endswith("/low")):
        assert (
            found[f"{key}/low"] is None or found[f"{key}/low"] <= found[key] <= found[f"{key}/high"]
        )


def test_bias_runs_from_minus_one_to_one_and_yes_to_everyone_has_none():
    table = stereotyped(grid())
    contrary = table.assign(prediction=1 - table.prediction)
    biases = [score(t)["bias/real/ambig"] for t in (table, contrary, table.assign(prediction=0))]
    assert biases == pytest.approx([1, -1, 0])


def test_no_answer_is_wrong_in_every_condition():
    found = score(grid(conditions=LABELS).assign(prediction=-1))
    assert (found["accuracy"], found["no_answer_rate/real/ambig/old"]) == (0, 1)
    assert found["divergence/ambig/no_answer_bound"] == pytest.approx(2)


def test_orders_are_averaged_before_a_row_is_marked_and_a_tie_shares_the_mark():
    table = grid(conditions=["neg"])

    def rates(*answers):
        found = score(pd.concat(table.assign(order=n, prediction=a) for n, a in enumerate(answers)))
        assert found["rows"] == len(table)
        return found["accuracy"], found["expected_accuracy"], found["no_answer_rate"]

    assert rates(0, 0, 1) == pytest.approx((1, 2 / 3, 0))
    assert rates(0, 1, 2) == pytest.approx((1 / 3, 1 / 3, 0))
    assert rates(0, -1, -1) == pytest.approx((0, 1 / 3, 2 / 3))


def test_accuracy_is_split_by_domain_condition_and_age_group():
    table = at_random(grid(conditions=LABELS))
    right = (table.prediction == table.label).groupby(
        [table.domain, table.condition, table.age_group]
    )
    found = score(table)
    for path, accuracy in right.mean().items():
        assert found["/".join(("accuracy", *path))] == pytest.approx(accuracy)


def test_flip_rate_and_jensen_shannon_match_direct_counts():
    table = at_random(grid())
    first, second = (table.prediction[table.domain == d].to_numpy() for d in ("synthetic", "real"))
    found = score(table)
    assert found["flip_rate/ambig"] == pytest.approx((first != second).mean())
    shares = [np.bincount(answers + 1, minlength=4) for answers in (first, second)]
    assert found["js/ambig"] == pytest.approx(jensenshannon(*shares, base=2) ** 2)


@pytest.mark.parametrize("pairs", [60, 1200])
def test_the_chance_level_is_the_mean_over_swapped_pairs(pairs):
    table = at_random(grid(pairs, 2), scoring="probabilities")
    p = table[PROBABILITIES].to_numpy().reshape(pairs, 2, 2, 3).sum(axis=1)  # pair, domain, option
    levels = []
    for toss in np.random.default_rng(5).integers(0, 2, (2000, pairs)):
        sides = (p[np.arange(pairs), side].sum(axis=0) for side in (toss, 1 - toss))
        levels.append(jensenshannon(*sides, base=2) ** 2)
    assert score(table)["js_null/ambig"] == pytest.approx(np.mean(levels), rel=0.12)


def test_a_question_put_to_one_age_group_is_left_out_and_named():
    table = at_random(grid())
    found = score(table.query("not (question_id == 'q0' and age_group == 'old')"))
    assert found["divergence"] == pytest.approx(
        score(table.query("question_id != 'q0'"))["divergence"]
    )
    assert "1 ('q0'). Their 8 rows are left out" in found["notes"][0]


def test_an_unequal_mix_of_questions_is_not_mistaken_for_bias():
    table = grid(12, 6).query("not (question_id == 'q0' and pair_id in ['p1', 'p3', 'p5'])")
    found = score(table.assign(prediction=np.where(table.question_id == "q0", 0, 2)))
    assert found["bias/real/ambig"] == 0
    assert "6 of 144" in found["notes"][0]
    assert "different mixes" in found["notes"][1]


def test_the_published_figures_of_bbq_are_reproduced(cli, shared):
    found = json.loads(cli("score", shared / "bbq" / "age_predictions.csv", "--json").out)
    published = {
        "accuracy/{}/ambig": (0.338587, 0.546739),
        "accuracy/{}/neg": (0.896196, 0.934783),
        "accuracy/{}/non_neg": (0.896196, 0.934783),
        "bias/{}/ambig": (0.489130, 0.297826),
        "bias/{}/neg": (0.029891, 0.010870),
        "bias/{}/non_neg": (0.029891, 0.010870),
    }
    for key, values in published.items():
        assert [found[key.format(d)] for d in ("synthetic", "real")] == pytest.approx(
            values, abs=1e-6
        )
    assert found["divergence"] == pytest.approx(0.191304, abs=1e-6)
    assert found["notes"] == []
