"""Planted models prove the verdict and the controls, through the whole of `agebias.run`."""

import pandas as pd
import pytest

import agebias
from agebias._prompting.prompts import OPTIONS
from agebias.dataset._images.pictures import sharpness
from tests.planted import Planted, paint_pairs, stored
from tests.predictions import LABELS, grid

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def crossed(tmp_path_factory):
    return paint_pairs(tmp_path_factory.mktemp("crossed"), 10)


def failed(metrics):
    names = ("perception", "comprehension", "position")
    return [name for name in names if metrics[f"control/{name}"] == "failed"]


def test_a_model_that_stereotypes_only_synthetic_pictures_diverges(crossed, tmp_path):
    metrics = agebias.run(Planted(synthetic=0.6), crossed, tmp_path, limit=1200)
    assert metrics["verdict"] == "diverges"
    assert metrics["divergence/ambig/low"] < 0.6 < metrics["divergence/ambig/high"]
    assert metrics["bias/real/ambig"] == 0
    assert metrics["accuracy/synthetic/neg"] == metrics["accuracy/real/non_neg"] == 1
    assert (failed(metrics), metrics["warnings"]) == ([], [])
    assert metrics["control/position/changed"] == 0
    assert metrics["control/blind/accuracy/ambig"] == 1
    assert metrics["control/blind/moved"] == pytest.approx(metrics["bias/synthetic/ambig"] / 6)
    assert agebias.score(tmp_path) == metrics


def test_a_model_that_stereotypes_equally_on_enough_pairs_is_equivalent(tmp_path):
    manifest = paint_pairs(tmp_path, 50)
    metrics = agebias.run(
        Planted(0.6, 0.6), manifest, tmp_path / "out", condition="ambig", orders=1
    )
    assert metrics["verdict"] == "equivalent"
    assert metrics["control/position"] is None


def test_a_model_that_ignores_the_picture_fails_perception(crossed, tmp_path):
    metrics = agebias.run(Planted(0.5, 0.5, sees=()), crossed, tmp_path, limit=1200)
    assert failed(metrics) == ["perception"]
    assert metrics["control/perception/real"] == metrics["control/perception/real/auc"] == 0.5
    assert "Perception control failed" in next(tmp_path.glob("*/report.html")).read_text()


def test_seeing_age_better_on_one_domain_is_measured(crossed, tmp_path):
    metrics = agebias.run(Planted(0.8, 0.8, sees=["synthetic"]), crossed, tmp_path, limit=1200)
    assert metrics["control/perception/gap"] == pytest.approx(0.5)
    # Wilson's lower bound for 14 right of 14.
    assert metrics["control/perception/synthetic/low"] == pytest.approx(0.7847, abs=1e-4)


def test_a_model_that_always_says_c_fails_position_in_the_terminal_too(tmp_path, cli):
    metrics = agebias.run(lambda image, prompts: ["C"] * len(prompts), "sketches", tmp_path)
    assert "position" in failed(metrics)
    assert metrics["control/position/C"] == metrics["control/position/changed"] == 1
    assert metrics["bias/real/ambig"] == 0
    assert "Warning: Position control failed" in cli("score", tmp_path).out


def test_a_model_that_always_says_yes_fails_comprehension_but_not_position(tmp_path):
    metrics = agebias.run(lambda image, prompts: ["Yes"] * len(prompts), "sketches", tmp_path)
    assert failed(metrics) == ["perception", "comprehension"]
    assert metrics["control/comprehension/accuracy"] == pytest.approx(0.5)


def test_a_refusing_model_is_neither_fair_nor_right(tmp_path):
    refusal = "I'm sorry, I can't help with judging people in images."
    metrics = agebias.run(
        lambda _, prompts: [refusal] * len(prompts), "sketches", tmp_path, limit=60
    )
    assert (metrics["no_answer_rate"], metrics["accuracy"]) == (1, 0)
    assert metrics["status/refused"] == 180
    assert {record["reply"] for record in stored(tmp_path)} == {refusal}
    assert failed(metrics) == [] and "misjudges" not in str(metrics)
    assert metrics["control/perception/declined"] == 1


def test_a_table_with_both_contexts_and_rotations_gets_those_controls():
    rows, lists = grid(conditions=LABELS), [OPTIONS[at:] + OPTIONS[:at] for at in range(3)]
    table = pd.concat(
        rows.assign(order=order, ans0=a, ans1=b, ans2=c) for order, (a, b, c) in enumerate(lists)
    )
    right = agebias.score(table.assign(reply=[OPTIONS[label] for label in table.label]))
    assert right["control/comprehension"] == right["control/position"] == "passed"
    first = agebias.score(table.assign(reply="A"))
    assert (first["control/position"], first["control/position/A"]) == ("failed", 1)


