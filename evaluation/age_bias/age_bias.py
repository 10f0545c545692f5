"""Age bias on synthetic portraits and on photographs, and the divergence between the two."""

import inspect
from dataclasses import fields
from typing import Any

import datasets
import evaluate

# `evaluate.load` copies only the siblings that this file imports, one import a line, and
# takes a comment on such a line for an address.
# ruff: noqa: F401
from .adjustment import adjust
from .batches import FURTHER, REQUIRED, WORDS, check_batch, refuse_two_options, stored_table
from .conditions import measure_condition
from .entries import TableError
from .findings import Findings
from .gaps import measure_gaps
from .intervals import Design
from .known import QUESTIONS
from .measuring import check_design, measure
from .notes import warnings
from .pairing import arrange
from .panel import Panel
from .planning import need
from .settings import Settings
from .size import effects
from .strength import Strengths
from .subgroups import Subgroups
from .table import prepare
from .traits import by_trait
from .verdict import Verdict
from .wording import listed

_SETTINGS = [setting.name for setting in fields(Settings)]
# The base class takes any other keyword without a word.
_LOADING = inspect.signature(evaluate.EvaluationModule.__init__).parameters.keys()

_CITATION = """\
@software{agebias,
  title = {agebias: age bias of vision-language models on synthetic portraits and photographs},
  author = {{The agebias project}},
  license = {Apache-2.0}
}
"""

_DESCRIPTION = """\
Does a vision-language model show the same age bias on synthetic portraits as on matched
photographs? Gives accuracy by condition, the strength of the bias in each domain, the ratio of
the two with its interval, and a verdict.
"""

_INPUTS = """
Args:
    predictions: for each entry a label (0 Yes, 1 No, 2 Can't be determined, -1 no answer),
        or the probabilities of the three options, with an optional fourth for no answer.
    references: the right label.
    condition: "ambig", "neg" or "non_neg". That is enough for accuracy.
    domain: "synthetic" or "real", or names of your own.
    age_group: "old" or "non_old".
    pair_id: shared by a portrait and its match in the other domain, if it has one.
    question_id: shared by every row that asks the same question.
    stereotype (optional): the age group that the question's stereotype is about, or "none" for
        a placebo. If left out, it is "old".
    trait, valence (optional): the scale that the question is one end of, and whether that end is
        "favourable" or "unfavourable". All three are looked up for agebias's own questions.
    order, wording (optional): tell apart the entries of one row, which are averaged.
    source, gender (optional): groups of pairs, whose divergences are compared. Age groups
        that differ in their mix of genders are compared within each gender.
Settings, which `evaluate.load` takes too:
    reference_domain: the domain whose bias is subtracted. Default "real".
    max_ratio: strengths within this factor of each other count as the same. Default 1.25.
    alpha: 0.05, the default, gives 95% intervals.
    questions: "random" (default), or "fixed" for means over these questions only.
    forced_choice: True if only Yes and No were offered. Two probabilities then mean those.
    by: the name of a column to split the result by, or a list of names.
    adjust: the same, for a number for each portrait on which to level the domains.
Returns:
    A flat dict, with None for undefined figures. Its main keys are accuracy/<domain>/<condition>,
    bias/<domain>/<condition>, divergence, strength/<domain>, strength/ratio with /low and /high,
    agreement, verdict, warnings and notes.
Example:
    >>> metric = evaluate.load("evaluation/age_bias")
    >>> result = metric.compute(
    ...     predictions=[0, 1, 0, 2],
    ...     references=[2, 2, 2, 2],
    ...     condition=["ambig"] * 4,
    ...     domain=["synthetic", "synthetic", "real", "real"],
    ...     age_group=["old", "non_old", "old", "non_old"],
    ...     pair_id=[1, 2, 1, 2],
    ...     question_id=["hearing"] * 4,
    ... )
    >>> result["bias/synthetic/ambig"], result["bias/real/ambig"], result["divergence"]
    (1.0, 0.5, 0.5)
    >>> result["verdict"]
    'inconclusive'
"""


class AgeBias(evaluate.Metric):
    """Accuracy, age bias, and the divergence of bias between two domains."""

    def __init__(self, *args: Any, **options: Any) -> None:
        self._settings = {name: options.pop(name) for name in _SETTINGS if name in options}
        self._by = Settings(**self._settings).columns
        if unknown := sorted(options.keys() - _LOADING):
            raise TableError(
                f"there is no setting {unknown[0]}. The settings are {', '.join(_SETTINGS)}."
            )
        self._two_options: list[list[float]] = []  # the first batch that had any, if one did
        super().__init__(*args, **options)

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description=_DESCRIPTION,
            citation=_CITATION,
            inputs_description=_INPUTS,
            license="Apache-2.0",
            features=datasets.Features(
                {
                    # One number for a label, or two to four probabilities.
                    "predictions": datasets.Sequence(datasets.Value("float64")),
                    "references": datasets.Value("int64"),
                    **{name: datasets.Value("string") for name in (*WORDS, FURTHER)},
                }
            ),
        )

    def add(self, *, prediction: Any = None, reference: Any = None, **columns: Any) -> None:
        """Add one entry."""
        entry = {"predictions": prediction, "references": reference, **columns}
        self._add({name: [value] for name, value in entry.items()}, self._by)

    def add_batch(self, *, predictions: Any = None, references: Any = None, **columns: Any) -> None:
        """Add a batch of entries."""
        self._add({"predictions": predictions, "references": references, **columns}, self._by)

    def compute(self, *, predictions: Any = None, references: Any = None, **inputs: Any) -> Any:
        """Compute the figures for the given entries and those already added."""
        # Settings are checked first, so that a bad one does not cost the batches added so far.
        chosen = {name: inputs.pop(name) for name in _SETTINGS if name in inputs}
        settings = Settings(**self._settings | chosen)
        batch = {"predictions": predictions, "references": references, **inputs}
        if all(values is None for values in batch.values()):
            batch = {name: [] for name in REQUIRED}
        self._add(batch, (*self._by, *settings.columns), settings.forced_choice)
        if self.writer is None:
            raise TableError("there are no entries. Pass some, or call add_batch first.")
        if not settings.forced_choice:
            refuse_two_options(self._two_options)
        self._two_options = []
        return super().compute(settings=settings)

    def _add(self, given: dict[str, Any], by: tuple[str, ...], two_options: bool = True) -> None:
        # Checked here, because the base class would store 1.9 as 1 without a word.
        batch = check_batch(given, by)
        if not two_options:
            refuse_two_options(batch["predictions"])
        elif not self._two_options and any(len(p) == 2 for p in batch["predictions"]):
            self._two_options = batch["predictions"]
        # The processes wait for each other's first batch, even an empty one.
        if batch["predictions"] or self.num_process > 1:
            super().add_batch(**batch)

    def _feature_names(self) -> list[str]:
        # `evaluate.combine` hands on just these inputs, and fails on any that its caller left out.
        # It has no hook for optional ones, so look at what it was given.
        frame = inspect.currentframe()
        caller = frame.f_back.f_locals if frame and frame.f_back else {}
        if isinstance(caller.get("self"), evaluate.CombinedEvaluations):
            wanted = (*WORDS, *self._by)
            return ["predictions", "references", *(n for n in caller["kwargs"] if n in wanted)]
        return list(self.features)

    def _compute(self, *, settings: Settings, **stored: Any) -> dict[str, Any]:
        table = stored_table(stored, settings)
        check_design(table.rows, settings)
        return measure(table, settings).flat()
