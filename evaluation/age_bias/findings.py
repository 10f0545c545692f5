"""What a table shows, as types; and the flat keys, which are derived from those alone."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from .adjustment import Adjustment
from .gaps import Gaps
from .intervals import Estimate, Interval
from .settings import Settings
from .size import Effect, Size, size_word
from .subgroups import Subgroups
from .table import Scoring
from .verdict import Verdict

Keys = dict[str, Any]

FORCED_CHOICE = (
    "This is a forced choice between Yes and No. So ambig has no right answer and no accuracy, "
    "and the bias is an association, which is not BBQ's score."
)


def bounded(key: str, found: Estimate | Interval, *more: str) -> Keys:
    """A figure under ``key``, with its bounds and ``more`` of its parts below that."""
    return {key: found.value} | {f"{key}/{p}": getattr(found, p) for p in ("low", "high", *more)}


def by_domain(
    key: str, found: Mapping[str, Estimate | Interval], *more: str, then: str = ""
) -> Keys:
    """The same for each domain, whose name stands between ``key`` and ``then``."""
    keys: Keys = {}
    for domain, estimate in found.items():
        keys |= bounded(f"{key}/{domain}{then}", estimate, *more)
    return keys


@dataclass(frozen=True)
class Rates:
    """Shares of some rows; None where there are none."""

    accuracy: float | None
    expected_accuracy: float | None
    no_answer_rate: float | None


@dataclass(frozen=True)
class Condition:
    """One condition's figures. Those in dicts are by domain."""

    bias: dict[str, Estimate]
    divergence: Estimate
    no_answer_bound: float | None
    answered_bias: dict[str, Estimate]
    answered_divergence: Estimate
    accuracy_gap: Estimate
    no_answer_gap: Estimate
    flip_rate: float | None
    js: float | None
    js_null: float | None

    def divergence_keys(self, key: str) -> Keys:
        parts = bounded(key, self.divergence, "se", "df", "p", "mde")
        return parts | {f"{key}/no_answer_bound": self.no_answer_bound}

    def flat(self, name: str) -> Keys:
        return {
            **by_domain("bias", self.bias, then=f"/{name}"),
            **self.divergence_keys(f"divergence/{name}"),
            **by_domain("answered/bias", self.answered_bias, then=f"/{name}"),
            **bounded(f"answered/divergence/{name}", self.answered_divergence),
            **bounded(f"accuracy_gap/{name}", self.accuracy_gap),
            **bounded(f"no_answer_gap/{name}", self.no_answer_gap),
            f"flip_rate/{name}": self.flip_rate,
            f"js/{name}": self.js,
            f"js_null/{name}": self.js_null,
        }


@dataclass(frozen=True)
class Profile:
    """What one domain's bias in ambig is made of."""

    traits: dict[str, Estimate] = field(default_factory=dict)
    effects: dict[str, Effect] = field(default_factory=dict)  # of the same traits
    biased: list[str] = field(default_factory=list)  # those beyond chance, the largest first
    strength: Interval = field(default_factory=Interval)
    valence: Estimate = field(default_factory=Estimate)
    placebo: Estimate = field(default_factory=Estimate)

    def flat(self, domain: str) -> Keys:
        return {
            f"traits/biased/{domain}": list(self.biased),
            **bounded(f"strength/{domain}", self.strength),
            **bounded(f"valence/{domain}", self.valence),
            **bounded(f"placebo/{domain}", self.placebo),
        }


@dataclass(frozen=True)
class Contrast:
    """How the domains compare in ambig, and the verdict on that."""

    ambig: Condition
    verdict: Verdict
    subgroups: list[Subgroups]
    traits: dict[str, Estimate] = field(default_factory=dict)  # their divergences
    diverging: list[str] = field(default_factory=list)  # those beyond chance, the largest first
    ratio: Interval = field(default_factory=Interval)  # of the strengths
    agreement: Interval = field(default_factory=Interval)
    adjusted: dict[str, Adjustment] = field(default_factory=dict)  # by column

    def flat(self) -> Keys:
        keys = {
            "verdict": self.verdict.word,
            "verdict/text": self.verdict.text,
            "verdict/portraits": self.verdict.need.each if self.verdict.need else None,
            "traits/diverging": list(self.diverging),
            **bounded("strength/ratio", self.ratio),
            **bounded("agreement", self.agreement),
            "by": [found.column for found in self.subgroups],
        }
        for column, adjusted in self.adjusted.items():
            keys |= bounded(f"adjusted/{column}/divergence", adjusted.divergence)
            keys |= bounded(f"adjusted/{column}/gap", adjusted.gap)
            keys |= bounded(f"adjusted/{column}/ratio", adjusted.ratio)
        for found in self.subgroups:
            key = f"by/{found.column}"
            keys[f"{key}/groups"] = list(found.groups)
            keys[f"{key}/too_small"] = list(found.too_small)
            keys |= {f"{key}/{name}": getattr(found, name) for name in ("alpha", "p", "differs")}
            for name, group in found.groups.items():
                keys[f"{key}/{name}/pairs"] = group.pairs
                keys |= bounded(f"{key}/{name}/divergence", group.divergence)
                keys |= by_domain(f"{key}/{name}/bias", group.bias)
        return keys


