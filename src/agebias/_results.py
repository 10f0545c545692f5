"""The public `score`, `compare` and `check`, and the results that they return."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from agebias._analysis import check as checking
from agebias._analysis.comparison import Difference, measure_difference
from agebias._analysis.measurement import (
    Measurement,
    is_folder,
    measure_run,
    measure_source,
    measure_table,
    reread_run,
)
from agebias._base.errors import InputError
from agebias._report import charts, page, tables
from agebias._report.caveats import marks
from agebias._report.terminal import summary
from agebias._scoring.measuring import scoring_settings
from agebias._store.run_folder import read_run
from agebias.dataset._sources.vlbiasbench import read_result
from agebias.evaluation.age_bias.intervals import Estimate, Interval
from agebias.evaluation.age_bias.settings import Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result(dict[str, Any]):
    """The metric's flat dict, with its main figures as members and its parts as DataFrames.

    >>> result = agebias.score("data/study/faces/SmolVLM-500M-Instruct")
    >>> round(result.bias["real"].value, 3), len(result.traits)
    (0.023, 24)
    """

    _measured: Measurement

    @property
    def verdict(self) -> str:
        """Whether the domains' bias "diverges", is "equivalent", or is "inconclusive"."""
        return self._measured.findings.contrast.verdict.word

    @property
    def strength(self) -> dict[str, Interval]:
        """Each domain's bias on a typical trait, with its ``value``, ``low`` and ``high``."""
        return self._measured.findings.strength

    @property
    def ratio(self) -> Interval:
        """The other domain's strength over the reference domain's, if that is clear."""
        return self._measured.findings.contrast.ratio

    @property
    def agreement(self) -> Interval:
        """1 if the domains show the same stereotypes in the same proportions."""
        return self._measured.findings.contrast.agreement

    @property
    def bias(self) -> dict[str, Estimate]:
        """Each domain's mean bias in `ambig`."""
        return self._measured.findings.bias

    @property
    def divergence(self) -> Estimate:
        """The other domain's bias minus the reference domain's, in `ambig`."""
        return self._measured.findings.contrast.ambig.divergence

    @property
    def traits(self) -> pd.DataFrame:
        """A row for each trait, from the most stereotyped down."""
        return tables.as_frame(tables.traits(self._measured.findings))

    @property
    def questions(self) -> pd.DataFrame:
        """The mean probability of Yes in `ambig`, for each question, domain and age group."""
        keys = ["question_id", "trait", "stereotype", "domain", "age_group"]
        found = self._measured.ambig.groupby(keys)["p_yes"].mean().rename("yes").reset_index()
        if texts := self._measured.question_texts:
            found.insert(1, "question", found["question_id"].map(texts))
        return found

    @property
    def portraits(self) -> pd.DataFrame:
        """A row for each portrait, with what is known of it and its lean on each trait."""
        return tables.portraits(self._measured)

    @property
    def gaps(self) -> pd.DataFrame:
        """A row for each look: old minus non-old in the rate of one answer to one question."""
        return pd.DataFrame([look.flat() for look in self._measured.findings.gaps.looks])

    @property
    def conditions(self) -> pd.DataFrame:
        """Each condition's biases, divergence and accuracy."""
        found = self._measured.findings
        accuracy = {
            row.pop("condition"): {f"accuracy {name}": cell for name, cell in row.items()}
            for row in tables.whole_rates(found)
        }
        return tables.as_frame([r | accuracy.get(r["condition"], {}) for r in tables.bias(found)])

    @property
    def controls(self) -> pd.DataFrame:
        """Each control's outcome. A table has those for which it holds the rows."""
        return tables.as_frame(tables.controls(self._measured))

    @property
    def subgroups(self) -> pd.DataFrame:
        """The biases and the divergence in each group of each column that was compared."""
        sheets = tables.subgroups(self._measured.findings)
        return tables.as_frame([row for sheet in sheets for row in sheet.rows])

    def plot(self, kind: str = "scatter") -> "Figure":
        """One of scatter, forest, traits, gaps, questions, wordings and subgroups[-COLUMN]."""
        from agebias._report import plots

        drawn: dict[str, Any] = {"forest": charts.by_model([self._measured])}
        for name, chart in charts.per_model(self._measured).items():
            drawn.setdefault(name.partition("-")[0], chart)
            drawn[name] = chart
        if not drawn.get(kind):
            kinds = ", ".join(name for name in drawn if drawn[name]) or "none"
            raise InputError(f"This result has no plot {kind!r}. Its kinds are: {kinds}.")
        return plots.to_figure(drawn[kind])

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the page that `agebias report` would."""
        page.write_report([self._measured], Path(path).expanduser())

    def __str__(self) -> str:
        return "\n".join(line for each in summary(self._measured, None) for line in each.lines)

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        return page.render("notebook.html.j2", result=self._measured)


class Comparison(dict[str, Any]):
    """What `compare` returns: a flat dict, with a table of the traits and a page."""

    _found: Difference

    @property
    def traits(self) -> pd.DataFrame:
        """A row for each trait and domain, with those that changed first."""
        return tables.as_frame(tables.trait_changes(self._found))

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write a page that shows both results' traits together."""
        page.write_comparison(self._found, Path(path).expanduser())


