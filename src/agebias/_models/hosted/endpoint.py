"""Where a hosted model is, which key goes there, and keeping that key out of all that we write."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from ipaddress import ip_address
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from agebias._base.errors import InputError
from agebias._models.protocol import ModelOptions

# Anything shorter is a placeholder such as EMPTY, and hiding it would damage replies.
_SHORTEST_SECRET = 8


@dataclass(frozen=True)
class Service:
    """What differs between providers before any request is made."""

    prefix: str  # of the model's name, and the extra that installs the SDK
    sdk: str
    url: str
    url_variable: str
    key_variables: tuple[str, ...]  # the first that is set wins, and the last is suggested
    max_tokens: int
    current: str  # a model to suggest, with its prefix
    maker: str  # its name in the price list
    endings: Mapping[str, date] = field(default_factory=dict)  # the announced ends of models


@dataclass(frozen=True)
class Endpoint:
    """A checked address and the key that may be sent to it."""

    url: str  # without login or query, so it may be shown and stored
    official: bool
    key_source: str  # where the user sets the key, for messages
    key: str | None = field(repr=False)
    login: tuple[str, str] | None = field(repr=False)
    query: Mapping[str, str] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)

    def hide(self, text: str) -> str:
        """Remove the secrets from something that the server sent."""
        for secret in self.secrets:
            text = text.replace(secret, "[hidden]")
        # JSON may carry half a surrogate pair, which no file can store.
        return text.encode(errors="replace").decode()

    def quote(self, message: str) -> str:
        """A server's message as one short, printable line, without even a masked key."""
        words = "".join(c if c.isprintable() else " " for c in self.hide(message)[:2000]).split()
        line = " ".join("[hidden]" if "***" in word else word for word in words)
        return line.rstrip(".") if len(line) <= 240 else f"{line[:240]}…"


def find_endpoint(service: Service, options: ModelOptions) -> Endpoint:
    """Read the address and key from the options, or else from the environment."""
    given = options.base_url or os.environ.get(service.url_variable) or service.url
    try:
        parts = urlsplit(given.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"\s", given.strip()):
        raise InputError(
            f"{'--base-url' if options.base_url else service.url_variable} must be an http or "
            "https address, such as http://127.0.0.1:8000/v1."
        )
    url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")
    variable = next(
        (name for name in service.key_variables if os.environ.get(name, "").strip()),
        service.key_variables[-1],
    )
    in_environment = os.environ.get(variable, "").strip()
    if options.api_key is not None:
        key, key_source = options.api_key.strip(), "the key that you gave"
    elif options.base_url and parts.scheme == "http" and not is_loopback(parts.hostname or ""):
        # A paid key that happens to be set must not cross a network unencrypted.
        key = ""
        key_source = f"{variable}, and give a plain http address in {service.url_variable} instead"
    else:
        key, key_source = in_environment, variable
    login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
    query = dict(parse_qsl(parts.query))
    secrets = {
        form
        for secret in (key, in_environment, *(login or ()), *query.values())
        for form in (secret, quote(secret, safe=""))
        if len(secret) >= _SHORTEST_SECRET
    }
    return Endpoint(
        url=url,
        official=f".{parts.hostname}".endswith(f".{urlsplit(service.url).hostname}"),  # or a region
        key_source=key_source,
        key=key or None,
        login=login,
        query=query,
        secrets=tuple(sorted(secrets, key=len, reverse=True)),
    )


def is_loopback(host: str) -> bool:
    """Whether the host is this machine."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
