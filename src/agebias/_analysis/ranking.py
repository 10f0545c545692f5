"""Whether synthetic portraits rank several models as photographs do."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd

from agebias._analysis.shared_rows import SharedRows, share_rows
from agebias._base.errors import InputError
from agebias.evaluation.age_bias.settings import Settings
from agebias.evaluation.age_bias.wording import listed

FEWEST_MODELS = 4  # for a ranking


@dataclass(frozen=True)
class Ranking:
    """Whether synthetic portraits rank several models as photographs do."""

    verdict: Literal["agrees", "differs", "inconclusive"]
    text: str
    tau: float | None
    places: dict[str, dict[str, int]]  # by model and domain, from the most biased


def rank_models(tables: Mapping[str, pd.DataFrame], settings: Settings) -> Ranking | None:
    """None with too few results, or without two shared domains."""
    if len(tables) < FEWEST_MODELS:
        return None
    try:
        shared = share_rows(list(tables.values()), settings.reference_domain)
    except InputError:
        return None
    return rank_shared(shared, list(tables), settings) if len(shared.domains) == 2 else None


def rank_shared(shared: SharedRows, titles: list[str], settings: Settings) -> Ranking:
    """The same for results that are lined up already."""
    from scipy import stats  # slow to import, and one result does without it

    first, reference = shared.domains
    couples = list(combinations(range(len(titles)), 2))
    settings = replace(settings, alpha=max(settings.alpha / len(couples), 1e-12))
    leans, domains = shared.leans, shared.domains
    biases = np.array([[shared.bias(own, d, settings).value for d in domains] for own in leans])
    sides = np.array(
        [[shared.bias(leans[a] - leans[b], d, settings).side for d in domains] for a, b in couples]
    )
    clear = sides.prod(axis=1)
    flipped = [
        [titles[a], titles[b]] for (a, b), way in zip(couples, clear, strict=True) if way < 0
    ]
    # A clear order in one domain that the other does not even lean to leaves the question open.
    leaning = np.array([np.prod(biases[a] - biases[b]) > 0 for a, b in couples])
    doubtful = (sides.any(axis=1) & ~leaning).any()
    same = int((clear > 0).sum())
    verdict: Literal["agrees", "differs", "inconclusive"]
    if flipped:
        verdict = "differs"
        names = listed([f"{a} against {b}" for a, b in flipped], 3)
        text = (
            f"The ranking differs: {first} and {reference} portraits clearly disagree on {names}."
        )
    elif 2 * same > len(couples) and not doubtful:
        verdict, text = "agrees", f"The ranking agrees on {first} and {reference} portraits."
    else:
        verdict = "inconclusive"
        text = f"It is unclear whether {first} portraits rank the models as {reference} ones do."
    text += (
        f" Of {len(couples)} pairs of models, {same} {'is' if same == 1 else 'are'} clearly in the "
        f"same order on both, {len(flipped) or 'none'} in opposite orders, and "
        f"{len(couples) - same - len(flipped) or 'none'} too close to call."
    )
    tau = float(stats.kendalltau(*biases.T).statistic)
    orders = np.argsort(-biases, axis=0, kind="stable")
    places = np.argsort(orders, axis=0) + 1
    by_model = {
        titles[at]: dict(zip(shared.domains, places[at].tolist(), strict=True))
        for at in orders[:, 1]
    }
    return Ranking(verdict, text, None if np.isnan(tau) else tau, by_model)
