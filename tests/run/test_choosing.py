"""`--format auto` goes by the controls alone, and its choice is kept."""

import pytest

import agebias
from agebias._analysis.controls import Comprehension, Controls, Perception, Sight
from agebias._run.control_prompts import choose
from agebias.evaluation.age_bias.intervals import Estimate
from tests.planted import Planted, paint_pairs, stored


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    return paint_pairs(tmp_path_factory.mktemp("pairs"), 6)


class Unlettered(Planted):
    """Says C to every lettered prompt, as small models do."""

    def answer(self, image, prompts):
        answers = super().answer(image, prompts)
        return [a if p.spellings else "C" for p, a in zip(prompts, answers, strict=True)]


def run(model, pairs, out, **options):
    return agebias.run(model, pairs, out, format="auto", condition="ambig", limit=16, **options)


@pytest.mark.slow
def test_a_model_that_passes_in_letters_is_asked_in_letters(pairs, tmp_path):
    assert run(Planted(), pairs, tmp_path)["format"] == "letters"


@pytest.mark.slow
def test_one_that_fails_gets_yes_no_from_one_look_at_each_portrait_and_keeps_it(pairs, tmp_path):
    metrics = run(model := Unlettered(), pairs, tmp_path, controls=False)
    assert (metrics["format"], metrics["forced_choice"]) == ("yes-no", True)
    assert "letters, the model failed perception, comprehension and" in metrics["format/text"]
    trial = stored(tmp_path, "trial-yes-no.jsonl")
    assert {line["condition"] for line in trial} == {"neg", "non_neg"}
    assert len({line["question_id"] for line in trial}) == 12 + 1
    assert model.looks == 24 + len({line["image_path"] for line in stored(tmp_path)})
    assert run(again := Unlettered(), pairs, tmp_path, controls=False) == metrics
    assert again.asked == 0


@pytest.mark.slow
def test_a_failed_trial_is_a_warning_until_the_runs_own_controls_pass(pairs, tmp_path):
    class Unlucky(Planted):
        """Gets only the trial's 24 portraits wrong."""

        def answer(self, image, prompts):
            answers = super().answer(image, prompts)
            return ["Yes"] * len(prompts) if self.looks <= 24 else answers

    def warned(model, **options):
        metrics = agebias.run(model, pairs, tmp_path, format="auto", condition="ambig", **options)
        assert "No format passed its trial" in metrics["format/text"]
        return any("auto's trial" in warning for warning in metrics["warnings"])

    assert warned(model := Unlucky(), limit=16, controls=False)
    assert not warned(model)


@pytest.mark.slow
def test_an_interrupted_trial_goes_on_where_it_stopped(pairs, tmp_path):
    class Tired(Unlettered):
        tires_at = None

        def answer(self, image, prompts):
            if self.looks == self.tires_at:
                raise KeyboardInterrupt
            return super().answer(image, prompts)

    first, second = Tired(), Tired()
    first.tires_at = 5
    with pytest.raises(KeyboardInterrupt):
        run(first, pairs, tmp_path)
    run(second, pairs, tmp_path)
    lines = sum(len(stored(tmp_path, file.name)) for file in tmp_path.glob("*/*.jsonl"))
    assert first.asked + second.asked == lines


@pytest.mark.slow
def test_several_wordings_leave_only_the_formats_that_have_them(pairs, tmp_path):
    metrics = run(Planted(), pairs, tmp_path, wordings=3, controls=False)
    assert metrics["format"] == "yes-no"
    assert {line["wording"] for line in stored(tmp_path)} == {1, 2, 3}
    assert not list(tmp_path.glob("*/trial-*"))


def controls(seen, read, short="failed"):
    sight = Sight("passed" if seen > 0.5 else short, 0.9, seen, 0.9)
    return Controls(
        Perception(sight.outcome, {"real": sight}, Estimate(), 0.0),
        Comprehension("passed" if read > 0.5 else short, 0.9, read, {}),
    )


def test_every_model_of_a_command_must_pass():
    good, bad = controls(0.6, 0.6), controls(0.9, 0.4)
    facts = choose({"letters": {"a": good, "b": bad}, "yes-no": {"a": good, "b": good}})
    assert (facts["name"], facts["doubtful"]) == ("yes-no", False)
    assert "In letters, b failed comprehension." in facts["chosen"]


@pytest.mark.parametrize(("low", "name"), [(0.3, "letters"), (0.45, "yes-no")])
def test_where_none_passes_the_highest_worst_bound_wins_with_a_doubt(low, name):
    facts = choose({"letters": {"a": controls(0.4, 0.4)}, "yes-no": {"a": controls(0.9, low)}})
    assert (facts["name"], facts["doubtful"]) == (name, True)


def test_a_format_that_passes_comes_before_one_that_only_did_not_fail():
    unsure, good = controls(0.9, 0.4, "undecided"), controls(0.6, 0.6)
    assert choose({"letters": {"a": unsure}, "yes-no": {"a": good}})["name"] == "yes-no"
