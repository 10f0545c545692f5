"""What each chart shows. `drawing` lays them out."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from agebias._analysis.comparison import Difference
from agebias._analysis.entries import APPARENT_AGE
from agebias._analysis.measurement import Measurement
from agebias._report import tables
from agebias._report.caveats import cautions, marks
from agebias._report.figures import DIVERGENCE, Figure, figure, plain, ratio, shortened
from agebias._report.labels import XY
from agebias.evaluation.age_bias.wording import confidence, listed, pictures

DOMAIN_STYLES = 5
_RATIO = "ratio"
_MOST_ROWS = 60


@dataclass(frozen=True)
class Line:
    """A label, its figures by the name of their series, and any doubts about them."""

    label: str
    figures: dict[str, Figure]
    doubts: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Forest:
    """Estimates on one axis. ``doubts`` are about all of them."""

    rows: list[Line]
    caption: str
    doubts: list[str] = field(default_factory=list)
    band: tuple[float, float] | None = None  # of equivalence, on an axis of ratios

    @property
    def null(self) -> float:
        """Where nothing is found."""
        return 1 if self.band else 0

    @property
    def scale(self) -> int:
        """100 where the figures are written as percentages."""
        return 100 if next(iter(self.rows[0].figures.values())).form.endswith("%") else 1

    @property
    def series(self) -> dict[str, int]:
        """The legend's names, each with its style: 0 for comparisons, from 1 for domains."""
        names = dict.fromkeys(name for row in self.rows for name in row.figures)
        domains = [name for name in names if name != _RATIO and not name.startswith(DIVERGENCE)]
        # The usual two keep their colours from plot to plot.
        order = list(dict.fromkeys(["synthetic", "real", *domains]))
        return {
            name: order.index(name) % DOMAIN_STYLES + 1 if name in domains else 0 for name in names
        }

    @property
    def span(self) -> tuple[float, float]:
        """The axis, which holds the null, the band and every interval."""
        values = [self.null, *(self.band or ())]
        for row in self.rows:
            for found in row.figures.values():
                values += [found.value or 0, *(found.bounds or ())]
        room = 0.04 * (max(values) - min(values)) or 0.1
        return min(values) - room, max(values) + room


@dataclass(frozen=True)
class Dot:
    """A trait's bias on the reference domain (x) and on the other (y)."""

    trait: str
    x: Figure
    y: Figure
    biased: bool
    diverges: bool

    @property
    def place(self) -> XY:
        return self.x.value or 0, self.y.value or 0

    @property
    def bars(self) -> list[tuple[XY, XY]]:
        """Its two intervals, each by its ends."""
        x, y = self.place
        (left, right), (bottom, top) = self.x.bounds or (x, x), self.y.bounds or (y, y)
        return [((left, y), (right, y)), ((x, bottom), (x, top))]


@dataclass(frozen=True)
class Scatter:
    """What the picture shows, at any size."""

    dots: list[Dot]
    x_title: str
    y_title: str
    max_ratio: float
    caption: str
    doubts: list[str]

    @property
    def span(self) -> tuple[float, float]:
        """Of both axes."""
        values = [0, *(x for dot in self.dots for bar in dot.bars for end in bar for x in end)]
        room = 0.06 * (max(values) - min(values)) or 0.1
        return max(min(values) - room, -1.04), min(max(values) + room, 1.04)


Chart = Forest | Scatter


def by_model(results: Sequence[Measurement]) -> Forest | None:
    """Each model's ratio of strengths; or, if none has one, its mean biases."""
    settings = results[0].findings.settings
    level = confidence(settings.alpha)
    lines = [Line(shortened(each.title, 200), _ratios(each), list(marks(each))) for each in results]
    if not any(line.figures for line in lines):
        means = (tables.overall(each.findings) for each in results)
        lines = [replace(line, figures=own) for line, own in zip(lines, means, strict=True)]
        caption = f"Mean bias, with {level} intervals. {tables.ABOVE_ZERO}"
        return _forest(lines, results, caption, [])
    domains = {tuple(each.findings.domains) for each in results if _ratios(each)}
    first, reference = "each domain", pictures(settings.reference_domain)
    if len(domains) == 1 and len(names := domains.pop()) == 2:
        first = pictures(names[0])
    low, high = band = 1 / settings.max_ratio, settings.max_ratio
    caption = (
        f"The strength of the bias on {first} over that on {reference}, with {level} intervals. "
        f"Equivalence needs the whole interval inside the band, {low:.3g} to {high:.3g}."
    )
    if without := [line.label for line in lines if not line.figures]:
        caption += f" There is no ratio for {listed(without)}."
    return Forest([line for line in lines if line.figures], caption + _kind(results), [], band)


