"""What the terminal shows while a model answers: a bar, and early word of a long run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from agebias._base.progress import progress, say
from agebias._run.model_run import ModelRun
from agebias._store.records import Record
from agebias.evaluation.age_bias.entries import CONDITIONS

SAMPLE = 10  # seconds of answers from which the pace is taken
LONG = 10 * 60  # seconds


@contextmanager
def progress_bar(run: ModelRun) -> Iterator[Callable[[Record], None]]:
    total, left = sum(run.lines.values()), len(run.pending)
    title = f"{run.model.name}, trying formats" if run.plan.undecided else run.model.name
    began, answered, portrait, timing = 0.0, 0, "", not run.plan.undecided

    def told(answer: Record) -> None:
        nonlocal began, answered, portrait, timing
        advance(f", ${run.spent:,.2f} spent" if run.spent else "")
        now = monotonic()
        if not answered:
            began = now
        # A portrait's answers come in a burst, so time runs from the start of one to another's.
        if timing and answer["image_path"] != portrait and now - began >= SAMPLE:
            timing = False
            if (seconds := (now - began) / answered * left) > LONG:
                say(_long_run(run, seconds))
        answered, portrait = answered + 1, answer["image_path"]

    with progress(title, total - left, total) as advance:
        yield told


def _long_run(run: ModelRun, seconds: float) -> str:
    """How long it will take, and what would take less."""
    rows, minutes = run.plan.study.rows, seconds / 60
    span = f"{minutes:.0f} minutes" if minutes < 120 else f"{minutes / 60:.0f} hours"
    few = len(rows) * len(run.pending) / sum(run.lines.values()) * LONG / seconds
    shorter = f"--limit {float(f'{few:.1g}'):.0f} gives a first look"
    if {row.condition for row in rows} == set(CONDITIONS):
        shorter += ", and --condition ambig the main result from a third of the prompts"
    return (
        f"At this pace {run.model.name} will take about {span}. Ctrl-C stops it, and the same "
        f"command resumes it. For a shorter run, {shorter}."
    )
