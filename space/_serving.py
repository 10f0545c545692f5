"""The models on offer: whose key each is asked with, and how visitors share a local one."""

import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from itertools import islice
from typing import Any

from agebias._base.errors import InputError
from agebias._base.progress import say
from agebias._models import make_model, split_name
from agebias._models.protocol import Batch, Limited, Model, ModelOptions, Replies
from agebias._prompting.formats import CAPTIONS
from agebias._run.control_prompts import TRIAL_SIZE, trial_rows
from agebias._store.records import FormatFacts
from agebias.dataset._rows import Row
from agebias.evaluation.age_bias.entries import CONDITIONS
from agebias.space._offer import Offer

_CHARGED = 1.5  # times the duration that a call asks for, on the slower GPUs
# ZeroGPU pickles a call's arguments for a forked process, which finds the weights here by name.
LOADED: dict[str, Model] = {}


def _ask_loaded(name: str, batches: Sequence[Batch]) -> Replies:
    """A loaded model's replies."""
    yield from LOADED[name].ask(batches)


def _seconds(_: str, batches: Sequence[Batch]) -> int:
    """A guess. A visitor is refused a call that asks for more than is left of their quota."""
    return int(min(20 + 2 * len(batches), 100) / _CHARGED)


ON_ZERO_GPU = False
if find_spec("spaces"):
    import spaces  # before anything starts CUDA

    ON_ZERO_GPU = spaces.config.Config.zero_gpu
    _ask_loaded = spaces.GPU(duration=_seconds)(_ask_loaded)
if ON_ZERO_GPU:
    # It imitates CUDA in the main thread alone, and transformers loads weights in others.
    os.environ["HF_DEACTIVATE_ASYNC_LOAD"] = "1"


class Borrowed:
    """One request's use of a loaded model, which `close` leaves loaded for the next."""

    hosted = False

    def __init__(self, name: str, turn: "threading.Lock", ended: threading.Event) -> None:
        self.name, self._turn, self._ended, self._model = name, turn, ended, LOADED[name]
        self.scoring, self.notes = self._model.scoring, self._model.notes
        self.details = self._model.details
        if isinstance(self._model, Limited):
            self.only_format = self._model.only_format

    def check(self) -> None:
        """It was checked as it loaded."""

    def close(self) -> None:
        """The weights stay."""

    def settings(self) -> dict[str, Any]:
        return self._model.settings()

    def ask(self, batches: Iterable[Batch]) -> Replies:
        """A GPU that ZeroGPU lends is asked for once. Any other is shared out in short turns."""
        if ON_ZERO_GPU:
            yield from _ask_loaded(self.name, list(batches))
            return
        batches, size = iter(batches), 4 if vars(self).get("only_format") == CAPTIONS else 1
        while portraits := list(islice(batches, size)):
            with self._turn:
                if self._ended.is_set():
                    return
                replies = list(_ask_loaded(self.name, portraits))
            yield from replies


class Models:
    """Shared by all visitors. A key never outlives the request that brought it."""

    def __init__(
        self, names: Sequence[str], offer: Offer, base_url: str | None, share_keys: bool
    ) -> None:
        self.share_keys = share_keys
        self._options = ModelOptions(base_url=base_url, timeout=30)
        self._providers = {":".join(split_name(name)): split_name(name)[0] for name in names}
        self.names = list(self._providers)
        self.providers = sorted(set(self._providers.values()) - {"hf", "py"})
        self.for_pictures = ":".join(split_name("siglip"))  # whatever others are on offer
        self.local = {n for n, p in self._providers.items() if p not in self.providers}
        self.local.add(self.for_pictures)
        self.formats: dict[str, FormatFacts] = {}  # each model's, once it is known
        self.study, self.trial_rows = offer.study, _trial_rows(offer)
        self.turn = threading.Lock()  # visitors take turns on this machine's processor
        self._adapters: dict[str, Model] = {}
        self._making, self._loading = threading.Lock(), threading.Lock()
        for name in self.names:
            if self._providers[name] != "hf":
                self.adapter(name)  # refuses a bad address, a retired id or a missing module

    def adapter(self, name: str) -> Model:
        """A model on the owner's settings, made once. Making it loads no weights."""
        if name not in self._adapters:
            with self._making:
                if name not in self._adapters:
                    self._adapters[name] = make_model(name, self._options)
        return self._adapters[name]

    def load(self, name: str, *, check_only: bool = False) -> bool:
        """Put a local model's weights on its device, once. If it can't be, tell the owner why."""
        if name in LOADED:
            return True
        try:
            with self._loading:
                (model := self.adapter(name)).check()
                if not check_only:
                    getattr(model, "load", model.check)()  # the owner's own code has loaded itself
                    LOADED[name] = model
        except InputError as error:
            say(f"Visitors can't ask {name}. {error}")
            return False
        return True

    def hosted(self, name: str, keys: Mapping[str, str]) -> Model | None:
        """A hosted model for one request; None if it needs a key that the visitor has not given."""
        # An empty key stops the adapter from looking in the environment, where the owner's is.
        key = str(keys.get(self._providers[name]) or "").strip()
        options = replace(self._options, api_key=None if self.share_keys and not key else key)
        return None if options.api_key == "" and not options.base_url else make_model(name, options)


def _trial_rows(offer: Offer) -> list[Row]:
    """The trial of `--format auto`, to find a format for a model outside the study."""
    traits = list(dict.fromkeys(q.trait for q in offer.questions.values() if q.trait))
    rows = [
        row
        for pair in list(offer.pairs.values())[:TRIAL_SIZE]
        for question in offer.questions.values()
        if question.trait in traits[:TRIAL_SIZE]
        for row in pair.rows(question, CONDITIONS)
    ]
    return trial_rows(rows)
