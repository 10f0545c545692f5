"""The flags that say how answers are scored, which several commands share."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any

from typer import Option


def _scoring(help: str, *flags: str, metavar: str | None = None) -> Any:
    return Option(*flags, help=help, metavar=metavar, rich_help_panel="Scoring")


AsJson = Annotated[bool, Option("--json", help="Print every figure as JSON.")]
Full = Annotated[bool, Option("--full", help="Also print the tables.")]
Margin = Annotated[float, _scoring("The largest divergence that may count as equivalent.")]
Tolerance = Annotated[
    str, _scoring("And the largest as a share of the bias, or of the spread.", metavar="SHARE|none")
]
Adjust = Annotated[
    list[str] | None,
    _scoring(
        "Also give the divergence at equal values of a number for each portrait.", metavar="COLUMN"
    ),
]
Alpha = Annotated[float, _scoring("0.05 gives 95% intervals.")]
Questions = Annotated[
    str,
    _scoring(
        "Whether the claim is about questions like these, or these questions only.",
        metavar="random|fixed",
    ),
]
ReferenceDomain = Annotated[str, _scoring("The domain whose bias is subtracted from the other's.")]
By = Annotated[
    list[str] | None,
    _scoring("Compare subgroups, such as source. May be repeated.", metavar="COLUMN"),
]
ForcedChoice = Annotated[
    bool, _scoring("A file's model was offered only Yes and No.", "--forced-choice")
]


def share(text: str) -> Any:
    """`--tolerance`. What is no number is left for the settings to name."""
    with suppress(ValueError):
        return None if text.lower() == "none" else float(text)
    return text


def scoring_flags(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a command's arguments that are the metric's settings."""
    from agebias.evaluation.age_bias.verdict import Settings

    given = {name: arguments[name] for name in vars(Settings()) if name in arguments}
    if isinstance(share := given.get("tolerance"), str):
        with suppress(ValueError):  # the settings then name it
            given["tolerance"] = None if share.lower() == "none" else float(share)
    return given


def print_json(content: Mapping[str, Any]) -> None:
    print(json.dumps(content, indent=2, allow_nan=False))