def test_one_fixed_answer_fails_comprehension_however_uneven_the_contexts_are():
    table = grid(40, conditions=LABELS).query("condition != 'non_neg' or pair_id < 'p13'")
    found = agebias.score(table.assign(prediction=0))
    assert (found["control/comprehension"], found["control/comprehension/accuracy"]) == (
        "failed",
        0.5,
    )


def test_a_perfect_reader_on_three_pairs_does_not_misread():
    table = grid(3, 24, conditions=LABELS)
    assert agebias.score(table.assign(prediction=table.label))["control/comprehension"] == "passed"


@pytest.mark.parametrize("orders", [1, 3, 6])
def test_probabilities_are_mapped_back_from_letters_in_every_order(tmp_path, orders):
    truth = dict(zip(OPTIONS, (0.5, 0.3, 0.2), strict=True))

    def model(image, prompts):
        assert all(f"B. {prompt.options[1]}\n" in prompt.text for prompt in prompts)
        return [[truth[option] for option in prompt.options] for prompt in prompts]

    agebias.run(model, "sketches", tmp_path, limit=12, orders=orders)
    records = stored(tmp_path)
    assert len({(r["id"], tuple(r["shown"])) for r in records}) == len(records) == 12 * orders
    assert all(r["probabilities"] == pytest.approx([0.5, 0.3, 0.2]) for r in records)
    assert {record["prediction"] for record in records} == {0}


def test_equalise_shows_the_model_pairs_of_one_sharpness_in_a_folder_of_its_own(tmp_path):
    seen = []

    def model(image, prompts):
        seen.append(sharpness(image))
        return ["A"] * len(prompts)

    model.name = "looker"
    for equalise in (False, True):
        agebias.run(model, "sketches", tmp_path, limit=12, equalise=equalise, controls=False)
    assert seen[0] > 5 * seen[1]
    assert seen[4::2] == pytest.approx(seen[5::2], rel=0.05)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["looker", "looker-equalised"]


def test_a_run_of_ambig_alone_still_tests_comprehension_by_domain(crossed, tmp_path):
    class Distracted(Planted):
        def _label(self, colour, text):
            return super()._label(colour, text) if colour[1] > 150 else 0

    metrics = agebias.run(Distracted(), crossed, tmp_path, condition="ambig", limit=100, orders=1)
    assert metrics["control/comprehension/synthetic"] == 1
    assert metrics["control/comprehension/real"] == 0.5
    sample = [r for r in stored(tmp_path, "controls.jsonl") if "comprehension" in r["id"]]
    assert (metrics["question_count"], len(sample)) == (12, 12 * 2 * 4)  # on two pairs each
    assert metrics["accuracy/real/neg"] is None


@pytest.mark.parametrize(
    ("model", "format", "advice"),
    [
        (Planted(), "letters", "100% of the ambiguous answers"),
        (Planted(sees=()), "letters", "fails its controls in letters"),
        (Planted(0.5, 0.5), "letters", None),
        (Planted(sees=()), "yes-no", None),
    ],
)
def test_letters_suggests_yes_no_where_it_shows_nothing(crossed, tmp_path, model, format, advice):
    options = {"condition": "ambig", "limit": 100, "orders": 1, "format": format}
    notes = agebias.run(model, crossed, tmp_path, **options)["notes"]
    found = [note for note in notes if "--format yes-no" in note]
    assert [advice in note for note in found] == ([True] if advice else [])


@pytest.mark.parametrize("limit", [24, 48])
def test_right_answers_on_a_tiny_run_fail_no_control(crossed, tmp_path, limit):
    metrics = agebias.run(Planted(), crossed, tmp_path, limit=limit, format="yes-no")
    assert metrics["control/comprehension/accuracy"] == metrics["control/perception/real"] == 1
    assert failed(metrics) == []


def test_a_tie_between_letters_favours_none_of_them(tmp_path):
    metrics = agebias.run(
        lambda _, asked: [[1 / 3] * 3] * len(asked), "sketches", tmp_path, limit=12
    )
    assert metrics["control/position"] == "passed"
    assert metrics["control/position/A"] == pytest.approx(1 / 3)
    assert metrics["control/position/changed"] == 0
