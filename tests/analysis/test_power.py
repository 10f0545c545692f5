import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import agebias
from agebias._analysis.power import (
    Goal,
    Shape,
    Variances,
    can_detect,
    can_show_equivalence,
    detectable,
    pairs_needed,
)
from agebias.evaluation.age_bias.panel import Panel
from agebias.evaluation.age_bias.verdict import Settings, compare, decide
from tests.planted import paint_pairs
from tests.predictions import at_random, grid, leaning, stereotyped


def draw_differences(variances, pair, question, random):
    def effect(variance, of):
        return random.normal(0, variance**0.5, of.max() + 1)[of]

    by_question = effect(variances.question, question) * np.where(pair % 2, -0.5, 0.5)
    return (
        effect(variances.pair, pair)
        + by_question
        + effect(variances.residual, np.arange(len(pair)))
    )


@pytest.mark.parametrize(
    ("enough", "effect", "verdict"),
    [(can_detect, 0.1, "diverges"), (can_show_equivalence, 0, "equivalent")],
)
@pytest.mark.slow
def test_a_study_of_the_planned_size_succeeds_as_often_as_planned(enough, effect, verdict):
    pairs = pairs_needed(enough, Variances(), goal := Goal(bias=0.4), 30)
    assert not enough(Variances(), goal, Shape(pairs // 2 - 1, pairs // 2 - 1, 30))
    pair, question = np.divmod(np.arange(pairs * 30), 30)
    old = pair % 2 == 0
    design, random, verdicts = (
        Panel.of(pair, question, question, old),
        np.random.default_rng(0),
        Counter(),
    )
    for _ in range(250):
        gap = effect * old + draw_differences(Variances(), pair, question, random)
        leans = np.array([0.4 * old + gap / 2, 0.4 * old - gap / 2])
        verdicts[
            decide(compare(design, leans, 0 * leans[0], Settings()), ["a", "b"], Settings()).word
        ] += 1
    assert verdicts[verdict] / 250 == pytest.approx(0.8, abs=0.07)


def planned(cli, *options):
    return json.loads(cli("power", "--json", *options).out)


def table_with(variances, table, path):
    pair, question = (
        table[name].str[1:].astype(int).to_numpy() for name in ("pair_id", "question_id")
    )
    lean = draw_differences(variances, pair, question, np.random.default_rng(1))
    lean[table.domain == "real"] = 0
    table.assign(stereotype="old", p_yes=0.5 + lean, p_no=0.5 - lean, p_unknown=0).to_csv(path)
    return path


@pytest.mark.parametrize("shape", [Shape(6, 5, 7), Shape(20, 20, 20, crossed=False)])
def test_the_plan_detects_what_the_study_that_it_was_measured_on_says(cli, tmp_path, shape):
    table = grid(shape.old + shape.non_old, shape.questions, nested=not shape.crossed)
    path = table_with(Variances(0.002, 0.004, 0.001), table, tmp_path / "t.csv")
    measured = Variances(**planned(cli, "--from", path)["variances"])
    stated = agebias.score(path)["divergence/ambig/mde"]
    assert detectable(measured, Goal(), shape) == pytest.approx(stated, rel=0.02)


def test_each_dataset_and_generator_is_given_with_what_it_can_show(cli):
    found = {(each["dataset"], each["source"]): each for each in planned(cli)["datasets"]}
    never = [
        name
        for (name, source), each in found.items()
        if not source and each["equivalence_power"] is None
    ]
    assert never == ["traits", "core"]
    assert found["core", None]["detects"] > 2 * found["traits", None]["detects"]
    assert (found["traits", None]["question_count"], found["faces", None]["old_pairs"]) == (
        24,
        100,
    )
    generators = [each for (name, source), each in found.items() if name == "faces" and source]
    assert sum(each["non_old_pairs"] for each in generators) == 100
    assert all(each["detects"] > found["faces", None]["detects"] for each in generators)
    assert "over 30 pairs in each age group: traits and core." in " ".join(
        cli("power").out.split()
    )


def test_variances_are_recovered_from_a_crossed_study(cli, tmp_path):
    true = Variances(pair=0.002, question=0.001, residual=0.004)
    found = planned(cli, "--from", table_with(true, grid(120, 60), tmp_path / "t.csv"))
    assert found["variances"] == pytest.approx(vars(true), rel=0.35)


@pytest.mark.parametrize(
    ("pairs", "mixed"), [(400, "three variances"), (4000, "pair and residual")]
)
def test_one_question_a_pair_gives_totals_and_says_that_the_split_is_assumed(
    cli, tmp_path, pairs, mixed
):
    true = Variances(*(value / 50 for value in vars(Variances()).values()))
    found = planned(
        cli, "--from", table_with(true, grid(pairs, 200, nested=True), tmp_path / "t.csv")
    )
    assert found["variances"]["residual"] == pytest.approx(true.residual, rel=0.25)
    assert mixed in found["notes"][0]


def test_non_answers_in_the_source_make_the_plan_larger(cli, tmp_path):
    at_random(grid(40, 10)).to_csv(tmp_path / "t.csv")
    stated = [
        "--pair-variance",
        "0.01",
        "--question-variance",
        "0",
        "--residual-variance",
        "0.2",
        "--effect",
        "0.2",
    ]
    plain, refusing = (
        planned(cli, *stated, *more)["designs"][0] for more in ([], ["--from", tmp_path / "t.csv"])
    )
    assert refusing["pairs_to_detect"] > 2 * plain["pairs_to_detect"]


def test_no_number_of_pairs_makes_up_for_too_few_questions(cli):
    finished = cli("power", "--question-count", "5", "--question-variance", "0.05")
    assert finished.out.count("out of reach") == 2
    assert "assumed, not measured: pair, residual" in finished.out


def test_equivalence_takes_62_pairs_however_quiet_the_model(cli):
    quiet = ["--pair-variance", "0", "--question-variance", "0", "--residual-variance", "1e-6"]
    assert planned(cli, *quiet, "--bias", "0.1")["designs"][0]["pairs_for_equivalence"] == 62


def test_the_tolerance_makes_a_plan_for_a_small_bias_larger(cli, tmp_path):
    leaning(grid(40, 10), 0.02, noise=0.06).to_csv(tmp_path / "t.csv")
    strict, loose = (
        planned(cli, "--from", tmp_path / "t.csv", *more) for more in ([], ["--tolerance", "none"])
    )
    assert strict["margin_used"] == pytest.approx(agebias.score(tmp_path / "t.csv")["margin/used"])
    assert (
        strict["designs"][0]["pairs_for_equivalence"] > loose["designs"][0]["pairs_for_equivalence"]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--effect", "0"], "effect is 0"),
        (["--power", "80"], "power is 80"),
        (["--alpha", "0"], "alpha is 0"),
        (["--pair-variance", "-1"], "pair variance is -1"),
        (["--question-count", "2"], "questions, not 2"),
        (["--from", "absent.csv"], "absent.csv"),
    ],
)
def test_bad_options_are_named(cli, options, message):
    finished = cli("power", *options)
    assert finished.code == 2
    assert message in finished.err


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (stereotyped(grid()), "never varies"),
        (at_random(grid(8, 2)), "too small"),
        (at_random(grid()).query("domain == 'real'"), "no ambig rows matched"),
        (at_random(grid(conditions=["neg"])), "no ambig rows matched"),
    ],
)
def test_a_source_with_nothing_to_measure_is_refused(cli, tmp_path, table, message):
    table.to_csv(tmp_path / "t.csv")
    finished = cli("power", "--from", tmp_path / "t.csv")
    assert finished.code == 2
    assert message in finished.err


@pytest.mark.slow
def test_a_run_folder_plans_like_its_predictions(cli, tmp_path):
    class Guessing:
        random = np.random.default_rng(0)

        def answer(self, image, prompts):
            return self.random.dirichlet([1, 1, 1], len(prompts)).tolist()

    options = {"condition": "ambig", "controls": False, "orders": 1}
    agebias.run(Guessing(), paint_pairs(tmp_path, 2), tmp_path / "runs", **options)
    (predictions,) = tmp_path.rglob("predictions.jsonl")
    from_run, from_file = (
        planned(cli, "--from", path) for path in (predictions.parent, predictions)
    )
    assert from_run["variances"] == from_file["variances"] != vars(Variances())


def test_the_page_on_planning_has_the_figures_of_the_command(cli):
    page = (Path(__file__).parents[2] / "docs" / "planning.md").read_text("utf-8")
    for each in planned(cli)["datasets"]:
        if not each["source"]:
            pairs = re.escape(f"{each['old_pairs']} + {each['non_old_pairs']}")
            assert re.search(rf"`{each['dataset']}`.* {pairs} .* {each['detects']:.3f} ", page)
