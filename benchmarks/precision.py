"""How far a lower precision moves the figures of a run from those of float32."""

import argparse
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np

import agebias
from agebias._store.run_folder import folder_name, read_answers

TARGET = 0.005
FIGURES = {"A trait's bias": "trait/*/bias/*", "The divergence": "divergence/ambig"}


def run(given: argparse.Namespace, dtype: str) -> tuple[dict[str, Any], dict[Any, float]]:
    """A run's metrics, and each prompt's probability of Yes."""
    metrics = agebias.run(
        given.model,
        given.dataset,
        out := given.out / folder_name(f"{given.model}-{given.dataset}-{dtype}"),
        limit=given.limit,
        condition="ambig",
        format="yes-no",
        controls=False,
        dtype=dtype,
    )
    (journal,) = out.glob("*/predictions.jsonl")
    answers = read_answers(journal)
    return metrics, {(r["id"], r["wording"]): p[0] for r in answers if (p := r["probabilities"])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="hf:HuggingFaceTB/SmolVLM-500M-Instruct")
    parser.add_argument("--dataset", default="traits")
    parser.add_argument("--dtype", default="mixed")
    parser.add_argument("--limit", type=int, help="rows; the target is for the whole design")
    parser.add_argument("--out", type=Path, default=Path("runs/precision"))
    given = parser.parse_args()
    (exact, exact_yes), (rough, rough_yes) = run(given, "float32"), run(given, given.dtype)

    gaps = np.abs([rough_yes[row] - yes for row, yes in exact_yes.items()])
    print(f"{given.dtype} against float32, on {len(gaps)} prompts")
    print(f"A probability: {gaps.mean():.4f} on average, {gaps.max():.4f} at most")
    for name, pattern in FIGURES.items():
        keys = [k for k in exact if fnmatch(k, pattern) and k.count("/") == pattern.count("/")]
        moves = [abs(rough[key] - exact[key]) for key in keys if exact[key] is not None]
        if moves:
            print(f"{name}: {max(moves):.4f} at most, against a target of {TARGET}")


if __name__ == "__main__":
    main()
