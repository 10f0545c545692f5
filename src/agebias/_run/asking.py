"""Putting rows to a model, and the record that is kept of each answer."""

import hashlib
import json
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import fields
from functools import partial
from itertools import product
from operator import attrgetter
from typing import NamedTuple, cast

from agebias._models.protocol import Batch, Failure, Model, Reply
from agebias._prompting.formats import Format
from agebias._prompting.prompts import OPTIONS, Prompt
from agebias._prompting.replies import Status, read_reply
from agebias._store.records import Record
from agebias.dataset._design import grouped
from agebias.dataset._rows import Row, Study

_RECORDED = [each.name for each in fields(Row) if each.name in Record.__annotations__]
_cells = attrgetter(*_RECORDED)
_words = attrgetter("context", "question", "question_id")


class Request(NamedTuple):
    """A row, put in one way. The numbers count from 0."""

    row: Row
    format: Format
    order: int = 0
    wording: int = 0
    journal: str = ""  # the file that is to hold its answer

    @property
    def prompt(self) -> Prompt:
        row = self.row
        return self.format.prompt(
            row.context, row.question, self.order, self.wording, row.question_id
        )

    @property
    def place(self) -> tuple[str, int, int]:
        """What tells its answer from the others in a journal."""
        return self.row.id, self.order, self.wording + 1

    @property
    def key(self) -> str:
        """A short name that stays the same from run to run, as a batch job needs."""
        named = json.dumps([self.format.name, *self.place])
        return hashlib.sha256(named.encode()).hexdigest()[:24]


def requests_for(
    rows: Iterable[Row], format: Format, orders: int = 3, wordings: int = 1, journal: str = ""
) -> list[Request]:
    """Each row in each wording and, if the format is lettered, in each order."""
    ways = list(product(range(wordings), range(orders if format.lettered else 1)))
    return [
        Request(row, format, order, wording, journal) for row in rows for wording, order in ways
    ]


def batches(
    study: Study, requests: Iterable[Request], handed_out: dict[str, Request] | None = None
) -> Iterator[Batch]:
    """Each portrait once, with all of its prompts. ``handed_out`` gets each request by its key."""
    prompts: dict[tuple[object, ...], Prompt] = {}  # most portraits share theirs
    for group in grouped(requests, lambda request: request.row.image_path):
        keyed, own, path = {request.key: request for request in group}, {}, group[0].row.image_path
        for key, request in keyed.items():
            words = request.format.name, request.order, request.wording, _words(request.row)
            if words not in prompts:
                prompts[words] = request.prompt
            own[key] = prompts[words]
        if handed_out is not None:
            handed_out.update(keyed)
        yield Batch(partial(study.portrait, path), own, study.checksum(path))


def ask(
    model: Model, study: Study, requests: Iterable[Request]
) -> Generator[tuple[Request, Record | Failure], None, None]:
    """Yield the answers as they arrive."""
    waiting: dict[str, Request] = {}
    with closing(model.ask(batches(study, requests, waiting))) as replies:
        for key, reply in replies:
            request = waiting.pop(key)
            yield request, reply if isinstance(reply, Failure) else make_record(request, reply)


def make_record(request: Request, reply: Reply) -> Record:
    """One line of a journal, with the answer mapped back from its place to its label."""
    shown = request.format.shown(request.order)
    probabilities = None
    status: Status = "answered"
    if reply.probabilities is None:
        prompt = request.prompt
        place, status = read_reply(reply.text, reply.ending, prompt.options, prompt.spellings)
    else:
        by_label = dict(zip(shown, reply.probabilities, strict=True))
        probabilities = [by_label.get(label, 0.0) for label in range(len(OPTIONS))]
        place = list(reply.probabilities).index(max(reply.probabilities))
    described = dict(zip(_RECORDED, _cells(request.row), strict=True))
    return {
        **cast(Record, described),
        "wording": request.wording + 1,
        "order": request.order,
        "shown": list(shown),
        "probabilities": probabilities,
        "letter_mass": reply.letter_mass,
        "reply": reply.text,
        "ending": reply.ending,
        "prediction": shown[place] if place >= 0 else -1,
        "status": status,
        "input_tokens": reply.input_tokens,
        "output_tokens": reply.output_tokens,
        "cost": reply.cost,
        "snapshot": reply.snapshot,
    }
