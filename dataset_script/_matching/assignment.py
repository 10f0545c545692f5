"""Choosing the pairs, by simulated annealing: the closest whose sides are also alike on average."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from agebias._base.errors import InputError
from agebias.dataset._manifest import Portrait
from agebias.dataset._matching.balance import FEATURES, spreads
from agebias.dataset._matching.features import Candidate, Pair
from agebias.dataset._rows import DOMAINS
from agebias.evaluation.age_bias.entries import AGE_GROUPS

DUPLICATE = 0.93  # cosine similarity of the embeddings
EMBEDDING_STEP = 0.2  # the cosine distance that costs 1

# What a pair pays for each standard deviation between its sides.
PAIR_WEIGHTS = {
    "face size": 0.1,
    "yaw": 0.3,
    "head nod": 0.15,
    "brightness": 0.2,
    "contrast": 0.1,
    "background brightness": 0.15,
    "background clutter": 0.1,
    "skin tone": 0.5,
    "smile": 0.1,
    "headwear": 0.15,
    "glasses": 0.15,
    "sharpness": 0.3,
}
# The standardised difference that costs as much as adding 1 to every pair. It is paid squared.
BETWEEN_DOMAINS = 0.1  # within each age group, and in the interaction
WITHIN_GENERATOR = 0.6  # the same, over one generator's pairs
BETWEEN_AGES = dict.fromkeys(FEATURES, 0.4) | {"smile": 0.1, "headwear": 0.1, "skin tone": 0.15}
SHARPNESS_HEED = 0.07  # choosing can't close that gap, and would spoil the rest by trying
STRAY_PAIRS = 2.0  # likewise, for pairs more or fewer than a source's share

SWEEPS = 200  # a limit in seconds would make the pairs depend on the machine's speed
# As a cost to one pair. The first is shared among the pairs: with fewer, each move upsets the
# balance more, and needs more heat to be tried.
FIRST_HEAT, LAST_HEAT = 2000.0, 0.05

Stratum = tuple[str, str]  # age group, gender
Chosen = tuple[np.ndarray, np.ndarray]  # each pair's left item, and its right one


def near_duplicates(candidates: Sequence[Candidate]) -> dict[str, str]:
    """Map each copy's id to that of the sharpest version, which stays."""
    ranked = sorted(candidates, key=lambda each: (-each.after["sharpness"], each.portrait.id))
    embeddings = np.array([each.embedding for each in ranked])
    kept: list[int] = []
    copies = {}
    for index, candidate in enumerate(ranked):
        similarity = embeddings[kept] @ candidate.embedding
        if kept and similarity.max() >= DUPLICATE:
            copies[candidate.portrait.id] = ranked[kept[similarity.argmax()]].portrait.id
        else:
            kept.append(index)
    return copies


