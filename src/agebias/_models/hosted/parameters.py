"""What is sent beside the prompt: our defaults, and the user's `--param`. Keys may be dotted."""

import json
import threading
from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import Any

from agebias._base.errors import InputError
from agebias._models.hosted.api import Api

# Each would change the form of the reply, or has a flag of its own.
_OURS = {
    **dict.fromkeys(("model", "messages", "contents", "stream", "n", "candidatecount"), ""),
    **dict.fromkeys(("maxtokens", "maxcompletiontokens", "maxoutputtokens"), "--max-tokens"),
    **dict.fromkeys(("system", "systeminstruction"), "--system"),
}


class Parameters:
    """One run's. The defaults alone may be given up, if the server rejects them."""

    def __init__(self, api: Api) -> None:
        self.given = _checked(api.options.params or {})
        tiers = (str(v) for k, v in self.given.items() if _plain(k).endswith("servicetier"))
        self.tier = next(tiers, "")
        needed = api.log_probabilities if api.options.scoring == "probabilities" else {}
        # The run's settings promise these, so a server that rejects one ends the run.
        self.fixed = {k: v for k, v in {**needed, **self.given}.items() if v is not None}
        defaults = {"temperature": 0, api.budget_names[0]: api.budget}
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


def _plain(key: str) -> str:
    """What ``service_tier`` and ``serviceTier`` have in common."""
    return key.replace("_", "").lower()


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


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    """``{"a.b": 1}`` as ``{"a": {"b": 1}}``."""
    tree: dict[str, Any] = {}
    for key, value in flat.items():
        *path, last = key.split(".")
        branch = tree
        for name in path:
            branch = branch.setdefault(name, {})
            if not isinstance(branch, dict):
                raise InputError(f"--param sets both {name} and {key}. Keep one of them.")
        if isinstance(branch.get(last), dict):
            raise InputError(f"--param sets both {key} and a part of it. Keep one of them.")
        branch[last] = dict(value) if isinstance(value, dict) else value
    return tree


def taken(flat: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    """Remove and return the entries that start with one of the names."""
    return {key: flat.pop(key) for key in list(flat) if key.split(".")[0] in names}
