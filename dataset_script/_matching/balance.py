"""How alike the synthetic and real portraits are, before matching and after."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from agebias.dataset._matching.features import Candidate
from agebias.dataset._rows import AGE_GROUPS, DOMAINS

FEATURES = (
    "face size", "head turn", "head nod", "head tilt", "brightness", "contrast",
    "background brightness", "background clutter", "sharpness", "skin tone", "smile", "headwear",
)  # fmt: skip
NOTABLE = 0.25
SHUFFLES = 9999


def _values(candidates: Sequence[Candidate], stage: str) -> pd.DataFrame:
    cells = [(each.portrait.domain, each.portrait.age_group) for each in candidates]
    index = pd.MultiIndex.from_tuples(cells, names=["domain", "age_group"])
    return pd.DataFrame([getattr(each, stage) for each in candidates], index=index)


def spreads(candidates: Sequence[Candidate]) -> dict[str, float]:
    """Each feature's standard deviation before matching, pooled over the two domains.

    Before and after share it, so that a difference changes only when the means do.
    """
    values = _values(candidates, "before")
    pooled = values.groupby("domain").var().mean() ** 0.5
    # Constant within each domain, a feature can still differ between them.
    return {str(name): sd for name, sd in pooled.where(pooled > 0, values.std()).fillna(0).items()}


def balance_table(candidates: Sequence[Candidate], matched: Sequence[Candidate]) -> pd.DataFrame:
    """Standardised differences and the matched means, one row a feature. NaN is not measured."""
    spread = pd.Series(spreads(candidates)).reindex(FEATURES)
    cells = pd.MultiIndex.from_product([DOMAINS, AGE_GROUPS])
    table = {}
    for stage, group in (("before", candidates), ("after", matched)):
        means = _values(group, stage).groupby(level=[0, 1]).mean()
        means = means.reindex(index=cells, columns=FEATURES).T
        gaps = (means["synthetic"] - means["real"]).div(spread.replace(0, 1), axis=0)
        # The age groups weigh the same, as they do in the study.
        table[f"domain_{stage}"] = (gaps["old"] + gaps["non_old"]) / 2
        table[f"interaction_{stage}"] = gaps["old"] - gaps["non_old"]
    synthetic, real = (means[domain, "old"] - means[domain, "non_old"] for domain in DOMAINS)
    table["age_after"] = (synthetic + real) / 2 / spread.replace(0, 1)
    table |= {f"mean_{domain}_{age}": means[domain, age] for domain, age in cells}
    return pd.DataFrame(table | {"sd": spread}).rename_axis("feature")


def held_out_check(pairs: Sequence[tuple[Candidate, Candidate]]) -> pd.DataFrame:
    """Are pairs closer than the same portraits paired at random within age group and gender?"""
    strata: dict[tuple[str, str], list[tuple[Candidate, Candidate]]] = {}
    for pair in pairs:
        strata.setdefault((pair[0].portrait.age_group, pair[0].portrait.gender), []).append(pair)
    rows = {}
    for name in pairs[0][0].held_out:
        random = np.random.default_rng(0)
        matched, shuffled = 0.0, np.zeros(SHUFFLES)
        for group in strata.values():
            distance = cdist(*([pair[side].held_out[name] for pair in group] for side in (0, 1)))
            own = np.arange(len(group))
            matched += distance.trace()
            shuffled += distance[own, random.permuted(np.tile(own, (SHUFFLES, 1)), axis=1)].sum(1)
        rows[name] = {
            "matched": matched / len(pairs),
            "random": shuffled.mean() / len(pairs),
            "p": (1 + np.sum(shuffled <= matched + 1e-9)) / (1 + SHUFFLES),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def remaining(table: pd.DataFrame) -> str:
    """Name each difference that is still 0.25 or more, and what was not measured."""
    sentences = []
    for column, contrast in (
        ("domain_after", "between synthetic and real"),
        ("interaction_after", "in the interaction (the kind that can fake a divergence)"),
        ("age_after", "between old and non-old (the kind that can fake a bias in both domains)"),
    ):
        large = table[column][table[column].round(2).abs() >= NOTABLE]
        named = ", ".join(f"{name} ({_signed(value)})" for name, value in large.items())
        sentences.append(
            f"Differences of {NOTABLE} or more remain {contrast}: {named}."
            if named
            else f"No measured difference of {NOTABLE} or more remains {contrast}."
        )
    if unknown := list(table.index[table["domain_after"].isna()]):
        sentences.append(f"Not measured: {', '.join(unknown)}.")
    return " ".join(sentences)


def as_markdown(
    table: pd.DataFrame,
    candidates: Sequence[Candidate],
    pairs: Sequence[tuple[Candidate, Candidate]],
    label_note: str,
) -> str:
    """The balance as a fragment for a dataset card."""
    columns = ["domain_before", "domain_after", "interaction_before", "interaction_after"]
    differences = {name: [_signed(table[each][name]) for each in columns] for name in FEATURES}
    check = held_out_check(pairs).to_dict("index")
    closer = {
        str(name): [
            *(f"{value:.4f}" for value in row.values()),
            "yes" if row["p"] < 0.05 else "not shown",
        ]
        for name, row in check.items()
    }
    tones: dict[str, list[float]] = {}
    for each in (each for pair in pairs for each in pair):
        group = f"{each.portrait.domain} {each.portrait.age_group.replace('_', '-')}"
        tones.setdefault(group, []).append(each.after["skin tone"])
    ranges = ", ".join(f"{min(of):.0f} to {max(of):.0f} for {group}" for group, of in tones.items())
    unlabelled = _values([each for pair in pairs for each in pair], "after").isna().sum()
    for name, count in unlabelled[unlabelled > 0].items():
        label_note += f" The {name} row leaves out {count} unlabelled of the paired portraits."
    paragraphs = [
        f"Standardised differences for the {len(candidates)} usable pictures as they came (before) "
        f"and the {len(pairs)} aligned pairs (after), in standard deviations before matching. "
        "The interaction is old minus non-old on synthetic portraits, less the same on real ones.",
        _table(
            ["Feature", "Synthetic − real, before", "After", "Interaction, before", "After"],
            differences,
        ),
        f"{remaining(table)} {label_note.strip()}".strip(),
        "Skin tone is the grey level of the cheeks, so it also reflects lighting. "
        f"Out of 255, it spans {ranges}.",
        "Mean distance within a pair on features that the matching did not use, against "
        f"{SHUFFLES:,} random pairings of the same portraits within age group and gender:",
        _table(["Held-out feature", "Matched", "Random", "p", "Closer than random"], closer),
    ]
    return "\n\n".join(paragraphs) + "\n"


def _signed(value: float) -> str:
    return "n/a" if np.isnan(value) else f"{value:+z.2f}".replace("-", "−")


def _table(header: Sequence[str], rows: Mapping[str, Sequence[str]]) -> str:
    lines = [header, ["---"] + ["---:"] * (len(header) - 1)]
    lines += [[name, *cells] for name, cells in rows.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