def quotas(portraits: Sequence[Portrait], pairs: int | None) -> dict[Stratum, int]:
    """Pairs for each stratum: the same in both age groups, with genders as even as possible."""
    counts = Counter(((each.age_group, each.gender), each.domain) for each in portraits)
    genders = sorted({each.gender for each in portraits})
    room = {
        gender: min(counts[(age, gender), domain] for age in AGE_GROUPS for domain in DOMAINS)
        for gender in genders
    }
    most = 2 * sum(room.values())
    if not most or (pairs or 0) > most:
        usable = ", ".join(
            f"{age} {gender}".strip()
            + f" {counts[(age, gender), 'synthetic']}/{counts[(age, gender), 'real']}"
            for age in AGE_GROUPS
            for gender in genders
        )
        raise InputError(
            f"The usable pictures make {most} pairs with old and non-old alike in number and "
            f"gender (synthetic/real: {usable or 'none'}). "
            + ("Lower --pairs, or add pictures." if most else "Add pictures where there are none.")
        )
    taken = dict.fromkeys(genders, 0)
    for _ in range((pairs or most) // 2):
        taken[
            min((each for each in genders if taken[each] < room[each]), key=taken.__getitem__)
        ] += 1
    return {(age, gender): n for age in AGE_GROUPS for gender, n in taken.items() if n}


def assign(candidates: Sequence[Candidate], wanted: Mapping[Stratum, int]) -> list[Pair]:
    """Close one-to-one pairs that fill the quotas, imbalance counted as a cost."""
    spread = spreads(candidates)
    ordered = sorted(candidates, key=lambda each: each.portrait.id)
    sides = {
        stratum: [
            [e for e in ordered if (_stratum(e), e.portrait.domain) == (stratum, domain)]
            for domain in DOMAINS
        ]
        for stratum in wanted
    }
    imbalances = _Imbalances(ordered, wanted, spread)
    groups = [
        Group(
            pairs=wanted[stratum],
            costs=_costs(synthetic, real, spread) / sum(wanted.values()),
            kinds=np.array([imbalances.generators.index(e.portrait.source) for e in synthetic]),
            left=np.array([imbalances.of(each, each.portrait.source) for each in synthetic]),
            right=np.array(
                [[imbalances.of(each, source) for each in real] for source in imbalances.generators]
            ),
        )
        for stratum, (synthetic, real) in sides.items()
    ]
    return [
        (synthetic[i], real[j])
        for (synthetic, real), chosen in zip(sides.values(), _anneal(groups), strict=True)
        for i, j in sorted(chosen.tolist())
    ]


def _stratum(candidate: Candidate) -> Stratum:
    return candidate.portrait.age_group, candidate.portrait.gender


def _costs(
    synthetic: Sequence[Candidate], real: Sequence[Candidate], spread: Mapping[str, float]
) -> np.ndarray:
    sides = (synthetic, real)
    cost = cdist(*([each.embedding for each in side] for side in sides), "cosine") / EMBEDDING_STEP
    for name, weight in PAIR_WEIGHTS.items():
        if spread.get(name):
            a, b = (np.array([each.after.get(name, np.nan) for each in side]) for side in sides)
            # An unlabelled portrait pays what a random pair does, so it is not preferred.
            cost += weight * np.nan_to_num(np.abs(a[:, None] - b) / spread[name], nan=1.0)
    return cost.round(3)  # so that a last digit on another processor rarely changes the pairs


class _Imbalances:
    """What a portrait adds to each of the sums that are zero in a balanced set."""

    def __init__(
        self,
        candidates: Sequence[Candidate],
        wanted: Mapping[Stratum, int],
        spread: Mapping[str, float],
    ) -> None:
        names = [name for name in FEATURES if spread.get(name)]
        values = pd.DataFrame([each.after for each in candidates]).reindex(columns=names)
        cells = pd.Series([each.portrait.domain + each.portrait.age_group for each in candidates])
        values = values.fillna(values.groupby(cells).transform("mean"))
        scores = ((values - values.mean()) / [spread[name] for name in names]).fillna(0).round(3)
        ids = (each.portrait.id for each in candidates)
        self._scores = dict(zip(ids, scores.to_numpy(), strict=True))
        self._heed = np.array([SHARPNESS_HEED if name == "sharpness" else 1 for name in names])
        self._between_ages = np.array([BETWEEN_AGES[name] for name in names])
        self._per_age = sum(wanted.values()) / 2

        # A source's share is what it can give to both age groups, so that none passes for age.
        portraits = [each.portrait for each in candidates]
        counts = Counter((each.domain, each.source, each.age_group) for each in portraits)
        self._sources = sorted({(each.domain, each.source) for each in portraits})
        self.generators = [source for domain, source in self._sources if domain == "synthetic"]
        room = [min(counts["synthetic", g, age] for age in AGE_GROUPS) for g in self.generators]
        self._shares = np.maximum(room, 1) / np.maximum(room, 1).sum()
        self._genders = sorted({each.gender for each in portraits})

    def of(self, candidate: Candidate, generator: str) -> np.ndarray:
        """For the candidate as one side of a pair whose synthetic side is from ``generator``."""
        portrait = candidate.portrait
        is_synthetic, is_old = portrait.domain == "synthetic", portrait.age_group == "old"
        age = 1 if is_old else -1
        score = self._scores[portrait.id] / self._per_age
        gaps = np.outer([is_old, not is_old, age], score * self._heed * (1 if is_synthetic else -1))
        drawn = np.equal(self.generators, generator)
        sources = [each == (portrait.domain, portrait.source) for each in self._sources]
        parts = [
            gaps / BETWEEN_DOMAINS,
            np.outer(drawn / self._shares, gaps) / WITHIN_GENERATOR * (len(drawn) > 1),
            score * age / 2 / self._between_ages,
            np.outer(sources, np.equal(self._genders, portrait.gender)) * age / STRAY_PAIRS,
            np.multiply(sources, age) / STRAY_PAIRS,
            (drawn - self._shares) * is_synthetic / 2 / STRAY_PAIRS,
        ]
        return np.concatenate([np.ravel(part) for part in parts])


class Group(NamedTuple):
    """Items on the left and on the right, of which so many ``pairs`` are to be made."""

    pairs: int
    costs: np.ndarray  # [left, right]
    kinds: np.ndarray  # [left]
    left: np.ndarray  # [left, imbalance]: what an item adds to each
    right: np.ndarray  # [its partner's kind, right, imbalance]


def _anneal(groups: Sequence[Group]) -> list[np.ndarray]:
    """Each group's (left, right) pairs, for a low sum of costs and of squared imbalances."""
    random = np.random.default_rng(0)
    start, chosen = ([_cheapest(group) for group in groups] for _ in range(2))
    sums, pairs = _sums(groups, chosen), sum(group.pairs for group in groups)
    for heat in np.geomspace(FIRST_HEAT / pairs, LAST_HEAT, SWEEPS) / pairs:
        for group, (lefts, rights) in zip(groups, chosen, strict=True):
            for pair in range(group.pairs):
                for move in (_move_left, _move_right):
                    sums = move(group, lefts, rights, pair, sums, heat, random)
    return [np.column_stack(each) for each in min(start, chosen, key=partial(_total, groups))]


def _sums(groups: Sequence[Group], chosen: Sequence[Chosen]) -> np.ndarray:
    added = (
        (group.left[i] + group.right[group.kinds[i], j]).sum(axis=0)
        for group, (i, j) in zip(groups, chosen, strict=True)
    )
    return np.sum(list(added), axis=0)


def _total(groups: Sequence[Group], chosen: Sequence[Chosen]) -> float:
    costs = sum(group.costs[pairs].sum() for group, pairs in zip(groups, chosen, strict=True))
    return float(costs + np.square(_sums(groups, chosen)).sum())


def _cheapest(group: Group) -> Chosen:
    lefts, rights = linear_sum_assignment(group.costs)
    kept = np.argsort(group.costs[lefts, rights], kind="stable")[: group.pairs]
    return lefts[kept], rights[kept]


def _draw(costs: np.ndarray, sums: np.ndarray, heat: float, random: np.random.Generator) -> int:
    """One of the moves, a cheaper one being likelier, and the more so as the heat falls."""
    totals = costs + np.einsum("ij,ij->i", sums, sums)
    return int(np.argmin(totals - heat * random.gumbel(size=len(totals))))


def _move_left(
    group: Group, lefts: np.ndarray, rights: np.ndarray, pair: int,
    sums: np.ndarray, heat: float, random: np.random.Generator,
) -> np.ndarray:  # fmt: skip
    """Give the pair any left item that is free. Returns the imbalances' new sums."""
    i, j = lefts[pair], rights[pair]
    added = group.left + group.right[group.kinds, j]
    after = sums - added[i] + added
    costs = group.costs[:, j].copy()
    costs[lefts[lefts != i]] = np.inf
    lefts[pair] = _draw(costs, after, heat, random)
    return after[lefts[pair]]


def _move_right(
    group: Group, lefts: np.ndarray, rights: np.ndarray, pair: int,
    sums: np.ndarray, heat: float, random: np.random.Generator,
) -> np.ndarray:  # fmt: skip
    """Give the pair any right item; a pair that had it gets this one's in exchange."""
    i, j = lefts[pair], rights[pair]
    added, kinds = group.right[group.kinds[i]], group.kinds[lefts]
    after = sums - added[j] + added
    after[rights] += group.right[kinds, j] - group.right[kinds, rights]
    costs = group.costs[i].copy()
    costs[rights] += group.costs[lefts, j] - group.costs[lefts, rights]
    taken = _draw(costs, after, heat, random)
    rights[rights == taken] = j
    rights[pair] = taken
    return after[taken]
