"""`agebias power`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from agebias._base.text import printable
from agebias._cli.options import AsJson, print_json, scoring_flags


@scoring_flags(but=("adjust", "questions", "by"))
def power(
    run: Annotated[Path, Argument(metavar="RUN", help="A run folder or a file of predictions.")],
    as_json: AsJson = False,
    **scoring: Any,
) -> None:
    """Say how many portraits would settle a run's verdict."""
    from agebias._analysis.measurement import measure_source
    from agebias._analysis.power import plan
    from agebias._scoring.measuring import scoring_settings

    found = plan(measure_source(run, scoring_settings(**scoring)))
    if as_json:
        print_json(found)
    else:
        print(printable(found["text"]))
