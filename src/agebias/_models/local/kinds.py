"""`hf:` models: the adapter that a model's configuration calls for."""

import sys
from dataclasses import replace

import transformers

from agebias._base.errors import InputError
from agebias._base.progress import say
from agebias._models.local.blip import Blip
from agebias._models.local.checkpoint import NotOnHub, read_config
from agebias._models.local.dual import DualEncoder
from agebias._models.local.hf import ChatModel
from agebias._models.local.loading import LocalModel
from agebias._models.protocol import ModelOptions


def local_model(location: str, options: ModelOptions) -> LocalModel:
    """Reads the configuration, and no weights."""
    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    try:
        _, commit, config = read_config(location, options.revision)
    except NotOnHub:
        if not options.dry_run:
            raise
        say(f"hf:{location} can't be looked up from here, so it is counted as a chat model.")
        return ChatModel(location, options)
    options = replace(options, revision=commit)
    if config.model_type in ("siglip", "siglip2", "clip"):
        return DualEncoder(location, options)
    if "BlipForQuestionAnswering" in (config.architectures or ()):
        return Blip(location, options)
    if type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        return ChatModel(location, options)
    raise InputError(
        f"hf:{location} is a {config.model_type} model, which does not answer questions about "
        "pictures. Pass an image-text-to-text model, SigLIP, CLIP, or BLIP for question answering."
    )
