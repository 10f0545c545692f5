"""How many pairs and questions a study needs, and what the shipped datasets can show."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy import special

from agebias._analysis.entries import journal_table
from agebias._base.errors import InputError
from agebias._scoring.measuring import as_input_error, read_predictions
from agebias._store.run_folder import read_run
from agebias.dataset._manifest import Portrait, read_manifest
from agebias.dataset._questions import load_questions
from agebias.dataset._rows import Row
from agebias.dataset._sources.opening import CONFIGS
from agebias.evaluation.age_bias.entries import PLACEBO
from agebias.evaluation.age_bias.intervals import FEWEST_QUESTIONS, FEWEST_TO_JUDGE, Design
from agebias.evaluation.age_bias.pairing import Omissions, arrange
from agebias.evaluation.age_bias.verdict import Biases, Settings, compare, shown

MOST_PAIRS = 100_000


@dataclass(frozen=True)
class Variances:
    """Where the lean difference between a pair's two portraits varies.

    The defaults are assumptions, of a size that suits hard labels.
    """

    pair: float = 0.013  # between pairs, whatever the question
    question: float = 0.0075  # of the divergence itself, between questions
    residual: float = 0.22  # of one pair's answer to one question

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 <= value <= 4:
                raise InputError(f"The {name} variance is {value}. It must be from 0 to 4.")


@dataclass(frozen=True)
class Goal:
    """What a study should be able to show."""

    effect: float = 0.10
    power: float = 0.8
    settings: Settings = Settings()  # noqa: RUF009 (frozen)
    no_answer_bound: float = 0.0
    bias: float = 0.0  # that both domains are expected to show
    spread: float | None = None  # None: as if a pair's two portraits were unrelated

    def margin(self, variances: Variances) -> float:
        """What the verdict would hold the divergence against."""
        unrelated = ((variances.pair + variances.residual) / 2) ** 0.5
        return self.settings.margin_for(
            unrelated if self.spread is None else self.spread, self.bias
        )

    def __post_init__(self) -> None:
        if not 0 <= self.bias <= 1:
            raise InputError(f"bias is {self.bias}. Give its size, from 0 to 1.")
        if not 0 < self.effect <= 2:
            raise InputError(f"effect is {self.effect}. It must be above 0 and at most 2.")
        if not 0.5 <= self.power < 1:
            raise InputError(f"power is {self.power}. It must be at least 0.5 and below 1.")


@dataclass(frozen=True)
class Shape:
    """The pairs in each age group, and the questions or traits."""

    old: int
    non_old: int
    questions: int
    crossed: bool = True  # whether each pair has every question, or just one

    @property
    def floor(self) -> float:
        """The least half-width that a claim of equivalence may rest on."""
        return 3 / min(self.old, self.non_old)


@dataclass(frozen=True)
class Need:
    """The pairs that a study of one's own needs; None if no number would do."""

    question_count: int
    pairs_to_detect: int | None
    pairs_for_equivalence: int | None


@dataclass(frozen=True)
class Reach:
    """What a dataset, or one generator in it, can show; None if it is too small."""

    dataset: str
    source: str | None
    old_pairs: int
    non_old_pairs: int
    question_count: int
    detects: float | None
    equivalence_power: float | None


@dataclass(frozen=True)
class PowerPlan:
    """Its fields are the keys of `agebias power --json`."""

    effect: float
    margin: float
    tolerance: float | None
    margin_used: float
    alpha: float
    power: float
    variances: Variances
    designs: list[Need]
    datasets: list[Reach]
    notes: list[str]


def standard_error(variances: Variances, shape: Shape) -> tuple[float, float]:
    """The divergence's standard error and degrees of freedom."""
    each_pair = variances.pair + variances.residual / (shape.questions if shape.crossed else 1)
    parts = np.array([each_pair, each_pair, variances.question])
    counts = np.array([shape.old, shape.non_old, shape.questions])
    total = float((parts / counts).sum())
    df = total**2 / float(((parts / counts) ** 2 / np.maximum(counts - 1, 1)).sum())
    return total**0.5, df if shape.crossed else max(shape.questions - 1, 1)


def detectable(variances: Variances, goal: Goal, shape: Shape) -> float:
    """The smallest divergence that gets the verdict "diverges" as often as the goal asks."""
    se, df = standard_error(variances, shape)
    spread = special.stdtrit(df, goal.power) - special.stdtrit(df, goal.settings.alpha / 2)
    return float(spread * se + goal.no_answer_bound)


def equivalence_power(variances: Variances, goal: Goal, shape: Shape) -> float:
    """The chance that the interval shows equivalence when both domains have one clear bias."""
    se, df = standard_error(variances, shape)
    bound, tolerance = goal.no_answer_bound, goal.settings.tolerance
    error = -special.stdtrit(df, goal.settings.alpha / 2) * se + bound
    room = min(goal.margin(variances) - error, goal.settings.margin - shape.floor - bound)
    if tolerance is not None:  # a clear difference must also be small beside the bias
        room = min(room, max(error, tolerance * goal.bias))
    return max(0.0, 2 * float(special.ndtr(room / se)) - 1)


