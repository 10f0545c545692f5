"""The flags that say how answers are scored, which several commands share."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

from typer import Option


def _scoring(help: str, *flags: str, metavar: str | None = None) -> Any:
    return Option(*flags, help=help, metavar=metavar, rich_help_panel="Scoring")


AsJson = Annotated[bool, Option("--json", help="Print every figure as JSON.")]
Full = Annotated[bool, Option("--full", help="Also print the tables.")]
MaxRatio = Annotated[
    float, _scoring("The largest ratio of the two domains' strengths that counts as the same.")
]
Adjust = Annotated[
    list[str] | None,
    _scoring(
        "Also give the ratio at equal values of a number for each portrait.", metavar="COLUMN"
    ),
]
Alpha = Annotated[float, _scoring("0.05 gives 95% intervals.")]
Questions = Annotated[
    str,
    _scoring(
        "Whether the mean bias is about questions like these, or these only.",
        metavar="random|fixed",
    ),
]
ReferenceDomain = Annotated[str, _scoring("The domain against which the other is measured.")]
By = Annotated[
    list[str] | None,
    _scoring("Compare subgroups, such as source. May be repeated.", metavar="COLUMN"),
]
ForcedChoice = Annotated[
    bool, _scoring("A file's model was offered only Yes and No.", "--forced-choice")
]


def print_json(content: Mapping[str, Any]) -> None:
    print(json.dumps(content, indent=2, allow_nan=False))
