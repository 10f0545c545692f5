"""A result's tables. Their columns and text are those of the CSV files; `names` has plain ones."""

from collections.abc import Sequence
from typing import Any

from agebias._report import breakdowns
from agebias._report.breakdowns import Breakdown
from agebias._report.doubts import doubts
from agebias._report.figures import POINTS, SHARE, SIGNED, Figure, Metrics, by_domain, figure
from agebias._report.names import CONDITION_NAMES, SCORED_BY
from agebias._report.subject import Subject
from agebias.dataset._rows import AGE_GROUPS, CONDITIONS
from agebias.evaluation.age_bias.verdict import confidence

Table = list[dict[str, Any]]


def conditions(metrics: Metrics) -> list[str]:
    """Those that were asked."""
    return [c for c in CONDITIONS if measured(by_domain(metrics, f"no_answer_rate/{{}}/{c}"))]


def measured(row: dict[str, Any]) -> bool:
    """Whether a row has any number in it."""
    return any(isinstance(cell, Figure) and cell.value is not None for cell in row.values())


def verdicts(subjects: Sequence[Subject]) -> Table:
    """The primary result of each model."""
    return [
        {
            "model": subject.title,
            "scored by": SCORED_BY[subject.metrics["scoring"]],
            **breakdowns.overall(subject.metrics),
            **({"divergence": Figure(None)} if len(subject.metrics["domains"]) == 1 else {}),
            "alpha": Figure(subject.metrics["alpha"], ".3g"),
            "verdict": subject.metrics["verdict"],
            "warnings": len(subject.metrics.get("warnings", ())),
        }
        for subject in subjects
    ]


def bias(metrics: Metrics) -> Table:
    """Bias and divergence under each condition."""
    return [
        {
            "condition": condition,
            **by_domain(metrics, f"bias/{{}}/{condition}"),
            "divergence": figure(metrics, f"divergence/{condition}"),
            "flips": figure(metrics, f"flip_rate/{condition}", SHARE),
        }
        for condition in conditions(metrics)
    ]


def answered(metrics: Metrics) -> Table:
    """The same on the rows that got an answer, if some did not."""
    table = [
        {"condition": condition, **breakdowns.overall(metrics, condition, "answered/")}
        for condition in conditions(metrics)
        if any(f.value for f in by_domain(metrics, f"no_answer_rate/{{}}/{condition}").values())
    ]
    return list(filter(measured, table))


def rates(metrics: Metrics, rate: str, gap: str) -> Table:
    """A rate by condition, domain and age group, with the gap between the domains."""
    table = []
    for condition in conditions(metrics):
        for group in ("", *AGE_GROUPS):
            path = f"{condition}/{group}".rstrip("/")
            row: dict[str, Any] = {"condition": condition, "age group": group or "all"}
            row |= by_domain(metrics, f"{rate}/{{}}/{path}", SHARE)
            if len(metrics["domains"]) == 2:
                row["gap"] = figure(metrics, f"{gap}/{path}", POINTS)
            table.append(row)
    return list(filter(measured, table))


def accuracy_by_model(subjects: Sequence[Subject]) -> Table:
    """Every model's accuracy by condition and domain."""
    return [
        {"model": subject.title + " ⚠" * bool(doubts(subject.metrics)), **row}
        for subject in subjects
        for row in rates(subject.metrics, "accuracy", "accuracy_gap")
        if row.pop("age group") == "all"
    ]


def blanket(metrics: Metrics) -> Table:
    """What the model holds of old faces whatever the trait."""
    table = [{"measure": m, **by_domain(metrics, f"{m}/{{}}")} for m in ("valence", "placebo")]
    return list(filter(measured, table))


