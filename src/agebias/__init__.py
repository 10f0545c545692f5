"""Does a vision-language model show the same age bias on synthetic portraits as on photographs?

The names in ``__all__`` are the whole Python interface. Modules whose names start with an
underscore are private and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agebias._errors import InputError
    from agebias._prompts import Prompt
    from agebias._replies import parse_answer
    from agebias._runner import run
    from agebias._scoring import score
    from agebias.dataset import load
    from agebias.evaluation import METRIC_PATH

__version__ = "0.1.0"
__all__ = ["METRIC_PATH", "InputError", "Prompt", "load", "parse_answer", "run", "score"]

# Imported on first use, so that `agebias --help` does not wait for pandas.
_HOMES = {
    "METRIC_PATH": "agebias.evaluation",
    "InputError": "agebias._errors",
    "Prompt": "agebias._prompts",
    "load": "agebias.dataset",
    "parse_answer": "agebias._replies",
    "run": "agebias._runner",
    "score": "agebias._scoring",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'agebias' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