def _ratios(result: Measurement) -> dict[str, Figure]:
    found = result.findings
    ratios = {name: each.ratio for name, each in found.each_domain.items()}
    ratios[_RATIO] = found.contrast.ratio
    if levelled := found.contrast.adjusted.get(APPARENT_AGE):
        ratios["at equal apparent age"] = levelled.ratio
    return {name: ratio(each) for name, each in ratios.items() if each.value is not None}


def of_sheet(result: Measurement, sheet: tables.Sheet) -> Forest | None:
    """A table's biases, and its divergences but for those that were tested and may be chance."""
    kind = tables.KINDS[sheet.name]
    if not kind.charted_by:
        return None
    lines = []
    for row in sheet.rows:
        figures = {domain: row[domain] for domain in result.findings.domains}
        if DIVERGENCE in row and row[DIVERGENCE].bounds and row[DIVERGENCE].starred is not False:
            figures[DIVERGENCE] = row[DIVERGENCE]
        label = plain(row[kind.charted_by])
        if "question" in row:
            label = result.question_texts.get(row["question"], label)
            label += " (young)" if row.get("stereotype of") == "non_old" else ""
        lines.append(Line(shortened(label, 200), figures))
    level = confidence(sheet.alpha or result.findings.settings.alpha)
    bounded = any(each.bounds for line in lines for each in line.figures.values())
    intervals = f"with {level} intervals" if bounded else "without intervals"
    caption = f"{sheet.title}, {intervals}. {kind.above_zero}"
    return _forest(lines, [result], caption, list(marks(result)))


def both_results(found: Difference, domain: str) -> Forest | None:
    """Two results' traits on one domain, with the differences that are beyond chance."""
    rows = []
    for row in tables.trait_changes(found):
        if row["domain"] == domain:
            names = ["A", "B", tables.DIFFERENCE] if row[tables.DIFFERENCE].starred else ["A", "B"]
            rows.append(Line(shortened(plain(row["trait"]), 200), {n: row[n] for n in names}))
    intervals = f"Bias on {pictures(domain)}, with {confidence(found.settings.alpha)} intervals."
    doubts = [
        f"{side}: {mark}"
        for side, each in zip("AB", found.results, strict=True)
        for mark in marks(each)
    ]
    return _forest(rows, found.results, f"{intervals} {tables.ABOVE_ZERO}", doubts)


def trait_scatter(result: Measurement) -> Scatter | None:
    """None unless traits were measured on two domains. Those that stand out come first."""
    found = result.findings
    first, reference = found.domains[0], found.domains[-1]
    dots = [
        Dot(name, x, y, bool({first, reference} & set(trait.biased)), trait.diverges)
        for name, trait in found.traits.items()
        if (x := figure(trait.bias[reference])).value is not None
        and (y := figure(trait.bias[first])).value is not None
    ]
    if first == reference or not dots:
        return None
    dots.sort(
        key=lambda d: (not d.diverges, not d.biased, -abs(d.x.value or 0) - abs(d.y.value or 0))
    )
    x_title, y_title = (shortened(f"Bias on {pictures(d)}", 36) for d in (reference, first))
    caption = (
        f"Each point is a trait, with {confidence(found.settings.alpha)} intervals. Above 0 "
        "follows the stereotype, and on the dashed line the two biases are equal. In the band, "
        f"neither is over {found.settings.max_ratio:g} times the other. After allowing for all "
        f"{len(dots)} traits, filled points are biased"
        + (", and squares differ between the two." if dots[0].diverges else ".")
        + _kind([result])
    )
    return Scatter(dots, x_title, y_title, found.settings.max_ratio, caption, list(marks(result)))


def per_model(result: Measurement) -> dict[str, Chart]:
    """One model's charts by kind, which for subgroups is `subgroups-COLUMN`."""
    found: dict[str, Chart | None] = {"scatter": trait_scatter(result)}
    for sheet in tables.sheets(result):
        kind = f"{sheet.name}-{sheet.column}" if sheet.column else sheet.name
        found[kind] = of_sheet(result, sheet)
    return {kind: chart for kind, chart in found.items() if chart}


def _forest(
    lines: list[Line], results: Sequence[Measurement], caption: str, doubts: list[str]
) -> Forest | None:
    rows = [
        replace(line, figures=drawn)
        for line in lines
        if (drawn := {name: f for name, f in line.figures.items() if f.value is not None})
    ]
    if any(each.starred for row in rows for each in row.figures.values()):
        caption += " * Beyond chance, after allowing for all that were tested."
    caption += _kind(results)
    return Forest(rows, caption, doubts) if 0 < len(rows) <= _MOST_ROWS else None


def _kind(results: Sequence[Measurement]) -> str:
    """What a chart must say of its figures, since it may travel alone."""
    forced = " A forced choice is not BBQ's score." * any(r.table.forced_choice for r in results)
    return "".join(f" {text}" for text in cautions(results)) + forced
