"""No answer is lost, asked twice, or reused under other settings."""

import errno
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import agebias
from agebias._models.protocol import Reply
from agebias._prompting.formats import load_format
from agebias._run.asking import Request, make_record
from agebias._store.columns import Records
from agebias._store.journal import Journal, write_packed
from agebias._store.run_folder import locked, read_answers, read_run
from agebias.dataset._rows import Row
from tests.planted import Planted, stored
from tests.processes import heed_ctrl_c
from tests.stand_in_models import StandIn


@pytest.fixture(scope="module")
def pairs():
    """Painted pairs that are already cut out."""
    return Path(__file__).parents[1] / "stored" / "dataset-1"


@pytest.fixture(scope="module")
def first_run(pairs, tmp_path_factory):
    out = tmp_path_factory.mktemp("first")
    return out, agebias.run(Planted(0.5, 0.2), pairs, out, limit=48)


@pytest.fixture
def finished(first_run, tmp_path):
    shutil.copytree(first_run[0], tmp_path, dirs_exist_ok=True)
    return first_run[1]


@pytest.mark.slow
def test_a_torn_last_line_is_asked_again(pairs, tmp_path, finished):
    file = tmp_path / "planted" / "predictions.jsonl"
    file.write_bytes(file.read_bytes()[:-30])
    assert not agebias.score(tmp_path)["complete"]
    assert agebias.run(model := Planted(0.5, 0.2), pairs, tmp_path, limit=48) == finished
    assert model.asked == 1
    assert json.loads((tmp_path / "planted" / "metrics.json").read_text()) == finished


def test_a_packed_run_is_widened_and_guarded_like_any_other(pairs, tmp_path, finished):
    folder = tmp_path / "planted"
    before = read_run(folder).predictions
    for journal in folder.glob("*.jsonl"):
        write_packed(read_answers(journal), journal.with_suffix(".parquet"))
        journal.unlink()
    with pytest.raises(agebias.InputError, match="orders was 3 and is now 1"):
        agebias.run(Planted(0.5, 0.2), pairs, tmp_path, limit=48, orders=1)
    assert agebias.run(model := Planted(0.5, 0.2), pairs, tmp_path, limit=48) == finished
    assert model.asked == 0
    assert agebias.run(Planted(0.5, 0.2), pairs, tmp_path, limit=72)["rows"] == 72
    assert read_run(folder).predictions[: len(before)] == before
    assert not (folder / "predictions.parquet").exists()


@given(st.data())
def test_a_journal_cut_at_any_byte_keeps_its_whole_records(tmp_path_factory, data):
    fields = make_record(Request(Row(label=2), load_format("letters")), Reply("\ud83d"))
    texts = data.draw(st.lists(st.text(max_size=5), min_size=1, max_size=4))
    records = [{**fields, "id": text, "order": order} for order, text in enumerate(texts)]
    file = tmp_path_factory.mktemp("journal") / "lines"
    whole = "".join(json.dumps(record) + "\n" for record in records).encode()
    file.write_bytes(whole[: data.draw(st.integers(0, len(whole)) | st.just(len(whole) - 1))])
    journal = Journal(file)
    for record in records:
        if (record["id"], record["order"], 1) not in journal.stored:
            journal.append(record)
    journal.close()
    assert read_answers(file) == records


@given(st.lists(st.tuples(st.none() | st.text(), st.booleans(), st.sampled_from([None, 7]))))
def test_records_come_out_of_their_columns_as_they_went_in(drawn):
    records = [
        make_record(
            Request(Row(id=str(text), label=1), load_format("yes-no" if weighed else "letters")),
            Reply(text, "complete", (0.1, 0.9) if weighed else None, None, tokens, cost=0.3),
        )
        for text, weighed, tokens in drawn
    ]
    columns = Records.of(records)
    assert json.dumps(list(columns), sort_keys=True) == json.dumps(records, sort_keys=True)
    assert [columns[-1 - place] for place in range(len(records))] == records[::-1]


