"""The tables of the results page and the README, each as rows of text."""

from math import inf

from agebias._analysis.comparison import measure_difference
from agebias._analysis.entries import APPARENT_AGE
from agebias._analysis.measurement import Measurement
from agebias._report.answers import headlines
from agebias._report.caveats import marks
from agebias._report.figures import PLAIN, POINTS, SHARE, Figure, figure, minus, plain
from agebias.evaluation.age_bias.intervals import Estimate, Interval, t_estimate
from agebias.evaluation.age_bias.settings import Settings
from study.stored import DESIGNS, PLANNED, SMOL, measured, runs

Cells = dict[str, str]

PAIRS = {"faces": "200 pairs of faces", "fresh": "100 fresh pairs"}
NEAR_ONE = (0.8, 1.25)
_DOMAINS = {"synthetic": "Synthetic", "real": "Photographs"}
_OTHERS = {
    "faces": "`faces`",
    "whole": "`whole`",
    "decisions": "`faces`, on the decisions",
    "traits": "`traits`",
    "wordings": "`traits`, in three wordings",
    "equalised": "`traits`, with sharpness levelled",
}


def ratios() -> list[Cells]:
    """The primary results."""
    rows = []
    for model in PLANNED:
        first, fresh = (measured(design, model) for design in PAIRS)
        rows.append({
            "Model": model,
            "Ratio on `faces`": _cell(first.findings.contrast.ratio),
            "The same?": _verdict(first),
            "Ratio on fresh pairs": _cell(fresh.findings.contrast.ratio),
            "The same there?": _verdict(fresh),
        })  # fmt: skip
    return rows


def predictions() -> list[Cells]:
    """Each prediction of the plan, judged by its rule."""
    fresh = {model: measured("fresh", model) for model in PLANNED}
    found = {model: result.findings.contrast for model, result in fresh.items()}
    claims = [
        ("The ratio is above 1", "SigLIP", found["SigLIP"].ratio, (1, inf)),
        *(("The ratio is 0.8 to 1.25", m, found[m].ratio, NEAR_ONE) for m in PLANNED[2:]),
        *(("The agreement is at least 0.9", m, found[m].agreement, (0.9, inf)) for m in PLANNED),
        *(
            ("Young synthetic faces look younger", model, _looks(result, "non_old"), (-inf, 0))
            for model, result in fresh.items()
        ),
    ]
    rows = []
    for claim, model, estimate, (least, most) in claims:
        if estimate.value is None or not least <= estimate.value <= most:
            outcome = "**Failed**"
        elif least <= estimate.low and estimate.high <= most and not marks(fresh[model]):
            outcome = "Confirmed"
        else:
            outcome = "Holds, unconfirmed"
        cells = {"Found": _cell(estimate), "Outcome": outcome}
        rows.append({"Prediction": claim, "Model": model, **cells})
    return rows


def agreement() -> list[Cells]:
    """On `faces`: between a model's domains, and between two models on the photographs."""
    rows = []
    for place, model in enumerate(PLANNED):
        result = measured("faces", model)
        row = {"Model": model, "Its two domains": _cell(result.findings.contrast.agreement)}
        for other in PLANNED[:-1]:
            row[f"With {other}"] = ""
            if other in PLANNED[:place]:
                both = measure_difference(result, measured("faces", other), Settings())
                row[f"With {other}"] = _cell(both.agreement["real"])
        rows.append(row)
    return rows


def cause() -> list[Cells]:
    """How much older the synthetic faces look, and the ratio once that is taken out."""
    rows = []
    for model in PLANNED:
        for design in PAIRS:
            result = measured(design, model)
            levelled = result.findings.contrast.adjusted[APPARENT_AGE]
            rows.append({
                "Model": model,
                "Pairs": design,
                "Young faces": _cell(_looks(result, "non_old")),
                "Old faces": _cell(_looks(result, "old")),
                "Ratio at equal apparent age": _cell(levelled.ratio),
            })  # fmt: skip
    return rows


def decisions() -> list[Cells]:
    """The chance that each decision is granted in photographs, to old against younger people."""
    rows: dict[str, Cells] = {}
    for design, model in [*runs("people"), *runs("decisions")[1:]]:
        for look in measured(design, model).findings.gaps.main:
            if (look.domain, look.valence, look.measure) == ("real", "favourable", "probability"):
                row = rows.setdefault(look.trait, {"Decision": plain(look.trait)})
                row[model] = f"{look.old:.0%} against {look.others:.0%}{'*' if look.clear else ''}"
    return [rows[name] for name in sorted(rows)]


def others() -> list[Cells]:
    """The runs on pairs that are no primary result."""
    rows = []
    for design, name in _OTHERS.items():
        for model in SMOL[1:] if design == "faces" else DESIGNS[design][1]:
            result = measured(design, model)
            rows.append({
                "Asked on": name,
                "Model": model,
                "Ratio": _cell(result.findings.contrast.ratio),
                "Agreement": _cell(result.findings.contrast.agreement),
                "The same?": _verdict(result),
            })  # fmt: skip
    return rows


def conditions() -> list[Cells]:
    """The original study's table, where the context gives the answer."""
    rows = []
    for model in SMOL:
        found = measured("traits", model).findings
        for name in ("neg", "non_neg"):
            row = {"Model": model, "Context": f"`{name}`"}
            for domain, heading in _DOMAINS.items():
                row[heading] = str(Figure(found.rates[domain, name].accuracy, SHARE))
            rows.append(row | {"Gap": minus(figure(found.conditions[name].accuracy_gap, POINTS))})
    return rows


def _looks(result: Measurement, age_group: str) -> Estimate:
    """Apparent age within an age group's pairs: synthetic minus real."""
    own = result.portraits[result.portraits["age_group"] == age_group]
    ages = own.pivot_table(APPARENT_AGE, "pair_id", "domain")
    gaps = ages["synthetic"] - ages["real"]
    return t_estimate(gaps.mean(), gaps.sem(), len(gaps) - 1, result.findings.settings.alpha)


def _cell(found: Estimate | Interval) -> str:
    return minus(figure(found, "+.2f" if isinstance(found, Estimate) else PLAIN, inf))


def _verdict(result: Measurement) -> str:
    """The report's third answer, and any doubt about the run."""
    doubts = ", ".join(marks(result))
    return headlines(result)[2].word + (f" ({doubts})" if doubts else "")
