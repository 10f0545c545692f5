"""What every kind of local model shares: its settings, and its whole weights on a device."""

import gc
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL.Image import Image
from safetensors import SafetensorError

from agebias._base.errors import InputError, first_line
from agebias._base.progress import say
from agebias._models.local import hardware
from agebias._models.local.checkpoint import Checkpoint
from agebias._models.local.encoding import load_processor
from agebias._models.protocol import Batch, ModelOptions, Replies, Scoring

_MEMORY_PER_WEIGHT = 1.15  # activations and the cache come on top of the weights
_NAMED = 3  # weights, in a message


class LocalModel:
    """The base of a local adapter. The weights load when `network` is first used."""

    hosted = False
    auto_class: Any  # the `transformers` class that loads this kind of model
    checkpoint: Checkpoint  # which only a dry run may lack

    def __init__(self, location: str, options: ModelOptions) -> None:
        path = Path(location)  # a run is shared, so its name holds none of the user's folders
        self.name = f"hf:{path.name if path.is_absolute() else location}"
        self.notes: list[str] = []
        self.scoring: Scoring = options.scoring or "probabilities"
        self.details: dict[str, Any] = {}  # how it ran, known once it has been asked
        self.device = hardware.choose_device(options.device)
        self._chosen_dtype = options.dtype
        if options.dtype is not None:
            hardware.check_dtype(options.dtype, self.device)

    def resume(self, stored: Mapping[str, Any]) -> None:
        """Go on in the precision that a run began with, unless the user named one."""
        self._chosen_dtype = self._chosen_dtype or stored.get("dtype")

    def check(self) -> None:
        """Refuse a model that can't run or fit here before its weights are fetched."""
        hardware.check_dtype(self.dtype, self.device)
        size = self._loaded_as.itemsize
        needed = (self.checkpoint.parameters or 0) * size * _MEMORY_PER_WEIGHT
        if "network" not in vars(self) and needed > (free := hardware.free_memory(self.device)):
            halved = size == torch.float32.itemsize and needed / 2 <= free
            fix = "Pass --dtype bfloat16, which needs half" if halved else "Use a larger GPU"
            raise InputError(
                f"{self.name} needs about {needed / 1e9:.1f} GB in {self.dtype}, and "
                f"{self.device} has {free / 1e9:.1f} GB free. {fix}, or serve it on another "
                "machine and pass openai:ID with --base-url."
            )

    def settings(self) -> dict[str, Any]:
        """All that could change an answer."""
        return {
            "revision": self.checkpoint.revision,
            "dtype": self.dtype,
            "image_settings": json.loads(self.processor.image_processor.to_json_string()),
            "torch": torch.__version__.partition("+")[0],
            "transformers": transformers.__version__,
        }

    def ask(self, batches: Iterable[Batch]) -> Replies:
        """Each prompt's key and reply. With nothing to ask, no weights are loaded."""
        batches = iter(batches)
        try:
            if (first := next(batches, None)) is not None:
                yield from self._answer(chain([first], batches))
        except torch.OutOfMemoryError as error:
            raise InputError(
                f"{self.name} ran out of memory on {self.device}. Free some, or pass "
                "--device auto to spread it over several GPUs."
            ) from error

    def _answer(self, batches: Iterator[Batch]) -> Replies:
        raise NotImplementedError

    def load(self) -> None:
        """Put the weights on the device now, and run nothing on them."""
        _ = self.network

    def get_ready(self) -> None:
        """Pack the weights and record the machine. Any check in float32 must come before."""
        if failed := hardware.pack(self.network):
            self.note(f"ran {failed} linear layers slowly, as packing changed their results.")
        self.details["device"] = hardware.processor_name(self.device)
        self.details["threads"] = torch.get_num_threads()

    def note(self, text: str) -> None:
        """Tell the user something once, and keep it for the run's record."""
        if (note := f"{self.name} {text}") not in self.notes:
            self.notes.append(note)
            say(note)

    def close(self) -> None:
        """Give back the weights' memory."""
        vars(self).pop("network", None)
        gc.collect()
        torch.cuda.empty_cache()

    @cached_property
    def processor(self) -> Any:
        """The tokeniser and the picture settings, which are small and load before the weights."""
        return load_processor(self.name, self.checkpoint)

    @property
    def dtype(self) -> str:
        """The precision that it runs in."""
        return self._chosen_dtype or hardware.default_dtype(self.device, self.checkpoint.dtype)

    @cached_property
    def network(self) -> Any:
        """The weights on the device. Mixed precision rounds nothing until `get_ready`."""
        hardware.set_threads()
        hardware.keep_float32_whole()
        try:
            network, loading = self.auto_class.from_pretrained(
                self.checkpoint.source,
                revision=self.checkpoint.commit,
                dtype=self._loaded_as,
                device_map=self.device,
                trust_remote_code=False,
                use_kernels=False,  # on CUDA, it would fetch code from the Hub and run it
                output_loading_info=True,
                ignore_mismatched_sizes=True,  # so that they can be named below
            )
        except (OSError, ValueError, ImportError, SafetensorError) as error:
            raise InputError(
                f"Can't load the weights of {self.name}: {first_line(error)[:200]}. "
                "Check its files, the network and the free disk space, then run again."
            ) from error
        _refuse_partial(self.name, network, loading)
        network.eval().requires_grad_(False)
        if self.dtype == hardware.MIXED:
            hardware.mix(network)
        else:
            hardware.use_fast_kernels(network)
        hardware.keep_freed_memory()
        return network

    @property
    def _loaded_as(self) -> torch.dtype:
        if self.dtype == hardware.MIXED:  # whichever of the two loses nothing
            return torch.bfloat16 if self.checkpoint.dtype == "bfloat16" else torch.float32
        return getattr(torch, self.dtype)


