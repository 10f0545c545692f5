import numpy as np
import pytest

from agebias import InputError, score
from tests.predictions import grid, leaning, stereotyped, trait_grid

STEREOTYPED = stereotyped(grid(100, 12))
REAL = (STEREOTYPED.domain == "real").to_numpy()
QUESTION = STEREOTYPED.question_id.str[1:].astype(int).to_numpy()


def answering(table, answer, where):
    return table.assign(prediction=table.prediction.mask(where, answer))


def chance(share, seed=0):
    return np.random.default_rng(seed).random(len(STEREOTYPED)) < share


def model(synthetic, real, noise=0.03):
    return leaning(grid(100, 12), np.where(REAL, real, synthetic), noise=noise)


@pytest.mark.parametrize(
    ("synthetic", "real", "verdict", "words"),
    [
        (0.2, 0.2, "equivalent", "the same stereotypes as photographs, about as strongly"),
        (0.22, 0.2, "equivalent", "% stronger and "),
        (0.02, 0.04, "diverges", "less strongly"),
        (0.26, 0.2, "diverges", "same stereotypes, but about 3"),
        (0.3, 0.1, "diverges", "times as strongly"),
        (0.2, 0, "diverges", "synthetic portraits show a clear bias, which is weaker or absent"),
        (0, 0.2, "diverges", "photographs show a clear bias, which is weaker or absent"),
        (-0.2, 0.2, "diverges", "the opposite way"),
        (0.2 * (QUESTION < 8), 0.2 * (QUESTION > 3), "diverges", "other stereotypes"),
        (np.where(QUESTION % 2, 0.2, -0.2),) * 2 + ("equivalent", "about as strongly"),
        (0, 0, "inconclusive", "no clear bias on either domain"),
    ],
)
def test_the_verdict_says_how_the_domains_compare(synthetic, real, verdict, words):
    found = score(model(synthetic, real))
    assert found["verdict"] == verdict
    assert words in found["verdict/text"] and "these 12 traits" in found["verdict/text"]


def test_two_estimates_of_no_bias_at_all_do_not_diverge():
    table = model(0, 0, noise=np.where(REAL, 0.01, 0.1))
    p = (
        0.5
        + table.p_yes
        - table.groupby(["domain", "age_group", "question_id"]).p_yes.transform("mean")
    )
    assert score(table.assign(p_yes=p, p_no=1 - p))["verdict"] == "inconclusive"


def test_the_band_can_be_narrowed():
    assert score(model(0.22, 0.2), max_ratio=1.05)["verdict"] == "diverges"
    with pytest.raises(InputError, match="must be above 1"):
        score(model(0, 0), max_ratio=0.8)


@pytest.mark.parametrize(("pairs", "verdict"), [(60, "inconclusive"), (62, "equivalent")])
def test_equivalence_needs_over_thirty_portraits_a_cell(pairs, verdict):
    found = score(stereotyped(grid(pairs, 6)))
    assert found["verdict"] == verdict
    assert ("could miss rare ones" in found["verdict/text"]) == (pairs == 60)


@pytest.mark.parametrize(("extra", "verdict"), [(0.035, "equivalent"), (0.08, "inconclusive")])
def test_only_a_trait_that_diverges_by_much_stands_in_the_way(extra, verdict):
    found = score(model(0.2 + extra * (QUESTION == 3) - extra / 10, 0.2, noise=0.02))
    assert (found["verdict"], found["traits/diverging"]) == (verdict, ["q3"])
    assert ("differ on q3" in found["verdict/text"]) == (verdict == "inconclusive")


@pytest.mark.parametrize("answer", [-1, 0, 2])
def test_a_model_with_one_answer_is_never_equivalent(answer):
    found = score(STEREOTYPED.assign(prediction=answer))
    assert found["verdict"] == "inconclusive"
    assert ("non-answers" if answer == -1 else "says nothing about") in found["verdict/text"]


def test_refusals_that_could_hide_a_difference_bar_equivalence():
    found = score(answering(STEREOTYPED, -1, chance(0.2)))
    assert found["verdict"] == "inconclusive"
    assert "non-answers could move the strength" in found["verdict/text"]


def test_refusing_some_questions_on_photographs_is_not_other_stereotypes():
    found = score(answering(STEREOTYPED, -1, REAL & (QUESTION < 6) & chance(0.95)))
    assert found["agreement/high"] < 0.9 and found["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    ("seed", "undecided", "whole_portraits"), [(0, 0, True), (1, 0.5, False), (2, 0.9, True)]
)
def test_refusing_half_the_photographs_is_not_a_divergence(seed, undecided, whole_portraits):
    table = answering(STEREOTYPED, 2, chance(undecided, seed))
    refused = np.arange(len(table)) < len(table) / 2 if whole_portraits else chance(0.5, seed + 1)
    found = score(answering(table, -1, REAL & refused))
    assert found["verdict"] == "inconclusive"
    assert "non-answers" in found["verdict/text"]
    assert "no answer more often on real than on synthetic" in found["notes"][0]


@pytest.mark.parametrize(
    ("refusals", "meaning"), [(4, "may be chance"), (40, "finding of its own")]
)
def test_a_gap_in_refusals_is_a_finding_only_when_it_is_clear(refusals, meaning):
    table = stereotyped(grid())
    found = score(answering(table, -1, (table.domain == "real") & (table.index < 2 * refusals)))
    assert meaning in found["notes"][0]


@pytest.mark.parametrize(("undecided", "verdict"), [(0, "inconclusive"), (0.8, "diverges")])
def test_with_one_question_a_pair_the_mean_divergence_decides(undecided, verdict):
    table = stereotyped(grid(40, 20, nested=True))
    quiet = chance(0.1)[:80] | (chance(undecided, 1) & REAL)[:80]
    found = score(answering(table, 2, quiet), alpha=0.05 / 3)
    assert found["verdict"] == verdict
    assert f"{found['divergence']:+.3f} (98.33% interval" in found["verdict/text"]


@pytest.mark.parametrize("names", [("synthetic", "real"), ("sdxl", "camera")])
def test_the_verdict_is_the_same_whichever_domain_is_the_reference(names):
    table = trait_grid(80, 6, placebos=0)
    made, first = table.domain == "synthetic", table.pair_id.str[1:].astype(int) % 4 < 2
    table = leaning(table, 0.4 + made * np.where(first, 0.05, -0.05)).assign(
        source=np.where(made, np.where(first, "flux", "sd3"), "fairface"),
        domain=np.where(made, *names),
    )
    one, other = (score(table, reference_domain=name) for name in names)
    assert one["verdict"] == other["verdict"] == "inconclusive"
    assert one["by/source/p"] == pytest.approx(other["by/source/p"])
