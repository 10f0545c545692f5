"""The flags that say how answers are scored, which several commands share."""

import json
from collections.abc import Callable, Mapping
from inspect import Parameter, signature
from typing import Annotated, Any

from typer import Option

AsJson = Annotated[bool, Option("--json", help="Print every figure as JSON.")]
Full = Annotated[bool, Option("--full", help="Also print the tables.")]


def parameter(name: str, kind: Any, default: Any, **shown: Any) -> Parameter:
    """A flag, as typer would find it in a signature. ``shown`` is what `Option` takes."""
    switch = [f"--{name.replace('_', '-')}"] if default is False else []  # it needs no --no- form
    annotation = Annotated[kind, Option(*switch, **shown)]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _scoring(name: str, default: Any, help: str, metavar: str | None = None) -> Parameter:
    kind = list[str] | None if default is None else type(default)
    return parameter(name, kind, default, help=help, metavar=metavar, rich_help_panel="Scoring")


SCORING = (
    _scoring(
        "max_ratio",
        1.25,
        "The largest ratio of the two domains' strengths that counts as the same.",
    ),
    _scoring(
        "adjust",
        None,
        "Also give the ratio at equal values of a number for each portrait.",
        "COLUMN",
    ),
    _scoring("alpha", 0.05, "0.05 gives 95% intervals."),
    _scoring(
        "questions",
        "random",
        "Whether the mean bias is about questions like these, or these only.",
        "random|fixed",
    ),
    _scoring("reference_domain", "real", "The domain against which the other is measured."),
    _scoring("by", None, "Compare subgroups, such as source. May be repeated.", "COLUMN"),
    _scoring("forced_choice", False, "A file's model was offered only Yes and No."),
)


def scoring_flags(*, but: tuple[str, ...] = ()) -> Callable[[Any], Any]:
    """Give a command the scoring flags, which arrive as its ``**`` keywords."""

    def add(command: Any) -> Any:
        *own, _keywords = signature(command).parameters.values()
        added = [flag for flag in SCORING if flag.name not in but]
        command.__signature__ = signature(command).replace(parameters=[*own, *added])
        return command

    return add


def print_json(content: Mapping[str, Any]) -> None:
    print(json.dumps(content, indent=2, allow_nan=False))
