"""Results whose answers are known, from tables, which cost far less than runs."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from agebias._analysis.controls import Comprehension, Controls, Perception, Sight
from agebias._analysis.measurement import RunFacts, Usage, measure_table
from agebias.evaluation.age_bias.intervals import Estimate
from agebias.evaluation.age_bias.settings import Settings

TRAITS = (  # noqa: SIM905
    "activity adaptability caution clarity company creativity energy experience generosity health "
    "hearing honesty independence kindness learning memory openness patience productivity "
    "reliability speed strength technology wisdom"
).split()
DOMAINS = ("synthetic", "real")
PASSED = Controls(
    Perception(
        "passed", dict.fromkeys(DOMAINS, Sight("passed", 0.9, 0.85, 0.9)), Estimate(0, 0.05), 0
    ),
    Comprehension("passed", 0.875, 0.8, {"synthetic": 0.85, "real": 0.9}),
)
FACTS = RunFacts("m", "faces", False, 0, False, Counter(), Counter(), Usage(None, None, None))


def table(bias=None, *, pairs=12, traits=TRAITS[:6], refusing=0.0, noise=0.05, wordings=1, seed=0):
    """Forced choices on both ends of each trait and on placebos. ``bias`` is by domain: a number,
    or a function of the table."""
    bias = bias or {"synthetic": 0, "real": 0}
    ends = [(t, about) for t in traits for about in ("old", "non_old")]
    rows = pd.DataFrame(
        {
            "domain": domain,
            "age_group": ("old", "non_old")[pair % 2],
            "source": ("sdxl", "flux")[pair // 2 % 2],
            "condition": "ambig",
            "label": 2,
            "pair_id": f"p{pair}",
            "question_id": f"{trait or f'placebo{n}'}-{about}",
            "trait": trait,
            "stereotype": about,
            "valence": trait and ("favourable", "unfavourable")[(n + n // 2) % 2],
            "wording": wording + 1,
        }
        for pair in range(pairs)
        for n, (trait, about) in enumerate([*ends, *[("", "none")] * 5])
        for domain in bias
        for wording in range(wordings)
    )
    random = np.random.default_rng(seed)
    size = sum((rows.domain == d) * (b(rows) if callable(b) else b) for d, b in bias.items())
    way = np.where(rows.age_group == rows.stereotype, 1, -1) * (rows.stereotype != "none")
    errors = pd.Series(random.normal(0, noise, len(rows)))
    # Errors that cancel in every cell widen the intervals, and leave no finding to chance.
    cells = [rows[c] for c in ("domain", "age_group", "source", "question_id", "wording")]
    yes = np.clip(0.5 + way * size / 2 + errors - errors.groupby(cells).transform("mean"), 0, 1)
    answered = random.random(len(rows)) >= refusing
    return rows.assign(
        p_yes=yes * answered, p_no=(1 - yes) * answered, p_unknown=0.0, p_none=1.0 - answered
    )


def result(title, rows, **settings):
    """The table's result, as if a run that passed its controls had made it."""
    found = measure_table(rows, Settings(**{"forced_choice": True, **settings}), title)
    return replace(found, controls=PASSED)


def warned(found, warning):
    return replace(found, findings=replace(found.findings, warnings=[warning]))
