"""What requests are likely to cost, what they did cost, and what `--max-cost` has left."""

import json
import math
import threading
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from agebias._base.errors import Incomplete, InputError
from agebias._base.files import write_atomically
from agebias._base.text import read_text
from agebias._models.hosted.api import Api, TokenCounts
from agebias._models.hosted.parameters import Parameters
from agebias._models.protocol import Batch, Estimate, Reply
from agebias._prompting.prompts import Prompt

# Assumed by an estimate, in tokens: the chat template, a reply, and the thinking before one.
_TEMPLATE, _REPLY, _THINKING = 10, 10, 300
_CHARACTERS_A_TOKEN = 4


class Account:
    """One model's prices at one address, and the dollars that its run has spent."""

    def __init__(self, api: Api, parameters: Parameters) -> None:
        self._api, self._parameters, self.cap = api, parameters, api.options.max_cost
        self._model_id = api.model_id.removeprefix("models/")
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

    def guess(self, size: tuple[int, int], prompt: Prompt) -> TokenCounts:
        """The tokens that a request is likely to be billed for."""
        picture, thinks = self._api.guess_tokens(size, self._parameters.given)
        text = math.ceil(len(prompt.system + prompt.text) / _CHARACTERS_A_TOKEN)
        written = _REPLY + _THINKING if thinks else _REPLY
        return TokenCounts(picture + text + _TEMPLATE, min(self._api.budget, written))

    def estimate(self, batches: Iterable[Batch]) -> Estimate:
        """The likely cost and the highest, with a sentence on what they assume."""
        guesses = [self.guess(b.image.size, p) for b in batches for p in b.prompts.values()]
        if not (count := len(guesses)):
            return Estimate()
        # Priced a request at a time, as a sum of tokens would reach the rates for long prompts.
        read = round(sum(guess.input for guess in guesses) / count)
        written, budget = guesses[0].output, self._api.budget
        likely, most = (count * (self.price(TokenCounts(read, n)) or 0) for n in (written, budget))
        thinking = ", thinking included" if written > _REPLY else ""
        tokens = f"{read:,} tokens in and {written:,} out a request{thinking}"
        return Estimate(likely, most, f"{tokens}, where --max-tokens allows {budget:,}")

    def price(self, tokens: TokenCounts, *, listed: bool = False) -> float | None:
        """In US dollars; None if the model has no known price. ``listed`` is with no discount."""
        if self.seller is None:
            return None
        from genai_prices import Usage, calc_price

        usage = Usage(
            input_tokens=tokens.input,
            cache_read_tokens=tokens.cached,
            cache_write_tokens=tokens.cache_writes,
            output_tokens=tokens.output,
        )
        # The services also write SERVICE_TIER_FLEX and ON_DEMAND_PRIORITY.
        tier = (tokens.tier or self._parameters.tier).lower().rpartition("_")[2]
        terms = {"processing": "batch"} if self._api.options.batch else {"service_tier": tier}
        priced = calc_price(
            usage, self._model_id, provider_id=self.seller, price_context={} if listed else terms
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
    def left(self) -> float:
        """The dollars that may still be spent."""
        if self.cap is None:
            return float("inf")
        return 0.0 if self.lost_count else round(self.cap - self.spent, 9)

    def capped(self) -> Incomplete:
        """The clean stop at the cap."""
        if self.lost_count:
            return Incomplete(
                f"{self._api.name} stopped, as it sent a reply without token counts and --max-cost "
                "can't be kept. Its answers are stored: run the same command without that flag "
                "to go on."
            )
        return Incomplete(
            f"{self._api.name} stopped at --max-cost {self.cap:g}, having spent "
            f"${self.spent:,.4f}. Its answers are stored: run the same command with a higher "
            "--max-cost to go on."
        )

    @cached_property
    def seller(self) -> str | None:
        """Who sells the model, if its price is known. An unlisted address counts as a gateway."""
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
