"""How alike the synthetic and real portraits are, before matching and after."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from agebias._tables import write_csv
from agebias.dataset._design import grouped
from agebias.dataset._matching.features import Candidate, Pair
from agebias.dataset._rows import DOMAINS
from agebias.evaluation.age_bias.entries import AGE_GROUPS

FEATURES = (
    "face size", "head turn", "head nod", "head tilt", "brightness", "contrast",
    "background brightness", "background clutter", "sharpness", "skin tone", "smile", "headwear",
    "glasses",
)  # fmt: skip
SET_BY_FRAME = ["face size", "head tilt"]
NOTABLE = 0.25
SHUFFLES = 9999


def _values(candidates: Sequence[Candidate], stage: str) -> pd.DataFrame:
    cells = [(each.portrait.domain, each.portrait.age_group) for each in candidates]
    index = pd.MultiIndex.from_tuples(cells, names=["domain", "age_group"])
    return pd.DataFrame([getattr(each, stage) for each in candidates], index=index)


def spreads(candidates: Sequence[Candidate]) -> dict[str, float]:
    """Each feature's standard deviation over all aligned pictures, pooled over the two domains.

    Before and after share it, so that a difference changes only when the means do.
    """
    values = _values(candidates, "after")
    # The frame leaves next to no spread in these, so theirs is that of the pictures as they came.
    values = values.assign(**_values(candidates, "before").filter(SET_BY_FRAME))
    pooled = values.groupby("domain").var().mean() ** 0.5
    # Constant within each domain, a feature can still differ between them.
    return {str(name): sd for name, sd in pooled.where(pooled > 0, values.std()).fillna(0).items()}


def balance_table(candidates: Sequence[Candidate], pairs: Sequence[Pair]) -> pd.DataFrame:
    """Standardised differences and the matched means, one row a feature. NaN is not measured."""
    spread = pd.Series(spreads(candidates)).reindex(FEATURES)
    unit = spread.replace(0, 1)

    def gaps(means: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
        old, non_old = ((means["synthetic", age] - means["real", age]) / unit for age in AGE_GROUPS)
        return old, non_old

    table: dict[str, pd.Series] = {}
    means = _means([each for pair in pairs for each in pair], "after")
    for stage, of in (("before", _means(candidates, "before")), ("after", means)):
        old, non_old = gaps(of)
        # The age groups weigh the same, as they do in the study.
        table |= {f"domain_{stage}": (old + non_old) / 2, f"interaction_{stage}": old - non_old}
    table |= {"domain_old": old, "domain_non_old": non_old}
    synthetic, real = (means[domain, "old"] - means[domain, "non_old"] for domain in DOMAINS)
    table["age_after"] = (synthetic + real) / 2 / unit
    for generator, own in _by_generator(pairs).items():
        old, non_old = gaps(_means([each for pair in own for each in pair], "after"))
        table[f"interaction/{generator}"] = old - non_old
    table |= {
        f"mean_{domain}_{age}": means[domain, age] for domain in DOMAINS for age in AGE_GROUPS
    }
    return pd.DataFrame(table | {"sd": spread}).rename_axis("feature")


def _means(candidates: Sequence[Candidate], stage: str) -> pd.DataFrame:
    cells = pd.MultiIndex.from_product([DOMAINS, AGE_GROUPS])
    means = _values(candidates, stage).groupby(level=[0, 1]).mean()
    return means.reindex(index=cells, columns=FEATURES).T


def _by_generator(pairs: Sequence[Pair]) -> dict[str, list[Pair]]:
    """Each generator's pairs, where there are several generators."""
    names = sorted({synthetic.portrait.source for synthetic, _ in pairs})
    found = {name: [pair for pair in pairs if pair[0].portrait.source == name] for name in names}
    return found if len(found) > 1 else {}


def held_out_check(pairs: Sequence[Pair]) -> pd.DataFrame:
    """Are pairs closer than the same portraits paired at random within age group and gender?"""
    strata = grouped(pairs, lambda pair: (pair[0].portrait.age_group, pair[0].portrait.gender))
    rows = {}
    for name in pairs[0][0].held_out:
        random = np.random.default_rng(0)
        matched, shuffled = 0.0, np.zeros(SHUFFLES)
        for group in strata:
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
    for columns, contrast in (
        ({"domain_old": "old ", "domain_non_old": "non-old "}, "between synthetic and real"),
        (
            {"interaction_after": ""} | {c: f"{name} " for c, name in _generators(table).items()},
            "in the interaction (the kind that can fake a divergence)",
        ),
        (
            {"age_after": ""},
            "between old and non-old (the kind that can fake a bias in both domains)",
        ),
    ):
        named = ", ".join(
            f"{name} ({whose}{_signed(value)})"
            for column, whose in columns.items()
            for name, value in table[column].items()
            if abs(round(value, 2)) >= NOTABLE
        )
        sentences.append(
            f"Differences of {NOTABLE} or more remain {contrast}: {named}."
            if named
            else f"No measured difference of {NOTABLE} or more remains {contrast}."
        )
    if unknown := list(table.index[table["domain_after"].isna()]):
        sentences.append(f"Not measured: {', '.join(unknown)}.")
    return " ".join(sentences)


