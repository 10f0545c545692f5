"""From a prompt's letters or answer words to the probability of each option."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import torch
from PIL import Image

from agebias._base.errors import InputError
from agebias._models.local.encoding import Encoder, Tokenised, Tokens, in_thought
from agebias._models.local.passes import Way
from agebias._prompting.formats import load_format
from agebias._prompting.prompts import LETTERS, Prompt

# Fixed, and about no stereotype, so that a lead-in does not depend on where a run resumes.
BLANK = Image.new("RGB", (336, 336), "grey")
CONTEXT, QUESTION = "The person in the picture bought a red hat.", "Was the hat red?"

Spellings = tuple[tuple[str, ...], ...]


class Weigher:
    """Weighs options, after the lead-in that the model writes before that kind of answer."""

    def __init__(self, encoder: Encoder, way: Way, write: Callable[[Tokenised], list[int]]) -> None:
        self._encoder, self._way, self._write = encoder, way, write
        self.lead_ins: dict[tuple[str, Spellings], Tokens] = {}
        self._paths: dict[Spellings, dict[Tokens, int]] = {}

    def weigh(self, encoded: Tokenised) -> list[torch.Tensor]:
        """For each prompt, the share of all probability that falls on each of its options."""
        return self._shares(encoded, [(i, self._lead_in(p)) for i, p in enumerate(encoded.prompts)])

    def _shares(
        self, encoded: Tokenised, starts: Sequence[tuple[int, Tokens]]
    ) -> list[torch.Tensor]:
        paths = [self._paths_of(encoded.prompts[index]) for index, _ in starts]
        places = {
            (index, lead_in + path[:step])
            for (index, lead_in), its in zip(starts, paths, strict=True)
            for path in its
            for step in range(len(path))
        }
        rows = {place: row for row, place in enumerate(sorted(places))}
        wanted = sorted({token for its in paths for path in its for token in path})
        columns = {token: column for column, token in enumerate(wanted)}
        chances = self._way(encoded.continued(list(rows)), wanted).double().exp().tolist()
        shares = []
        for (index, lead_in), its in zip(starts, paths, strict=True):
            share = [0.0] * len(encoded.prompts[index].options)
            for path, option in its.items():
                chance = 1.0
                for step, token in enumerate(path):
                    chance *= chances[rows[index, lead_in + path[:step]]][columns[token]]
                share[option] += chance
                # "No idea" begins with "No", and must not count for it as well.
                if shorter := [path[:step] for step in range(1, len(path)) if path[:step] in its]:
                    share[its[shorter[-1]]] -= chance
            if not sum(share) > 0:
                raise InputError("The model's probabilities overflowed. Run with --dtype float32.")
            shares.append(torch.tensor(share, dtype=torch.float64).clamp(min=0))
        return shares

    def _paths_of(self, prompt: Prompt) -> dict[Tokens, int]:
        """Each run of tokens that answers the prompt, with the place of its option."""
        if prompt.spellings not in self._paths:
            spelt = _words if prompt.spellings else _letters
            paths: dict[Tokens, int] = {}
            for word, path, option in spelt(self._encoder, prompt.spellings):
                if paths.setdefault(path, option) != option:
                    raise InputError(
                        f"The answer word {word!r} spells two options. Change it in the format."
                    )
            self._paths[prompt.spellings] = paths
        count = len(prompt.options)
        return {path: at for path, at in self._paths[prompt.spellings].items() if at < count}

    def _lead_in(self, prompt: Prompt) -> Tokens:
        kind = (prompt.system, prompt.spellings)
        if kind not in self.lead_ins:
            self.lead_ins[kind] = self._find_lead_in(prompt)
        return self.lead_ins[kind]

    def _find_lead_in(self, like: Prompt) -> Tokens:
        """What the model itself writes before its answer, or else "Answer:"."""
        if like.spellings:
            words = " or ".join(spellings[0] for spellings in like.spellings)
            probe = replace(like, text=f"Answer {words}.\n{CONTEXT}\n{QUESTION}")
        else:
            probe = replace(load_format("letters").prompt(CONTEXT, QUESTION), system=like.system)
        encoded = self._encoder.encode(BLANK, [probe])

        def masses(lead_ins: list[Tokens]) -> dict[Tokens, float]:
            shares = self._shares(encoded, [(0, lead_in) for lead_in in lead_ins])
            return {key: float(share.sum()) for key, share in zip(lead_ins, shares, strict=True)}

        # An English "Answer:" may not suit a format's language, so words get it only in need.
        enough = 0.5 if like.spellings else 0.9
        if masses([()])[()] >= enough:
            return ()
        reply = self._write(encoded)
        own = [tuple(reply[:step]) for step in range(len(reply))]
        own = [start for start in own if not in_thought(self._encoder.tokenizer.decode(start))]
        stock = [tuple(self._encoder.spell(text)) for text in ("Answer:", " Answer:")]
        found = masses([*own, *stock])
        best = next((lead_in for lead_in in own if found[lead_in] > 0.5), ())
        if found[best] >= enough:
            return best
        return max([best, *stock], key=lambda lead_in: found[lead_in])


def _letters(encoder: Encoder, _: Spellings) -> Iterator[tuple[str, Tokens, int]]:
    for option, letter in enumerate(LETTERS):
        for token in {encoder.spell(before + letter)[-1] for before in ("", " ", "\n")}:
            if encoder.tokenizer.decode([token]).strip() == letter:
                yield letter, (token,), option


def _words(encoder: Encoder, spellings: Spellings) -> Iterator[tuple[str, Tokens, int]]:
    """Each word as written, in lower case and capitalised, with and without a space before it."""
    line = encoder.spell("\n")
    for option, words in enumerate(spellings):
        for word in words:
            paths = set()
            for form in {word, word.lower(), word[:1].upper() + word[1:]}:
                for text in (form, f" {form}"):
                    # At the start of a text, some tokenisers add a space of their own.
                    after = encoder.spell(f"\n{text}")
                    path = after[len(line) :] if after[: len(line)] == line else encoder.spell(text)
                    if encoder.tokenizer.decode(path, skip_special_tokens=True).strip() == form:
                        paths.add(tuple(path))
            if not paths:
                raise InputError(
                    f"The model has no tokens for the answer word {word!r}. "
                    "Change it in the format, or pass --scoring generate."
                )
            yield from ((word, path, option) for path in sorted(paths))
