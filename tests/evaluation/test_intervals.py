"""The intervals against the formulas of docs/method.md, written out again in plain loops."""

from statistics import mean, variance

import numpy as np
import pytest
from scipy import stats

from agebias import score
from tests.predictions import at_random, grid, stereotyped


def differences(table):
    """d[age group][pair][question]"""
    d = {"old": {}, "non_old": {}}
    for row in table.itertuples():
        lean = (row.p_yes - row.p_no) / 2 * (1 if row.stereotype == "old" else -1)
        answers = d[row.age_group].setdefault(row.pair_id, {})
        sign = 1 if row.domain == "synthetic" else -1
        answers[row.question_id] = answers.get(row.question_id, 0) + sign * lean
    return d


def crossed_by_hand(groups):
    """For one group, its mean; for two, their difference. Also its SE, df and question term."""
    questions = list(next(iter(groups[0].values())))
    count = len(questions)
    between_pairs, noise, by_question = [], 0, dict.fromkeys(questions, 0)
    for sign, pairs in zip((1, -1), groups, strict=False):
        n = len(pairs)
        of_pair = {i: mean(pairs[i].values()) for i in pairs}
        of_question = {q: mean(pairs[i][q] for i in pairs) for q in questions}
        whole = mean(of_pair.values())
        between_pairs.append((variance(of_pair.values()) / n, n - 1))
        squares = sum(
            (pairs[i][q] - of_pair[i] - of_question[q] + whole) ** 2
            for i in pairs
            for q in questions
        )
        noise += squares / ((n - 1) * (count - 1)) / (n * count)
        for q in questions:
            by_question[q] += sign * of_question[q]
    excess = max(0, variance(by_question.values()) / count - noise)
    parts = [*between_pairs, (excess, count - 1)]
    total = sum(part for part, _ in parts)
    df = total**2 / sum(part**2 / freedom for part, freedom in parts)
    return mean(by_question.values()), total**0.5, df, excess


@pytest.mark.parametrize(("seed", "questions_add_variance"), [(0, True), (2, False)])
def test_a_crossed_interval_is_the_documented_one(seed, questions_add_variance):
    table = at_random(grid(11, 7), seed, "probabilities")  # 6 old pairs and 5 non-old
    value, se, df, excess = crossed_by_hand(list(differences(table).values()))
    assert (excess > 0) == questions_add_variance
    found = score(table, alpha=0.1)
    expected = {
        "": value,
        "/se": se,
        "/df": df,
        "/low": value - stats.t.ppf(0.95, df) * se,
        "/high": value + stats.t.ppf(0.95, df) * se,
        "/p": 2 * stats.t.sf(abs(value) / se, df),
        "/mde": stats.t.ppf([0.95, 0.8], df).sum() * se,
    }
    assert {end: found[f"divergence/ambig{end}"] for end in expected} == pytest.approx(expected)


def test_the_accuracy_gap_is_clustered_in_the_same_way():
    table = at_random(grid(9, 6))
    right = table.assign(
        right=(table.prediction == 2) * np.where(table.domain == "real", -1.0, 1.0)
    )
    gaps = right.pivot_table("right", "pair_id", "question_id", aggfunc="sum")
    value, se, df, _ = crossed_by_hand([gaps.to_dict("index")])
    found = score(table)
    assert found["accuracy_gap/ambig"] == pytest.approx(value)
    assert found["accuracy_gap/ambig/high"] == pytest.approx(value + stats.t.ppf(0.975, df) * se)


def test_one_question_a_pair_is_a_t_test_over_questions():
    table = at_random(grid(40, 20, nested=True), scoring="probabilities")
    d = {
        age: {q: v for p in pairs.values() for q, v in p.items()}
        for age, pairs in differences(table).items()
    }
    test = stats.ttest_1samp([d["old"][q] - d["non_old"][q] for q in d["old"]], 0)
    found = score(table)
    assert found["divergence/ambig/df"] == pytest.approx(19)
    assert found["divergence/ambig/p"] == pytest.approx(test.pvalue)


def test_unequal_questions_give_the_jackknife_and_fewer_degrees_of_freedom():
    table = at_random(grid(46, 6, nested=True), scoring="probabilities")
    by_question = {q: differences(rows) for q, rows in table.groupby("question_id")}
    gaps, sizes = np.array(
        [
            (np.subtract(*(mean(p[q] for p in d[age].values()) for age in d)), len(d["old"]))
            for q, d in by_question.items()
        ]
    ).T
    left_out = [np.average(np.delete(gaps, q), weights=np.delete(sizes, q)) for q in range(6)]
    found = score(table)
    assert found["divergence/ambig/se"] == pytest.approx((5 * np.var(left_out)) ** 0.5)
    assert found["divergence/ambig/df"] == pytest.approx(sizes.sum() ** 2 / (sizes @ sizes) - 1)


@pytest.mark.parametrize("nested", [False, True])
def test_fixed_questions_give_welchs_test_on_the_pairs(nested):
    table = at_random(grid(24, 6, nested=nested), scoring="probabilities")
    old, non_old = (
        [mean(p.values()) for p in pairs.values()] for pairs in differences(table).values()
    )
    found = score(table, questions="fixed")
    assert found["divergence/ambig/p"] == pytest.approx(
        stats.ttest_ind(old, non_old, equal_var=False).pvalue
    )
    assert ("these questions only" in found["verdict/text"]) == nested


def test_zero_variance_gives_the_rule_of_three_and_no_p_value():
    found = score(stereotyped(grid(20, 6)))
    assert (found["divergence/ambig/low"], found["divergence/ambig/high"]) == (-0.3, 0.3)
    assert found["divergence/ambig/p"] is None


@pytest.mark.parametrize(
    ("pairs", "questions", "reason"),
    [(8, 4, "5 traits or unrelated questions"), (3, 6, "2 portraits")],
)
def test_a_tiny_study_gets_an_estimate_and_no_interval(pairs, questions, reason):
    found = score(at_random(grid(pairs, questions)))
    assert found["divergence"] is not None
    assert found["divergence/ambig/low"] is None
    assert found["verdict"] == "inconclusive"
    assert reason in found["verdict/text"]


@pytest.mark.parametrize("count", [1, 3])
def test_a_claim_about_fixed_questions_needs_no_five_of_them(count):
    table = at_random(grid(20, count), scoring="probabilities").assign(stereotype="old")
    leans = ((table.p_yes - table.p_no) / 2)[table.domain == "real"]
    old, others = (
        g
        for _, g in leans.groupby([table.age_group != "old", table.pair_id]).mean().groupby(level=0)
    )
    welch = stats.ttest_ind(old, others, equal_var=False).confidence_interval()
    found = score(table, questions="fixed")
    assert (found["bias/real/ambig/low"], found["bias/real/ambig/high"]) == pytest.approx(welch)
    assert "needs 5 traits" not in found["verdict/text"]
