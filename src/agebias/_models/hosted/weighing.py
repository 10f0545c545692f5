"""From the log-probabilities that a server lists to each option's share."""

import math
import re
import string
from collections.abc import Sequence

from agebias._base.errors import InputError
from agebias._models.hosted.api import Completion, Step
from agebias._prompting.choices import without_thought
from agebias._prompting.prompts import LETTERS, Prompt

_MOST_IN_ALL = 1.1  # probabilities that add up to more are not just rounded
# What may come before the answer. After other words, "no" or "A" need not be an answer.
_LEAD_IN = re.compile(r"[\W_]*(?:(?:the )?(?:correct |final )?answer(?: is)?[\W_]*)?", re.I)
_AROUND = string.whitespace + string.punctuation
_MARKS = str.maketrans("▁ĠĊ", "  \n")  # how tokenisers write spaces
_NEGLIGIBLE = 0.001


def _after_thought(said: Completion, text: str) -> Sequence[Step]:
    """The steps that wrote the text. Those of a thought come first, even if it is sent apart."""
    tail = ""
    for place in reversed(range(len(said.steps))):
        tail = said.steps[place].written[0].translate(_MARKS) + tail
        if text and tail.lstrip().startswith(text):
            return said.steps[place:]
    return () if said.reasoning or without_thought(tail) != tail else said.steps


def _listed(step: Step) -> list[tuple[str, float]]:
    """Each token's probability, the written one's included. None, if they can't be true."""
    (written, own), *listed = (
        (token.translate(_MARKS), 0.0 if math.isnan(log) else math.exp(min(log, 0)))
        for token, log in (step.written, *step.likeliest)
    )
    if not any(token.strip() == written.strip() and p > 0.99 * own for token, p in listed):
        listed = [*listed, (written, own)] if own else []
    return listed if sum(p for _, p in listed) < _MOST_IN_ALL else []


def weigh(said: Completion, text: str, prompt: Prompt) -> list[float]:
    """Each option's share of all probability, at the step where the model gives its answer."""
    spellings = prompt.spellings or [(letter,) for letter in LETTERS[: len(prompt.options)]]
    found, before = [[0.0] * len(spellings)], ""
    for step in _after_thought(said, text):
        written = step.written[0].translate(_MARKS)
        listed = [(_bare(token, prompt), p) for token, p in _listed(step)]
        shares = [
            sum(p for token, p in listed if token in {_bare(word, prompt) for word in option})
            for option in spellings
        ]
        if prompt.spellings:
            _check_whole(prompt, listed, shares, written, text[len(before) :])
        if sum(shares) > 0.5:
            return shares
        found.append(shares)
        before += written
        if not _LEAD_IN.fullmatch(before) and not re.fullmatch(r"\W*the(?: \w+)?", before, re.I):
            break
    return max(found, key=sum)


def check_words(prompt: Prompt) -> None:
    """Refuse, before anything is paid for, an answer that no tokeniser keeps in one piece."""
    for word in (word for option in prompt.spellings for word in option):
        if len(word.split()) > 1:
            raise _several_tokens(word)


def _check_whole(
    prompt: Prompt,
    listed: Sequence[tuple[str, float]],
    shares: Sequence[float],
    written: str,
    rest: str,
) -> None:
    """The tokeniser is the server's secret, but a word that it splits shows by its first piece."""
    answers = {_bare(word, prompt) for option in prompt.spellings for word in option}
    first_word = _bare(next(iter(rest.split()), ""), prompt)
    written = _bare(written, prompt)
    for option, share in zip(prompt.spellings, shares, strict=True):
        for word in option:
            whole = _bare(word, prompt)
            pieces = sum(p for t, p in listed if t not in answers and t and whole.startswith(t))
            # A piece of a character is no prefix of the text, so the reply is looked at too.
            in_pieces = first_word == whole != written and written.strip(_AROUND)
            if in_pieces or pieces > max(share, _NEGLIGIBLE):
                raise _several_tokens(word)


def _bare(token: str, prompt: Prompt) -> str:
    """Without spaces and markup. A letter keeps its case, since "a" is an article."""
    token = token.strip(_AROUND) or token.strip()
    return token.casefold() if prompt.spellings else token


def _several_tokens(word: str) -> InputError:
    return InputError(
        f"The answer {word!r} is several tokens for this model, and a server gives the "
        "probabilities of one. Choose a shorter word in the format, or pass --scoring generate."
    )
