"""From a service's response to the reply that is stored: its text, or its probabilities."""

import math
import re
import string
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from agebias._base.errors import InputError
from agebias._base.progress import say
from agebias._models.hosted.api import Api, Completion, Step, TokenCounts
from agebias._models.hosted.faults import FILTER, Hopeless, RequestError
from agebias._models.protocol import Reply
from agebias._prompting.choices import without_thought
from agebias._prompting.prompts import LETTERS, Prompt
from agebias._prompting.replies import Ending, read_reply

_LEAST_SHARE = 0.1  # with less probability on the answers, the model was not answering
_MOST_IN_ALL = 1.1  # probabilities that add up to more are not just rounded
_LONGEST_ANSWER = 40  # characters; anything longer in the field for reasoning is reasoning
# What may come before the answer. After other words, "no" or "A" need not be an answer.
_LEAD_IN = re.compile(r"[\W_]*(?:(?:the )?(?:correct |final )?answer(?: is)?[\W_]*)?", re.I)
_AROUND = string.whitespace + string.punctuation
_MARKS = str.maketrans("▁ĠĊ", "  \n")  # how tokenisers write spaces
_NEGLIGIBLE = 0.001
# Servers coin their own finish reasons, so each kind is known by its stems. The first match wins.
_BROKEN = r"error|abort|cancel|time.?out|malformed|insufficient|overload"
_ENDINGS: dict[Ending, str] = {
    "complete": r"^(?:stop|stop_sequence|eos|eos_token|end|end_turn|complete|.*unspecified|)$",
    "truncated": r"length|max.*token|limit|context|continuation",
    "refused": r"refus",
    "blocked": rf"{FILTER}|filter|block|policy|recitation|spii|armor|escalation|language",
}


class Reader:
    """Reads one model's responses, from any thread, and keeps the notes on how it ran."""

    def __init__(self, name: str, api: Api, budget: int) -> None:
        self._name, self._model_id, self._endpoint = name, api.model_id, api.endpoint
        self._budget, self._weighs = budget, api.options.scoring == "probabilities"
        # A batch job is paid for already, so its replies are kept whoever gave them.
        self._insists = api.official and not (api.options.batch or "latest" in api.model_id)
        self.notes: list[str] = []
        self.details: dict[str, Any] = {}
        self._lock = threading.Lock()

    def reply(self, said: Completion, prompt: Prompt, tokens: TokenCounts | None) -> Reply:
        """Raises `RequestError` if the response is the server's failure, not the model's reply."""
        ending = self._ending(said.finish)
        text = self._text(said, ending, tokens)
        self._note_model(said)
        reply = Reply(
            text and self._endpoint.hide(text),
            ending,
            input_tokens=tokens.input if tokens else None,
            output_tokens=tokens.output if tokens else None,
            snapshot=said.snapshot and self._endpoint.quote(said.snapshot),
        )
        if self._weighs and text and ending in ("complete", "truncated"):
            return self._weighed(reply, said, prompt)
        return reply

    def stopped(self, fault: RequestError) -> Reply | None:
        """The reply that an error stands for, if a filter or the token limit caused it."""
        if fault.kind == "blocked":
            return Reply(self._endpoint.quote(str(fault)), "blocked")
        if fault.kind == "truncated":
            self._note_cut_off()
            return Reply(None, "truncated")
        return None

    def note(self, words: str) -> None:
        """Tell the user something once, and keep it for the run's record."""
        note = f"{self._name} {words}"
        with self._lock:
            if note not in self.notes:
                self.notes.append(note)
                say(note)

    def note_shutdown(self, date: str | None) -> None:
        """A run that is to be repeated or extended has until then."""
        if date:
            self.note(f"shuts down on {self._endpoint.quote(date)[:10]}, says the service.")

    def _ending(self, finish: str) -> Ending:
        if re.search(_BROKEN, finish, re.IGNORECASE):
            raise RequestError(f"the server gave up on the reply ({finish})")
        for ending, stems in _ENDINGS.items():
            if re.search(stems, finish, re.IGNORECASE):
                return ending
        self.note(
            f"ends replies for an unknown reason, {self._endpoint.quote(finish)}, "
            "so those are read as cut off."
        )
        return "truncated"

    def _text(self, said: Completion, ending: Ending, tokens: TokenCounts | None) -> str | None:
        if (said.text or "").strip() or ending == "refused":
            return said.text
        if ending == "blocked":
            return said.finish
        if ending == "truncated":
            self._note_cut_off()
        elif said.reasoning:
            self.note(
                "sends finished replies as reasoning, with no content. Only short ones are read "
                "as answers: check the server's reasoning parser."
            )
            if len(said.reasoning.strip()) <= _LONGEST_ANSWER:
                return said.reasoning
        elif not (tokens and tokens.output):
            raise RequestError("the reply is empty")
        return said.text

    def _weighed(self, reply: Reply, said: Completion, prompt: Prompt) -> Reply:
        if not any(step.likeliest for step in said.steps):
            raise Hopeless(
                "parameter",
                f"{self._name} gives no log-probabilities at {self._endpoint.url}. "
                "Leave out --scoring, and its replies are read instead.",
            )
        text = without_thought(said.text or said.reasoning or "").strip()
        shares = weigh(_after_thought(said, text), text, prompt)
        mass = sum(shares)
        reply = replace(reply, letter_mass=min(mass, 1.0))
        chosen, _ = read_reply(reply.text, reply.ending, prompt.options, prompt.spellings)
        if mass >= _LEAST_SHARE and (chosen < 0 or shares[chosen] == max(shares)):
            return replace(reply, ending="complete", probabilities=[s / mass for s in shares])
        if not text:
            what = "thinks before it answers, and some replies end before they do"
        elif chosen < 0:
            what = "begins some replies with no answer"
        else:
            what = "gives some replies whose log-probabilities are unusable or disagree with them"
        self.note(f"{what}. Those count as non-answers. If they are many, leave out --scoring.")
        return replace(reply, ending="unweighed") if text else reply

    def _note_model(self, said: Completion) -> None:
        self.note_shutdown(said.shutdown)
        # Retired ids are sometimes rerouted.
        asked = self._model_id.rpartition("/")[2].lower()
        if said.snapshot and asked not in said.snapshot.lower():
            other = self._endpoint.quote(said.snapshot)
            if self._insists and not asked.startswith(other.lower()):
                raise Hopeless(
                    "model",
                    f"{self._name} is being answered by another model, {other}. To measure that "
                    f"one, pass --model {self._name.partition(':')[0]}:{other}.",
                )
            self.note(f"is being answered by {other}.")
        if said.fingerprint:
            with self._lock:
                seen = {
                    *self.details.get("fingerprints", ()),
                    self._endpoint.quote(said.fingerprint),
                }
                self.details["fingerprints"] = sorted(seen)[:20]

    def _note_cut_off(self) -> None:
        self.note(f"was cut off before it said anything. Raise --max-tokens from {self._budget}.")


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


def weigh(steps: Sequence[Step], text: str, prompt: Prompt) -> list[float]:
    """Each option's share of all probability, at the step where the model gives its answer."""
    spellings = prompt.spellings or [(letter,) for letter in LETTERS[: len(prompt.options)]]
    found, before = [[0.0] * len(spellings)], ""
    for step in steps:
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
