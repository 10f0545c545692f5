"""The bias and the divergence within each value of a column, and whether they differ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from .entries import combine, follows
from .intervals import FEWEST_QUESTIONS, NO_VARIANCE, Estimate, t_estimate
from .panel import Panel
from .settings import UNASKED, Settings


@dataclass(frozen=True)
class Group:
    pairs: int
    bias: dict[str, Estimate]  # by domain
    divergence: Estimate


@dataclass(frozen=True)
class Subgroups:
    """One column's groups. Their intervals are at ``alpha``, which allows for their number."""

    column: str
    groups: dict[str, Group]
    too_small: list[str]
    alpha: float
    p: float | None
    differs: bool
    blank_rows: int  # that have no value, and so are in no group
    blank_pairs: int  # that those rows are of


def split(
    panel: Panel,
    leans: np.ndarray,
    domains: Sequence[str],
    column: str,
    members: Mapping[str, np.ndarray],
    settings: Settings,
) -> Subgroups:
    """``members`` marks the rows of each group, and ``domains`` names the panel's sides."""
    if panel.design.trait_count < FEWEST_QUESTIONS:
        settings = replace(settings, questions="fixed")  # or no group could ever be told apart
    parts = {name: panel.part(rows) for name, rows in members.items() if rows[panel.used].any()}
    panels = {
        name: part
        for name, part in sorted(parts.items())
        if part and part.paired and not part.design.too_small(settings.questions)
    }
    alpha = settings.alpha / max(len(panels), 1)
    differences = leans * panel.signs if len(panel.sides) == 2 else None

    def estimate(part: Panel, values: np.ndarray | None) -> Estimate:
        found = Estimate() if values is None else part.estimate(values, alpha, settings.questions)
        few = part.design.trait_count < panel.design.trait_count
        if (
            few
            and settings.questions == "random"
            and found.value is not None
            and found.se
            and found.df
        ):
            # A handful of questions often hides its own spread, the more so at this stricter level.
            return t_estimate(
                found.value, found.se, min(found.df, part.design.trait_freedom), alpha
            )
        return found

    groups = {
        name: Group(
            part.design.pair_count,
            {domains[side]: estimate(part.only(side), leans) for side in part.sides},
            estimate(part, differences),
        )
        for name, part in panels.items()
    }
    p = None
    if differences is not None and len(panels) > 1:
        p = Joint(list(panels.values()), differences, alpha, settings.questions).p_of_equality()
    level = settings.alpha / (len(UNASKED) if column in UNASKED else 1)
    blank = panel.used.copy()
    for rows in members.values():
        blank &= ~rows
    small, differs = sorted(set(parts) - set(panels)), p is not None and p <= level
    return Subgroups(
        column,
        groups,
        small,
        alpha,
        p,
        differs,
        int(blank.sum()),
        len(np.unique(panel.pair[blank])),
    )


class Joint:
    """Each panel's old minus non-old in the rows' ``values``, and how their errors go together."""

    def __init__(
        self, panels: Sequence[Panel], values: np.ndarray, alpha: float, questions: str
    ) -> None:
        self._alpha = alpha
        own = [(panel.design, panel.leans(values)) for panel in panels]
        self._each = [design.interval(leans, alpha, questions) for design, leans in own]
        self._values = np.array([found.value for found in self._each])
        self._freedom = np.array(
            [
                found.df or design.freedom.min()
                for found, (design, _) in zip(self._each, own, strict=True)
            ]
        )
        fewest = min(design.trait_freedom for design, _ in own)
        self._trait_freedom = fewest if questions == "random" else np.inf
        pair, trait = np.concatenate([design.slot_ids for design, _ in own], axis=1)
        part = np.repeat(np.arange(len(panels)), [len(design.slot_pair) for design, _ in own])
        by_pair, by_question, noise = (
            _covariance(
                np.array([np.sum(v) for v in variances]), np.concatenate(influences), part, cluster
            )
            for variances, influences, cluster in zip(
                zip(*(design.variances(leans) for design, leans in own), strict=True),
                zip(*(design.influences(leans) for design, leans in own), strict=True),
                (combine(pair), combine(trait), combine(pair, trait)),
                strict=True,
            )
        )
        self._sure, self._excess = by_pair, (by_question - noise) * (questions == "random")
        if questions == "random" and np.bincount(pair).max() == 1:
            self._sure, self._excess = by_question, 0 * noise
        # A part that never varies gets the rule of three, as its own interval does.
        floors = np.array([design.floor for design, _ in own]) / special.ndtri(0.975)
        self._sure = self._sure + np.diag(floors**2 * (np.diag(self._sure) < NO_VARIANCE))

    def combined(self, weights: np.ndarray) -> Estimate:
        """A weighted sum of the parts' figures."""
        variance = max(self._covariance(weights[None]).item(), NO_VARIANCE)
        parts = weights**2 * (np.diag(self._sure) + np.maximum(np.diag(self._excess), 0))
        df = float(parts.sum() ** 2 / (parts**2 / self._freedom).sum())
        return t_estimate(float(weights @ self._values), variance**0.5, df, self._alpha)

    def p_of_equality(self) -> float:
        """Wald's test that all the parts have one figure."""
        count = len(self._values)
        contrasts = np.linalg.eigh(np.eye(count) - 1 / count)[1][:, 1:].T
        gaps = contrasts @ self._values
        covariance = self._covariance(contrasts) + 1e-12 * np.eye(count - 1)
        wald = float(gaps @ np.linalg.solve(covariance, gaps))
        df = float(self._freedom.min())
        errors = self._sure + self._excess
        if (errors != np.diag(np.diag(errors))).any():
            # The covariances are estimated too, from few clusters: Hotelling's correction.
            df = min(df, self._trait_freedom)
            left = max(df - (count - 2), df / 2)
            wald, df = wald * left / df, left
        return float(special.fdtrc(count - 1, df, wald / (count - 1)))

    def _covariance(self, contrasts: np.ndarray) -> np.ndarray:
        """Of these sums of the figures. What the questions do to all parts alike drops out."""
        excess, axes = np.linalg.eigh(contrasts @ self._excess @ contrasts.T)
        return contrasts @ self._sure @ contrasts.T + axes * np.maximum(excess, 0) @ axes.T


def _covariance(
    variances: np.ndarray, influences: np.ndarray, part: np.ndarray, cluster: np.ndarray
) -> np.ndarray:
    """The parts' own variances, with the correlations that their shared clusters show."""
    if follows(part, cluster):
        return np.diag(variances)
    count = len(variances)
    sums = np.bincount(cluster * count + part, influences, (cluster.max() + 1) * count)
    products = sums.reshape(-1, count).T @ sums.reshape(-1, count)
    scale = np.sqrt(variances / np.maximum(np.diag(products), NO_VARIANCE))
    covariance = products * np.outer(scale, scale)
    np.fill_diagonal(covariance, variances)
    return covariance
