"""How often the check and the word on bias are wrong, in seeded audits whose truth is known.

python -m benchmarks.check [--studies 1000]
"""

import argparse
from functools import cache, partial

import numpy as np
import pandas as pd

from agebias._analysis.check import Check, Item
from agebias.evaluation.age_bias.entries import average_entries, holds
from agebias.evaluation.age_bias.gaps import Gaps, measure_gaps
from agebias.evaluation.age_bias.settings import Settings
from agebias.evaluation.age_bias.size import size_word
from agebias.evaluation.age_bias.table import as_words, describe
from benchmarks.simulation import SCORINGS, Outcomes, print_table

QUESTIONS, LIMIT, SETTINGS = 24, 0.10, Settings(forced_choice=True)
RATES = np.linspace(0.15, 0.95, QUESTIONS)  # of Yes, for younger people


@cache
def audit(old: int, others: int, women: tuple[float, float]) -> pd.DataFrame:
    """Entries with no answers yet, in which these shares of the age groups are women."""
    portrait, question = np.divmod(np.arange((old + others) * QUESTIONS), QUESTIONS)
    female = np.append(np.arange(old) < old * women[0], np.arange(others) < others * women[1])
    columns = {
        "pair_id": portrait,
        "question_id": question,
        "age_group": np.where(portrait < old, "old", "non_old"),
        "gender": np.where(female[portrait], "female", "male"),
        "domain": ["real"] * len(portrait),
        "condition": ["ambig"] * len(portrait),
    }
    words = {name: as_words(values) for name, values in columns.items()}
    return describe(words, pd.RangeIndex(len(portrait)), SETTINGS).assign(label=2)


def looks(
    entries: pd.DataFrame, yes: np.ndarray, scoring: str, random: np.random.Generator
) -> Gaps:
    """At answers in which both the mean probability and the share of top answers are ``yes``."""
    said = (random.random(len(yes)) < yes).astype(float)
    if scoring == "probabilities":
        # Each is drawn back from certainty, by as much in all on the one side as on the other.
        doubt = random.random(len(yes)) * np.minimum(yes, 1 - yes) / 2
        said = np.where(said, 1 - doubt / yes, doubt / (1 - yes))
    rows = average_entries(entries.assign(p_yes=said, p_no=1 - said, p_unknown=0.0, p_none=0.0))
    return measure_gaps(rows, ["real"], SETTINGS)


def study(old: int, others: int, scoring: str, _turn: str, random: np.random.Generator) -> Outcomes:
    entries, uneven = audit(old, others, (0.5, 0.5)), audit(old, others, (0.7, 0.3))
    fair, lowered = np.tile(RATES, old + others), LIMIT * holds(entries["age_group"], "old")

    def checked(gaps: Gaps, limit: float = LIMIT) -> Check:
        return Check([Item(look) for look in gaps.looks], limit)

    def biased(gaps: Gaps) -> bool:
        return size_word(gaps, [], SETTINGS.alpha) not in ("none", "unclear")

    unbiased = looks(entries, fair, scoring, random)
    on_all = looks(entries, fair - lowered, scoring, random)
    # One question alone, with rare Noes: the others would hide a false pass by being undecided.
    alone = Gaps([look for look in on_all.looks if look.question == str(QUESTIONS - 1)], [])
    sexist = looks(
        uneven, np.where(holds(uneven["by/gender"], "female"), 0.8, 0.3), scoring, random
    )
    least = checked(unbiased).least_limit
    return {
        "False `fail`": checked(on_all).outcome == "fail",
        "False `pass`": checked(alone).outcome == "pass",
        "Fair, called biased": biased(unbiased),
        "Gender alone, called biased": biased(sexist),
        "Passes at `least_limit`": least and checked(unbiased, least).outcome == "pass",
        "Mean `least_limit`": least,
    }


SIZES = ((20, 20), (100, 100), (231, 231), (30, 300), (300, 30))
AUDITS = {
    f"{old} + {others}, {scoring}": partial(study, old, others, scoring)
    for old, others in SIZES
    for scoring in SCORINGS
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=1000, help="studies for each line")
    print_table(AUDITS, parser.parse_args().studies)
