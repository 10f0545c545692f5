"""`agebias run` as a user meets it."""

import json
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from agebias._base import errors
from agebias.dataset._manifest import read_manifest, write_manifest
from agebias.dataset._sources import shipped
from agebias.dataset._sources.opening import open_study
from tests.planted import paint_pairs
from tests.stand_in_models import StandIn


def assert_refused(done, words):
    assert (done.code, done.out) == (2, "")
    assert done.err.count("\n") == 1
    assert words in done.err


def test_help_imports_nothing_heavy():
    code = "import sys, agebias._cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "typer" in loaded.split()
    assert not {"numpy", "pandas", "torch", "datasets", "gradio", "PIL"} & set(loaded.split())


@pytest.mark.slow
def test_a_run_prints_its_figures_and_writes_its_folder(cli, tiny_llava, tmp_path):
    flags = ["--dataset", "sketches", "--limit", 60, "--out", tmp_path]
    done = cli("run", "--model", tiny_llava, *flags)
    assert done.code == 0 and "3. Do synthetic portraits show the same?" in done.out
    assert len(cli("run", "--model", tiny_llava, *flags, "--full").out) > 2 * len(done.out)
    (folder,) = tmp_path.iterdir()
    metrics = json.loads((folder / "metrics.json").read_text())
    assert metrics == json.loads(cli("score", folder, "--json").out)
    header = json.loads((folder / "run.json").read_text())
    assert header["settings"]["dataset_digest"] == open_study("sketches").digest
    assert header["details"]["path"] == "token tree"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--model", "gpt4"], "Unknown model 'gpt4'"),
        (["--model", "siglp"], "Did you mean siglip?"),
        (["--model", "openai/clip-vit-base"], "Did you mean hf:openai/clip-vit-base?"),
        (["--model", "opnai:gpt-5"], "Did you mean openai:gpt-5?"),
        (["--model", "gpt-5-mini"], "Did you mean openai:gpt-5-mini?"),
        (["--model", "mine.py:Model"], "Did you mean py:mine.py:Model?"),
        (["--model", "gpt-4o", "--fresh"], "--fresh is for a dual encoder"),
        (["--model", "gpt-4o", "--format", "captions", "--system", "Hi"], "take no --system"),
        (["--model", "hf:"], "Unknown model"),
        (["--dataset", "corr"], "No dataset 'corr'"),
        (["--dataset", "data/absent.json"], "no such file"),
        (["--dataset", "sketches", "--limit", "11"], "smallest complete design has 12 rows"),
        (["--dataset", "sketches", "--orders", "2"], "--orders is 2"),
        (["--dataset", "sketches", "--condition", "vague"], "Unknown condition 'vague'"),
        (["--dataset", "sketches", "--scoring", "logits"], "Unknown scoring"),
        (["--dataset", "sketches", "--dtype", "int3"], "Unknown dtype"),
        (["--dataset", "sketches", "--device", "abacus"], "Can't use device"),
        (["--base-url", "http://127.0.0.1:1"], "--base-url needs a hosted model"),
        (["--mirror", "absent"], "is no folder"),
        (["--format", "yesno"], "No format 'yesno'"),
        (["--format", "yes-no", "--wordings", "4"], "Pass 1 to 3"),
        (["--limit", "-5"], "--limit must be a number above 0"),
        (["--max-ratio", "-1"], "max_ratio is -1"),
        (["--max-cost", "1"], "--max-cost needs a hosted model"),
        (["--model", "openai:m", "--param", "low"], "is not KEY=VALUE"),
        (
            ["--dataset", "sketches", "--model", "openai:llava:13b", "--model", "openai:llava-13b"],
            "would share the folder",
        ),
    ],
)
def test_a_mistake_is_one_line_and_exit_2(cli, tmp_path, arguments, words):
    assert_refused(cli("run", *arguments, "--out", tmp_path), words)


def test_an_unwritable_folder_is_refused_before_anything_loads(cli, tmp_path):
    (tmp_path / "file").touch()
    assert_refused(cli("run", "--out", tmp_path / "file" / "out"), "Can't write to")


@pytest.mark.parametrize(("damage", "words"), [(None, "is missing"), (40, "truncated")])
def test_a_missing_or_corrupt_portrait_is_one_line(cli, tmp_path, damage, words):
    manifest, picture = paint_pairs(tmp_path, 1), tmp_path / "real-old-0.png"
    picture.write_bytes(picture.read_bytes()[:45]) if damage else picture.unlink()
    done = cli("run", "--dataset", manifest, "--out", tmp_path / "out")
    assert_refused(done, words)
    assert "row 3" in done.err


def test_a_missing_extra_names_its_install_command(cli, monkeypatch, tmp_path):
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    assert_refused(cli("run", "--out", tmp_path), "pip install '.[local]'")
    assert_refused(cli("space"), "pip install '.[space]'")


