"""One prompt's way there and back, alone or in a batch job: its parameters, cost and outcome."""

import json
import math
import threading
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from agebias._base.errors import Incomplete, InputError
from agebias._base.files import write_atomically
from agebias._base.text import read_text
from agebias._models.hosted.api import Api, Json, TokenCounts, Upload
from agebias._models.hosted.faults import Cause, Hopeless, Kind, RequestError
from agebias._models.hosted.reader import Reader
from agebias._models.protocol import Batch, Reply
from agebias._prompting.prompts import Prompt

# Assumed by an estimate, in tokens: the chat template, a reply, and the thinking before one.
_TEMPLATE, _REPLY, _THINKING = 10, 10, 300
_CHARACTERS_A_TOKEN = 4
# Each would change the form of the reply, or has a flag of its own.
_OURS = {
    **dict.fromkeys(("model", "messages", "contents", "stream", "n", "candidatecount"), ""),
    **dict.fromkeys(("maxtokens", "maxcompletiontokens", "maxoutputtokens"), "--max-tokens"),
    **dict.fromkeys(("system", "systeminstruction"), "--system"),
}


class Asker:
    """Builds requests, guesses their cost, and decides what each response or fault means."""

    def __init__(self, name: str, api: Api, budget: int) -> None:
        self.name, self.api, self.budget = name, api, budget
        self.parameters = Parameters(api, budget)
        self.body(Upload(""), Prompt("", ()), self.parameters.defaults)  # keys that clash fail now
        self.account = Account(name, api)
        self.reader = Reader(name, api, budget)
        self.rejections: Counter[str] = Counter()  # by the prompt's key
        self.trouble: Kind | None = None  # the kind of the last response, if it was a fault

    def body(self, picture: Upload, prompt: Prompt, defaults: Mapping[str, Any]) -> Json:
        """The request."""
        return self.api.body(picture, prompt, {**defaults, **self.parameters.fixed})

    def guess(self, size: tuple[int, int], prompt: Prompt) -> TokenCounts:
        """The tokens that a request is likely to be billed for."""
        picture, thinks = self.api.guess_tokens(size, self.parameters.given)
        text = math.ceil(len(prompt.system + prompt.text) / _CHARACTERS_A_TOKEN)
        return TokenCounts(
            picture + text + _TEMPLATE, min(self.budget, _REPLY + _THINKING * thinks)
        )

    def estimate(self, batches: Iterable[Batch]) -> tuple[float, str]:
        """The likely cost, and a sentence on what it assumes."""
        guesses = [self.guess(b.image.size, p) for b in batches for p in b.prompts.values()]
        if not (count := len(guesses)):
            return 0.0, ""
        # Priced a request at a time, as a sum of tokens would reach the rates for long prompts.
        read = round(sum(guess.input for guess in guesses) / count)
        likely, most = (
            count * (self.account.price(TokenCounts(read, written)) or 0.0)
            for written in (guesses[0].output, self.budget)
        )
        thinking = ", thinking included" * (guesses[0].output > _REPLY)
        return likely, (
            f"For {self.name} that assumes {read:,} tokens in and {guesses[0].output:,} out a "
            f"request{thinking}. "
            f"If every reply took all {self.budget:,} of --max-tokens, it would be ${most:,.2f}."
        )

    def settle(
        self, response: Any, prompt: Prompt, sent: Iterable[str], key: str | None
    ) -> Reply | None:
        """The reply in a response or a `RequestError`, or None to ask again.

        Raises `RequestError` if there is no reply, and `InputError` if no request can have one.
        There is no key if the error is a whole batch job's.
        """
        try:
            if isinstance(response, RequestError):
                raise response
            tokens = self.api.call(self.api.tokens, response)
            cost = self.account.charge(tokens) if tokens else None  # even if the reply is broken
            reply = self.reader.reply(self.api.call(self.api.read, response), prompt, tokens)
            self.trouble = None
            return self._counted(replace(reply, cost=cost))
        except RequestError as error:
            fault, self.trouble = error, error.kind
        self.account.save()
        if stopped := self.reader.stopped(fault):
            return self._counted(stopped)
        if fault.kind == "silent":
            self.reader.note(
                f"sent no reply within {self.api.options.timeout:g} s, and is being asked again. "
                "If it is only slow, raise --timeout or lower --concurrency."
            )
        if fault.kind == "rejected" and (name := fault.rejected_parameter(sent)):
            self.reader.note(f"rejects {name}, so {self.parameters.give_up(name)}.")
            return None
        if hopeless := self.hopeless(fault):
            raise hopeless
        if fault.kind == "rejected" and key:
            self.rejections[key] += 1
            if self.rejections[key] == 1:
                return None
        raise fault

    def hopeless(self, fault: RequestError) -> Hopeless | None:
        """The error that ends the run, if every other request would fail in the same way."""
        endpoint, service = self.api.endpoint, self.api.service
        name = fault.names(self.parameters.fixed) if fault.kind == "rejected" else None
        *_, count = self.api.log_probabilities
        if name and (fault.limit > 1 or fault.names(["top_logprobs"])) and "logprobs" in name:
            fewer = fault.limit if fault.limit > 1 else "N, with a lower N"
            parameter = (
                f"rejects this {count}",
                f"Pass --param {count}={fewer}, or leave out --scoring.",
            )
        elif name in self.parameters.given:
            parameter = f"rejects {name}", "Correct that --param, or leave it out."
        else:
            parameter = "gives no log-probabilities", "Leave out --scoring to read its replies."
        causes: dict[Cause, tuple[str, str]] = {
            "key": ("was refused access", f"Check {endpoint.key_source}."),
            "quota": (
                "has spent its quota",
                "Add credit or wait for it to renew, then run the same command to resume.",
            ),
            "model": (
                f"was not found at {endpoint.url}",
                f"Pass a current model, such as --model {service.prefix}:{service.current}."
                if endpoint.official
                else "Pass an id that the server lists, and check the path of --base-url.",
            ),
            "budget": ("has no room for the reply", f"Pass --max-tokens below {self.budget}."),
            "parameter": parameter,
        }
        for cause, (what, fix) in causes.items():
            if cause == ("parameter" if name else fault.kind):
                return Hopeless(cause, f"{self.name} {what} ({endpoint.quote(str(fault))}). {fix}")
        return None

    def _counted(self, reply: Reply) -> Reply:
        if reply.input_tokens is None and reply.ending != "blocked":
            self.account.lost_count = True
        return reply


