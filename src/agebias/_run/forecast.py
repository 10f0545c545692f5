"""What a run has left to ask, at what price: for the dry run, and to stop a costly surprise."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from agebias._base.errors import InputError
from agebias._models.protocol import Estimate, Hosted
from agebias._run.asking import batches
from agebias._run.model_run import ModelRun
from agebias._run.plan import Plan
from agebias._store import run_folder as folders

MOST_DOLLARS = 5  # that a run may cost without --max-cost
MOST_REQUESTS = 5_000  # that the default dataset may take at an unknown price
_PURPOSES = {folders.PREDICTIONS: "for the rows", folders.CONTROLS: "for controls"}


@dataclass(frozen=True)
class Forecast:
    """One round of asking."""

    plan: Plan
    requests: int
    text: str  # the requests, what they are for, and their price
    price: Estimate | None = None  # None if they are unpriced


def forecast(run: ModelRun) -> list[Forecast]:
    """The next round; and if that is a trial, the run in each format that may follow it."""
    own = run.plan
    formats = own.formats if own.undecided else ()
    chosen = [own.decided({"name": f.name, "chosen": None, "doubtful": False}) for f in formats]
    # A run of its own, as the real one must read its journals under the folder's lock.
    trying = ModelRun(run.model, own, run.folder)
    return [_round(trying, plan) for plan in (own, *chosen)]


def _round(run: ModelRun, plan: Plan) -> Forecast:
    run.take(plan)
    model, count, purposes = run.model, len(run.pending), Counter[str]()
    for name, lines in run.lines.items():
        purposes[_PURPOSES.get(name, "to choose a format")] += lines
    parts = [f"{lines:,} {purpose}" for purpose, lines in purposes.items()]
    if stored := purposes.total() - count:
        parts.append(f"less {stored:,} already answered")
    text = f"{count:,} requests ({', '.join(parts)})"
    if not (isinstance(model, Hosted) and count):
        return Forecast(plan, count, text, Estimate())
    if not (estimate := model.estimate(batches(plan.study, run.pending))):
        return Forecast(plan, count, f"{text} at an unknown price")
    return Forecast(plan, count, f"{text} for about ${estimate.likely:,.2f}", estimate)


def _longest(rounds: Sequence[Forecast]) -> list[Forecast]:
    """The next round, and the largest of those that may follow it."""
    return [rounds[0], *sorted(rounds[1:], key=lambda each: each.requests)[-1:]]


def ceiling(name: str, rounds: Sequence[Forecast]) -> str:
    """What a model's prices assume, and what its whole run could cost if that is wrong."""
    prices = [each.price for each in _longest(rounds) if each.price and each.price.assumption]
    if not prices:
        return ""
    return (
        f"For {name} that assumes {prices[-1].assumption}. If every reply were that long, the "
        f"whole run could cost ${sum(price.most for price in prices):,.2f}."
    )


def refuse_surprise(run: ModelRun) -> None:
    """Stop a hosted run that is large, unless the user has shown that they know."""
    model, request = run.model, run.plan.request
    if not isinstance(model, Hosted) or request.max_cost is not None:
        return
    rounds = _longest(forecast(run))
    prices = [each.price for each in rounds if each.price]
    requests = sum(each.requests for each in rounds)
    size = f"{model.name} would be sent {'up to ' if rounds[1:] else ''}{requests:,} requests"
    smaller = "For a smaller run, pass --condition ambig, --dataset traits or --limit N."
    if len(prices) < len(rounds):
        sized = request.dataset is not None or request.limit is not None
        if model.remote and requests > MOST_REQUESTS and not sized:
            raise InputError(
                f"{size} at an unknown price, so nothing was sent. To go on, pass --dataset "
                f"{run.plan.whole.name}. {smaller}"
            )
    elif (dollars := sum(price.likely for price in prices)) > MOST_DOLLARS:
        raise InputError(
            f"{size} for about ${dollars:,.2f}, so nothing was sent. To go on, pass the most that "
            f"you will spend as --max-cost. {smaller}"
        )
