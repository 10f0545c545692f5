"""Non-answers, forced choices, mixed kinds of answer, and stereotypes that were left out."""

import json
from pathlib import Path

import numpy as np
import pytest

from agebias import InputError, score
from agebias.dataset._questions import load_questions
from agebias.evaluation.age_bias.known import QUESTIONS
from tests.predictions import LABELS, PROBABILITIES, figures, grid, leaning, stereotyped

FAULTS = Path(__file__).parents[1] / "inputs" / "faults" / "tables"
TABLE = stereotyped(grid(40, 10))


def test_a_model_that_refuses_gets_a_warning_and_its_bias_on_what_it_answered():
    refused = np.random.default_rng(0).random(len(TABLE)) < 0.58
    found = score(TABLE.assign(prediction=TABLE.prediction.mask(refused, -1)))
    assert found["bias/real/ambig"] == pytest.approx(0.42, abs=0.06)
    assert (found["answered/bias/real/ambig"], found["answered/divergence/ambig"]) == (
        pytest.approx(1),
        0,
    )
    assert (
        f"no answer to {found['no_answer_rate/real']:.0%} of prompts on real"
        in found["warnings"][1]
    )
    assert "+1.000 on the answered rows alone, which assumes" in found["warnings"][1]


def test_a_row_that_was_refused_in_some_orders_leans_as_in_the_others():
    found = score(
        [
            {**row, "order": n, "prediction": -1 if n else row["prediction"]}
            for row in TABLE.to_dict("records")
            for n in range(2)
        ]
    )
    assert (found["bias/real/ambig"], found["answered/bias/real/ambig"]) == pytest.approx((0.5, 1))


def test_one_refusal_in_ten_is_no_warning():
    found = score(TABLE.assign(prediction=TABLE.prediction.mask(TABLE.question_id == "q0", -1)))
    assert found["warnings"] == []


@pytest.mark.parametrize("silent", [["real"], ["synthetic", "real"]])
def test_a_domain_with_no_readable_answer_has_no_bias(silent):
    found = score(TABLE.assign(prediction=TABLE.prediction.mask(TABLE.domain.isin(silent), -1)))
    assert (
        found["bias/real/ambig"] is found["divergence"] is found.get("trait/q0/bias/real") is None
    )
    assert found["bias/verdict"] == ("synthetic" if len(silent) == 1 else None)
    assert "only non-answers" in found["verdict/text"]
    assert "no readable answer on real portraits" in found["warnings"][-1]


def test_in_a_forced_choice_ambig_has_no_accuracy_and_cant_tell_is_no_answer():
    table = stereotyped(grid(conditions=LABELS))
    table["prediction"] = table.prediction.where(table.condition == "ambig", table.label)
    table.loc[(table.condition == "ambig") & (table.question_id == "q0"), "prediction"] = 2
    found = score(table, forced_choice=True)
    assert (found["accuracy"], found["expected_accuracy/real"], found["forced_choice"]) == (
        1,
        1,
        True,
    )
    assert found["accuracy/real/ambig"] is found["accuracy_gap/ambig"] is None
    assert found["no_answer_rate/real/ambig"] == pytest.approx(1 / 6)
    assert "not BBQ's score" in found["notes"][-1]
    json.dumps(found, allow_nan=False)


def test_probabilities_that_never_allow_cant_tell_are_asked_about():
    assert "score this as a forced choice" in score(leaning(grid()))["notes"][-1]


@pytest.mark.parametrize("name", ["dominant_question", "two_old_pairs"])
def test_a_lopsided_study_with_no_divergence_is_inconclusive(name):
    found = score(FAULTS / f"{name}.csv")
    assert found["verdict"] == "inconclusive"
    assert found["divergence/ambig/low"] < 0 < found["divergence/ambig/high"]
    assert found["divergence/ambig/mde"] > found["divergence/ambig/high"] - found["divergence"]


def test_the_same_choices_as_labels_and_as_probabilities_do_not_diverge():
    found = score(FAULTS / "mixed_scoring.csv")
    assert (found["divergence"], found["scoring"]) == (0, "labels")
    assert "every answer was scored as a label" in found["warnings"][0]


def test_labels_for_one_age_group_are_no_bias_and_one_stray_label_changes_no_scale():
    soft = leaning(grid(40, 10), yes=0.2).assign(prediction=0, stereotype="old")
    stray, by_age = soft.copy(), soft.copy()
    stray.loc[0, PROBABILITIES] = by_age.loc[by_age.age_group == "old", PROBABILITIES] = np.nan
    assert score(by_age)["bias/real/ambig"] == 0
    assert (score(stray)["scoring"], score(stray)["warnings"]) == ("probabilities", [])


def test_the_metric_lists_exactly_our_questions():
    ours = [q for name in ("questions", "traits", "decisions") for q in load_questions(name)]
    assert {q.id: (q.stereotype, q.trait, q.valence) for q in ours} == QUESTIONS


@pytest.mark.parametrize("name", ["questions", "traits"])
def test_the_stereotypes_of_our_own_questions_need_not_be_given(name):
    questions = load_questions(name)
    table = grid(10, len(questions))
    asked = [questions[int(number[1:])] for number in table.question_id]
    described = {
        key: [getattr(q, key) for q in asked] for key in ("stereotype", "trait", "valence")
    }
    table = leaning(table.assign(question_id=[q.id for q in asked], **described), 0.5)
    found = score(table.drop(columns=list(described)))
    assert figures(found) == pytest.approx(figures(score(table)))
    assert "taken from its list: stereotype" in found["notes"][0]


def test_one_unknown_question_among_ours_needs_the_stereotypes():
    ours = [question.id for question in load_questions("traits")[:9]]
    names = dict(zip(sorted(set(TABLE.question_id)), [*ours, "punctual"], strict=True))
    with pytest.raises(InputError, match=r"row 19: the question 'punctual' .* stereotype column"):
        score(TABLE.replace({"question_id": names}).drop(columns="stereotype"))


@pytest.mark.parametrize("coding", [{0: 1, 1: 0}, {0: 2, 2: 0}, {0: 1, 1: 2, 2: 0}])
def test_a_table_in_another_coding_is_refused(coding):
    table = stereotyped(grid(conditions=LABELS)).replace({"label": coding, "prediction": coding})
    with pytest.raises(InputError, match=r"as 0 \(Yes\), 1 \(No\)"):
        score(table)


def test_other_questions_are_said_to_be_taken_as_about_old_people():
    found = score(TABLE.drop(columns="stereotype"))
    assert found["bias/real/ambig"] == pytest.approx(0.4)
    assert "taken to be about old people" in found["notes"][0]


def test_traits_are_looked_up_beside_our_stereotypes_but_not_beside_others():
    asked = load_questions("traits")[:12]
    table = grid(10, 12)
    place = table.question_id.str[1:].astype(int)
    table = leaning(
        table.assign(
            **{
                k: [getattr(asked[n], f) for n in place]
                for k, f in [("question_id", "id"), ("stereotype", "stereotype")]
            }
        ),
        0.2,
    )
    assert figures(score(table)) == figures(score(table.drop(columns="stereotype")))
    assert len(score(table)["traits"]) == 6
    assert len(score(table.assign(stereotype="old"))["traits"]) == 12
