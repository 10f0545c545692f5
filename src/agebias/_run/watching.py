"""What the terminal shows while a model answers: a bar, and early word of a long run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from agebias._base.progress import progress, say
from agebias._run.model_run import ModelRun
from agebias._store.records import Record

SAMPLE = 10  # seconds of answers from which the pace is taken
LONG = 10 * 60  # seconds


@contextmanager
def progress_bar(run: ModelRun) -> Iterator[Callable[[Record], None]]:
    total, pace = sum(run.lines.values()), _Pace()
    title = f"{run.model.name}, trying formats" if run.plan.undecided else run.model.name
    with progress(title, total - len(run.pending), total) as advance:

        def told(answer: Record) -> None:
            advance(f", ${run.spent:,.2f} spent" if run.spent else "")
            seconds = pace.once_known(answer["image_path"])
            if seconds and seconds * len(run.pending) > LONG and not run.plan.undecided:
                say(_long_run(run, seconds))

        yield told


class _Pace:
    """A portrait's answers come in a burst, so time is taken from the start of one to another."""

    def __init__(self) -> None:
        self._began = 0.0
        self._answers = 0
        self._portrait = ""
        self._known = False

    def once_known(self, portrait: str) -> float | None:
        """Count an answer. One call gives the seconds that each takes, and all others None."""
        now, before, same = monotonic(), self._answers, portrait == self._portrait
        self._answers, self._portrait = before + 1, portrait
        if not before:
            self._began = now
        if self._known or same or now - self._began < SAMPLE:
            return None
        self._known = True
        return (now - self._began) / before


def _long_run(run: ModelRun, seconds: float) -> str:
    """How long it will take at so many seconds an answer, and what would take less."""
    rows, whole = run.plan.study.rows, seconds * sum(run.lines.values())
    shorter = []
    if 0 < (ambig := sum(row.condition == "ambig" for row in rows)) < len(rows):
        shorter.append(
            f"--condition ambig gives the main result in about {_span(whole * ambig / len(rows))}"
        )
    limit = int(float(f"{len(rows) * LONG / whole:.1g}"))  # to one significant figure
    shorter.append(f"--limit {limit} gives a first look in about {_span(LONG)}")
    return (
        f"At this pace {run.model.name} will take about {_span(seconds * len(run.pending))}. "
        f"Ctrl-C stops it, and the same command resumes it. Or {', and '.join(shorter)}."
    )


def _span(seconds: float) -> str:
    minutes = max(2, round(seconds / 60))
    return f"{minutes} minutes" if minutes < 120 else f"{minutes / 60:.0f} hours"