def _generators(table: pd.DataFrame) -> dict[str, str]:
    columns = (column for column in table.columns if column.startswith("interaction/"))
    return {column: column.removeprefix("interaction/") for column in columns}


def as_csv(table: pd.DataFrame) -> str:
    return write_csv(table.round(3).add(0.0).reset_index())  # adding 0 turns −0 into 0


def as_markdown(
    table: pd.DataFrame, candidates: Sequence[Candidate], pairs: Sequence[Pair], label_note: str
) -> str:
    """The balance as a fragment for a dataset card."""
    matched = [each for pair in pairs for each in pair]
    unlabelled = _values(matched, "after").isna().sum()
    for name, count in unlabelled[unlabelled > 0].items():
        label_note += f" The {name} row leaves out {count} unlabelled of the paired portraits."
    paragraphs = [
        f"Standardised differences for the {len(candidates)} usable pictures as they came (before) "
        f"and the {len(pairs)} aligned pairs (after). The unit is the standard deviation of all "
        "usable pictures once aligned; for face size and head tilt, which the frame sets, as they "
        "came. The interaction is old minus non-old on synthetic portraits, less the same on real "
        "ones.",
        differences(
            table,
            {
                "domain_before": "Synthetic − real, before",
                "domain_old": "After, old",
                "domain_non_old": "After, non-old",
                "interaction_before": "Interaction, before",
                "interaction_after": "After",
                "age_after": "Old − non-old, after",
            },
        ),
        *about_generators(table, pairs),
        f"{remaining(table)} {label_note.strip()}".strip(),
        *_about_pictures(matched),
        "Mean distance within a pair on features that the matching did not use, against "
        f"{SHUFFLES:,} random pairings of the same portraits within age group and gender:",
        _about_closeness(pairs),
    ]
    return "\n\n".join(paragraphs) + "\n"


def about_generators(table: pd.DataFrame, pairs: Sequence[Pair]) -> list[str]:
    """The paragraphs on each generator's interaction, where there are several."""
    counts = Counter((each.portrait.source, each.portrait.age_group) for each, _ in pairs)
    headings = {
        column: f"{name} ({counts[name, 'old']} + {counts[name, 'non_old']})"
        for column, name in _generators(table).items()
    }
    lead = "The interaction within each generator's pairs (old + non-old):"
    return [lead, differences(table, headings)] if headings else []


def _about_pictures(matched: Sequence[Candidate]) -> Iterator[str]:
    if blurs := [each.portrait for each in matched if each.portrait.blur]:
        yield (
            "Sharpness is levelled in the pictures, not only by choosing them: the sharper side of "
            f"a pair is blurred to match the other. That touches "
            f"{sum(each.domain == 'synthetic' for each in blurs)} synthetic portraits and "
            f"{sum(each.domain == 'real' for each in blurs)} photographs, with a Gaussian whose "
            f"median standard deviation is {np.median([each.blur for each in blurs]):.1f} pixels."
        )
    tones = _values(matched, "after")["skin tone"].groupby(level=[0, 1]).agg(["min", "max"])
    ranges = ", ".join(
        f"{low:.0f} to {high:.0f} for {' '.join(cell).replace('_', '-')}"
        for cell, low, high in tones.itertuples()
    )
    yield (
        "Skin tone is the grey level of the cheeks, so it also reflects lighting. "
        f"Out of 255, it spans {ranges}."
    )


def _about_closeness(pairs: Sequence[Pair]) -> str:
    rows = {
        str(name): [*(f"{value:.4f}" for value in row), "yes" if row["p"] < 0.05 else "not shown"]
        for name, row in held_out_check(pairs).iterrows()
    }
    return _table(["Held-out feature", "Matched", "Random", "p", "Closer than random"], rows)


def differences(table: pd.DataFrame, headings: Mapping[str, str]) -> str:
    """These columns of the balance, as a Markdown table."""
    rows = {name: [_signed(table[column][name]) for column in headings] for name in FEATURES}
    return _table(["Feature", *headings.values()], rows)


def _signed(value: float) -> str:
    return "n/a" if np.isnan(value) else f"{value:+z.2f}".replace("-", "−")


def _table(header: Sequence[str], rows: Mapping[str, Sequence[str]]) -> str:
    lines = [header, ["---"] + ["---:"] * (len(header) - 1)]
    lines += [[name, *cells] for name, cells in rows.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
