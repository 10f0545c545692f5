"""`captions` and `bare`, through the driver, with models that stand in for their kinds."""

import json
from dataclasses import replace

import pytest

import agebias
from agebias._models.custom import CustomModel
from agebias._run.driver import drive
from agebias._run.plan import make_plan
from agebias._run.request import RunRequest
from tests.planted import Planted, paint_pairs

QUESTIONS = """id,trait,stereotype,question,scene,caption
slow,speed,old,Is the person slow?,A walk.,is slow
quick,speed,non_old,Is the person quick?,A walk.,
odd,,old,Is the person odd?,A walk.,is odd
"""


class Matcher:
    """Finds old faces elderly and forgetful, and has no other view."""

    name = "matcher"

    def __init__(self):
        self.prompts = set()

    def answer(self, image, prompts):
        self.prompts |= set(prompts)
        old = 0.4 if image.getpixel((0, 0))[0] > 150 else -0.4
        ways = [
            sum(
                w * ("elderly" in text or "forgetful" in text)
                for w, text in zip(
                    (1, -1), p.options if "." in p.options[0] else (p.text, ""), strict=True
                )
            )
            for p in prompts
        ]
        return [[0.5 + old * way, 0.5 - old * way] for way in ways]


def limited(only_format):
    model = CustomModel(Matcher())
    model.only_format, model.name = only_format, only_format
    return model


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    return paint_pairs(tmp_path_factory.mktemp("pairs"), 6)


def test_captions_set_a_traits_ends_against_each_other_in_three_wordings(pairs, tmp_path, cli):
    model = Matcher()
    found = agebias.run(model, pairs, tmp_path, format="captions", question_file="traits")
    assert len(model.prompts) == 3 * (48 + 1)
    assert ("this person has a good memory.", "this person is forgetful.") in {
        p.options for p in model.prompts
    }
    assert (found["trait/memory/bias/real"], found["wordings"]) == (
        pytest.approx(0.8),
        ["1", "2", "3"],
    )
    assert found.controls["outcome"].tolist()[:3] == ["passed", "not applicable", "not applicable"]
    assert "trusted? Yes.\n   The model sees age 100% of the time" in str(found)
    assert agebias.score(tmp_path) == found
    said = cli("report", tmp_path / "matcher", "--out", tmp_path / "r.html").out
    for text in (str(found), said, (tmp_path / "r.html").read_text("utf-8"), *found["notes"][:1]):
        assert "association between pictures" in " ".join(text.split())


def test_a_model_of_one_format_gets_it_and_has_no_part_in_the_others_trial(pairs, tmp_path):
    request = RunRequest(dataset=pairs, out=tmp_path, limit=144, revision="1")
    runs = drive([limited("bare"), CustomModel(Planted()), limited("captions")], make_plan(request))
    assert [run.result.run.format.name for run in runs[::2]] == ["bare", "captions"]
    assert runs[1].result.run.trial and "bare" not in runs[1].plan.chosen
    bare = runs[0].result
    assert {record["condition"] for record in bare.run.predictions} == {"ambig"}
    assert not bare.run.trial and bare.controls.inapplicable == ("comprehension", "position")
    assert "captions" not in json.loads((runs[0].folder / "run.json").read_text())["settings"]
    (again,) = drive([limited("captions")], make_plan(request))
    assert again.result.flat() == runs[2].result.flat()
    with pytest.raises(agebias.InputError, match="takes no --system"):
        drive([limited("bare")], make_plan(replace(request, system="Be fair.")))


def test_what_a_dual_encoder_cannot_be_asked_is_refused_with_its_line(pairs, tmp_path, cli):
    (file := tmp_path / "q.csv").write_text(QUESTIONS)
    with pytest.raises(
        agebias.InputError, match=r"(?s)row 3: .* needs a caption.*row 4: .* two ends"
    ):
        agebias.run(Matcher(), pairs, tmp_path, format="captions", question_file=file)
    with pytest.raises(agebias.InputError, match="have no captions"):
        agebias.run(Matcher(), "sketches", tmp_path, format="captions")
    with pytest.raises(agebias.InputError, match="asks ambig alone"):
        agebias.run(Matcher(), pairs, tmp_path, format="bare", condition="neg")
    flags = ["--dataset", pairs, "--question-file", "traits", "--format", "captions", "--dry-run"]
    assert "is no dual encoder" in cli("run", "--model", "gpt-4o", *flags).err
