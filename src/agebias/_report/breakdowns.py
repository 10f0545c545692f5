"""A result's bias and divergence: overall, and by trait, subgroup and wording."""

from dataclasses import dataclass, replace

from agebias._report.figures import Figure, Metrics, by_domain, figure, p_text
from agebias.evaluation.age_bias.verdict import listed

DIVERGENCE = "divergence"


@dataclass(frozen=True)
class Breakdown:
    """The figures for each value of a column, the level of their intervals, and what they show."""

    column: str
    rows: dict[str, dict[str, Figure]]
    alpha: float
    remark: str


def overall(metrics: Metrics, condition: str = "ambig", prefix: str = "") -> dict[str, Figure]:
    """Each domain's bias, then its divergence from the reference domain."""
    figures = by_domain(metrics, f"{prefix}bias/{{}}/{condition}")
    *others, _ = metrics["domains"]
    if len(others) == 1:
        figures[DIVERGENCE] = figure(metrics, f"{prefix}divergence/{condition}")
    elif condition == "ambig" and not prefix:
        figures |= {f"{DIVERGENCE}, {d}": figure(metrics, f"domain/{d}/divergence") for d in others}
    return figures


def traits(metrics: Metrics) -> Breakdown:
    """The traits, from the most stereotyped down."""
    flagged = {d: metrics.get(f"traits/biased/{d}") for d in metrics["domains"]}
    flagged[DIVERGENCE] = metrics.get("traits/diverging")
    rows = {
        trait: {
            name: replace(found, starred=trait in (flagged[name] or ()))
            for name, found in _under(metrics, f"trait/{trait}").items()
        }
        for trait in metrics.get("traits") or ()
    }
    order = sorted(rows, key=lambda t: -sum(rows[t][d].value or 0 for d in metrics["domains"]))
    start = "* Beyond" if any(flagged.values()) else "No trait is beyond"
    remark = f"{start} chance, after allowing for all {len(rows)} traits."
    return Breakdown("trait", {trait: rows[trait] for trait in order}, metrics["alpha"], remark)


def subgroups(metrics: Metrics) -> list[Breakdown]:
    """One for each column whose groups were compared."""
    found = []
    for column in metrics.get("by") or ():
        key = f"by/{column}"
        rows = {group: _under(metrics, f"{key}/{group}") for group in metrics[f"{key}/groups"]}
        remarks = []
        if (p := metrics[f"{key}/p"]) is not None:
            differs = "differs" if metrics[f"{key}/differs"] else "does not clearly differ"
            remarks.append(f"The divergence {differs} by {column} ({p_text(p)}).")
        if small := metrics[f"{key}/too_small"]:
            remarks.append(f"Too few pairs to judge by {column}: {listed(small)}.")
        found.append(Breakdown(column, rows, metrics[f"{key}/alpha"], " ".join(remarks)))
    return found


def wordings(metrics: Metrics) -> Breakdown:
    """Each wording alone; no rows if there was only one."""
    rows = {name: _under(metrics, f"wording/{name}") for name in metrics.get("wordings") or ()}
    verdicts = [f"{name} {v}" for name in rows if (v := metrics.get(f"wording/{name}/verdict"))]
    remark = f"Verdict by wording: {', '.join(verdicts)}." if verdicts else ""
    return Breakdown("wording", rows, metrics["alpha"], remark)


def _under(metrics: Metrics, key: str) -> dict[str, Figure]:
    figures = by_domain(metrics, f"{key}/bias/{{}}")
    if len(figures) == 2:
        figures[DIVERGENCE] = figure(metrics, f"{key}/divergence")
    return figures
