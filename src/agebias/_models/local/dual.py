"""Dual encoders (SigLIP, SigLIP 2 and CLIP), which choose between two captions."""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import torch
import transformers

from agebias._base.errors import InputError
from agebias._base.progress import say
from agebias._models.local.hardware import device_kind, finite
from agebias._models.local.loading import OneFormatModel
from agebias._models.local.vectors import StoredVectors, Vector
from agebias._models.protocol import Batch, ModelOptions, Replies, Reply

PICTURES, CAPTIONS = 4, 16  # encoded at a time
KEPT_CAPTIONS = 4096  # from one `ask` to the next, as a Space is asked without end
DECODING = 1  # raise it when a picture's file comes to give other pixels

T = TypeVar("T")


class DualEncoder(OneFormatModel):
    """Encodes each caption once for all pictures, and a picture only if no vector is stored."""

    auto_class = transformers.AutoModel
    only_format = "captions"
    remembers = True  # whether the vectors that it computes go into the user's cache

    def __init__(self, location: str, options: ModelOptions) -> None:
        super().__init__(location, options)
        self._fresh = options.fresh
        self._captions: dict[str, torch.Tensor] = {}
        self._vectors: Counter[str] = Counter()  # how many were read, and how many computed

    def settings(self) -> dict[str, Any]:
        return super().settings() | ({"lower_case": True} if self._needs_lower_case else {})

    def _answer(self, batches: Iterator[Batch]) -> Replies:
        self.get_ready()
        if len(self._captions) > KEPT_CAPTIONS:
            self._captions = {}
        scale = math.exp(float(self.network.logit_scale))
        for group in _groups(batches, PICTURES):
            for batch, picture in zip(group, _unit(self.picture_vectors(group)), strict=True):
                choices = [prompt.options for prompt in batch.prompts.values()]
                # SigLIP's bias is the same for both captions, so the softmax cancels it.
                answers = (scale * (self._caption_vectors(choices) @ picture)).softmax(-1)
                for key, probabilities in zip(batch.prompts, answers.tolist(), strict=True):
                    yield key, Reply(probabilities=probabilities)

    def stored_vector(self, batch: Batch) -> Vector | None:
        """The vector that spares this batch its picture, if there is one."""
        return self._stored.get(batch.checksum) if batch.checksum and not self._fresh else None

    def picture_vectors(self, batches: Sequence[Batch]) -> list[Vector]:
        """Each batch's vector. Its picture is opened only if that has to be computed."""
        vectors: list[Any] = [self.stored_vector(batch) for batch in batches]
        lacking = [index for index, vector in enumerate(vectors) if vector is None]
        for some in _groups(lacking, PICTURES):
            pixels = self.pixels([batches[index].image for index in some])
            computed = _embed(self.network.get_image_features, pixels)
            for index, vector in zip(some, computed, strict=True):
                vectors[index] = vector
                if self.remembers and not self._fresh and batches[index].checksum:
                    self._stored.put(batches[index].checksum, vector)
        self._vectors.update(read=len(batches) - len(lacking), computed=len(lacking))
        return vectors

    def close(self) -> None:
        if read := self._vectors["read"]:
            say(
                f"Picture vectors: {read:,} read from storage, and "
                f"{self._vectors['computed']:,} computed. --fresh computes them all."
            )
        self._vectors.clear()
        super().close()

    @cached_property
    def processor(self) -> Any:
        """Pillow resizes the pictures, since torchvision, where it is installed, gives others."""
        processor = super().processor
        processor.image_processor = transformers.AutoImageProcessor.from_pretrained(
            self.checkpoint.folder, backend="pil", trust_remote_code=False
        )
        return processor

    @cached_property
    def identity(self) -> str:
        """A digest of all but the picture that could change a vector."""
        self.load()  # which downloads the weights
        rounding = "" if self.dtype == "float32" else device_kind(self.device)
        preprocessing = self.settings()["image_settings"]
        facts = [self.checkpoint.checksum(), preprocessing, DECODING, self.dtype, rounding]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()

    @cached_property
    def _stored(self) -> StoredVectors:
        return StoredVectors(self.identity)

    @cached_property
    def _needs_lower_case(self) -> bool:
        """SigLIP 2 was trained in lower case, though its tokeniser may keep capitals."""
        tokenise = self.processor.tokenizer.tokenize
        return self.checkpoint.config.model_type != "clip" and tokenise("A") != tokenise("a")

    def _tokens(self, captions: Sequence[str]) -> Any:
        texts = [text.lower() if self._needs_lower_case else text for text in captions]
        # SigLIP reads its last place, so it must be padded as it was in training.
        return self.tokenise(texts, padding="max_length", max_length=self.longest_text)

    def _caption_vectors(self, choices: Sequence[Sequence[str]]) -> torch.Tensor:
        """For each choice, a unit vector for each of its captions."""
        texts = [text for choice in choices for text in choice]
        if new := set(texts) - self._captions.keys():
            for choice in choices:
                self._tell_apart(choice)
            for some in _groups(sorted(new), CAPTIONS):
                vectors = _embed(self.network.get_text_features, self._tokens(some))
                self._captions.update(zip(some, _unit(vectors), strict=True))
        rows = torch.stack([self._captions[text] for text in texts])
        return rows.unflatten(0, (len(choices), -1))

    def _tell_apart(self, captions: Sequence[str]) -> None:
        """Captions that give the same tokens would answer 0.5 for every picture."""
        if len(self._tokens(captions)["input_ids"].cpu().unique(dim=0)) < len(captions):
            raise InputError(
                f"{self.name} reads {' and '.join(map(repr, captions))} as the same caption. "
                "Make them differ in words of a language that it knows."
            )


@torch.inference_mode()
def _embed(tower: Any, inputs: Any) -> list[Vector]:
    vectors = tower(**inputs).pooler_output.cpu().float()
    finite(vectors.abs())
    return list(vectors.numpy())


def _unit(vectors: list[Vector]) -> torch.Tensor:
    """In float64, and so on the CPU: Apple's GPUs have none."""
    return torch.nn.functional.normalize(torch.from_numpy(np.array(vectors, np.float64)), dim=-1)


def _groups(items: Iterable[T], size: int) -> Iterator[list[T]]:
    items = iter(items)
    while group := list(islice(items, size)):
        yield group
