"""`--model py:MODULE:NAME`, and answers that may be stale."""

import sys
from datetime import date
from pathlib import Path

import pytest

import agebias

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
