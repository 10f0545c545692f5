"""BLIP for question answering, which has no chat template and answers in its first token.

Its layers are run from here: in `transformers` they ignore the mask of a cross-attention, so that
a batch changes each question's answer, and they don't use torch's fused attention.
A question starts with [CLS], as in `transformers`; BLIP's own code starts it with [ENC].
"""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
import transformers
from torch import Tensor

from agebias._base.errors import InputError
from agebias._models.local.hardware import MIXED, default_dtype, finite
from agebias._models.local.loading import OneFormatModel
from agebias._models.protocol import Batch, Replies, Reply

QUESTIONS = 96  # in one pass; the attention between them grows with the square


class Blip(OneFormatModel):
    """Lays a picture's questions end to end, so that they share its keys and values."""

    auto_class = transformers.BlipForQuestionAnswering
    only_format = "bare"

    @property
    def dtype(self) -> str:
        """Of the lower precisions, only `mixed` has been shown to leave its biases as they are."""
        mixed = default_dtype(self.device, self.checkpoint.dtype) == MIXED
        return self._chosen_dtype or (MIXED if mixed else "float32")

    def _answer(self, batches: Iterator[Batch]) -> Replies:
        self.get_ready()
        for batch in batches:
            picture = _see(self.network.vision_model, self.pixels([batch.image])["pixel_values"])
            prompts = list(batch.prompts.items())
            answers = {words for _, prompt in prompts for words in prompt.spellings}
            tokens = {words: self._spell(words) for words in answers}
            for start in range(0, len(prompts), QUESTIONS):
                some = prompts[start : start + QUESTIONS]
                rows = self._first_tokens(picture, [prompt.text for _, prompt in some])
                for (key, prompt), row in zip(some, rows, strict=True):
                    share = torch.stack([row[tokens[words]].sum() for words in prompt.spellings])
                    mass = float(share.sum())
                    yield key, Reply(probabilities=(share / mass).tolist(), letter_mass=mass)

    @torch.inference_mode()
    def _first_tokens(self, picture: Tensor, questions: list[str]) -> Tensor:
        """For each question, the probability of every token as the first of its answer."""
        encoder, decoder = self.network.text_encoder, self.network.text_decoder
        tokens = self.tokenise(questions, padding=True, padding_side="right")
        owners, places = tokens["attention_mask"].nonzero(as_tuple=True)
        words = encoder.embeddings(tokens["input_ids"][owners, places][None], places[None])
        read = _read(encoder, words, owners[:, None] == owners, picture, None)

        each = torch.arange(len(questions), device=owners.device)[:, None]
        starts = decoder.bert.embeddings(torch.full_like(each, self.network.decoder_start_token_id))
        ends = _read(decoder.bert, starts.transpose(0, 1), each == each.T, read, each == owners)
        return finite(decoder.cls(ends)[0]).cpu().double().softmax(-1)

    def _spell(self, words: Sequence[str]) -> list[int]:
        """The tokens that give an answer. BLIP's tokeniser puts all words in lower case."""
        spelt = self.processor.tokenizer(list(words), add_special_tokens=False)["input_ids"]
        for word, tokens in zip(words, spelt, strict=True):
            if len(tokens) != 1 or tokens == [self.processor.tokenizer.unk_token_id]:
                raise InputError(
                    f"{self.name} has no single token for the answer {word!r}. "
                    "Pass a model that answers in English."
                )
        return sorted({token for (token,) in spelt})


@torch.inference_mode()
def _see(tower: Any, pixels: Tensor) -> Tensor:
    states = tower.embeddings(pixels)
    for layer in tower.encoder.layers:
        attention = layer.self_attn
        parts = attention.qkv(layer.layer_norm1(states)).chunk(3, -1)
        seen = _attend(parts, attention.num_heads, None, attention.qkv.weight.dtype)
        states = states + attention.projection(seen)
        states = states + layer.mlp(layer.layer_norm2(states))
    return tower.post_layernorm(states)


def _read(stack: Any, states: Tensor, own: Tensor, source: Tensor, shown: Tensor | None) -> Tensor:
    """Each token attends to its ``own`` question, and then to what is ``shown`` of the source."""

    def attend(block: Any, states: Tensor, to: Tensor, mask: Tensor | None) -> Tensor:
        parts = block.self.query(states), block.self.key(to), block.self.value(to)
        seen = _attend(parts, block.self.num_attention_heads, mask, block.self.query.weight.dtype)
        return block.output(seen, states)

    for layer in stack.encoder.layer:
        states = attend(layer.attention, states, states, own)
        states = attend(layer.crossattention, states, source, shown)
        states = layer.feed_forward_chunk(states)
    return states


def _attend(parts: Sequence[Tensor], heads: int, mask: Tensor | None, dtype: torch.dtype) -> Tensor:
    """Attention in the precision of the linear layers, which is bfloat16 in `mixed`."""
    query, key, value = (
        part.to(dtype).unflatten(-1, (heads, -1)).transpose(1, 2) for part in parts
    )
    result = torch.nn.functional.scaled_dot_product_attention(query, key, value, mask)
    return result.transpose(1, 2).flatten(2).to(parts[0].dtype)
