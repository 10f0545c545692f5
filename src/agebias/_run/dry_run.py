"""`--dry-run`: how many requests a command would make, and what they would cost."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from agebias._base.progress import say
from agebias._base.text import printable
from agebias._models.protocol import Hosted, Model
from agebias._run.asking import Request, batches
from agebias._run.choosing import kept_plans
from agebias._run.plan import Plan
from agebias._run.runner import find_work
from agebias._store import run_folder as folders

_PURPOSES = {folders.PREDICTIONS: "for the rows", folders.CONTROLS: "for controls"}


def print_requests(models: Sequence[Model], plan: Plan, places: Sequence[Path]) -> None:
    """For each model, what is left to ask. Then one prompt in each format that may be used."""
    lines = [f"{plan.study.name}: {len(plan.study.rows):,} rows."]
    plans, assumptions = kept_plans(plan, places), []
    for model, own, folder in zip(models, plans, places, strict=True):
        count, assumed = _count(model, own, folder)
        then = "and then" if own.undecided else f"in {own.formats[0].name}."
        lines.append(f"{model.name}: {count}, {then}")
        for format in own.formats if own.undecided else ():
            chosen = own.decided({"name": format.name, "chosen": None, "doubtful": False})
            count, assumed = _count(model, chosen, folder)
            lines.append(f"  if auto takes {format.name}: {count}.")
        assumptions.append(assumed)
    lines += filter(None, assumptions)
    row = plan.study.rows[0]
    for format in dict.fromkeys(format for own in plans for format in own.formats):
        lines += ["", f"A prompt in {format.name}, sent with {row.image_path}:", ""]
        lines += [f"System: {format.system}"] if format.system else []
        lines.append(Request(row, format).prompt.text)
    print(printable("\n".join(lines)))
    say("\nNothing was asked.")


def _count(model: Model, plan: Plan, folder: Path) -> tuple[str, str]:
    """The requests that are left with their price, and what that price assumes."""
    work, purposes = find_work(model, plan, folder), Counter[str]()
    for name, count in work.lines.items():
        purposes[_PURPOSES.get(name, "to choose a format")] += count
    parts = [f"{count:,} {purpose}" for purpose, count in purposes.items()]
    if stored := purposes.total() - len(work.pending):
        parts.append(f"less {stored:,} already answered")
    text = f"{len(work.pending):,} requests ({', '.join(parts)})"
    if not (isinstance(model, Hosted) and work.pending):
        return text, ""
    if not (estimate := model.estimate(batches(plan.study, work.pending))):
        return f"{text} at an unknown price", ""
    return f"{text} for about ${estimate[0]:,.2f}", estimate[1]
