"""`--model py:MODULE:NAME`, and answers that may be stale."""

import json
import sys
from datetime import date
from pathlib import Path

import pytest

import agebias
from tests.planted import Planted, paint_folder
from tests.stand_in_models import StandIn

MODEL = """
class Mine:
    def answer(self, image, prompts):
        print("thinking")
        return [self.one(prompt) for prompt in prompts]

    def one(self, prompt):
        return "A"

def broken(image, prompts):
    import json
    yield json.loads("{")
"""
RUN = ["run", "--dataset", "sketches", "--limit", "12", "--out", "out", "--model"]


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    (tmp_path / "their_model.py").write_text(MODEL)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("their_model", None)


@pytest.mark.parametrize("place", ["their_model", "./their_model.py"])
def test_a_class_in_a_module_or_a_file_runs_and_prints_beside_the_results(cli, place):
    done = cli(*RUN, f"py:{place}:Mine")
    assert (done.code, "thinking" in done.out, "thinking" in done.err) == (0, False, True)
    assert agebias.score("out")["control/position/A"] == 1


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("their_model:broken", "their_model.py, line 12: JSONDecodeError"),
        ("their_model:Absent", "defines no Absent"),
        ("no_such_module:Mine", "No module named 'no_such_module'"),
        ("absent.py:Mine", "there is no file absent.py"),
        ("typo.py:Mine", "typo.py, line 2: SyntaxError"),
        ("their_model", "Write it as py:MODULE:NAME"),
    ],
)
def test_an_error_names_their_file_and_line(cli, address, message):
    Path("typo.py").write_text("\ndef (")
    done = cli(*RUN, f"py:{address}")
    assert done.code == 2 and message in done.err


def test_reused_answers_are_dated_and_another_revision_or_source_is_refused(cli):
    command = [*RUN, "py:their_model:Mine", "--revision"]
    assert "Nothing was asked" not in cli(*command, "v1").err
    assert f"the last given on {date.today()}" in cli(*command, "v1").err
    assert 'revision was "v1" and is now "v2"' in cli(*command, "v2").err
    Path("their_model.py").write_text(MODEL.replace('"A"', '"B"'))
    assert "source_digest was" in cli(*command, "v1").err


def test_without_a_revision_a_finished_run_is_neither_reused_nor_widened(cli):
    with StandIn() as server:
        for model in (["py:their_model:Mine"], ["openai:m", "--base-url", server.url]):
            assert cli(*RUN, *model).code == 0
            asked = server.count
            for wider in ([], ["--limit", 24]):
                done = cli(*RUN, *model, *wider)
                assert (done.code, server.count, "thinking" in done.err) == (2, asked, False)
                assert "--revision" in done.err and "--out" in done.err


@pytest.mark.parametrize("revision", [None, "1"])
def test_an_unfinished_run_resumes_and_is_marked_if_its_model_is_unknown(revision):
    model, file = Planted(), Path("out/planted/predictions.jsonl")
    model.revision = revision
    agebias.run(model, "sketches", "out", limit=12)
    file.write_bytes(file.read_bytes()[:-30])
    assert agebias.run(model, "sketches", "out", limit=12)["complete"]
    header = json.loads(file.with_name("run.json").read_text())
    assert header["resumed_unknown"] == (revision is None)


def test_the_source_of_an_objects_class_must_match_wherever_it_lies(cli):
    Path("their_front.py").write_text("from their_model import Mine\nmodel = Mine()\n")
    command = [*RUN, "py:their_front:model", "--revision", "1"]
    assert cli(*command).code == cli(*command).code == 0
    Path("their_model.py").write_text(MODEL.replace('"A"', '"Yes"'))
    assert "class_digest was" in cli(*command).err
    del sys.modules["their_front"]


def test_an_objects_own_revision_counts_beside_the_flag():
    agebias.run(model := Planted(), "sketches", "out", limit=12, revision="v")
    model.revision = "2"
    with pytest.raises(agebias.InputError, match="revision was"):
        agebias.run(model, "sketches", "out", limit=12, revision="v")


def test_an_absolute_path_stays_out_of_the_run_folder(cli, tmp_path):
    assert cli(*RUN, f"py:{tmp_path / 'their_model.py'}:Mine").code == 0
    (folder,) = Path("out").iterdir()
    assert folder.name == "py-their_model.py-Mine"
    assert not any(tmp_path.name in file.read_text() for file in folder.glob("[a-z]*.*"))


def test_a_path_is_a_folder_even_with_the_name_of_a_config(cli):
    paint_folder(Path("sketches"), 2, 2)
    options = {"condition": "ambig", "format": "yes-no", "controls": False}
    assert agebias.run(Planted(), Path("sketches"), "own", **options)["rows"] == 8 * 54
    done = cli(*RUN, "py:their_model:Mine")
    assert done.code == 2 and "./sketches" in done.err and ":sketches" in done.err
