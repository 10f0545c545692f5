"""A model behind an HTTP API. A provider subclasses it, and adds the methods of `Api`."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from agebias._base.errors import InputError, require
from agebias._models.hosted.api import Api, encode
from agebias._models.hosted.asker import Asker
from agebias._models.hosted.dispatch import Call, Dispatch, Drained
from agebias._models.hosted.endpoint import find_endpoint, is_loopback
from agebias._models.hosted.faults import Hopeless, Kind, RequestError
from agebias._models.hosted.jobs import Jobs, Ledger
from agebias._models.hosted.weighing import check_words
from agebias._models.protocol import Batch, Estimate, Failure, ModelOptions, Replies, Reply, Scoring
from agebias._prompting.prompts import Prompt

_ROOM_FOR_A_LEAD_IN = 16  # tokens


class HostedModel(Api):
    """Asks one request at a time or in batch jobs, and keeps count of the cost."""

    hosted = True

    def __init__(self, model_id: str, options: ModelOptions) -> None:
        service = self.service
        self.model_id, self.options = model_id, options
        self.name = f"{service.prefix}:{model_id}"
        self.scoring: Scoring = options.scoring or "generate"
        self.endpoint = find_endpoint(service, options)
        self.remote = not is_loopback(urlsplit(self.endpoint.url).hostname or "")
        usual = _ROOM_FOR_A_LEAD_IN if self.scoring == "probabilities" else service.max_tokens
        self.budget = usual if options.max_tokens is None else options.max_tokens
        if not model_id.strip():
            raise InputError(f"Name a model, such as {service.current}.")
        self._asker = Asker(self)
        self.notes = self._asker.notes  # what was said on stderr about how it really ran
        self._folder: Path | None = None
        self._stored = 0
        self._dispatch: Dispatch | None = None
        if self.official and (end := service.endings.get(model_id, date.max)) <= date.today():
            self._asker.note(
                f"was announced to end on {end}. A current model is {service.current}."
            )

    @property
    def details(self) -> dict[str, Any]:
        """How it was asked, and the backends that the service named."""
        how = {"batch": True} if self.options.batch else {"concurrency": self.options.concurrency}
        backends = sorted(self._asker.fingerprints)[:20]
        return {**how, "fingerprints": backends} if backends else how

    @property
    def trouble(self) -> Kind | None:
        """What the last response was, if no reply: "limited" for a 429, "silent" for a timeout."""
        return self._asker.trouble

    def settings(self) -> dict[str, Any]:
        """All that we ask for that could change an answer."""
        given = self._asker.parameters.given
        return {
            "model": self.model_id,
            "base_url": self.endpoint.url,
            "temperature": given.get("temperature", 0),
            "max_tokens": self.budget,
            "image_encoding": "png",
            **({"params": given} if given else {}),
        }

    def check(self) -> None:
        """Stop if the SDK, the key or a needed price is missing. Uses no network."""
        require(self.service.prefix, self.service.sdk)
        if self.options.max_cost is not None and not self._asker.account.seller:
            raise InputError(
                f"--max-cost can't be kept, as the price of {self.name} is unknown. Leave it out, "
                "or look for newer prices with: pip install -U genai-prices"
            )
        key, source = self.endpoint.key, self.endpoint.key_source
        if key is None and self.endpoint.official:
            raise Hopeless("key", f"{self.name} needs an API key. Set {source}.")
        if key and not re.fullmatch(r"[!-~]+", key):
            raise Hopeless(
                "key", f"An API key has no spaces or special characters. Check {source}."
            )

    def keep_account(
        self, folder: Path, spent: float, unpriced: tuple[int, int] = (0, 0), stored: int = 0
    ) -> None:
        """Keep batch jobs' ids in this folder, whose answers have cost so much already."""
        self._folder, self._stored = folder, stored
        self._asker.account.open(folder, spent, unpriced)

    def estimate(self, batches: Iterable[Batch]) -> Estimate | None:
        """What these prompts are likely to cost, found without the network."""
        return self._asker.account.estimate(batches) if self._asker.account.seller else None

    def ask(self, batches: Iterable[Batch]) -> Replies:
        """Yield each prompt's key and reply as it arrives."""
        self._dispatch = dispatch = Dispatch(self.options.concurrency)
        self.check()
        ledger = Ledger(self._folder)
        client = self.connect()
        if self._folder:
            with suppress(RequestError):  # few servers say, and none has to
                self._asker.note_shutdown(self.call(self.shutdown, client))
        checked = map(self._checked, batches)
        if self.options.batch:
            outcomes = Jobs(self._asker, client, ledger, self.settings()).run(checked)
        else:
            outcomes = dispatch.run(checked, partial(self._prepare, client, ledger), client.close)
        try:
            yield from self._sorted_out(outcomes)
        except Drained:
            raise self._asker.account.capped() from None
        finally:
            outcomes.close()
            self._asker.account.save()

    def close(self) -> None:
        """Nothing is held between calls of `ask`. From another thread, this ends a running one."""
        if self._dispatch:
            self._dispatch.cancel()

    def _sorted_out(self, outcomes: Replies) -> Replies:
        """Hold rejections back to the end, when it is known whether the rest are answered."""
        asker, url, failed = self._asker, self.endpoint.url, False
        rejected: dict[str, str] = {}
        answered = self._stored / 10  # these count for less, as the server may have changed since
        for key, outcome in outcomes:
            if isinstance(outcome, Reply):
                answered += 1
                asker.account.hand_over(outcome)
                yield key, outcome
            elif asker.rejections[key] > 1:
                rejected[key] = self.endpoint.quote(outcome.reason)
            else:
                failed = True
                yield key, Failure(f"{url}: {self.endpoint.quote(outcome.reason)}")
        for key, reason in rejected.items():
            if failed or len(rejected) > answered:
                yield key, Failure(f"{url}: {reason}")
            else:
                asker.note("rejected some prompts twice. They are stored as blocked.")
                yield key, Reply(reason, "rejected")

    def _checked(self, batch: Batch) -> Batch:
        if self.scoring == "probabilities":
            for prompt in batch.prompts.values():
                check_words(prompt)
        return batch

    def _prepare(self, client: Any, ledger: Ledger, batch: Batch) -> dict[str, Call]:
        if ledger.holding(batch.prompts):
            raise InputError(
                "A batch job that is paid for holds these prompts. Add --batch to collect it, "
                f"or delete {ledger.file} to give it up."
            )
        request = partial(self._request, client, encode(batch.image))
        return {key: partial(request, key, prompt) for key, prompt in batch.prompts.items()}

    def _request(self, client: Any, picture: str, key: str, prompt: Prompt) -> Reply:
        asker = self._asker
        while True:  # each round removes a parameter or a name for one, or repeats a rejection
            if asker.account.left <= 0:
                raise Drained
            sent = asker.parameters.defaults
            try:
                response = self.call(self.post, client, asker.body(picture, prompt, sent))
            except RequestError as fault:
                response = fault
            if reply := asker.settle(response, prompt, sent, key):
                return reply
