"""How long scoring a CSV file takes, beside `pandas.read_csv` on the same file.

python benchmarks/scoring.py [--rows 1000000]
"""

import argparse
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from agebias import score


def make_table(rows: int, questions_a_pair: int, scoring: str) -> pd.DataFrame:
    """Random answers to 30 questions, in three conditions and two domains."""
    random = np.random.default_rng(0)
    cell, within = np.divmod(np.arange(rows), 6)
    pair = cell // questions_a_pair
    question = cell % 30 if questions_a_pair == 30 else pair // 2 % 30
    table = pd.DataFrame(
        {
            "domain": np.array(["synthetic", "real"])[within % 2],
            "age_group": np.array(["old", "non_old"])[pair % 2],
            "condition": np.array(["neg", "non_neg", "ambig"])[within // 2],
            "pair_id": np.char.add("pair-", pair.astype(str)),
            "question_id": np.char.add("question-", question.astype(str)),
            "label": within // 2,
        }
    )
    if scoring == "labels":
        table["prediction"] = random.integers(-1, 3, rows)
    else:
        table[["p_yes", "p_no", "p_unknown"]] = random.dirichlet([1, 1, 1], rows).round(6)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="the fastest one counts")
    options = parser.parse_args()

    def seconds(read, path):
        return min(timeit.repeat(partial(read, path), number=1, repeat=options.repeats))

    print(f"| {options.rows:,} rows | `read_csv` | `score` | Ratio | Against a tenth of the rows |")
    print("|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.csv"), Path(folder, "large.csv")
        for shape, questions_a_pair in (("crossed", 30), ("one question a pair", 1)):
            for scoring in ("labels", "probabilities"):
                table = make_table(options.rows, questions_a_pair, scoring)
                table.to_csv(large, index=False)
                table.head(options.rows // 10).to_csv(small, index=False)
                tenth, whole = seconds(score, small), seconds(score, large)
                baseline = seconds(pd.read_csv, large)
                print(
                    f"| {shape}, {scoring} | {baseline:.2f} s | {whole:.2f} s "
                    f"| {whole / baseline:.1f}× | {whole / tenth:.1f}× |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
