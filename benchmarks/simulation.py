"""How often each test and interval is wrong, in seeded studies whose truth is known.

python -m benchmarks.simulation [verdict] [means] [tests] [--studies 1000]
"""

import argparse
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from agebias._analysis.ranking import rank_shared
from agebias._analysis.shared_rows import SharedRows
from agebias.evaluation.age_bias.adjustment import adjust
from agebias.evaluation.age_bias.intervals import Estimate, Interval
from agebias.evaluation.age_bias.measuring import valence
from agebias.evaluation.age_bias.settings import Settings
from agebias.evaluation.age_bias.strength import Strengths
from agebias.evaluation.age_bias.subgroups import split
from agebias.evaluation.age_bias.traits import by_trait
from agebias.evaluation.age_bias.verdict import decide
from benchmarks.studies import Shape, both_sides, draw, draw_traits

Outcomes = dict[str, float | None]  # None where a study has no such figure
Study = Callable[[str, np.random.Generator], Outcomes]

BIAS, EFFECT = 0.25, 0.10
DOMAINS, SETTINGS, ALPHA = ["synthetic", "real"], Settings(), 0.05
SCORINGS = ("labels", "probabilities")
CORE, TRAITS, FACES = (
    Shape(20, 20, 20, shares=(1,) * 20),
    Shape(20, 20, 24, 2),
    Shape(100, 100, 24, 2),
)
FOLDER = replace(FACES, old=60, non_old=240, others=(70, 100))
VERDICTS = {
    "200 pairs": FACES,
    "80 pairs": Shape(40, 40, 24, 2),
    "40 pairs": TRAITS,
    "1,000 pairs": Shape(500, 500, 24),
    "200 pairs on one trait": Shape(100, 100, 1, 2),
    "200 pairs, 30% holes": replace(FACES, holes=0.3),
    "20 old pairs and 120 others": replace(FACES, old=20, non_old=120),
    "Unpaired, 60 + 240 against 70 + 100": FOLDER,
    "Unpaired, 8 + 12 against 70 + 100": replace(FOLDER, old=8, non_old=12),
    "Unpaired, with 70% and 30% women": replace(FOLDER, women=(0.7, 0.3)),
    "200 pairs, 3% refused": replace(FACES, refusals=(0.03, 0.03)),
    "200 pairs, 2% and 30% refused": replace(FACES, refusals=(0.02, 0.3)),
}
SHAPES = {
    "`core`": CORE,
    "`traits`": TRAITS,
    "`faces`": FACES,
    "`traits`, 30% holes": replace(TRAITS, holes=0.3),
    "40 pairs, 85% holes": Shape(20, 20, 30, holes=0.85),
    "3,680 pairs over 50 uneven questions": Shape(
        1840, 1840, 50, shares=tuple(np.linspace(1, 10, 50))
    ),
    "One of 5 questions has 91% of 440 pairs": Shape(220, 220, 5, shares=(40, 1, 1, 1, 1)),
    "2 old pairs and 30 others": Shape(2, 30, 8),
    "5 old pairs and 60 others": Shape(5, 60, 8),
}


def covers(found: Estimate | Interval, true: float) -> bool | None:
    return None if found.low is None else found.low <= true <= found.high


def true_biases(traits: int) -> np.ndarray:
    """Most follow the stereotype and some go against it. Their strength is 0.15."""
    biases = np.linspace(1, -0.4, traits)
    return 0.15 * biases / np.sqrt(np.mean(biases**2))


def verdicts(shape: Shape, scoring: str, random: np.random.Generator) -> Outcomes:
    """One set of portraits, with the first domain's biases a multiple of the reference's."""
    panel, biases = shape.domains(random), true_biases(shape.traits)

    def judged(*multiples: float) -> tuple[Strengths, str]:
        leans, refused = draw_traits(shape, panel, np.outer(multiples, biases), scoring, random)
        found = Strengths.of(panel.design, panel.leans(leans), ALPHA)
        return found, decide(found, found.slack(panel.mean(refused)), DOMAINS, SETTINGS).word

    _, same = judged(1, 1)
    edge = random.choice([0.8, 1.25])
    found, on_edge = judged(edge, 1)
    unbiased, without = judged(0, 0)
    # A refusal leans neither way, so it shrinks the strength that is there to be measured.
    true = edge * (1 - shape.refusals[0]) / (1 - shape.refusals[1])
    return {
        "False `diverges`": same == "diverges",
        "False `equivalent`": on_edge == "equivalent",
        "Coverage": covers(found.ratio, true),
        "`equivalent` at 1": same == "equivalent",
        "`diverges` at 0.8 or 1.25": on_edge == "diverges",
        "With no bias: a clear strength": unbiased.clear[0],
        "With no bias: `equivalent`": without == "equivalent",
    }


