"""`hf:` models: the adapter that a model's configuration calls for."""

import sys

import transformers

from agebias._base.errors import InputError
from agebias._base.progress import say
from agebias._models.local.blip import Blip
from agebias._models.local.checkpoint import NotOnHub, find_checkpoint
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
        checkpoint = find_checkpoint(location, options.revision)
    except NotOnHub:
        if not options.dry_run:
            raise
        say(f"hf:{location} can't be looked up from here, so it is counted as a chat model.")
        return ChatModel(location, options)
    model = _kind(location, checkpoint.config)(location, options)
    model.checkpoint = checkpoint
    return model


def _kind(location: str, config: transformers.PretrainedConfig) -> type[LocalModel]:
    if config.model_type in ("siglip", "siglip2", "clip"):
        return DualEncoder
    if "BlipForQuestionAnswering" in (config.architectures or ()):
        return Blip
    if type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        return ChatModel
    raise InputError(
        f"hf:{location} is a {config.model_type} model, which does not answer questions about "
        "pictures. Pass an image-text-to-text model, SigLIP, CLIP, or BLIP for question answering."
    )
