"""Comparing two domains' bias, and saying in a few plain sentences what that shows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Literal

import numpy as np

from .entries import TableError
from .intervals import Design, Estimate
from .panel import Panel
from .size import spread
from .traits import Ratio

UNASKED = ("source", "gender")  # columns whose groups are always compared
_NOTABLE_BOUND = 0.01

Word = Literal["equivalent", "diverges", "inconclusive"]
Reason = Literal[
    "unmeasured",  # the table gives no divergence
    "too_small",  # too few pairs or questions to judge
    "within_margin",
    "small_difference",  # a clear one, within the margin
    "difference",
    "non_answers",
    "in_places",  # some trait or subgroup diverges, and the whole does not clearly
    "no_bias",
    "one_sided",  # the two biases are not both clear and in one direction
    "few_pairs",  # for equivalence
    "imprecise",  # too much so for equivalence
    "each_domain",  # there are over two, each with a verdict of its own
]


@dataclass(frozen=True)
class Settings:
    """What the caller chooses about the test."""

    reference_domain: str = "real"
    margin: float = 0.10
    alpha: float = 0.05
    questions: str = "random"
    forced_choice: bool = False
    by: tuple[str, ...] = ()
    tolerance: float | None = 0.2
    adjust: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not (isinstance(self.margin, Real) and 0 < self.margin <= 2):
            raise TableError(f"margin is {self.margin!r}. It must be above 0 and at most 2.")
        if not (isinstance(self.alpha, Real) and 1e-12 <= self.alpha < 0.5):
            raise TableError(f"alpha is {self.alpha!r}. It must be above 0 and below 0.5.")
        if self.questions not in ("random", "fixed"):
            raise TableError(f"questions is {self.questions!r}. It must be random or fixed.")
        if self.forced_choice not in (True, False):
            raise TableError(f"forced_choice is {self.forced_choice!r}. It must be True or False.")
        share = self.tolerance
        if not (share is None or (isinstance(share, Real) and 0 < share <= 1)):
            raise TableError(f"tolerance is {share!r}. It must be above 0 and at most 1, or None.")
        for name in ("by", "adjust"):
            given = () if getattr(self, name) is None else getattr(self, name)
            one = isinstance(given, str) or not isinstance(given, Iterable)
            columns = [given] if one else list(given)
            if not all(isinstance(column, str) and column for column in columns):
                raise TableError(
                    f"{name} is {given!r:.60}. It must be a column's name, or a list of them."
                )
            object.__setattr__(self, name, tuple(dict.fromkeys(columns)))

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that the caller names."""
        return *self.by, *self.adjust

    def margin_for(self, spread: float, mean_bias: float) -> float:
        """The largest divergence that is small beside a bias and a spread of these sizes."""
        if self.tolerance is None:
            return self.margin
        return min(self.margin, self.tolerance * max(spread, mean_bias))


@dataclass(frozen=True)
class Biases:
    """One condition's biases, the reference domain's last, and their difference."""

    design: Design
    biases: tuple[Estimate, Estimate]
    divergence: Estimate
    no_answer_bound: float
    spread: float

    @property
    def mean_bias(self) -> float:
        return sum(abs(bias.value or 0) for bias in self.biases) / 2


@dataclass(frozen=True)
class Verdict:
    """Whether the domains show the same bias, and why."""

    word: Word
    reason: Reason
    because: str  # the reason as a clause
    evidence: tuple[str, ...] = ()  # sentences on the figures

    @property
    def text(self) -> str:
        return " ".join([f"{self.word.capitalize()}: {self.because}.", *self.evidence])


def compare(
    panel: Panel, leans: Sequence[np.ndarray], nones: np.ndarray, settings: Settings
) -> Biases:
    """``leans`` has a line for each domain, and ``nones`` sums their no-answer probabilities."""
    first, second, divergence = (
        panel.estimate(values, settings.alpha, settings.questions)
        for values in (leans[0], leans[1], leans[0] - leans[1])
    )
    bound = float(panel.design.weights @ panel.mean(nones)) / 2
    return Biases(
        panel.design, (first, second), divergence, bound, spread([(panel, own) for own in leans])
    )


def confidence(alpha: float) -> str:
    """``95%`` for 0.05."""
    return f"{100 * (1 - alpha):.{max(4, 2 - int(np.log10(alpha)))}g}%"


def shown(value: float, form: str = "+.3f") -> str:
    """A number in a form such as ``+.3f`` or ``.1%``, with more digits if it would pass for 0."""
    sign, _, digits = form.partition(".")
    for more in range(4 if abs(value) > 1e-9 else 0):
        if (text := f"{value:{sign}.{int(digits[:-1]) + more}{digits[-1]}}").strip("+-0.%"):
            return text
    return f"{value if abs(value) > 1e-9 else 0:{form}}"


