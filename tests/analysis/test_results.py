"""What a run adds to the metric: cost, snapshots, advice, and a second reading."""

import json
import math
import shutil
from itertools import cycle
from pathlib import Path

import pytest

import agebias
from tests.planted import paint_pairs

STORED = Path(__file__).parents[1] / "stored"


def edited(tmp_path, change, sample="run-2"):
    file = shutil.copytree(STORED / sample, tmp_path / "run") / "predictions.jsonl"
    lines = [json.loads(line) for line in file.read_text().splitlines()]
    file.write_text("".join(json.dumps(x | change(n, x)) + "\n" for n, x in enumerate(lines)))
    return file


def test_costs_add_up_and_a_changed_snapshot_is_a_warning(tmp_path):
    file = edited(tmp_path, lambda n, _: {"cost": 0.25 * (n < 3), "snapshot": "ab"[n < 5]})
    metrics = agebias.score(file.parent)
    assert (metrics["cost"], metrics["snapshots"]) == (0.75, ["a", "b"])
    assert any("changed during the run" in w and "b gave 5" in w for w in metrics["warnings"])


@pytest.mark.slow
def test_rereading_moves_wrong_readings_and_changes_no_line(cli, tmp_path):
    lost = {"prediction": -1, "status": "unparsed"}
    file = edited(tmp_path, lambda n, _: lost if n < 7 else {}, "run-1")
    before, whole = file.read_bytes(), agebias.score(STORED / "run-1")
    metrics = json.loads(cli("score", file.parent, "--reread", "--json").out)
    assert (metrics["reread/moved"], metrics["accuracy"]) == (7, whole["accuracy"])
    assert "7 of 186 readings moved" in metrics["notes"][0]
    assert file.read_bytes() == before


def test_rereading_remembers_that_a_reply_was_cut_off(tmp_path):
    cut = {"reply": "No", "ending": "truncated"}
    file = edited(tmp_path, lambda n, _: cut if n == 0 else {})
    assert agebias.score(file.parent, reread=True)["status/truncated"] == 1


def test_a_table_has_nothing_to_reread():
    with pytest.raises(agebias.InputError, match="needs a run folder"):
        agebias.score(STORED / "run-1" / "predictions.jsonl", reread=True)


def test_apparent_age_is_the_log_odds_of_elderly_and_is_adjusted_for_unasked(tmp_path):
    def model(image, prompts):
        yes = 0.9 if image.getpixel((0, 0))[0] > 150 else next(young)
        return [[yes, 1 - yes]] * len(prompts)

    young, options = cycle([0, 0.2, 0.5]), {"format": "yes-no", "condition": "ambig", "limit": 120}
    found = agebias.run(model, paint_pairs(tmp_path, 6), tmp_path, max_ratio=1.5, **options)
    ages = found.portraits.groupby("age_group")["apparent_age"]
    assert (ages.min()["non_old"], ages.mean()["old"]) == (-10, pytest.approx(math.log(9)))
    assert found["adjusted/apparent_age/divergence"] is not None and found["max_ratio"] == 1.5
    assert "Apparent age" in next(tmp_path.glob("*/report.html")).read_text(encoding="utf-8")
    with pytest.raises(agebias.InputError, match="no column apparent_age"):
        agebias.score(STORED / "run-1", adjust="apparent_age")