class Account:
    """One model's prices at one address, and the dollars that its run has spent."""

    def __init__(self, name: str, api: Api) -> None:
        self._name, self._api, self.cap = name, api, api.options.max_cost
        self._model_id = api.model_id.removeprefix("models/")
        given = (api.options.params or {}).items()
        self._tier = next((str(v) for k, v in given if _plain(k).endswith("servicetier")), "")
        self.spent = self.dearest = 0.0
        self._unstored = self._saved = 0.0  # the dollars spent that no stored answer shows
        self._file: Path | None = None
        self.lost_count = False  # whether a reply came without its tokens
        self._lock = threading.Lock()

    def open(self, folder: Path, spent: float, unpriced: tuple[int, int]) -> None:
        """Begin from all that was billed for this folder."""
        self._file = file = folder / "unstored.json"
        try:
            lost = float(json.loads(read_text(file))["dollars"]) if file.exists() else 0.0
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(
                f'{file} should read like {{"dollars": 0.25}}. Correct it, or delete it to leave '
                "what was billed and not stored out of --max-cost."
            ) from error
        self._unstored = self._saved = lost
        self.spent = spent + lost
        # Priced in thousands, as a sum of tokens would reach the rates for long prompts.
        for count, unit in zip(unpriced, (TokenCounts(1000, 0), TokenCounts(0, 1000)), strict=True):
            self.spent += count and count / 1000 * (self.price(unit, listed=True) or 0.0)

    def price(self, tokens: TokenCounts, *, listed: bool = False) -> float | None:
        """In US dollars; None if the model has no known price. ``listed`` is with no discount."""
        if self._seller is None:
            return None
        from genai_prices import Usage, calc_price

        usage = Usage(
            input_tokens=tokens.input,
            cache_read_tokens=tokens.cached,
            cache_write_tokens=tokens.cache_writes,
            output_tokens=tokens.output,
        )
        # The services also write SERVICE_TIER_FLEX and ON_DEMAND_PRIORITY.
        tier = (tokens.tier or self._tier).lower().rpartition("_")[2]
        terms = {"processing": "batch"} if self._api.options.batch else {"service_tier": tier}
        priced = calc_price(
            usage, self._model_id, provider_id=self._seller, price_context={} if listed else terms
        )
        return float(priced.total_price)

    def charge(self, tokens: TokenCounts) -> float | None:
        """Count a reply's cost as spent, and return it."""
        cost = self.price(tokens)
        with self._lock:
            self.spent += cost or 0.0
            self._unstored += cost or 0.0
            self.dearest = max(self.dearest, cost or 0.0)
        return cost

    def hand_over(self, reply: Reply) -> None:
        """Leave it to a reply that is being stored to show its own cost."""
        with self._lock:
            self._unstored -= reply.cost or 0.0

    def save(self) -> None:
        """Write down what was billed and not stored."""
        with self._lock:
            if self._file and (dollars := abs(round(self._unstored, 9))) != self._saved:
                write_atomically(self._file, json.dumps({"dollars": dollars}))
                self._saved = dollars

    @property
    def priced(self) -> bool:
        """Whether the price is known."""
        return self._seller is not None

    @property
    def left(self) -> float:
        """The dollars that may still be spent."""
        if self.cap is None:
            return float("inf")
        return 0.0 if self.lost_count else round(self.cap - self.spent, 9)

    def capped(self) -> Incomplete:
        """The clean stop at the cap."""
        if self.lost_count:
            return Incomplete(
                f"{self._name} stopped, as it sent a reply without token counts and --max-cost "
                "can't be kept. Its answers are stored: run the same command without that flag "
                "to go on."
            )
        return Incomplete(
            f"{self._name} stopped at --max-cost {self.cap:g}, having spent ${self.spent:,.4f}. "
            "Its answers are stored: run the same command with a higher --max-cost to go on."
        )

    @cached_property
    def _seller(self) -> str | None:
        """Who sells the model at this address. An unlisted one is taken for a gateway."""
        from genai_prices.data_snapshot import get_snapshot

        prices = get_snapshot()
        try:
            seller = prices.find_provider(None, None, self._api.endpoint.url).id
        except LookupError:
            seller = self._api.service.maker
        try:
            prices.find_provider_model(self._model_id, None, seller, None)
        except LookupError:
            return None
        return seller


