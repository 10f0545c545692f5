"""`agebias power`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from agebias._base.text import printable
from agebias._cli.options import Alpha, AsJson, ForcedChoice, MaxRatio, ReferenceDomain, print_json


def power(
    run: Annotated[Path, Argument(metavar="RUN", help="A run folder or a file of predictions.")],
    max_ratio: MaxRatio = 1.25,
    alpha: Alpha = 0.05,
    reference_domain: ReferenceDomain = "real",
    forced_choice: ForcedChoice = False,
    as_json: AsJson = False,
) -> None:
    """Say how many portraits would settle a run's verdict."""
    from agebias._analysis.measurement import measure_source
    from agebias._analysis.power import plan
    from agebias._scoring.measuring import scoring_settings

    settings = scoring_settings(
        max_ratio=max_ratio,
        alpha=alpha,
        reference_domain=reference_domain,
        forced_choice=forced_choice,
    )
    found = plan(measure_source(run, settings))
    if as_json:
        print_json(found)
    else:
        print(printable(found["text"]))