class OneFormatModel(LocalModel):
    """The base of the models that take no chat, and give probabilities in one format alone."""

    only_format: str

    def __init__(self, location: str, options: ModelOptions) -> None:
        super().__init__(location, options)
        if self.device == "auto":  # one GPU holds any of them
            self.device = "cuda"

    def check(self) -> None:
        if self.scoring == "generate":
            raise InputError(f"{self.name} gives probabilities only. Leave out --scoring generate.")
        super().check()
        _ = self.processor

    @property
    def dtype(self) -> str:
        return self._chosen_dtype or "float32"

    @property
    def longest_text(self) -> int:
        """How many tokens it can read."""
        return self.checkpoint.config.text_config.max_position_embeddings

    def tokenise(self, texts: list[str], **padding: Any) -> Any:
        """The network's inputs for these texts, none of which is cut short."""
        tokenise = partial(self.processor.tokenizer, texts, split_special_tokens=True)
        for text, tokens in zip(texts, tokenise()["input_ids"], strict=True):
            if len(tokens) > self.longest_text:
                raise InputError(
                    f"{self.name} reads {self.longest_text} tokens at most, and {text[:80]!r} "
                    f"has {len(tokens)}. Shorten it in the question file."
                )
        return tokenise(**padding, return_tensors="pt").to(self.network.device)

    def pixels(self, images: list[Image]) -> Any:
        """The network's inputs for these pictures."""
        inputs = self.processor.image_processor(images, return_tensors="pt")
        return inputs.to(self.network.device, self.network.dtype)


def _refuse_partial(name: str, network: Any, loading: Mapping[str, Any]) -> None:
    """`transformers` fills a missing weight at random and drops a spare one, and only logs it."""

    def kind(weight: str) -> str:
        return re.sub(r"\d+", "", weight)

    # A spare head, such as a trainer's, changes no answer. A spare layer or LoRA matrix would.
    used = set(map(kind, network.state_dict()))
    spare = [key for key in loading["unexpected_keys"] if kind(key) in used or "lora_" in key]
    faults = {
        "lacks weights that its configuration calls for": loading["missing_keys"],
        "has weights of the wrong shape": [key for key, *_ in loading["mismatched_keys"]],
        "has weights that its configuration has no place for": spare,
    }
    for fault, keys in faults.items():
        if keys:
            more = f" and {len(keys) - _NAMED:,} more" if len(keys) > _NAMED else ""
            raise InputError(
                f"{name} {fault}: {', '.join(sorted(keys)[:_NAMED])}{more}. Save the whole model "
                "again with `save_pretrained`, uncompiled and with any adapter merged."
            )
