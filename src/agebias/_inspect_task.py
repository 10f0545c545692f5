"""The study as an `inspect_ai` task: ``inspect eval agebias/age_bias --model PROVIDER/MODEL``.

It has the prompts, reply parser and metric of `agebias run`; inspect supplies only the model.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from inspect_ai import Task, task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import (
    ChatMessageSystem,
    ContentImage,
    ContentText,
    GenerateConfig,
    ModelOutput,
)
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, metric, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver

from agebias._base.errors import InputError
from agebias._prompting.formats import Format, load_format
from agebias._prompting.prompts import LETTERS

# inspect imports every installed task at each start, so the rest of agebias waits for its turn.
if TYPE_CHECKING:
    from agebias._models.protocol import Reply
    from agebias._prompting.replies import Ending
    from agebias._run.asking import Request
    from agebias.dataset._rows import Study

_ENDINGS: Mapping[str, "Ending"] = {
    "max_tokens": "truncated",
    "model_length": "truncated",
    "content_filter": "blocked",
}


@task
def age_bias(
    dataset: str = ":traits",
    limit: int | None = None,
    orders: int = 3,
    condition: str | Sequence[str] = (),
    mirror: str | None = None,
    format: str | None = None,
    wordings: int = 1,
    question_file: str | None = None,
    system: str | None = None,
) -> Task:
    """Does the model show the same age bias on synthetic portraits as on photographs?

    The arguments mean what the flags of `agebias run` mean. ``limit`` keeps a complete design,
    which inspect's own ``--limit`` does not. A task is made before it meets its model, so
    ``format`` can't be "auto", and a dataset whose default that is gets "yes-no".
    """
    from agebias._run.plan import make_plan
    from agebias._run.request import RunRequest

    if format == "auto" or (format and load_format(format).captioned):
        raise InputError(
            "An inspect task can't try formats or compare captions. Pass letters, yes-no, bare "
            "or a format file with {question}, or use `agebias run`."
        )
    request = RunRequest(
        dataset=str(dataset),
        limit=limit,
        orders=orders,
        condition=condition.split(",") if isinstance(condition, str) else condition,
        mirror=Path(mirror) if mirror else None,
        format=format,
        wordings=wordings,
        question_file=Path(question_file) if question_file else None,
        system=system,
    )
    plan = make_plan(request)
    study, used = plan.study, plan.formats[-1]
    study.fetch()
    return Task(
        dataset=MemoryDataset(list(map(_sample, plan.put(study.rows))), name=study.name),
        solver=_show_portrait(study, used.system),
        scorer=reading(),
        config=GenerateConfig(temperature=0),
        metadata={
            "dataset_digest": plan.whole.digest,
            "format": used.name,
            "notes": list(study.notes),
        },
    )


def _sample(request: "Request") -> Sample:
    row, format, order, wording, _ = request
    answers = LETTERS if format.lettered else request.prompt.options
    return Sample(
        id=f"{row.id}/{order}" + f"/{wording + 1}" * bool(wording),
        input=request.prompt.text,
        target=dict(zip(format.shown(order), answers, strict=True)).get(row.label, ""),
        metadata={"row": asdict(row), "format": vars(format), "order": order, "wording": wording},
    )


def _show_portrait(study: "Study", system: str) -> Solver:
    """The portrait joins its sample only when asked, so that a large study fits in memory."""
    from agebias._models.hosted.api import PNG_ADDRESS, encode

    @lru_cache(maxsize=32)
    def data_url(image_path: str) -> str:
        return PNG_ADDRESS + encode(study.portrait(image_path))

    @solver
    def show_portrait() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            if state.epoch > 1:
                raise InputError("The metric takes one reply a prompt: leave out --epochs.")
            picture = ContentImage(image=data_url(state.metadata["row"]["image_path"]))
            state.user_prompt.content = [picture, ContentText(text=state.input_text)]
            if system:
                state.messages.insert(0, ChatMessageSystem(content=system))
            return await generate(state)

        return solve

    return show_portrait()


@metric
def figures() -> Metric:
    """Each number that `agebias score` gives, and its verdict as ``verdict/<word>`` = 1."""

    def compute(scores: list[SampleScore]) -> dict[str, float]:
        from agebias._results import score

        if not scores:
            return {}
        records = [sample.score.metadata or {} for sample in scores]
        found = score(records, forced_choice=len(records[0]["shown"]) == 2)
        ordered = {"divergence": None, f"verdict/{found.verdict}": 1} | found
        return {
            name: value
            for name, value in ordered.items()
            if isinstance(value, int | float) and not isinstance(value, bool)
        }

    return compute


@scorer(metrics=[figures()])
def reading() -> Scorer:
    """1 for the right option. Its metadata is the line that `agebias run` would have stored."""

    async def read(state: TaskState, target: Target) -> Score:
        from agebias._run.asking import Request, make_record
        from agebias.dataset._rows import Row

        asked = state.metadata
        row = Row(**asked["row"])
        request = Request(row, Format(**asked["format"]), asked["order"], asked["wording"])
        record = make_record(request, _reply(state.output))
        return Score(
            value=int(record["prediction"] == row.label),
            answer=state.output.completion,
            explanation=record["status"],
            metadata=dict(record),
        )

    return read


def _reply(output: ModelOutput) -> "Reply":
    from agebias._models.protocol import Reply

    # inspect writes these words for a Gemini response with no candidates.
    if output.empty or output.completion == "(no content)":
        raise RuntimeError("The request brought no reply, which is not an answer to score.")
    ending = _ENDINGS.get(output.stop_reason, "complete")
    if any(getattr(part, "refusal", False) for part in output.message.content):
        ending = "refused"
    return Reply(
        output.completion,
        ending,
        input_tokens=output.usage.input_tokens if output.usage else None,
        output_tokens=output.usage.output_tokens if output.usage else None,
    )
