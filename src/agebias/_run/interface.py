"""The public `run`."""

import os
from dataclasses import fields
from inspect import Parameter, signature
from typing import Any

from agebias._base.errors import Incomplete
from agebias._base.flags import flags_of
from agebias._models import DEFAULT_MODEL
from agebias._results import Result, as_result
from agebias._run.driver import drive
from agebias._run.plan import make_plan
from agebias._run.request import RunRequest
from agebias._scoring.measuring import scoring_settings
from agebias.evaluation.age_bias.settings import Settings

# A run knows for itself whether its choice was forced.
_SCORING = {each.name: each.default for each in fields(Settings) if each.name != "forced_choice"}
_KEYWORDS = {each.name: each.default for each in flags_of(RunRequest)} | {"params": None} | _SCORING


def run(
    model: object = DEFAULT_MODEL,
    dataset: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Result:
    """Run a model on a dataset, write its run folder within ``out``, and return its result.

    Args:
        model: A name, as for `agebias run`; or an object with a method ``answer(image, prompts)``
            that returns, for each `Prompt`, a reply's text or the probabilities of its options.
        dataset: A config's name, a file, a folder or a Hub id. The default is `faces`.
        out: The folder that holds one run folder a model. The default is `runs/DATASET`.
        options: The flags that `agebias run --help` explains, such as ``max_cost=5`` for
            `--max-cost 5`. One that may be repeated takes a list, and `--param` is the dict
            ``params``.

    Raises:
        InputError: For bad input.
        RuntimeError: If some answers could not be had. The same call then resumes.
    """
    if unknown := options.keys() - _KEYWORDS.keys():
        raise TypeError(f"run() got an unexpected keyword argument {min(unknown)!r}")
    scoring = {name: options.pop(name) for name in _SCORING if name in options}
    options |= {"dataset": dataset, "out": out}
    given = {name: value for name, value in options.items() if value is not None}
    request = RunRequest(models=[model], settings=scoring_settings(**scoring), **given)
    (ran,) = drive(request.make_models(), make_plan(request))
    if ran.result is None or ran.failures:
        raise Incomplete(ran.complaint())
    return as_result(ran.result)


def _spell_out_options() -> None:
    """Let `help` and a notebook's completion list the keywords."""
    written = signature(run)
    *placed, _options = written.parameters.values()
    keywords = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=default)
        for name, default in _KEYWORDS.items()
        if name not in written.parameters
    ]
    run.__signature__ = written.replace(parameters=[*placed, *keywords])  # type: ignore[attr-defined]


_spell_out_options()
