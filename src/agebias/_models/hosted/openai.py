"""OpenAI's models, and any server that speaks its chat completions API."""

import math
import re
from collections.abc import Mapping
from datetime import date
from typing import IO, Any, ClassVar

from agebias._models.hosted import api
from agebias._models.hosted.api import Completion, JobState, Json, Step, TokenCounts, words
from agebias._models.hosted.endpoint import Service
from agebias._models.hosted.faults import FILTER, RequestError, transport_fault
from agebias._models.hosted.model import HostedModel
from agebias._models.hosted.parameters import nested, taken
from agebias._prompting.prompts import Prompt

_PATH = "/v1/chat/completions"


class OpenAIModel(HostedModel):
    """``openai:ID``, through the `openai` SDK."""

    service = Service(
        prefix="openai",
        sdk="openai",
        url="https://api.openai.com/v1",
        url_variable="OPENAI_BASE_URL",
        key_variables=("OPENAI_API_KEY",),
        max_tokens=1024,
        current="openai:gpt-6-luna",
        maker="openai",
        endings={"gpt-4o": date(2027, 1, 14)},
    )
    log_probabilities: ClassVar = {"logprobs": True, "top_logprobs": 20}
    largest_job = (50_000, 190_000_000)

    @property
    def budget_names(self) -> tuple[str, ...]:
        # Other servers may ignore the newer name in silence.
        names = ("max_tokens", "max_completion_tokens")
        return names[1:] if self.endpoint.official else names

    def guess_tokens(self, size: tuple[int, int], given: Mapping[str, Any]) -> tuple[int, bool]:
        model = self.model_id.rpartition("/")[2]
        thinks = re.match(r"o\d|gpt-(?!4|3)", model) is not None
        if "reasoning_effort" in given:
            thinks = given["reasoning_effort"] != "none"
        low = given.get("detail", given.get("image_url.detail")) == "low"
        if not re.match(r"(chat)?gpt-4(?!\.1-)", model):
            patches = (math.ceil(min(side, 512 if low else side) / 32) for side in size)
            return math.ceil(1.2 * math.prod(patches)), thinks
        scale = min(1, 768 / min(size))
        tiles = 0 if low else math.prod(math.ceil(side * scale / 512) for side in size)
        return (2833 + 5667 * tiles if "mini" in model else 85 + 170 * tiles), thinks

    def connect(self) -> Any:
        import openai

        client = openai.OpenAI(
            api_key=self.endpoint.key or api.NO_KEY,
            base_url=self.endpoint.url,
            default_query=self.endpoint.query,
            timeout=self.options.timeout,
            max_retries=0,
            http_client=openai.DefaultHttpxClient(auth=self.endpoint.login),
        )
        if self.options.api_key is not None or not self.endpoint.official:
            # These come from the environment, and belong with the environment's OpenAI key.
            client.organization = client.project = None
        return client

    def fault(self, error: Exception) -> RequestError:
        import openai

        if isinstance(error, openai.APIStatusError):
            return _fault(error.status_code, error.body, error.response.headers)
        return transport_fault(error.__cause__ or error)

    def body(self, picture: str, prompt: Prompt, parameters: Mapping[str, Any]) -> Json:
        rest = dict(parameters)
        own = nested(taken(rest, ("detail", "image_url")))
        more = own.pop("image_url", None)
        image = own | (more if isinstance(more, dict) else {}) | {"url": api.PNG_ADDRESS + picture}
        content = [{"type": "image_url", "image_url": image}, {"type": "text", "text": prompt.text}]
        system = [{"role": "system", "content": prompt.system}] if prompt.system else []
        messages = [*system, {"role": "user", "content": content}]
        # Otherwise the account's setting decides whether the photographs are logged.
        unlogged = {"store": False} if self.official else {}
        return {"model": self.model_id, "messages": messages, **unlogged, **nested(rest)}

    def post(self, client: Any, body: Json) -> Any:
        # As an extra body, a server's own parameters pass too.
        raw = client.chat.completions.with_raw_response
        return raw.create(model=self.model_id, messages=[], extra_body=body).http_response.json()

    def tokens(self, response: Any) -> TokenCounts | None:
        usage = response.get("usage") or {}
        cache = usage.get("prompt_tokens_details") or {}
        thought = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0
        written = usage.get("completion_tokens") or 0
        if thought > written:  # so it is not among them, as it should be
            written += thought
        read = (
            usage.get("prompt_tokens"),
            cache.get("cached_tokens"),
            cache.get("cache_write_tokens"),
        )
        tier = response.get("service_tier")
        return api.count_tokens(*read, written, usage.get("total_tokens"), tier=tier)

    def read(self, response: Any) -> Completion:
        if not response.get("choices"):
            raise _statusless(response.get("error") or "the reply has no choices")
        choice = response["choices"][0]
        message, finish = choice.get("message") or {}, choice.get("finish_reason") or ""
        text = message.get("content")
        if isinstance(text, list):  # some servers send parts
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        if refusal := message.get("refusal"):
            text, finish = refusal, "refusal"
        if not isinstance(text, str | None):
            raise RequestError("the reply's content is not text")
        return Completion(
            text,
            str(finish),
            steps=[
                Step(_token(step), [_token(top) for top in step.get("top_logprobs") or ()])
                for step in (choice.get("logprobs") or {}).get("content") or ()
            ],
            reasoning=words(message.get("reasoning_content") or message.get("reasoning")),
            snapshot=words(response.get("model")),
            fingerprint=words(response.get("system_fingerprint")),
        )

    def shutdown(self, client: Any) -> str | None:
        model = client.models.retrieve(self.model_id, timeout=min(self.options.timeout, 5))
        return words(model.shutdown_date)

    def job_line(self, key: str, body: Json) -> Json:
        return {"custom_id": key, "method": "POST", "url": _PATH, "body": body}

    def upload(self, client: Any, file: IO[bytes], tag: str) -> str:
        file.seek(0)
        return str(client.files.create(file=(f"{tag}.jsonl", file), purpose="batch").id)

    def submit(self, client: Any, file_id: str, tag: str) -> str:
        job = client.batches.create(input_file_id=file_id, endpoint=_PATH, completion_window="24h")
        return job.id

    def find_job(self, client: Any, file_id: str, tag: str) -> str | None:
        jobs = client.batches.list(limit=100)
        return next((job.id for job in jobs if job.input_file_id == file_id), None)

    def job_state(self, client: Any, job_id: str) -> JobState:
        job = client.batches.retrieve(job_id)
        files = [file for file in (job.output_file_id, job.error_file_id) if file]
        errors = getattr(job.errors, "data", None) if job.status == "failed" else None
        reason = _fault(400, errors[0].to_dict()) if errors else None
        answered = getattr(job.request_counts, "completed", None)
        return JobState(job.status.replace("_", " "), files, reason, answered)

    def download(self, client: Any, file_id: str) -> bytes:
        return client.files.content(file_id).content

    def job_result(self, line: Json) -> tuple[str, Any]:
        if response := line.get("response"):
            status, body = response["status_code"], response["body"]
            return line["custom_id"], body if status == 200 else _fault(status, body)
        untried = line["error"].get("code") in ("batch_expired", "batch_cancelled")
        return line["custom_id"], None if untried else _statusless(line["error"])

    def delete(self, client: Any, file_id: str) -> None:
        client.files.delete(file_id)


def _token(entry: Json) -> tuple[str, float]:
    """JSON has no minus infinity, so some servers send null for it."""
    token = bytes(entry.get("bytes") or ()).decode(errors="replace") or str(entry["token"])
    return token, -math.inf if entry.get("logprob") is None else float(entry["logprob"])


def _statusless(error: Any) -> RequestError:
    """An error in place of a reply may pass, unless it is a filter's."""
    filtered = re.search(FILTER, str(error), re.IGNORECASE)
    return _fault(400, error) if filtered else RequestError(_message(error))


def _fault(status: int, body: Any, headers: Mapping[str, str] | None = None) -> RequestError:
    return RequestError(_message(body), status=status, body=body, headers=headers)


def _message(body: Any) -> str:
    if isinstance(body, dict):
        inner = body.get("message") or body.get("detail") or body.get("error")
        return _message(inner) if inner else str(body)
    return str(body or "no message")