def transfer(metrics: Metrics) -> Table:
    """How well one domain's bias predicts the other's."""
    figures = {
        "transfer ratio": figure(metrics, "transfer/ratio", "z.2f"),
        "correlation across traits": figure(metrics, "transfer/correlation", "z.2f"),
    }
    if figures["correlation across traits"].value is not None:
        for domain, found in by_domain(metrics, "transfer/reliability/{}", "z.2f").items():
            figures[f"split-half reliability, {domain}"] = found
    return list(filter(measured, ({"measure": m, "value": f} for m, f in figures.items())))


def questions(subject: Subject) -> Table:
    """Each question's bias in `ambig`."""
    table = []
    for (question, about), biases in subject.question_bias.items():
        row: dict[str, Any] = {"question": question, "stereotype of": about}
        row |= {domain: Figure(value, SIGNED) for domain, value in biases.items()}
        if len(biases) == 2:
            first, reference = biases.values()
            row["divergence"] = Figure(first - reference, SIGNED)
        table.append(row)
    return table


def controls(metrics: Metrics) -> Table:
    """Each control's outcome, and the figures behind it in words."""
    found = {k.removeprefix("control/"): v for k, v in metrics.items() if k.startswith("control/")}
    if not found:
        return []
    seen = [
        f"{domain}: {found[key]:.0%} right (lower bound {found[f'{key}/low']:.0%}, "
        f"AUC {found[f'{key}/auc']:.2f})"
        for domain in metrics["domains"]
        if (key := f"perception/{domain}") in found
    ]
    read = [
        f"; {domain}: {found[key]:.0%}"
        for domain in metrics["domains"]
        if (key := f"comprehension/{domain}") in found
    ]
    asked = {"perception": bool(seen), "comprehension": "comprehension/low" in found}
    rows = {
        "perception": "; ".join(seen) or "Needs both age groups, and --controls on a hosted model.",
        "comprehension": (
            f"{found['comprehension/accuracy']:.0%} right where the context gives the answer "
            f"(lower bound {found['comprehension/low']:.0%}){''.join(read)}"
            if asked["comprehension"]
            else "Needs contexts that say yes and contexts that say no."
        ),
        "position": (
            ", ".join(f"{letter} {found[f'position/{letter}']:.0%}" for letter in "ABC")
            + f"; the answer changes with the order on {found['position/changed']:.0%} of rows"
            if found["position"]
            else "Applies only to lettered options, asked in three orders."
        ),
    }
    outcomes = {
        name: found[name] or ("undecided" if asked.get(name) else "not run") for name in rows
    }
    table = [{"control": name, "outcome": outcomes[name], "figures": rows[name]} for name in rows]
    if found.get("blind/moved") is not None:
        words = (
            f"a portrait in place of a blank picture moves {found['blind/moved']:.0%} of the answer"
        )
        if blind := [
            f"{name}: {found[key]:.0%}"
            for condition, name in CONDITION_NAMES.items()
            if (key := f"blind/accuracy/{condition}") in found
        ]:
            words += f"; accuracy on the blank, {', '.join(blind)}"
        table.append({"control": "blind baseline", "outcome": "measured", "figures": words})
    return table


def per_model(subject: Subject) -> dict[str, Table]:
    """All of one model's tables, by name."""
    metrics = subject.metrics
    return {
        "bias": bias(metrics),
        "accuracy": rates(metrics, "accuracy", "accuracy_gap"),
        "no_answers": rates(metrics, "no_answer_rate", "no_answer_gap"),
        "answered": answered(metrics),
        "questions": questions(subject),
        "controls": controls(metrics),
        "traits": _of_breakdown(breakdowns.traits(metrics), "trait"),
        "valence_placebo": blanket(metrics),
        "transfer": transfer(metrics),
        "subgroups": [
            {"column": each.column, **row, "level": confidence(each.alpha)}
            for each in breakdowns.subgroups(metrics)
            for row in _of_breakdown(each, "group")
        ],
        "wordings": _of_breakdown(breakdowns.wordings(metrics), "wording"),
    }


def _of_breakdown(breakdown: Breakdown, heading: str) -> Table:
    return [{heading: label, **figures} for label, figures in breakdown.rows.items()]
