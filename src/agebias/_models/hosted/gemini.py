"""Google's Gemini models, through `google-genai`, the successor of `google-generativeai`."""

import json
import os
import re
from collections.abc import Mapping
from typing import IO, Any, ClassVar
from urllib.parse import urlsplit

from pydantic.alias_generators import to_camel

from agebias._base.errors import InputError, first_line
from agebias._models.hosted import api
from agebias._models.hosted.api import Completion, JobState, Json, Step, TokenCounts, words
from agebias._models.hosted.endpoint import Service
from agebias._models.hosted.faults import Hopeless, RequestError, transport_fault
from agebias._models.hosted.model import HostedModel
from agebias._models.hosted.parameters import nested, taken
from agebias._models.protocol import ModelOptions
from agebias._prompting.prompts import Prompt

_VERTEX = re.compile(r"(?P<url>.+)/(?P<version>v\w+)/projects/([^/]+)/locations/([^/]+)")
_OUTSIDE_THE_CONFIG = (
    "safetySettings",
    "serviceTier",
    "labels",
    "store",
    "cachedContent",
    "cacheControl",
)
_IN_THE_THINKING_CONFIG = ("thinkingLevel", "thinkingBudget", "includeThoughts")
_HTTP_STATUSES = {3: 400, 5: 404, 7: 403, 8: 429, 9: 400, 11: 400, 16: 401}  # of gRPC's codes


class GeminiModel(HostedModel):
    """``gemini:ID``, at the Developer API, or Vertex if the address names a project."""

    service = Service(
        prefix="gemini",
        sdk="google.genai",
        url="https://generativelanguage.googleapis.com",
        url_variable="GOOGLE_GEMINI_BASE_URL",
        key_variables=("GOOGLE_API_KEY", "GEMINI_API_KEY"),  # in the SDK's order
        max_tokens=4096,  # thinking counts against it
        current="gemini:gemini-4-hydrogen",
        maker="google",
    )
    log_probabilities: ClassVar = {"response_logprobs": True, "logprobs": 20}
    largest_job = (50_000, 500_000_000)  # it takes 2 GB, but an expired job loses all its replies
    budget_names = ("max_output_tokens",)

    def __init__(self, model_id: str, options: ModelOptions) -> None:
        super().__init__(model_id, options)
        if self._vertex and options.batch:
            raise InputError("Batch jobs on Vertex need Cloud Storage. Leave out --batch.")

    @property
    def official(self) -> bool:
        parts = urlsplit(self.endpoint.url)
        googles = parts.scheme == "https" and str(parts.hostname).endswith(".googleapis.com")
        return self.endpoint.official or googles

    @property
    def _vertex(self) -> re.Match[str] | None:
        """The user's Google credentials open far more than a model, so they go to nobody else."""
        googles = self.official and self.endpoint.url.startswith("https:")
        return _VERTEX.fullmatch(self.endpoint.url) if googles or not self.remote else None

    def guess_tokens(self, size: tuple[int, int], given: Mapping[str, Any]) -> tuple[int, bool]:
        config = _request_fields(given)["generationConfig"]
        level = str(config.get("mediaResolution")).rpartition("_")[2]
        thinking = config.get("thinkingConfig")
        thinks = not isinstance(thinking, dict) or thinking.get("thinkingBudget") != 0
        return {"LOW": 280, "MEDIUM": 560}.get(level, 1120), thinks

    def connect(self) -> Any:
        from google import genai

        http: Any = {
            "base_url": self.endpoint.url,
            "timeout": max(1, round(self.options.timeout * 1000)),
            "client_args": {
                "auth": self.endpoint.login,
                "params": self.endpoint.query,
                "event_hooks": {"request": [self._keep_key_home]},
            },
        }
        key = self.endpoint.key or api.NO_KEY
        if self.options.batch and not os.environ.get("GOOGLE_GENAI_API_VERSION"):
            http["api_version"] = "v1beta"  # the only version for which Google documents batch jobs
        if not self._vertex:
            return genai.Client(enterprise=False, api_key=key, http_options=http)
        url, version, project, location = self._vertex.groups()
        # Whoever brings a key must not get the credentials of this machine's owner.
        own = self.options.api_key is None
        return genai.Client(
            enterprise=True,
            project=project,
            location=location,
            credentials=_credentials() if own else None,
            api_key=None if own else key,
            http_options=http | {"base_url": url, "api_version": version},
        )

    def _keep_key_home(self, request: Any) -> None:
        """Downloads are redirected, and httpx would carry the key's header to any host."""
        home = request.url.join(self.endpoint.url)
        if (request.url.scheme, request.url.netloc) != (home.scheme, home.netloc):
            request.headers.pop("x-goog-api-key", None)

    def fault(self, error: Exception) -> RequestError:
        from google.auth.exceptions import RefreshError
        from google.genai.errors import APIError

        if isinstance(error, RefreshError):
            return RequestError(f"{first_line(error)}; sign in to Google Cloud again", kind="key")
        if not isinstance(error, APIError):
            return transport_fault(error)
        return RequestError(
            str(error.message or error.details),
            status=error.code,
            body=error.details,
            headers=getattr(error.response, "headers", None),
        )

    def body(self, picture: str, prompt: Prompt, parameters: Mapping[str, Any]) -> Json:
        image = {"inlineData": {"mimeType": "image/png", "data": picture}}
        system = {"systemInstruction": {"parts": [{"text": prompt.system}]}}
        return {
            "contents": [{"role": "user", "parts": [image, {"text": prompt.text}]}],
            **(system if prompt.system else {}),
            # Otherwise the project's setting decides whether the photographs are logged.
            **({"store": False} if self.official and not self._vertex else {}),
            **_request_fields(parameters),
        }

    def post(self, client: Any, body: Json) -> Any:
        # As an extra body, parameters that are newer than the SDK pass too.
        config = {
            "http_options": {"extra_body": body},
            "should_return_http_response": True,
            "automatic_function_calling": {"disable": True},
        }
        response = client.models.generate_content(model=self.model_id, contents="-", config=config)
        return json.loads(response.sdk_http_response.body)

    def tokens(self, response: Any) -> TokenCounts | None:
        usage = response.get("usageMetadata") or {}
        read, cached, written, thought, total = (
            usage.get(f"{name}TokenCount") or 0
            for name in ("prompt", "cachedContent", "candidates", "thoughts", "total")
        )
        tier = usage.get("serviceTier") or usage.get("trafficType")  # the second is Vertex's
        return api.count_tokens(read, cached, 0, written + thought, total, tier=tier)

    def read(self, response: Any) -> Completion:
        steps = []
        if response.get("candidates"):
            candidate = response["candidates"][0]
            finish = str(candidate.get("finishReason") or "")
            if finish == "PUP_LIMITED_DISABLED":
                raise RequestError("the account is limited or disabled", status=403, kind="key")
            parts = (candidate.get("content") or {}).get("parts") or ()
            texts = [part["text"] for part in parts if "text" in part and not part.get("thought")]
            text = "".join(texts) if texts else None
            steps = _steps(candidate.get("logprobsResult") or {})
        elif block := (response.get("promptFeedback") or {}).get("blockReason"):
            text, finish = str(block), "blocked"
        else:
            raise RequestError("the reply has no candidates")
        return Completion(
            text,
            finish,
            steps,
            snapshot=words(response.get("modelVersion")),
            shutdown=words((response.get("modelStatus") or {}).get("retirementTime")),
        )

    def job_line(self, key: str, body: Json) -> Json:
        return {"key": key, "request": body}

    def upload(self, client: Any, file: IO[bytes], tag: str) -> str:
        file.seek(0)
        config = {"display_name": tag, "mime_type": "jsonl"}
        # On Windows a temporary file is a wrapper, which the SDK would take for a path.
        return str(client.files.upload(file=getattr(file, "file", file), config=config).name)

    def submit(self, client: Any, file_id: str, tag: str) -> str:
        job = client.batches.create(model=self.model_id, src=file_id, config={"display_name": tag})
        return job.name

    def find_job(self, client: Any, file_id: str, tag: str) -> str | None:
        jobs = client.batches.list(config={"page_size": 100})
        return next((job.name for job in jobs if job.display_name == tag), None)

    def job_state(self, client: Any, job_id: str) -> JobState:
        from google.genai.types import ImportFileOperation

        job = client.batches.get(name=job_id)
        state = job.state.value.removeprefix("JOB_STATE_").lower()
        file = getattr(job.dest, "file_name", None)
        # The SDK drops a job's error, but not an operation's of any kind, and a job is one.
        operation = ImportFileOperation.model_validate({"name": job_id})
        error = state == "failed" and client.operations.get(operation).error
        reason = _fault(error) if error else None
        return JobState(state.replace("_", " "), [file] if file else [], reason)

    def download(self, client: Any, file_id: str) -> bytes:
        return client.files.download(file=file_id)

    def job_result(self, line: Json) -> tuple[str, Any]:
        error = line.get("error") or line.get("status")
        return line["key"], _fault(error) if error else line["response"]

    def delete(self, client: Any, file_id: str) -> None:
        client.files.delete(name=file_id)