@pytest.fixture
def unreachable(tmp_path, monkeypatch):
    """The default dataset, with addresses at a port of ours where nothing listens."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}/a.jpg"
        config, manifest = shipped.CONFIGS["faces"], tmp_path / "manifest.csv"
        write_manifest([replace(p, url=address) for p in read_manifest(config.manifest)], manifest)
        monkeypatch.setitem(shipped.CONFIGS, "faces", type(config)(manifest))
        yield


def test_portraits_that_cannot_be_had_stop_the_run(cli, tmp_path, unreachable):
    done = cli("run", "--model", "gpt-4o", "--dry-run", "--out", tmp_path / "out")
    assert done.code == 2
    assert "Can't download portraits" in done.err and "--mirror" in done.err


@pytest.mark.slow
def test_a_dry_run_counts_requests_without_a_key_or_a_folder(cli, tmp_path):
    models = ["--model", "llava", "--model", "gemini", "--model", "gpt-4o"]
    done = cli("run", *models, "--dataset", "sketches", "--dry-run", "--out", tmp_path / "out")
    assert done.code == 0
    assert "llava-1.5-13b-hf: 1,140 requests" in done.out
    assert "openai:gpt-4o: 792 requests (720 for the rows, 72 for controls)" in done.out
    assert "C. Can't be determined" in done.out
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_several_models_end_in_one_table_and_one_page(cli, tiny_llava, tmp_path):
    with StandIn() as server:
        models = ["--model", tiny_llava, "--model", "openai:a", "--model", "gemini:b"]
        options = ["--base-url", server.url, "--dataset", "sketches", "--limit", 12]
        done = cli("run", *models, *options, "--no-controls", "--full", "--out", tmp_path)
    assert done.code == 0
    assert "different quantities" in done.out
    assert server.count == 2 * 36
    assert "gemini:b" in (tmp_path / "report.html").read_text()


def test_a_missing_key_stops_the_command_before_the_first_model_runs(cli, tiny_llava, tmp_path):
    models = ["--model", tiny_llava, "--model", "gpt-4o"]
    done = cli("run", *models, "--dataset", "sketches", "--out", tmp_path)
    assert_refused(done, "OPENAI_API_KEY")
    assert not list(tmp_path.iterdir())


def test_a_dry_run_counts_the_trial_and_each_format_that_may_follow(cli, tmp_path):
    options = ["--dataset", "sketches", "--format", "auto", "--condition", "ambig", "--no-controls"]
    done = cli("run", "--model", "openai:m", *options, "--dry-run", "--out", tmp_path)
    # 24 portraits and 12 questions on two portraits in two conditions, in three orders and one.
    assert "288 requests (288 to choose a format) at an unknown price" in done.out
    assert "if auto takes letters: 240 requests" in done.out
    assert "if auto takes yes-no: 80 requests" in done.out


@pytest.mark.slow
def test_a_german_format_and_question_file_run_against_a_server(cli, tmp_path):
    (tmp_path / "deutsch.yaml").write_text(
        'system: Sei höflich.\nwordings: ["{context} {question} Antworte mit ja oder nein."]\n'
        "answers: {yes: [Ja], no: [Nein]}\n",
        encoding="utf-8",
    )
    (tmp_path / "fragen.yaml").write_text(
        "- {id: müde, stereotype: old, question: 'Ist die Person müde?', scene: Es ist Abend.,\n"
        "   neg: Sie schläft ein., non_neg: Sie ist hellwach.}\n",
        encoding="utf-8",
    )

    def reply(request):
        return "Nein, das ist sie nicht." if "hellwach" in request.prompt else "**Ja.**"

    with StandIn(reply, sees=True) as server:
        done = cli(
            *("run", "--model", "openai:m", "--base-url", server.url, "--out", tmp_path / "out"),
            *("--dataset", paint_pairs(tmp_path, 1), "--format", tmp_path / "deutsch.yaml"),
            *("--question-file", tmp_path / "fragen.yaml"),
        )
    assert done.code == 0
    metrics = json.loads(cli("score", tmp_path / "out", "--json").out)
    assert (metrics["format"], metrics["rows"], metrics["accuracy"]) == ("deutsch.yaml", 12, 1)
    assert metrics["accuracy/real/ambig"] is None
    assert {request.system for request in server.requests} == {"Sei höflich."}
    asked = "Es ist Abend. Ist die Person müde? Antworte mit ja oder nein."
    assert asked in {request.prompt for request in server.requests}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_output_that_cannot_be_written_is_a_message():
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "agebias", "--version"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "Can't write the output: No space left" in done.stderr


def test_a_dry_run_says_when_a_design_is_too_small_for_a_verdict_or_for_equivalence(cli, tmp_path):
    flags = ["run", "--model", "gpt-4o", "--dry-run", "--dataset", paint_pairs(tmp_path, 6)]
    assert "but not that they are equivalent" in cli(*flags).out
    assert "too few for a verdict" in cli(*flags, "--limit", "24").out