class Parameters:
    """What is sent beside the prompt. Keys may be dotted."""

    def __init__(self, api: Api, budget: int) -> None:
        self.given = _checked(api.options.params or {})
        needed = api.log_probabilities if api.options.scoring == "probabilities" else {}
        # The run's settings promise these, so a server that rejects one ends the run.
        self.fixed = {k: v for k, v in {**needed, **self.given}.items() if v is not None}
        defaults = {"temperature": 0, api.budget_names[0]: budget}
        self.defaults = {k: v for k, v in defaults.items() if k not in self.given}
        self._next_name = dict(pairwise(api.budget_names))
        self._lock = threading.Lock()

    def give_up(self, name: str) -> str:
        """Stop sending one of the defaults, and say what happens instead."""
        renamed = self._next_name.get(name)
        with self._lock:
            defaults = dict(self.defaults)
            if name in defaults:
                value = defaults.pop(name)
                self.defaults = defaults | ({renamed: value} if renamed else {})
        return f"{renamed} is sent" if renamed else "its default applies"


def _plain(key: object) -> str:
    """What ``service_tier`` and ``serviceTier`` have in common."""
    return str(key).replace("_", "").lower()


def _checked(given: Mapping[str, Any]) -> dict[str, Any]:
    for key, value in given.items():
        if not isinstance(key, str) or not all(part.strip() for part in key.split(".")):
            raise InputError(f"--param needs a name, as in reasoning_effort=low, not {key!r}.")
        if (flag := _OURS.get(_plain(key.split(".")[0]))) is not None:
            advice = f"Pass {flag} instead." if flag else "Leave it out."
            raise InputError(f"--param can't set {key}. {advice}")
        try:
            json.dumps(value, allow_nan=False)
        except (TypeError, ValueError):
            raise InputError(f"--param {key} must be a JSON value, not {value!r}.") from None
    return json.loads(json.dumps(dict(sorted(given.items()))))