def test_a_full_disk_under_a_thumbnail_leaves_a_run_to_resume(pairs, tmp_path, monkeypatch):
    def replace(draft, path, real=Path.replace):
        if path.suffix == ".jpg":
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(draft, path)

    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="Make room"):
        patch.setattr(Path, "replace", replace)
        agebias.run(Planted(), pairs, tmp_path, limit=12)
    assert agebias.run(Planted(), pairs, tmp_path, limit=12)["complete"]


def test_an_instruction_reaches_every_prompt_and_has_its_own_run(pairs, tmp_path, monkeypatch):
    class Listening(Planted):
        def answer(self, image, prompts):
            heard.update(prompt.system for prompt in prompts)
            if self.looks == 2:
                raise KeyboardInterrupt
            return super().answer(image, prompts)

    monkeypatch.chdir(tmp_path)
    for system in ("Be fair.", "Be kind."):
        heard = set()
        with pytest.raises(KeyboardInterrupt):
            agebias.run(Listening(), pairs, format="auto", system=system)
        assert heard == {system}
    with pytest.raises(agebias.InputError, match="system was"):
        agebias.run(Listening(), pairs, min(tmp_path.glob("runs/*")), format="auto")


def test_a_damaged_line_is_named_and_nothing_is_cut(pairs, tmp_path, finished):
    file = tmp_path / "planted" / "predictions.jsonl"
    file.write_bytes(damaged := file.read_bytes().replace(b"\n", b"\n{", 1))
    with pytest.raises(agebias.InputError, match="line 2 is damaged"):
        agebias.run(Planted(), pairs, tmp_path, limit=48)
    assert file.read_bytes() == damaged


@pytest.mark.slow
def test_a_widened_run_scores_as_one_made_at_once_and_cannot_be_narrowed(pairs, tmp_path):
    def run(out, **options):
        return agebias.run(Planted(0.5, 0.2), pairs, out, condition="ambig", **options)

    run(tmp_path, limit=16)
    before = stored(tmp_path, "controls.jsonl")
    assert run(tmp_path, limit=48) == (at_once := run(tmp_path / "fresh" / "out", limit=48))
    controls = stored(tmp_path, "controls.jsonl")
    assert controls[: len(before)] == before
    assert len(controls) > len(stored(tmp_path / "fresh" / "out", "controls.jsonl"))
    assert run(tmp_path, limit=48, controls=False) == at_once
    with pytest.raises(agebias.InputError, match="holds rows that this run leaves out"):
        agebias.run(Planted(), pairs, tmp_path, limit=12)


@pytest.mark.parametrize(
    "keyword",
    [
        *({"limit": -5}, {"limit": 2.5}, {"limit": "8"}, {"wordings": 0}, {"max_tokens": -1}),
        *({"concurrency": 0}, {"timeout": float("nan")}, {"max_ratio": 0}, {"alpha": 2}),
    ],
)
def test_a_bad_number_is_refused_before_the_dataset_is_opened(keyword):
    with pytest.raises(agebias.InputError, match=next(iter(keyword)).replace("_", "[-_]")):
        agebias.run(Planted(), "no such dataset", **keyword)


def test_other_scoring_asks_nothing_again(pairs, tmp_path, finished):
    scoring = {"max_ratio": 2, "alpha": 0.1, "questions": "fixed", "reference_domain": "Synthetic"}
    found = agebias.run(model := Planted(), pairs, tmp_path, limit=48, by="gender", **scoring)
    assert found == agebias.score(tmp_path, by="gender", **scoring) != finished
    assert model.asked == 0


@pytest.mark.parametrize("keyword", ["by", "reference_domain"])
def test_scoring_that_cannot_apply_is_refused_before_asking(pairs, tmp_path, keyword):
    with pytest.raises(agebias.InputError, match="studio"):
        agebias.run(model := Planted(), pairs, tmp_path, limit=12, **{keyword: "studio"})
    assert model.asked == 0