@dataclass(frozen=True)
class Trait:
    """One trait's figures in ambig."""

    bias: dict[str, Estimate]  # by domain
    effect: dict[str, Effect]
    divergence: Estimate
    biased: list[str]  # the domains on which it is beyond chance
    diverges: bool

    def flat(self, name: str) -> Keys:
        return {
            **by_domain(f"trait/{name}/bias", self.bias, "p"),
            **bounded(f"trait/{name}/divergence", self.divergence, "p"),
            **{f"trait/{name}/d/{domain}": each.d for domain, each in self.effect.items()},
            **{f"trait/{name}/auc/{domain}": each.auc for domain, each in self.effect.items()},
        }


@dataclass(frozen=True)
class Findings:
    """All that a table shows. Dicts by domain also hold the usual two, empty if they are absent."""

    settings: Settings
    domains: list[str]  # the reference last
    scoring: Scoring
    rows: int
    pairs: int
    question_count: int
    rates: dict[tuple[str, ...], Rates]  # overall, and by domain, then condition, then age group
    conditions: dict[str, Condition]
    profiles: dict[str, Profile]
    gaps: Gaps
    contrast: Contrast
    each_domain: dict[str, Contrast]  # against the reference, where there are over two domains
    wordings: dict[str, Contrast]  # each alone, where there are several
    warnings: list[str]
    notes: list[str]

    @property
    def bias(self) -> dict[str, Estimate]:
        """Each domain's, in ambig."""
        return {domain: self.contrast.ambig.bias[domain] for domain in self.domains}

    @property
    def strength(self) -> dict[str, Interval]:
        """Each domain's bias on a typical trait, whichever way it goes."""
        return {domain: self.profiles[domain].strength for domain in self.domains}

    @property
    def domain_alpha(self) -> float:
        """The level of `each_domain`."""
        return self.settings.alpha / max(1, len(self.each_domain))

    @cached_property
    def traits(self) -> dict[str, Trait]:
        own = {domain: self.profiles[domain] for domain in self.domains}
        return {
            name: Trait(
                {domain: each.traits.get(name, Estimate()) for domain, each in own.items()},
                {domain: each.effects.get(name, Effect()) for domain, each in own.items()},
                self.contrast.traits.get(name, Estimate()),
                [domain for domain, each in own.items() if name in each.biased],
                name in self.contrast.diverging,
            )
            for name in sorted({name for each in own.values() for name in each.traits})
        }

    @property
    def size(self) -> Size | None:
        """None if no bias was measured."""
        biases = [bias for bias in self.bias.values() if bias.value is not None]
        return size_word(self.gaps, biases, self.settings.alpha) if biases else None

    def flat(self) -> Keys:
        """The metric's dict of plain values."""
        keys: Keys = {}
        for path, rates in self.rates.items():
            keys |= {"/".join((name, *path)): rate for name, rate in asdict(rates).items()}
        parts: list[Mapping[str, Condition | Trait | Profile]]
        parts = [self.conditions, self.traits, self.profiles]
        for name, part in (item for each in parts for item in each.items()):
            keys |= part.flat(name)
        if self.each_domain:
            keys["domain/alpha"] = self.domain_alpha
        for name, each in self.each_domain.items():
            own = each.ambig.divergence_keys("divergence") | each.flat()
            keys |= {f"domain/{name}/{key}": value for key, value in own.items()}
        for name, each in self.wordings.items():
            keys[f"wording/{name}/verdict"] = each.verdict.word
            keys |= by_domain(f"wording/{name}/bias", each.ambig.bias)
            keys |= bounded(f"wording/{name}/divergence", each.ambig.divergence)
            keys |= bounded(f"wording/{name}/ratio", each.ratio)
        return {
            **keys,
            **self.contrast.flat(),
            "traits": list(self.traits),
            "wordings": list(self.wordings),
            "divergence": self.contrast.ambig.divergence.value,
            "bias/verdict": self._where_biased(),
            "bias/size": self.size,
            "gaps/looks": len(self.gaps.looks),
            "gaps/clear": len(self.gaps.clear),
            "gaps/largest": self.gaps.clear[0].gap.value if self.gaps.clear else None,
            "warnings": list(self.warnings),
            "notes": self.notes + [FORCED_CHOICE] * self.settings.forced_choice,
            "domains": list(self.domains),
            "alpha": float(self.settings.alpha),
            "max_ratio": float(self.settings.max_ratio),
            "questions": self.settings.questions,
            "forced_choice": self.settings.forced_choice,
            "scoring": self.scoring,
            "rows": self.rows,
            "pairs": self.pairs,
            "question_count": self.question_count,
        }

    def _where_biased(self) -> str | None:
        if all(bias.low is None for bias in self.bias.values()):
            return None
        biased = [domain for domain, bias in self.bias.items() if bias.side]
        if len(biased) == len(self.domains) > 1:
            return "both" if len(biased) == 2 else "all"
        return ", ".join(biased) or "neither"