def listed(names: Sequence[str], most: int = 6) -> str:
    """``a, b and c``, or the first few and how many more."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def decide(
    comparison: Biases,
    domains: list[str],
    settings: Settings,
    ratio: Ratio | None = None,
    exceptions: Sequence[str] = (),
) -> Verdict:
    """The verdict on two domains.

    ``exceptions`` are sentences on the traits and subgroups that the divergence does not speak for.
    """
    found = comparison.divergence
    figure = (
        f"Bias on {domains[0]} minus bias on {domains[1]} portraits is {shown(found.value or 0)}"
    )
    if found.low is not None and found.high is not None:
        figure += (
            f" ({confidence(settings.alpha)} interval {shown(found.low)} to {shown(found.high)})"
        )
    if ratio:
        figure += ", a ratio of {} ({} to {})".format(*(shown(each, ".2f") for each in ratio))
    if settings.questions == "fixed":
        figure += ", for these questions only"
    evidence = [f"{figure}.", *exceptions]
    if comparison.no_answer_bound >= _NOTABLE_BOUND and exceptions:
        evidence.append("Non-answers may play a part in that.")
    return Verdict(*_judge(comparison, domains, settings, bool(exceptions)), tuple(evidence))


def _judge(
    comparison: Biases, domains: list[str], settings: Settings, exceptions: bool
) -> tuple[Word, Reason, str]:
    found, margin, design = comparison.divergence, settings.margin, comparison.design
    if shortfall := design.too_small(settings.questions):
        return "inconclusive", "too_small", shortfall
    assert found.value is not None
    assert found.half_width is not None
    size, bound = abs(found.value), comparison.no_answer_bound
    mean_bias, real = comparison.mean_bias, size - found.half_width - bound > 0
    used = settings.margin_for(comparison.spread, mean_bias)
    # Where nothing varies, the half-width is the floor, which is held against the margin alone.
    error = found.half_width if found.se else 0.0
    inside = size + found.half_width + bound < margin
    small = inside and size + error + bound < used
    if real and settings.tolerance is not None:
        small = small and size < settings.tolerance * mean_bias
    sides = [bias.side for bias in comparison.biases]
    biased = sides[0] == sides[1] != 0
    limit = f"the margin of ±{margin:g}" if used == margin else f"±{shown(used, '.3f')}"
    if biased and settings.tolerance is not None:
        limit += f", which is {used / mean_bias:.0%} of the bias"
    slight = f"{'on average ' * exceptions}the difference is real but small, inside {limit}"
    if small and size + design.floor + bound < margin and biased and not exceptions:
        if real:
            return "equivalent", "small_difference", f"both domains show the bias, and {slight}"
        because = f"both domains show the bias, and any difference is inside {limit}"
        return "equivalent", "within_margin", because
    if real and small:
        return "diverges", "small_difference", slight
    if real:
        return "diverges", "difference", "the two domains do not show the same bias"

    non_answers = f"the non-answers could move the divergence by {shown(bound, '.3f')} either way"
    if found.side or (
        bound > 0 and size + found.half_width < (used if inside else margin) and not small
    ):
        return "inconclusive", "non_answers", non_answers
    reason: Reason
    if exceptions:
        reason, because = "in_places", "the domains differ in places, though not clearly on average"
    elif inside and not any(sides):
        reason = "no_bias"
        because = (
            "the model shows no clear bias on either domain, which says nothing about "
            f"whether {domains[0]} pictures measure bias faithfully"
        )
    elif inside and not biased:
        reason = "one_sided"
        because = "the two domains do not both show a clear bias in the same direction"
    elif found.mde is None or (inside and (small or design.floor >= margin)):
        reason = "few_pairs"
        because = (
            f"{design.pairs.min()} pairs in an age group are too few to show equivalence, "
            f"since rare portraits that they miss could move the divergence by {design.floor:.3f}"
        )
    else:
        reason = "imprecise"
        because = (
            f"this study could only have detected a divergence of {shown(found.mde, '.3f')} or more"
        )
        if biased and used < margin:
            because += f", and equivalence needs an interval inside {limit}"
    if bound >= 0.0005:
        because += f", and {non_answers}"
    if not (inside or any(sides) or exceptions) and bound < _NOTABLE_BOUND:
        reason, because = "no_bias", f"{because}; neither domain shows a clear bias"
    return "inconclusive", reason, because