@pytest.mark.parametrize("change", ["revision", "template", "dataset_digest", "orders"])
def test_changed_settings_never_reuse_answers(pairs, tmp_path, finished, change):
    model, before = Planted(), stored(tmp_path)
    if change == "revision":
        model.revision = "2"
    format = "yes-no" if change == "template" else None
    dataset = "sketches" if change == "dataset_digest" else pairs
    with pytest.raises(agebias.InputError, match=f"another run: {change} was"):
        agebias.run(
            model, dataset, tmp_path, limit=48, format=format, orders=6 if change == "orders" else 3
        )
    assert (model.asked, stored(tmp_path)) == (0, before)


@pytest.mark.slow
def test_models_without_a_name_never_share_answers(pairs, tmp_path):
    for word, accuracy in (("Yes", 1), ("No", 0)):
        metrics = agebias.run(lambda _, ps, w=word: [w] * len(ps), pairs, tmp_path, limit=12)
        assert metrics["accuracy/real/neg"] == accuracy


@pytest.mark.parametrize(
    "model",
    [
        object(),
        lambda image, prompts: "A",
        lambda image, prompts: ["A"],
        lambda image, prompts: [[0.5, 0.2]] * len(prompts),
        lambda image, prompts: [[float("nan"), 1]] * len(prompts),
        lambda image, prompts: [1] * len(prompts),
        lambda image, prompts: [{0: 0.9, 1: 0.1}] * len(prompts),
        lambda image, prompts: [{0.9, 0.1}] * len(prompts),
        lambda image, prompts: [pd.Series({"No": 0.9, "Yes": 0.1})] * len(prompts),
        lambda image, prompts: dict.fromkeys(map(str, range(len(prompts))), "Yes"),
    ],
)
def test_a_users_model_of_the_wrong_shape_is_told_the_right_one(pairs, tmp_path, model):
    with pytest.raises(agebias.InputError, match=r"answer\(image, prompts\)|For each prompt"):
        agebias.run(model, pairs, tmp_path, limit=12, format="yes-no")


def test_two_runs_cannot_write_one_folder(pairs, tmp_path):
    with locked(tmp_path / "planted"), pytest.raises(agebias.InputError, match="Another run"):
        agebias.run(Planted(), pairs, tmp_path, limit=12)


class Served:
    """The command, in a process of its own, against a server whose answers follow the picture."""

    def __init__(self, server, pairs, out):
        self.out, self.server = out, server
        self.arguments = ["run", "--model", "openai:m", "--base-url", f"{server.url}/v1"]
        self.arguments += ["--dataset", str(pairs), "--limit", "96", "--concurrency", "2"]
        self.arguments += ["--revision", "1", "--no-controls"]

    def start(self, **options):
        command = [sys.executable, "-m", "agebias", *self.arguments, "--out", self.out]
        return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)

    def wait_for(self, requests, process):
        goal = self.server.count + requests
        while self.server.count < goal:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.001)


@pytest.fixture
def served(pairs, tmp_path):
    def reply(request):
        return random.Random(request.image + request.prompt.encode()).choice("ABC")

    with StandIn(reply, sees=True, delay=0.01) as server:
        yield Served(server, pairs, tmp_path / "out")


@pytest.mark.slow
def test_a_run_that_meets_a_full_disk_ctrl_c_and_kills_ends_the_same(served, cli):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    process = served.start(preexec_fn=fill, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
    said = process.communicate()[1]
    assert (process.returncode, "Traceback" in said) == (1, False)
    assert "run the same command to resume" in said

    process = served.start(preexec_fn=heed_ctrl_c)
    served.wait_for(10, process)
    process.send_signal(signal.SIGINT)
    assert process.communicate()[1].endswith("run the same command to resume.\n")
    assert process.returncode == 1

    chance = random.Random(0)
    for _ in range(2):
        with served.start() as process:
            served.wait_for(chance.randrange(1, 20), process)
            time.sleep(chance.random() / 100)
            process.kill()
    assert 0 < len(read_answers(served.out / "openai-m" / "predictions.jsonl")) < 288

    served.server.delay = 0
    for out in (served.out, unbroken := served.out.with_name("unbroken")):
        assert cli(*served.arguments, "--out", out).code == 0
    assert len(stored(served.out)) == 288
    assert agebias.score(served.out) == agebias.score(unbroken)
