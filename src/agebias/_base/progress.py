"""Progress and remarks, which go to stderr so that stdout holds only results."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
)

from agebias._base.text import printable

_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(text: str) -> None:
    """Tell the user something that is not a result."""
    _console.print(printable(text))


@contextmanager
def progress(title: str, done: int, total: int) -> Iterator[Callable[[str], None]]:
    """A bar in a terminal; in a log, a line at each tenth.

    Yields the function that counts one more answer, and takes a remark to show after the count.
    """
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[remark]}", markup=False),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    with Progress(
        *columns,
        console=_console,
        disable=not _console.is_terminal,
        redirect_stdout=False,
        refresh_per_second=2,
        speed_estimate_period=120,
    ) as bar:
        task = bar.add_task(printable(title), completed=done, total=total, remark="")

        def advance(remark: str) -> None:
            nonlocal done
            done += 1
            if not bar.disable:
                bar.update(task, completed=done, remark=remark)
            elif done * 10 // total > (done - 1) * 10 // total:
                say(f"{title}: {done:,} of {total:,} answers{remark}")

        yield advance
