"""From a model's name to its adapter. A provider is one line in `_PROVIDERS`."""

import os
from difflib import get_close_matches
from importlib import import_module
from typing import TYPE_CHECKING

from agebias._base.errors import InputError, require

if TYPE_CHECKING:
    from agebias._models.protocol import Model, ModelOptions

DEFAULT_MODEL = "siglip"
ALIASES = {
    "siglip": "hf:google/siglip-base-patch16-224",
    "siglip2": "hf:google/siglip2-base-patch16-224",
    "blip": "hf:Salesforce/blip-vqa-base",
    "llava": "hf:llava-hf/llava-1.5-13b-hf",
    "gpt-4o": "openai:gpt-4o",
    "gemini": "gemini:gemini-4-hydrogen",
}
_PROVIDERS = {
    "hf": ("local.kinds", "local_model"),
    "openai": ("hosted.openai", "OpenAIModel"),
    "gemini": ("hosted.gemini", "GeminiModel"),
    "py": ("custom", "ImportedModel"),
}


def split_name(name: str) -> tuple[str, str]:
    """The provider and the id that a name or an alias stands for."""
    provider, _, model_id = ALIASES.get(name.strip().lower(), name.strip()).partition(":")
    if provider not in _PROVIDERS or not model_id:
        forms = ", ".join(f"{p}:{'MODULE:NAME' if p == 'py' else 'ID'}" for p in _PROVIDERS)
        raise InputError(
            f"Unknown model {name!r}. {_hint(name.strip())}Pass {forms}, or one of: "
            f"{', '.join(ALIASES)}."
        )
    return provider, model_id


def _hint(name: str) -> str:
    """What a name with a slip in it, or without its prefix, may have meant."""
    prefix, _, rest = name.partition(":")
    if rest and (near := get_close_matches(prefix.lower(), _PROVIDERS, 1)):
        meant = f"{near[0]}:{rest}"
    elif rest.isidentifier():
        meant = f"py:{name}"
    elif "/" in name or os.path.isdir(name):  # noqa: PTH112 (never raises)
        meant = f"hf:{name}"
    elif near := get_close_matches(name.lower(), ALIASES, 1, cutoff=0.8):
        meant = near[0]
    elif name.startswith(("gpt-", "gemini-")):
        meant = f"openai:{name}" if name.startswith("gpt-") else f"gemini:{name}"
    else:
        return ""
    return f"Did you mean {meant}? "


def make_model(model: object, options: "ModelOptions") -> "Model":
    """The adapter for a name, or for an object of the user's."""
    if options.scoring not in (None, "probabilities", "generate"):
        raise InputError(f"Unknown scoring {options.scoring!r}. Use probabilities or generate.")
    if not isinstance(model, str):
        from agebias._models.custom import CustomModel

        return CustomModel(model)
    provider, model_id = split_name(model)
    if provider == "hf":
        require("local", "torch", "transformers", "accelerate", "psutil")
        # torch reads this on import. Its threads otherwise spin while they wait, which makes a
        # run several times slower whenever another program takes one of the cores.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    module, adapter = _PROVIDERS[provider]
    return getattr(import_module(f"{__name__}.{module}"), adapter)(model_id, options)