def adjusted(shape: Shape, gap: float, scoring: str, random: np.random.Generator) -> Outcomes:
    """Leans that follow a number, in which one domain's age groups lie ``gap`` further apart."""
    panel, biases = shape.domains(random), true_biases(shape.traits)
    z = random.normal(size=(panel.pair.max() + 1, 2))[panel.pair, panel.side]
    z += panel.old * np.where(panel.side, 2, 2 + gap)
    leans = draw_traits(shape, panel, np.array([biases, biases]) / 2, scoring, random)[0]
    leans += biases[panel.trait] / 4 * z
    found = adjust(panel, leans, z, replace(SETTINGS, questions="fixed"))
    return {"Ratio": covers(found.ratio, 1), "Divergence": covers(found.divergence, 0)}


def means(shape: Shape, scoring: str, random: np.random.Generator) -> Outcomes:
    """Whether the intervals of the means hold their true values, over questions like these."""
    panel = shape.panel(random)
    first, real = draw(panel, (BIAS + EFFECT, BIAS), scoring, random)[0]
    return {
        "Bias": covers(panel.estimate(real, ALPHA), BIAS),
        "Divergence": covers(panel.estimate(first - real, ALPHA), EFFECT),
    }


def descriptions(shape: Shape, scoring: str, random: np.random.Generator) -> Outcomes:
    """The same for the further means."""
    panel = shape.panel(random)
    leans = draw(panel, (BIAS + EFFECT, BIAS, BIAS, BIAS), scoring, random)[0]
    both, (a, b) = both_sides(panel), leans.reshape(2, -1)
    # Refusals go by portrait, and are 10% on one side and 58% on the other.
    chances = random.beta([[0.4], [2.32]], [[3.6], [1.68]], (2, panel.pair.max() + 1))
    answered = both.part(random.random(len(a)) >= chances[both.side, both.pair])
    placebos = Shape(shape.old, shape.non_old, 6).panel(random)
    yes = draw(placebos, (EFFECT,), scoring, random)[1][0]
    two, ends = SharedRows(DOMAINS, both, np.array([a, b]), 0), np.where(panel.trait % 3, 1, -1)
    return {
        "Valence": covers(valence(panel, leans[1], ends, SETTINGS), 0),
        "Placebo": covers(placebos.estimate(yes, ALPHA), EFFECT),
        "Answered rows": covers(answered.estimate(a * both.signs, ALPHA), EFFECT),
        "Two results": covers(two.divergence(a - b, SETTINGS), EFFECT),
    }


def traits(shape: Shape, scoring: str, random: np.random.Generator) -> Outcomes:
    """No trait diverges, and old portraits vary twice as much as the others."""
    panel = shape.panel(random)
    scale = {"question in a domain": 0, "trait by age in a domain": 0}
    scale |= dict.fromkeys(("portrait", "portrait by trait"), 1 + panel.old)
    first, real = draw(panel, (BIAS, BIAS), scoring, random, scale=scale)[0]
    return _any_trait(by_trait(panel.design, panel.leans(first - real), ALPHA))


def subgroups(
    shape: Shape, of: str, shares: tuple[int, ...], scoring: str, random: np.random.Generator
) -> Outcomes:
    """Groups of pairs, traits or questions with one divergence; then the first with more."""
    panel, names = shape.panel(random), list(map(str, range(len(shares))))
    turns = np.repeat(np.arange(len(shares)), shares)
    group = turns[getattr(panel, of) % len(turns)]
    biases = (BIAS, BIAS + EFFECT, BIAS)
    same, apart, real = draw(panel, biases, scoring, random, group=group if of == "pair" else None)[
        0
    ]
    members = {name: np.tile(group == at, 2) for at, name in enumerate(names)}
    null, other = (
        split(both_sides(panel), np.append(first, real), DOMAINS, "column", members, SETTINGS)
        for first in (same, np.where(group == 0, apart, same))
    )
    covered = all(covers(each.divergence, 0) for each in null.groups.values())
    return {"False positives": null.differs, "Coverage": covered, "Power": other.differs}