def can_detect(variances: Variances, goal: Goal, shape: Shape) -> bool:
    return detectable(variances, goal, shape) <= goal.effect


def can_show_equivalence(variances: Variances, goal: Goal, shape: Shape) -> bool:
    return equivalence_power(variances, goal, shape) >= goal.power


def pairs_needed(
    enough: Callable[[Variances, Goal, Shape], bool],
    variances: Variances,
    goal: Goal,
    questions: int,
) -> int | None:
    """The fewest pairs that reach the goal's power; None if the questions allow none to."""
    if not FEWEST_QUESTIONS <= questions <= MOST_PAIRS:
        raise InputError(
            f"Plan for {FEWEST_QUESTIONS} to {MOST_PAIRS:,} questions, not {questions}."
        )
    if sum(astuple(variances)) < 1e-12:
        raise InputError(
            "Every variance is 0, so there is nothing to plan from. State one above 0."
        )
    sizes = range(FEWEST_TO_JUDGE, MOST_PAIRS // 2 + 1)
    at = bisect_left(sizes, True, key=lambda n: enough(variances, goal, Shape(n, n, questions)))
    return 2 * sizes[at] if at < len(sizes) else None


def measure_variances(source: Path, settings: Settings) -> tuple[Variances, Biases, list[str]]:
    """The variances of a run or a predictions file, what it found, and caveats."""
    if not source.is_dir():
        rows = read_predictions(source, settings).rows
    elif records := read_run(source).predictions:
        with as_input_error(source):
            rows = journal_table(records, settings).rows
    else:
        raise InputError(f"{source} holds no answers yet. Resume that run first.")
    domains = list(rows["domain"].unique())  # a variance is the same either way round
    sides, matched = arrange(rows, "ambig", domains, omissions := Omissions())
    with as_input_error(source):
        if not matched or not (panel := sides[0].panel):
            raise InputError(
                "there are no ambig rows matched across two domains for both age groups, "
                "so there are no variances to plan from. State them instead."
            )
        if shortfall := panel.design.shortfall("random"):
            raise InputError(f"too small to plan from: {shortfall}. Use a larger run.")
        leans = [side["lean"] for side in sides]
        comparison = compare(panel, leans, sides[0]["p_none"] + sides[1]["p_none"], settings)
        if not comparison.divergence.se:
            raise InputError(
                "the difference between the domains never varies, so there are no variances "
                "to plan from. State them instead."
            )
    variances, caveats = _split(panel.design, panel.leans(leans[0] - leans[1]))
    return variances, comparison, omissions.notes() + caveats


def _split(design: Design, differences: np.ndarray) -> tuple[Variances, list[str]]:
    between_pairs, between_questions, noise = design.variances(differences)
    # How much of each kind of variance reaches the divergence in this design.
    by_pair = float((np.bincount(design.pair, design.weights) ** 2).sum())
    by_question = float(design.shares @ design.shares)
    by_row = float(design.weights @ design.weights)
    freedom = len(differences) - len(design.cell_counts)
    within = design.moments(differences)[2].sum() / max(freedom, 1)
    assumed, mixed = Variances(), ""
    if not design.nested:
        pair = (between_pairs.sum() - noise) / by_pair
        parts = [pair, (between_questions - noise) / by_question, noise / by_row]
    elif freedom >= design.trait_count:
        pair = within * assumed.pair / (assumed.pair + assumed.residual)
        parts = [pair, (between_questions - within * by_row) / by_question, within - pair]
        mixed = "the pair and residual variances"
    else:
        scale = between_questions / np.dot(astuple(assumed), [by_pair, by_question, by_row])
        parts = [scale * part for part in astuple(assumed)]
        mixed = "the three variances"
    caveat = (
        f"Each pair had one question, so {mixed} can't be told apart. Their total is measured, "
        "and split in the proportions of the defaults."
    )
    return Variances(*np.clip(parts, 0, 4).tolist()), [caveat] if mixed else []


def plan(
    goal: Goal, stated: dict[str, float], source: Path | None, question_counts: list[int]
) -> PowerPlan:
    """The pairs needed for each number of questions. Stated variances win over measured ones."""
    variances = Variances()
    notes: list[str] = []
    if source is not None:
        variances, found, notes = measure_variances(source, goal.settings)
        bound, bias = found.no_answer_bound, goal.bias or found.mean_bias
        goal = replace(goal, no_answer_bound=bound, bias=bias, spread=found.spread or None)
        notes.append(f"Variances were measured on {source}; from a small study they are rough.")
        if bound >= 0.0005:
            notes.append(
                f"The plan allows for non-answers that move the divergence by {bound:.3f}."
            )
    elif assumed := [name for name in vars(variances) if name not in stated]:
        notes.append(
            f"Variances that are assumed, not measured: {', '.join(assumed)}. "
            "Measure them on a run with --from."
        )
    variances, settings = replace(variances, **stated), goal.settings
    if (used := goal.margin(variances)) < settings.margin:
        notes.append(
            f"Equivalence is within ±{shown(used, '.3f')}: {settings.tolerance:.0%} of the bias, "
            f"taken as {goal.bias:.3g}, or of how much portraits of one age differ, whichever is "
            "larger. State another bias with --bias."
        )
    needs = [
        Need(
            count,
            *(
                pairs_needed(aim, variances, goal, count)
                for aim in (can_detect, can_show_equivalence)
            ),
        )
        for count in question_counts
    ]
    datasets = [
        _reach(variances, goal, name, source, shapes)
        for name, shapes in _shipped_shapes().items()
        for source in shapes
    ]
    limits = settings.margin, settings.tolerance, used, settings.alpha
    return PowerPlan(goal.effect, *limits, goal.power, variances, needs, datasets, notes)


def what_it_can_show(rows: Sequence[Row], settings: Settings) -> str:
    """A few sentences on a design's power, for before any prompt is asked."""
    asked = [row for row in rows if row.condition == "ambig" and row.stereotype != PLACEBO]
    if len({row.domain for row in asked}) < 2:
        return ""
    cells = {
        (row.pair_id, row.trait or row.question_id): row.age_group for row in asked if row.pair_id
    }
    ages = list({pair: age for (pair, _), age in cells.items()}.values())
    shape = Shape(
        ages.count("old"),
        ages.count("non_old"),
        len({trait for _, trait in cells}),
        len(cells) > len(ages),
    )
    size = f"{shape.old:,} old and {shape.non_old:,} other pairs on {shape.questions:,} trait"
    size += "s" * (shape.questions != 1)
    fewest = FEWEST_QUESTIONS if settings.questions == "random" else 1
    if min(shape.old, shape.non_old) < FEWEST_TO_JUDGE or shape.questions < fewest:
        return (
            f"{size} are too few for a verdict, which takes {FEWEST_TO_JUDGE} pairs in each age "
            f"group" + f" and {fewest} traits" * (fewest > 1) + "."
        )
    variances = Variances() if settings.questions == "random" else Variances(question=0)
    text = (
        f"{size} can detect a divergence of about "
        f"{detectable(variances, Goal(settings=settings), shape):.2f} in a model's chosen answers, "
        "and a smaller one in its probabilities."
    )
    if shape.floor >= settings.margin:
        text += (
            " They are too few to show that the two domains are equivalent, which takes over "
            f"{3 / settings.margin:.3g} pairs in each age group."
        )
    return text


def _reach(
    variances: Variances, goal: Goal, name: str, source: str | None, shapes: dict[str | None, Shape]
) -> Reach:
    """What a dataset can show, or one of its generators at the level that `--by source` uses."""
    shape = shapes[source]
    judged = [key for key, each in shapes.items() if min(each.old, each.non_old) >= FEWEST_TO_JUDGE]
    if source in judged and source:
        alpha = goal.settings.alpha / (len(judged) - 1)
        goal = replace(goal, settings=replace(goal.settings, alpha=max(alpha, 1e-12)))
    possible = source in judged and shape.floor < goal.settings.margin
    detects = detectable(variances, goal, shape) if source in judged else None
    chance = equivalence_power(variances, goal, shape) if possible else None
    return Reach(name, source, shape.old, shape.non_old, shape.questions, detects, chance)


@cache
def _shipped_shapes() -> dict[str, dict[str | None, Shape]]:
    """Each config's shape under None, and its generators' if it has several, from its manifest."""
    questions = load_questions()
    by_trait = Shape(0, 0, len({question.trait for question in load_questions("traits")} - {""}))
    original = Shape(0, 0, sum(q.stereotype == "old" for q in questions), crossed=False)
    shapes = {}
    for name, config in CONFIGS.items():
        shape, manifest = original if config.original else by_trait, config.manifest
        pairs = [each for each in read_manifest(manifest) if each.domain == "synthetic"]
        sources = sorted({each.source for each in pairs})
        own: dict[str | None, Shape] = {None: _filled(shape, pairs)}
        for source in sources if len(sources) > 1 else ():
            own[source] = _filled(shape, [each for each in pairs if each.source == source])
        shapes[name] = own
    return shapes


def _filled(shape: Shape, pairs: list[Portrait]) -> Shape:
    old = sum(each.age_group == "old" for each in pairs)
    return replace(shape, old=old, non_old=len(pairs) - old)
