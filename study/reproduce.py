"""Make the study's runs again, store their answers in data/study, and rewrite the manual's figures.

Finished runs under runs/study are not repeated. With --from-stored no model runs at all.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from agebias._base.files import write_atomically
from agebias._store import run_folder as folders
from agebias._store.journal import write_packed
from study.pages import rewritten
from study.stored import DESIGNS, MODELS, ROOT, folder, runs


def run(design: str, model: str) -> None:
    """Run or resume one model in its stored run's precision, and keep its answers."""
    out = ROOT / "runs" / "study" / design / model
    flags = ["--model", f"hf:{MODELS[model]}", *DESIGNS[design][0].split(), "--out", str(out)]
    flags += ["--dtype", folders.read_header(folder(design, model))["settings"]["dtype"]]
    subprocess.run([sys.executable, "-m", "agebias", "run", *flags], check=True, cwd=ROOT)
    keep(folders.find_runs(out)[0], folder(design, model))


def keep(run: Path, store: Path) -> None:
    """A run's header and answers, without its pictures."""
    shutil.rmtree(store, ignore_errors=True)
    write_atomically(store / folders.HEADER, (run / folders.HEADER).read_bytes())
    for name in folders.JOURNALS:
        if answers := folders.read_answers(run / name):
            write_packed(answers, (store / name).with_suffix(".parquet"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--from-stored", action="store_true", help="only rewrite the figures")
    parser.add_argument("--design", choices=DESIGNS, action="append", help="run only this design")
    parser.add_argument("--model", choices=MODELS, action="append", help="run only this model")
    given = parser.parse_args()
    for design, model in runs(*given.design or DESIGNS):
        if not given.from_stored and model in (given.model or MODELS):
            run(design, model)
    for path, content in rewritten().items():
        write_atomically(path, content)


if __name__ == "__main__":
    main()