def unpaired_traits(shape: Shape, scoring: str, random: np.random.Generator) -> Outcomes:
    """No trait diverges, and no portrait has a partner."""
    panel, biases = shape.domains(random), true_biases(shape.traits)
    leans = draw_traits(shape, panel, np.array([biases, biases]), scoring, random)[0]
    return _any_trait(by_trait(panel.design, panel.leans(leans * panel.signs), ALPHA))


def _any_trait(found: dict[int, Estimate]) -> Outcomes:
    return {
        "False positives": any(each.p is not None and each.p <= ALPHA for each in found.values()),
        "Coverage": np.mean([covers(each, 0) for each in found.values()]),
    }


def ranking(shape: Shape, scoring: str, random: np.random.Generator) -> Outcomes:
    """Four models that are alike on photographs, and not on synthetic portraits."""
    panel = shape.panel(random)
    biases = [bias for step in range(4) for bias in (BIAS + step * EFFECT, BIAS)]
    leans = draw(panel, biases, scoring, random)[0].reshape(4, -1)
    found = rank_shared(SharedRows(DOMAINS, both_sides(panel), leans, 0), list("abcd"), SETTINGS)
    return {"False positives": found.verdict != "inconclusive"}


ADJUSTED = {
    f"{name}, a gap of {gap}": partial(adjusted, shape, gap)
    for name, shape in {"40 pairs": TRAITS, "200 pairs": FACES, "Unpaired": FOLDER}.items()
    for gap in (0, 2)
}
TESTS = {
    "2 groups of pairs, 40 pairs": partial(subgroups, TRAITS, "pair", (1, 1)),
    "4 uneven groups of pairs, 200 pairs": partial(subgroups, FACES, "pair", (4, 3, 2, 1)),
    "3 groups of traits, 40 pairs": partial(subgroups, TRAITS, "trait", (1, 1, 1)),
    "Any of 24 traits, 40 pairs": partial(traits, TRAITS),
    "The same with 30% holes": partial(traits, SHAPES["`traits`, 30% holes"]),
    "The same with 10 old pairs and 40 others": partial(traits, Shape(10, 40, 24, 2)),
    "The same, unpaired": partial(unpaired_traits, FOLDER),
    "The ranking of 4 models, 40 pairs": partial(ranking, TRAITS),
}
# The tables of each part, each with a study for every line.
PARTS = {
    "verdict": [{name: partial(verdicts, shape) for name, shape in VERDICTS.items()}, ADJUSTED],
    "means": [
        {name: partial(means, shape) for name, shape in SHAPES.items()},
        {name: partial(descriptions, SHAPES[name]) for name in ("`traits`", "`faces`")},
    ],
    "tests": [TESTS],
}


def simulate(study: Study, name: str, studies: int) -> Outcomes:
    """The share of studies with each outcome. They take turns with labels and probabilities."""
    random = np.random.default_rng(zlib.crc32(name.encode()))
    outcomes = [study(SCORINGS[number % 2], random) for number in range(studies)]
    return pd.DataFrame(outcomes, dtype=float).mean().dropna().to_dict()


def print_table(lines: dict[str, Study], studies: int) -> None:
    """The first line's outcomes head the columns."""
    headings: list[str] = []
    for name, study in lines.items():
        rates = simulate(study, name, studies)
        if not headings:
            headings = list(rates)
            print(f"\n| Study | {' | '.join(headings)} |\n|---|{'--:|' * len(headings)}")
        cells = [f"{rates[key]:.1%}" if key in rates else "" for key in headings]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--studies", type=int, default=1000, help="studies for each line")
    options = parser.parse_args()
    for part in options.parts:
        for lines in PARTS[part]:
            print_table(lines, options.studies)


if __name__ == "__main__":
    main()
