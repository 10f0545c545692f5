"""Chat models: any `transformers` image-text model with a chat template."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import chain
from typing import Any

import transformers

from agebias._base.errors import InputError
from agebias._models.local.encoding import Encoder, Tokenised, in_thought
from agebias._models.local.loading import LocalModel
from agebias._models.local.passes import Passes, Way, fastest_way
from agebias._models.local.weighing import BLANK, CONTEXT, QUESTION, Weigher
from agebias._models.protocol import Batch, ModelOptions, Replies, Reply
from agebias._prompting.prompts import Prompt

_MAX_TOKENS = 32
# They branch at several depths, and differ in length.
_SAMPLE = (QUESTION, f"{CONTEXT} Was it cheap?", f"{CONTEXT} {QUESTION}", "Is there a hat?", "Why?")


class ChatModel(LocalModel):
    """Reads option probabilities in forward passes, or generates replies."""

    auto_class = transformers.AutoModelForImageTextToText

    def __init__(self, location: str, options: ModelOptions) -> None:
        super().__init__(location, options)
        self.way: Way | None = None  # chosen on the first picture
        self._max_tokens = options.max_tokens or _MAX_TOKENS

    def check(self) -> None:
        super().check()
        reply_start = self.encoder.chat(Prompt(QUESTION, ())).rpartition(QUESTION)[2]
        if self.scoring == "probabilities" and in_thought(reply_start):
            raise InputError(
                f"{self.name} always thinks before it answers, so its next token is no answer. "
                "Use its Instruct version, or pass --scoring generate --max-tokens 2000."
            )

    def settings(self) -> dict[str, Any]:
        chats = {self.encoder.chat(Prompt(QUESTION, ()), thinking=on) for on in (False, True)}
        return {
            **super().settings(),  # after the encoder has set the picture to one tile
            "max_tokens": self._max_tokens if self.scoring == "generate" else None,
            **({"thinking": False} if len(chats) > 1 else {}),
        }

    def _answer(self, batches: Iterator[Batch]) -> Replies:
        first = next(batches)
        self.way = self.way or self._choose_way(first)
        answer = self._write if self.scoring == "generate" else self._weigh
        for keys, encoded in self._encoded_ahead(chain([first], batches)):
            yield from zip(keys, answer(encoded), strict=True)

    def close(self) -> None:
        self.way = None
        vars(self).pop("passes", None)
        vars(self).pop("weigher", None)
        super().close()

    @cached_property
    def encoder(self) -> Encoder:
        """The processor with its chat template."""
        return Encoder(self.name, self.processor)

    @cached_property
    def passes(self) -> Passes:
        """The loaded network."""
        return Passes(self.network, self.encoder)

    @cached_property
    def weigher(self) -> Weigher:
        """The reader of probabilities, once a way has been chosen."""
        assert self.way
        return Weigher(self.encoder, self.way, lambda encoded: next(self._generate(encoded, 8)))

    def _choose_way(self, batch: Batch) -> Way:
        longest = max((prompt.text for prompt in batch.prompts.values()), key=len, default=QUESTION)
        sample = self.encoder.encode(BLANK, [Prompt(text, ()) for text in (*_SAMPLE, longest)])
        choice = fastest_way(self.passes, sample, generating=self.scoring == "generate")
        self.get_ready()
        if choice.reasons:
            self.note(f"ran on a slower path, {choice.name}: {'; '.join(choice.reasons)}.")
        if not choice.exact:
            self.note(f"can't run in float32, so its {choice.name} had only a rough check.")
        if (tiles := self.encoder.tiles(batch.image)) > 1:
            self.note(f"sees a portrait as {tiles} tiles, as its processor makes them.")
        self.details["path"] = choice.name
        return choice.way

    def _encoded_ahead(self, batches: Iterable[Batch]) -> Iterator[tuple[list[str], Tokenised]]:
        """Decode and tokenise the next picture while the network works on this one."""
        jobs = (
            (list(prompts), self.encoder.encode(batch.image, list(prompts.values())))
            for batch in batches
            for prompts in _by_system(batch)
        )
        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(next, jobs, None)
            while (job := coming.result()) is not None:
                coming = pool.submit(next, jobs, None)
                yield job

    def _generate(self, encoded: Tokenised, limit: int) -> Iterator[list[int]]:
        return self.passes.generate(encoded, limit, cached=self.way != self.passes.plain)

    def _write(self, encoded: Tokenised) -> Iterator[Reply]:
        replies = self._generate(encoded, self._max_tokens)
        for prompt, reply in zip(encoded.tokens, replies, strict=True):
            yield Reply(
                text=self.encoder.tokenizer.decode(reply, skip_special_tokens=True),
                ending="complete" if reply[-1] in self.passes.end_tokens else "truncated",
                input_tokens=len(prompt),
                output_tokens=len(reply),
            )

    def _weigh(self, encoded: Tokenised) -> Iterator[Reply]:
        shares = self.weigher.weigh(encoded)
        for (_, spellings), lead_in in self.weigher.lead_ins.items():
            name = "lead_in_before_words" if spellings else "lead_in"
            self.details[name] = self.encoder.tokenizer.decode(lead_in)
        for share in shares:
            yield Reply(
                probabilities=(share / share.sum()).tolist(), letter_mass=float(share.sum())
            )


def _by_system(batch: Batch) -> Iterable[dict[str, Prompt]]:
    """A system prompt comes before the picture, so each one has a prefix of its own."""
    groups: dict[str, dict[str, Prompt]] = {}
    for key, prompt in batch.prompts.items():
        groups.setdefault(prompt.system, {})[key] = prompt
    return groups.values()
