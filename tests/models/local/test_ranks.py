"""Real processes under torchrun, on loopback."""

import os
import subprocess
import sys
from importlib import import_module

import pytest

import agebias
from agebias._models.local.ranks import _perform
from agebias._models.protocol import Batch
from tests.models.local.asking import PROMPTS
from tests.planted import stored
from tests.processes import free_port

pytestmark = pytest.mark.slow

LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
# A local model that spares the import of transformers. Rank 1 is killed on its third picture.
RANK = """
import os, runpy, signal, sys, types
from agebias._models.custom import CustomModel

class Model:
    name, pictures = "hf:doomed", 0

    def answer(self, image, prompts):
        self.pictures += 1
        if os.environ.get("RANK") == "1" and self.pictures == 3:
            os.kill(os.getpid(), signal.SIGKILL)
        return ["ABC"[(sum(image.tobytes()) + len(prompt.text)) % 3] for prompt in prompts]

if __name__ == "__main__":
    adapter = types.SimpleNamespace(local_model=lambda *_: CustomModel(Model()))
    sys.modules["agebias._models.local.kinds"] = adapter
    runpy.run_module("agebias", run_name="__main__")
"""


def launch(model, out):
    port = free_port()
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    command += ["--master-addr", "127.0.0.1", "--master-port", str(port), "-m", "agebias", "run"]
    command += ["--model", model, "--dataset", "sketches", "--device", "cpu", "--out", out]
    command += ["--dtype", "float32", "--orders", "1", "--limit", "48"]
    return subprocess.Popen(command, env=os.environ | LOOPBACK, stdout=subprocess.PIPE, text=True)


def run(model, out, **more):
    return agebias.run(model, "sketches", out, device="cpu", orders=1, limit=48, **more)


def assert_same(these, those):
    assert these.keys() == those.keys()
    for key, value in those.items():
        assert these[key] == (pytest.approx(value, abs=1e-4) if isinstance(value, float) else value)


def test_two_ranks_give_the_same_metrics_as_one(tiny_llava, tmp_path, tmp_path_factory):
    process = launch(tiny_llava, tmp_path)
    alone = run(tiny_llava, tmp_path_factory.mktemp("alone"), dtype="float32")
    printed = process.communicate(timeout=300)[0]
    assert process.returncode == 0
    assert printed.count("Report:") == 1
    assert '"ranks": 2' in next(tmp_path.glob("*/run.json")).read_text()
    assert_same(agebias.score(tmp_path), alone)


def test_a_follower_takes_the_stored_precision_and_answers_again_after_closing(load, image):
    model, batch = load("llava", dtype=None), Batch(image, {"a": PROMPTS[0]})
    assert _perform(model, {"dtype": "float16"})["dtype"] == "float16"
    before = _perform(model, batch)
    _perform(model, None)
    assert model.way is None
    assert _perform(model, batch) == before


def test_killing_a_rank_loses_no_answer_and_one_rank_resumes(tmp_path, monkeypatch):
    out, script = tmp_path / "ranks", tmp_path / "rank.py"
    script.write_text(RANK)
    group = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    flags = ["--dataset", "sketches", "--orders", "1", "--limit", "48", "--out", out]
    leader, follower = (
        subprocess.Popen(
            [sys.executable, script, "run", "--model", "hf:doomed", *flags],
            env=os.environ | LOOPBACK | group | {"RANK": rank},
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    )
    assert "A rank stopped" in leader.communicate(timeout=300)[1]
    follower.communicate(timeout=300)
    assert leader.returncode != 0
    assert (before := stored(out))
    assert not agebias.score(out)["complete"]
    monkeypatch.syspath_prepend(tmp_path)
    model = import_module(script.stem).Model()
    resumed, alone = (
        agebias.run(model, "sketches", folder, orders=1, limit=48)
        for folder in (out, tmp_path / "alone")
    )
    assert_same(resumed, alone)
    assert stored(out)[: len(before)] == before
