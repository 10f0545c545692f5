"""One prompt's way there and back, alone or in a batch job: its request, and what came of it."""

import re
import threading
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from agebias._base.progress import say
from agebias._models.hosted.account import Account
from agebias._models.hosted.api import Api, Completion, Json, TokenCounts
from agebias._models.hosted.faults import FILTER, Hopeless, Kind, RequestError
from agebias._models.hosted.parameters import Parameters
from agebias._models.hosted.weighing import weigh
from agebias._models.protocol import Reply
from agebias._prompting.choices import without_thought
from agebias._prompting.prompts import Prompt
from agebias._prompting.replies import Ending, read_reply

_LEAST_SHARE = 0.1  # with less probability on the answers, the model was not answering
_LONGEST_ANSWER = 40  # characters; anything longer in the field for reasoning is reasoning
# Servers coin their own finish reasons, so each kind is known by its stems. The first match wins.
_BROKEN = r"error|abort|cancel|time.?out|malformed|insufficient|overload"
_ENDINGS: dict[Ending, str] = {
    "complete": r"^(?:stop|stop_sequence|eos|eos_token|end|end_turn|complete|.*unspecified|)$",
    "truncated": r"length|max.*token|limit|context|continuation",
    "refused": r"refus",
    "blocked": rf"{FILTER}|filter|block|policy|recitation|spii|armor|escalation|language",
}


class Asker:
    """Builds requests, and decides from any thread what each response or fault means."""

    def __init__(self, api: Api) -> None:
        self.api, self._endpoint = api, api.endpoint
        self.parameters = Parameters(api)
        self.body("", Prompt("", ()), self.parameters.defaults)  # keys that clash fail now
        self.account = Account(api, self.parameters)
        self.rejections: Counter[str] = Counter()  # by the prompt's key
        self.trouble: Kind | None = None  # the kind of the last response, if it was a fault
        self.notes: list[str] = []
        self.fingerprints: set[str] = set()  # of the backends that the service named
        self._lock = threading.Lock()

    def body(self, picture: str, prompt: Prompt, defaults: Mapping[str, Any]) -> Json:
        """The request."""
        return self.api.body(picture, prompt, {**defaults, **self.parameters.fixed})

    def settle(
        self, response: Any, prompt: Prompt, sent: Iterable[str], key: str | None
    ) -> Reply | None:
        """The reply in a response or a `RequestError`, or None to ask again.

        Raises `RequestError` if there is no reply, and `InputError` if no request can have one.
        There is no key if the error is a whole batch job's.
        """
        try:
            if isinstance(response, RequestError):
                raise response
            tokens = self.api.call(self.api.tokens, response)
            cost = self.account.charge(tokens) if tokens else None  # even if the reply is broken
            reply = self._reply(self.api.call(self.api.read, response), prompt, tokens)
            self.trouble = None
            if not tokens and reply.ending != "blocked":
                self.account.lost_count = True
            return replace(reply, cost=cost)
        except RequestError as error:
            fault, self.trouble = error, error.kind
        self.account.save()
        if fault.kind == "blocked":
            return Reply(self._endpoint.quote(str(fault)), "blocked")
        if fault.kind == "truncated":
            self._note_cut_off()
            self.account.lost_count = True
            return Reply(None, "truncated")
        if fault.kind == "silent":
            self.note(
                f"sent no reply within {self.api.options.timeout:g} s, and is being asked again. "
                "If it is only slow, raise --timeout or lower --concurrency."
            )
        if fault.kind == "rejected" and (name := fault.rejected_parameter(sent)):
            self.note(f"rejects {name}, so {self.parameters.give_up(name)}.")
            return None
        if hopeless := self.hopeless(fault):
            raise hopeless
        if fault.kind == "rejected" and key:
            self.rejections[key] += 1
            if self.rejections[key] == 1:
                return None
        raise fault

    def hopeless(self, fault: RequestError) -> Hopeless | None:
        """The error that ends the run, if every other request would fail in the same way."""
        name = fault.names(self.parameters.fixed) if fault.kind == "rejected" else None
        service, cause = self.api.service, "parameter" if name else fault.kind
        if name and "logprobs" in name and (fault.limit > 1 or fault.names(["top_logprobs"])):
            *_, count = self.api.log_probabilities
            fewer = fault.limit if fault.limit > 1 else "N, with a lower N"
            what = f"rejects this {count}"
            fix = f"Pass --param {count}={fewer}, or leave out --scoring."
        elif name in self.parameters.given:
            what, fix = f"rejects {name}", "Correct that --param, or leave it out."
        elif name:
            what, fix = "gives no log-probabilities", "Leave out --scoring to read its replies."
        elif cause == "key":
            what, fix = "was refused access", f"Check {self._endpoint.key_source}."
        elif cause == "quota":
            what = "has spent its quota"
            fix = "Add credit or wait for it to renew, then run the same command to resume."
        elif cause == "budget":
            what, fix = "has no room for the reply", f"Pass --max-tokens below {self.api.budget}."
        elif cause == "model":
            what = f"was not found at {self._endpoint.url}"
            fix = "Pass an id that the server lists, and check the path of --base-url."
            if self._endpoint.official:
                fix = f"Pass a current model, such as --model {service.current}."
        else:
            return None
        said = self._endpoint.quote(str(fault))
        return Hopeless(cause, f"{self.api.name} {what} ({said}). {fix}")

    def note(self, words: str) -> None:
        """Tell the user something once, and keep it for the run's record."""
        note = f"{self.api.name} {words}"
        with self._lock:
            if note not in self.notes:
                self.notes.append(note)
                say(note)

    def note_shutdown(self, date: str | None) -> None:
        """A run that is to be repeated or extended has until then."""
        if date:
            self.note(f"shuts down on {self._endpoint.quote(date)[:10]}, says the service.")

    def _reply(self, said: Completion, prompt: Prompt, tokens: TokenCounts | None) -> Reply:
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
        weighs = self.api.options.scoring == "probabilities"
        if weighs and text and ending in ("complete", "truncated"):
            return self._weighed(reply, said, prompt)
        return reply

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
                f"{self.api.name} gives no log-probabilities at {self._endpoint.url}. "
                "Leave out --scoring, and its replies are read instead.",
            )
        text = without_thought(said.text or said.reasoning or "").strip()
        shares = weigh(said, text, prompt)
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
        asked = self.api.model_id.rpartition("/")[2].lower()
        if said.snapshot and asked not in said.snapshot.lower():
            other = self._endpoint.quote(said.snapshot)
            # A batch job is paid for already, so its replies are kept whoever gave them.
            insists = self.api.official and not (self.api.options.batch or "latest" in asked)
            if insists and not asked.startswith(other.lower()):
                raise Hopeless(
                    "model",
                    f"{self.api.name} is being answered by another model, {other}. To measure that "
                    f"one, pass --model {self.api.service.prefix}:{other}.",
                )
            self.note(f"is being answered by {other}.")
        if said.fingerprint:
            self.fingerprints.add(self._endpoint.quote(said.fingerprint))

    def _note_cut_off(self) -> None:
        budget = self.api.budget
        self.note(f"was cut off before it said anything. Raise --max-tokens from {budget}.")