def _request_fields(parameters: Mapping[str, Any]) -> Json:
    """Parameters go by the SDK's names, and are put where the wire has them."""
    rest = {}
    for key, value in parameters.items():
        name = ".".join(to_camel(part) for part in key.split("."))
        name = name.removeprefix("generationConfig.")
        if name == "mediaResolution":
            value = f"MEDIA_RESOLUTION_{str(value).upper().removeprefix('MEDIA_RESOLUTION_')}"
        elif name.endswith("thinkingLevel"):
            value = str(value).upper()
        rest[f"thinkingConfig.{name}" if name in _IN_THE_THINKING_CONFIG else name] = value
    return nested(taken(rest, _OUTSIDE_THE_CONFIG)) | {"generationConfig": nested(rest)}


def _fault(error: Json) -> RequestError:
    code = error.get("code", 0)
    status = code if code >= 400 else _HTTP_STATUSES.get(code, 500)
    return RequestError(str(error.get("message")), status=status, body=error)


def _steps(result: Json) -> list[Step]:
    pairs = zip(result.get("chosenCandidates", ()), result.get("topCandidates", ()), strict=False)
    return [Step(_token(one), list(map(_token, top.get("candidates", ())))) for one, top in pairs]


def _token(entry: Json) -> tuple[str, float]:
    # Google's JSON leaves out what is 0 or empty.
    return str(entry.get("token", "")), float(entry.get("logProbability", 0))


def _credentials() -> Any:
    import google.auth

    try:
        return google.auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])[0]
    except google.auth.exceptions.DefaultCredentialsError:
        raise Hopeless(
            "key", "Vertex needs your credentials. Run: gcloud auth application-default login"
        ) from None
