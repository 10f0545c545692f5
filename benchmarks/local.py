"""Time a bare `agebias run`, from start-up to the report, beside the script in `plain.py`.

Each is a process of its own. Keep the cores idle, and see docs/scaling.md.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from agebias._run.plan import make_plan
from agebias._run.request import RunRequest
from agebias._store.run_folder import PREDICTIONS, read_answers

PLAIN = [sys.executable, str(Path(__file__).resolve().with_name("plain.py"))]
OURS = [sys.executable, "-m", "agebias", "run"]
BYTES = 1 if sys.platform == "darwin" else 1024  # in a unit of `ru_maxrss`

Place = tuple[str, str, int]  # a picture, a question and a wording


def timed(name: str, command: list[str], folder: Path, **variables: str) -> float:
    """Print a command's seconds and peak memory."""
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    with tempfile.TemporaryFile("w+") as log:
        environment = os.environ | variables
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=quiet, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            raise SystemExit(f"{name} failed:\n{log.read()}")
    seconds = time.perf_counter() - start
    print(f"| {name} | {seconds:.1f} | {usage.ru_maxrss * BYTES / 1e9:.2f} GB |", flush=True)
    return seconds


def prepare(folder: Path) -> list[Place]:
    """Give the script its portraits ready cut, and its captions. Returns what it will answer."""
    plan = make_plan(RunRequest(format="captions"))
    paths = sorted({row.image_path for row in plan.study.rows})
    for number, path in enumerate(paths):
        (folder / f"{number:04}.jpg").write_bytes(plan.study.portraits[path])
    asked = plan.put([row for row in plan.study.rows if row.image_path == paths[0]])
    (folder / "captions.json").write_text(json.dumps([each.prompt.options for each in asked]))
    return [(path, each.row.question_id, each.wording + 1) for path in paths for each in asked]


def probabilities(out: Path, places: list[Place]) -> np.ndarray:
    (run,) = out.iterdir()
    answers = read_answers(run / PREDICTIONS)
    yes = {
        (a["image_path"], a["question_id"], a["wording"]): a["probabilities"][0] for a in answers
    }
    return np.array([yes[place] for place in places])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--before", help="the `agebias` command of an earlier release")
    before = parser.parse_args().before
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        places = prepare(folder)
        captions_only = [*PLAIN, name, "--captions-only"]
        subprocess.run(captions_only, check=True, capture_output=True)  # brings the files to memory
        print("| Command | Seconds | Peak memory |\n|---|--:|--:|")
        new_user = {"AGEBIAS_MIRROR": "", "AGEBIAS_CACHE": str(folder / "cache")}
        ours = timed("`agebias run`", [*OURS, "--out", "stored"], folder, **new_user)
        captions = timed("The script, for the captions alone", captions_only, folder)
        fresh = timed("`agebias run --fresh`", [*OURS, "--out", "fresh", "--fresh"], folder)
        script = timed("The script", [*PLAIN, name], folder)
        if before:
            command = [*shlex.split(before), "run", "--model", "siglip", "--dataset", "faces"]
            earlier = timed("The earlier release", command, folder)
            print(f"\nThe earlier release over ours: {earlier / ours:.2f}")
        print(f"\nOurs over the captions alone: {ours / captions:.2f}")
        print(f"Ours with --fresh over the script: {fresh / script:.2f}")
        stored = probabilities(folder / "stored", places)
        others = {
            "--fresh": probabilities(folder / "fresh", places),
            "the script": np.load(folder / "probabilities.npy").ravel(),
        }
        for source, values in others.items():
            print(
                f"Probabilities differ from those of {source} by {abs(values - stored).max():.1e}"
            )


if __name__ == "__main__":
    main()