def as_result(measured: Measurement) -> Result:
    result = Result(measured.flat())
    result._measured = measured
    return result


def score(
    table: Any,
    *,
    reference_domain: str = "real",
    max_ratio: float = 1.25,
    alpha: float = 0.05,
    questions: str = "random",
    by: str | Sequence[str] = (),
    adjust: str | Sequence[str] = (),
    forced_choice: bool = False,
    reread: bool = False,
    dataset: str | os.PathLike[str] | None = None,
) -> Result:
    """Accuracy, the bias on each domain, and the verdict on whether that is the same.

    Args:
        table: A DataFrame, a `datasets.Dataset`, a list of dicts, a dict of columns, or the path
            of a file or a run folder.
        reference_domain: The domain against which the other is held.
        max_ratio: Strengths within this factor of each other may count as equivalent.
        alpha: 0.05 gives 95% intervals.
        questions: "random" for a claim about questions like these, or "fixed" for these only.
        by: Columns, such as "source" or "gender", whose subgroups to estimate and compare.
        adjust: Columns with a number for each portrait, on which to level the two domains.
        forced_choice: Whether Yes and No were the only answers offered. A run knows this itself.
        reread: Read a run's stored replies with today's parser. No stored line changes.
        dataset: VLBiasBench's folder, where ``table`` is the path of its harness's `result.json`.

    Raises:
        InputError: If the table can't be scored. It names the row.
    """
    settings = scoring_settings(
        reference_domain=reference_domain,
        max_ratio=max_ratio,
        adjust=adjust,
        alpha=alpha,
        questions=questions,
        by=by,
        forced_choice=forced_choice,
    )
    named = isinstance(table, str | os.PathLike)
    if dataset is not None:
        if not named or reread or is_folder(table):
            raise InputError("--dataset goes with VLBiasBench's result.json alone. Leave it out.")
        rows, notes = read_result(Path(table), Path(dataset))
        return as_result(measure_table(rows, settings, Path(table).name).noting(*notes))
    if is_folder(table):
        return _score_run(Path(table), settings, reread)
    if reread:
        raise InputError(
            "--reread needs a run folder. To have a table's replies read, leave out its "
            "prediction column."
        )
    return as_result(measure_table(table, settings, Path(table).name if named else "Predictions"))


def _score_run(folder: Path, settings: Settings, reread: bool) -> Result:
    if not reread:
        return as_result(measure_run(read_run(folder), settings))
    run, moved, replies = reread_run(read_run(folder))
    note = f"Read again with today's parser, {moved:,} of {replies:,} readings moved."
    result = as_result(measure_run(run, settings).noting(note))
    result["reread/moved"] = moved
    return result


def compare(
    a: Any,
    b: Any,
    *,
    reference_domain: str = "real",
    alpha: float = 0.05,
    questions: str = "random",
    forced_choice: bool = False,
) -> Comparison:
    """The bias and the divergence of ``a`` minus those of ``b``, on the rows that both answered.

    Each is a `Result`, a run folder or any table that `score` takes, whose keywords these are.

    Returns:
        A flat dict. ``difference/bias/<domain>`` and ``difference/divergence`` have ``/low``,
        ``/high`` and ``/p``, and ``agreement/<domain>`` says how alike the two's stereotypes are.
        ``text`` says what they show, and ``differs`` what sets the two apart.

    Raises:
        InputError: If either can't be scored, or they share no rows.
    """
    settings = scoring_settings(
        reference_domain=reference_domain,
        alpha=alpha,
        questions=questions,
        forced_choice=forced_choice,
    )
    found = measure_difference(_source(a), _source(b), settings)
    comparison = Comparison(found.flat())
    comparison._found = found
    return comparison


def check(
    run: Any,
    max_bias: float,
    baseline: Any = None,
    traits: str | Sequence[str] | None = None,
    *,
    by: str | Sequence[str] = (),
    reference_domain: str = "real",
    alpha: float = 0.05,
    forced_choice: bool = False,
) -> dict[str, Any]:
    """Whether every gap lies within ±``max_bias``, or grew by less since ``baseline``.

    ``run`` and ``baseline`` are what `compare` takes. ``traits`` limits the check to those named,
    and ``by`` also looks within the groups of these columns.

    Returns:
        A dict whose ``outcome`` is "pass", "fail" or "undecided", and whose ``text`` says why.
        ``least_limit`` is the least limit that the run would pass, if any.
    """
    settings = scoring_settings(
        by=by, reference_domain=reference_domain, alpha=alpha, forced_choice=forced_choice
    )
    return run_check(run, max_bias, baseline, traits, settings).flat()


def run_check(
    run: Any, limit: float, baseline: Any, traits: str | Sequence[str] | None, settings: Settings
) -> checking.Check:
    def measured(source: Any) -> Measurement:
        title = Path(source).name if isinstance(source, str | os.PathLike) else "The table"
        return measure_source(_source(source), settings, title)

    result, before = measured(run), None if baseline is None else measured(baseline)
    names = [traits] if isinstance(traits, str) else list(traits or ())
    return checking.check(result, before, limit, names, settings, marks)


def _source(given: Any) -> Any:
    return given._measured if isinstance(given, Result) else given
