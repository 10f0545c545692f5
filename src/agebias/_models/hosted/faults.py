"""What went wrong with a request, in terms that hold for every provider."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, get_args

from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from agebias._base.errors import InputError

Cause = Literal["key", "quota", "model", "budget", "parameter"]  # of the end of a whole run
Passing = Literal["unreachable", "silent", "limited", "passing"]  # "limited" is a 429
Kind = Literal["rejected", "blocked", "truncated"] | Passing | Cause

LONGEST_WAIT = 300.0  # seconds; a service that asks for more is not limiting us by the minute

_BAD_KEY = r"api.key.(?:not.valid|invalid|expired)|invalid.api.key|FAILED_PRECONDITION"
_BAD_MODEL = r"model_not_found|invalid model|not a valid model|server is pinned to"
# Servers coin their own codes and finish reasons, so a filter is known by what it speaks of.
FILTER = (
    r"content.{0,12}(?:polic|filter|block)|(?:was|been) (?:flagged|filtered)|moderat|guardrail"
    r"|safety|unsafe|(?<!aste)risk|(?<!case.)(?<!in)sensitive|inappropriate|harmful|nsfw|censor"
    r"|inspection|prohibited|violat\w* .{0,30}(?:polic|guideline)"
)
# These speak of the account or of a parameter, such as `safety_settings`, and not of the prompt.
_NO_FILTER = (
    r"suspended|deactivated|terminated|banned|(?:your|this) (?:account|api key|organi[sz]ation)"
    r"|safety.?(?:setting|id)|(?:unknown|unsupported|unrecogni[sz]ed) (?:param|field|request arg)"
)
_CUT_OFF = r"(?:output|token) limit (?:was|has been) reached"
# Gemini says "check your plan and billing details" for per-minute limits too, so that is no sign.
_SPENT = (
    r"insufficient_quota|credit_balance|billing_(?:hard|not)|(?:spend|usage)_limit|per.?day"
    r"|limit: 0\b|credits are depleted|spending cap|budget.{0,20}exceeded|key limit exceeded"
)
_UNPAID = r"billing_(?:hard|not)|credit balance|budget.{0,20}exceeded|key limit exceeded"
_IN_FLIGHT = r"in_flight_budget"  # OpenRouter's 402 for credit that running requests have reserved
_QUEUE_FULL = r"enqueued.token|token_limit_exceeded"
_TOO_MANY_TOKENS = r"max_\w*tokens.{0,80}(?:too large|at most|exceed)|maximum context length"
_UNSUPPORTED = (
    r"unsupported|(?:not|n't) (?:support|allow|permit|enabl|accept)|unknown|unrecogni[sz]ed"
    r"|unexpected|deprecated|no longer|extra"
)


class Hopeless(InputError):
    """No request can succeed. ``kind`` lets a page word that without our address and flags."""

    def __init__(self, kind: Kind, message: str) -> None:
        super().__init__(message)
        self.kind = kind

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.kind, str(self))


class RequestError(Exception):
    """A request that brought no reply. ``status`` is None unless the server sent an error."""

    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        body: Any = None,
        headers: Mapping[str, str] | None = None,
        kind: Kind | None = None,
    ) -> None:
        super().__init__(message if status is None else f"HTTP {status}: {message}")
        self.status = status
        # An echo of the picture would spell any short word by chance.
        self._said = re.sub(r"[\w+/]{100,}", "", f"{message} {json.dumps(body, default=str)}")
        self.wait = _asked_wait(headers or {}, self._said)
        self.kind: Kind = kind or self._kind()

    def rejected_parameter(self, sent: Iterable[str]) -> str | None:
        """The default, among those sent, that the server says it does not take."""
        # A complaint about the token budget may be about its size, which no other name would mend.
        return self.names(n for n in sent if n == "temperature" or self._says(_UNSUPPORTED))

    def names(self, parameters: Iterable[str]) -> str | None:
        """The first of the parameters that a complaint about the request speaks of."""
        for name in parameters if self.status in (400, 422) else ():
            spelt = re.escape(name.rpartition(".")[2]).replace("_", "[_ ]?")
            # A quoted name with a value after it is JSON: the error's own, or an echo of ours.
            if self._says(rf"(?<![a-z]){spelt}(?![a-z]|\\*['\"]: ?(?:[\d\[{{]|true|\\*['\"]))"):
                return name
        return None

    @property
    def may_pass(self) -> bool:
        """Whether the same request may work later."""
        return self.kind in get_args(Passing) and self.wait <= LONGEST_WAIT

    @property
    def queue_full(self) -> bool:
        """Whether a batch job was turned away because the account has too much waiting."""
        return self.kind == "limited" or self._says(_QUEUE_FULL)

    @property
    def file_unready(self) -> bool:
        """Whether a batch job was turned away for its file, which may have yet to arrive."""
        return self.status in (400, 404) and self._says(r"(?<![a-z])file")

    @property
    def limit(self) -> int:
        """The most tokens under 20 that a complaint allows in a list, or 0."""
        found = re.search(r"(?:between|most|max|less|<=|range|exceed|up to)\b.*", str(self), re.I)
        return max(map(int, re.findall(r"\b1?\d\b", found[0] if found else "")), default=0)

    def _kind(self) -> Kind:
        if self.status is None or self.status >= 500 or self.status in (408, 409, 425, 499):
            return "passing"
        if self.status == 429:
            return "quota" if self._says(_SPENT) or self.wait > LONGEST_WAIT else "limited"
        if self.status == 402 or self._says(_UNPAID):
            return "passing" if self._says(_IN_FLIGHT) else "quota"
        if self.status in (404, 405, 410) or self.status < 400 or self._says(_BAD_MODEL):
            return "model"
        if self.status != 401 and self._says(FILTER) and not self._says(_NO_FILTER):
            return "blocked"
        if self.status in (401, 403) or self._says(_BAD_KEY):
            return "key"
        if self._says(_CUT_OFF):
            return "truncated"
        return "budget" if self._says(_TOO_MANY_TOKENS) else "rejected"

    def _says(self, pattern: str) -> bool:
        return re.search(pattern, self._said[:10_000], re.IGNORECASE) is not None


def transport_fault(error: BaseException) -> RequestError:
    """Name an error of httpx or httpx2, whose classes share names but no ancestor."""
    names = {kind.__name__ for kind in type(error).__mro__}
    if names & {"ConnectError", "ConnectTimeout", "ProxyError"}:
        return RequestError(f"can't connect ({error})", kind="unreachable")
    if "TimeoutException" in names:
        return RequestError(
            "no reply in time; raise --timeout or lower --concurrency", kind="silent"
        )
    if "TransportError" in names:
        return RequestError("the connection was dropped")
    return RequestError(
        f"the server sent something other than a model's reply ({type(error).__name__})"
    )


def _asked_wait(headers: Mapping[str, str], said: str) -> float:
    """The longest wait asked for by Retry-After, its millisecond form, or Google's RetryInfo."""
    delay = re.search(r'"retryDelay": "([\d.]+)s"', said)
    return max(
        _seconds(headers.get("retry-after", "")),
        _seconds(headers.get("retry-after-ms", "")) / 1000,
        _seconds(delay[1] if delay else ""),
    )


def _seconds(value: str) -> float:
    try:
        seconds = float(value)
    except ValueError:
        try:
            seconds = Retry().parse_retry_after(value)  # a date
        except InvalidHeader:
            return 0.0
    return max(seconds, 0.0) if math.isfinite(seconds) else 0.0
