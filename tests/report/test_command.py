import html
import json
import re
import shutil
from pathlib import Path

import pytest

from tests.report.results import table

STORED = Path(__file__).parents[1] / "stored"


def test_what_is_no_run_or_no_page_is_refused(cli, tmp_path):
    assert "is no run folder" in cli("report", tmp_path).err
    assert "pass --export" in cli("report", STORED, "--out", tmp_path / "plot.pdf").err
    assert "Name one, such as" in cli("score", STORED).err


def test_an_unknown_column_is_refused_by_name_and_writes_no_page(cli, tmp_path):
    done = cli("report", STORED / "run-1", "--by", "camera", "--out", tmp_path / "r.html")
    assert done.code == 2 and "camera" in done.err
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_four_models_are_ranked_in_both_domains(cli, tmp_path):
    planted = {"a": (0.1, 0.7), "b": (0.3, 0.5), "c": (0.5, 0.3), "d": (0.7, 0.1)}
    files = [tmp_path / f"{name}.csv" for name in planted]
    for file, (synthetic, real) in zip(files, planted.values(), strict=True):
        table({"synthetic": synthetic, "real": real}).to_csv(file, index=False)
    out = " ".join(cli("report", *files, "--out", tmp_path / "r.html").out.split())
    for text in (out, (tmp_path / "r.html").read_text(encoding="utf-8")):
        assert "The ranking differs" in text and "two orders is -1.00" in text
    assert "Accuracy by model" in text
    assert "a.csv 4 1 b.csv 3 2 c.csv 2 3 d.csv 1 4" in " ".join(re.sub("<.*?>", " ", text).split())


@pytest.mark.parametrize("command", ["score", "report", "compare", "power"])
def test_the_flag_that_a_message_names_is_there(cli, tmp_path, command):
    table({"synthetic": 0.2, "real": 0.2}).drop(columns=["p_unknown", "p_none"]).to_csv(
        file := tmp_path / "t.csv"
    )
    more = {
        "report": [file, "--out", tmp_path / "r.html"],
        "compare": [file, file],
    }
    arguments = [command, *more.get(command, [file])]
    assert "pass --forced-choice" in cli(*arguments).err
    assert cli(*arguments, "--forced-choice").code == 0


def test_the_page_follows_the_scoring_flags_and_loses_no_note(cli, tmp_path):
    header = shutil.copytree(STORED / "run-1", tmp_path / "run") / "run.json"
    header.write_text(json.dumps(json.loads(header.read_text()) | {"notes": ["Not BBQ's items."]}))
    flags = [
        "--reference-domain",
        "Synthetic",
        "--questions",
        "fixed",
        "--out",
        tmp_path / "r.html",
    ]
    assert "Note: Not BBQ's items." in cli("report", header.parent, "--full", *flags).out
    page = html.unescape((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert "Not BBQ's items." in page and "for these questions only" in page
    assert "The mean bias on photographs minus that on synthetic portraits" in page
