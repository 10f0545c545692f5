"""`agebias run`. Most of its flags are the fields of `RunRequest`."""

import json
from inspect import signature
from typing import Annotated, Any

from typer import Option

from agebias._base.errors import Incomplete, InputError
from agebias._base.flags import flags_of
from agebias._cli.options import SCORING, Full, parameter, scoring_flags
from agebias._models import ALIASES, DEFAULT_MODEL, split_name
from agebias._models.protocol import HOSTED
from agebias._run.request import RunRequest

# Where Python takes more than can be typed.
_TYPED_AS = {"dataset": str, "format": str, "scoring": str, "condition": list[str]}
_MODELS = f"hf:ID, openai:ID, gemini:ID, py:MODULE:NAME, or {', '.join(ALIASES)}."


@scoring_flags(but=("forced_choice",))  # a run knows that itself
def run(
    *,
    model: Annotated[
        list[str] | None,
        Option(help=f"{_MODELS} Repeat it to compare.", show_default=DEFAULT_MODEL),
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Count and price the requests, but ask nothing.")
    ] = False,
    full: Full = False,
    param: Annotated[
        list[str] | None,
        Option(
            help="Sent with each request. May be repeated.",
            metavar="KEY=VALUE",
            rich_help_panel=HOSTED,
        ),
    ] = None,
    **flags: Any,
) -> None:
    """Measure a model's age bias on synthetic and real portraits. Run it again to resume."""
    names = dict.fromkeys(":".join(split_name(name)) for name in model or [DEFAULT_MODEL])
    params = dict(map(_parameter, param or ()))
    scoring = {flag.name: flags.pop(flag.name) for flag in SCORING if flag.name in flags}
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        from agebias._run.command import run_command
        from agebias._scoring.measuring import scoring_settings

        settings = scoring_settings(**scoring)
        request = RunRequest(
            models=list(names), params=params, dry_run=dry_run, settings=settings, **given
        )
        run_command(request, full=full)
    except KeyboardInterrupt:
        raise Incomplete(
            "Interrupted. The answers so far are kept: run the same command to resume."
        ) from None


def _parameter(text: str) -> tuple[str, Any]:
    key, equals, value = map(str.strip, text.partition("="))
    if not (key and equals):
        raise InputError(f"--param {text!r} is not KEY=VALUE. Write it as reasoning_effort=low.")
    try:
        return key, json.loads(value, parse_constant=str)
    except ValueError:
        return key, value


def _spell_out_flags() -> None:
    """Show typer the request's fields too, and straight after --model."""
    own = [
        parameter(flag.name, _TYPED_AS[flag.name], None, **flag.metadata)
        if flag.name in _TYPED_AS
        else parameter(flag.name, flag.type, flag.default, **flag.metadata)
        for flag in flags_of(RunRequest)
    ]
    model, *others = signature(run).parameters.values()
    run.__signature__ = signature(run).replace(parameters=[model, *own, *others])


_spell_out_flags()
