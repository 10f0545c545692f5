"""The models on offer: whose key each is asked with, and how visitors share a local one."""

import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import islice
from typing import Any

from PIL import Image

from agebias._base.errors import InputError
from agebias._base.progress import say
from agebias._models import make_model, split_name
from agebias._models.protocol import Batch, Model, ModelOptions, Replies
from agebias._store.records import FormatFacts
from agebias.space._work import Job

_CHARGED = 1.5  # times the duration that a call asks for, on the slower GPUs
_NONE = Image.new("L", (1, 1))  # in place of a picture whose vector is stored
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


class Models:
    """Shared by all visitors. A key never outlives the request that brought it."""

    def __init__(self, names: Sequence[str], base_url: str | None, share_keys: bool) -> None:
        self.share_keys = share_keys
        self._options = ModelOptions(base_url=base_url, timeout=30)
        self._providers = {":".join(split_name(name)): split_name(name)[0] for name in names}
        self.names = list(self._providers)
        self.providers = sorted(set(self._providers.values()) - {"hf", "py"})
        self.siglip = ":".join(split_name("siglip"))  # whatever others are on offer
        self.local = {n for n, p in self._providers.items() if p not in self.providers}
        self.local.add(self.siglip)
        self.formats: dict[str, FormatFacts] = {}  # each model's, once it is known
        self._turn = threading.Lock()
        self._loading = {name: threading.Lock() for name in self.local}
        for name in self.names:
            if self._providers[name] != "hf":
                make_model(name, self._options)  # refuses a bad address, id or module

    def load(self, name: str) -> bool:
        """Put a local model's weights on its device, once. If it can't be, tell the owner why."""
        try:
            with self._loading[name]:
                if name not in LOADED:
                    model: Any = make_model(name, self._options)
                    model.check()
                    getattr(model, "load", model.check)()  # the owner's own code has loaded itself
                    model.remembers = False  # a visitor's pictures leave no vector in the cache
                    LOADED[name] = model
        except InputError as error:
            say(f"Visitors can't ask {name}. {error}")
        return name in LOADED

    def borrow(self, job: Job, name: str, keys: Mapping[str, str]) -> Model:
        """A model for one job. Closing a local one leaves its weights loaded for the next."""
        if name in self.local:
            job.tell(f"Loading {name}, which may take some minutes the first time", who=name)
            if not self.load(name):
                raise InputError(f"{name} can't be loaded here. The Space's log says why.")
            lent: Any = copy(LOADED[name])
            lent.ask, lent.close = partial(self._take_turns, name), lambda: None
            return lent
        # An empty key stops the adapter from looking in the environment, where the owner's is.
        key = (keys.get(self._providers[name]) or "").strip()
        if not (key or self.share_keys or self._options.base_url):
            raise InputError(f"{name} needs your API key. Enter it under the list of models.")
        shared = self.share_keys and not key
        return make_model(name, replace(self._options, api_key=None if shared else key))

    def _take_turns(self, name: str, batches: Iterable[Batch]) -> Replies:
        """A GPU that ZeroGPU lends is asked for once. Any other is shared out in short turns."""
        if ON_ZERO_GPU:  # whose process can't open a picture
            stored = getattr(LOADED[name], "stored_vector", lambda _: None)
            opened = [replace(b, picture=b.image if stored(b) is None else _NONE) for b in batches]
            yield from _ask_loaded(name, opened)
            return
        batches = iter(batches)
        while portraits := list(islice(batches, 4 if name == self.siglip else 1)):
            with self._turn:
                replies = list(_ask_loaded(name, portraits))
            yield from replies
