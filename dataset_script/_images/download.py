"""Getting a picture's file, checked: from beside its table, a mirror, the cache or the network."""

import hashlib
import json
import os
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from agebias._base.errors import InputError, first_line
from agebias._base.files import cache_folder, write_atomically
from agebias._base.progress import say
from agebias.dataset._questions import DATA

TIMEOUT = (5.0, 20.0)  # seconds to connect, and to wait for the next bytes
AT_ONCE = 8
CARRIED = "reference/{}.jpg"  # where a built dataset has a photograph, by its checksum
SHIPPED_FACTS = DATA / "portraits" / "checksums.json"
GITHUB, JSDELIVR = "https://raw.githubusercontent.com/", "https://cdn.jsdelivr.net/gh/"
_GONE = (404, 410)

Wanted = tuple[str, str]  # url, sha256


class PictureFile(NamedTuple):
    """A picture that stays on disk, or on the web, until it is needed."""

    url: str  # an address or a path
    sha256: str
    mirror: Path | None = None

    @property
    def path(self) -> Path:
        """Where it is, or will be once it is downloaded."""
        if not is_address(self.url):
            return Path(self.url)
        if self.mirror:
            return _in_mirror(self.url, self.sha256, self.mirror)
        return _in_cache(self.sha256)

    def read(self) -> bytes:
        """Its bytes, if they are still those that a digest was taken of."""
        with suppress(OSError):
            if hashlib.sha256(content := self.path.read_bytes()).hexdigest() == self.sha256:
                return content
        if not is_address(self.url):
            raise InputError(f"{self.path} was moved or changed since it was checked. Put it back.")
        fetch_all([self])
        return self.path.read_bytes()


def fetch_all(files: Iterable[PictureFile]) -> None:
    """Check the files that have an address, and download those that are not at hand."""
    remote = [file for file in files if is_address(file.url)]
    for mirror in {file.mirror for file in remote}:
        wanted = [(file.url, file.sha256) for file in remote if file.mirror == mirror]
        for fault in fetch(wanted, Path(), mirror).values():
            if isinstance(fault, InputError):
                advice = " Is --mirror or AGEBIAS_MIRROR the right folder?" if mirror else ""
                raise InputError(f"Can't get a portrait: {fault}{advice}")


@cache
def shipped_facts() -> dict[str, dict[str, Any]]:
    """Of the shipped portraits: their checksums once `rendered`, and their files' `bytes`."""
    return json.loads(SHIPPED_FACTS.read_bytes())


def is_address(url: str) -> bool:
    """Whether ``url`` is on the web. Anything else is a path."""
    return url.lower().startswith(("http://", "https://"))


def local_path(url: str, folder: Path) -> Path:
    """The file that a path in a table names, even if it was written on Windows."""
    return folder / url.replace("\\", "/")


def fetch(
    wanted: Iterable[Wanted], folder: Path, mirror: Path | None = None
) -> dict[Wanted, Path | InputError]:
    """Give each file's checked path, or what is wrong with it. Paths start from ``folder``."""
    files = list(dict.fromkeys(wanted))
    mirror = choose_mirror(mirror) if any(is_address(url) for url, _ in files) else None
    found: dict[Wanted, Path | InputError] = {}
    absent = []
    for url, sha256 in files:
        try:
            if not is_address(url):
                found[url, sha256] = _checked(local_path(url, folder), sha256)
            elif mirror:
                found[url, sha256] = _checked(_in_mirror(url, sha256, mirror), sha256)
            else:
                found[url, sha256] = _checked(_in_cache(sha256), sha256)
        except InputError as fault:
            found[url, sha256] = fault
            if is_address(url) and not mirror:
                absent.append((url, sha256))
    return found | (_download_all(absent) if absent else {})


def choose_mirror(mirror: Path | None) -> Path | None:
    """The one given, or else the one that the environment names."""
    chosen = mirror or os.environ.get("AGEBIAS_MIRROR", "").strip()
    if not chosen:
        return None
    mirror = Path(chosen).expanduser()
    if not mirror.is_dir():
        raise InputError(f"The mirror {mirror} is no folder. Correct --mirror or AGEBIAS_MIRROR.")
    return mirror


def _in_mirror(url: str, sha256: str, mirror: Path) -> Path:
    if (carried := mirror / CARRIED.format(sha256)).is_file():
        return carried
    try:
        inside = Path(unquote(urlsplit(url).path).lstrip("/"))
    except ValueError as error:
        raise InputError(f"{url} is no valid address. Correct it.") from error
    if ".." in inside.parts or inside.anchor:
        raise InputError(f"{url} points outside the mirror. Correct it.")
    return mirror / inside


def _in_cache(sha256: str) -> Path:
    return cache_folder() / "portraits" / sha256


def _checked(path: Path, sha256: str) -> Path:
    try:
        if not path.is_file():
            raise InputError(f"{path} is missing. Put the file there, or correct the url.")
        with path.open("rb") as file:
            actual = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path} can't be read: {first_line(error)}.") from error
    if sha256 and actual != sha256:
        raise InputError(
            f"{path} has the wrong checksum ({actual[:12]}…, not {sha256[:12]}…): it is truncated "
            "or changed. Get a whole copy, or correct the sha256."
        )
    return path


def _download_all(files: list[Wanted]) -> dict[Wanted, Path | InputError]:
    sizes = [shipped_facts()["bytes"].get(sha256[:16], 0) for _, sha256 in files]
    size = f" ({sum(sizes) / 1e6:,.1f} MB)" if all(sizes) else ""
    say(f"Downloading {len(files):,} picture files{size} into {cache_folder()}")
    failed = Event()

    def download(file: Wanted) -> Path | InputError:
        if failed.is_set():  # one timeout is enough to know
            return InputError()
        try:
            return _download(*file)
        except InputError:
            failed.set()
            raise

    with ThreadPoolExecutor(AT_ONCE) as pool:
        return dict(zip(files, pool.map(download, files), strict=True))


def _download(url: str, sha256: str) -> Path | InputError:
    """A fault of this file is returned. One that would strike every file is raised."""
    import requests

    try:
        content = _from_jsdelivr_if_refused(url) or _content(url, retries=5)
    except requests.exceptions.InvalidURL:
        return InputError(f"{url} is no valid address. Correct it.")
    except requests.RequestException as error:
        status = getattr(error.response, "status_code", None)
        if status in _GONE:
            return InputError(f"{url} is missing from its server. Use --mirror DIR.")
        cause = f"HTTP {status}" if status else "no connection"
        fix = "Try later, as what came is kept" if status == 429 else "Check the network"
        raise InputError(
            f"Can't download portraits from {urlsplit(url).netloc} ({cause}). {fix}, "
            "or point --mirror or AGEBIAS_MIRROR at a local copy."
        ) from error
    if hashlib.sha256(content).hexdigest() != sha256:
        return InputError(
            f"{url} has the wrong checksum: it is truncated or changed. "
            "Use --mirror DIR, or correct the sha256."
        )
    try:
        write_atomically(_in_cache(sha256), content)
    except InputError as error:
        raise InputError(f"{error} Set AGEBIAS_CACHE to move the cache.") from error
    return _in_cache(sha256)


def _from_jsdelivr_if_refused(url: str) -> bytes | None:
    """GitHub limits anonymous requests, so both are asked once before any waiting."""
    import requests

    if found := re.fullmatch(rf"{re.escape(GITHUB)}([^/]+/[^/]+)/(.+)", url):
        for address in (url, f"{JSDELIVR}{found[1]}@{found[2]}"):
            with suppress(requests.RequestException):
                return _content(address, retries=0)
    return None


def _content(url: str, retries: int) -> bytes:
    """Give up on a dead network in seconds, but wait for a server that asks us to."""
    import requests
    import urllib3

    retry = urllib3.Retry(
        total=retries,
        connect=1,
        read=0,
        status_forcelist=(429, 500, 502, 503, 504),
        backoff_factor=1,
        retry_after_max=60,
        raise_on_status=False,
    )
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
        response = session.get(url, timeout=TIMEOUT)
    response.raise_for_status()
    return response.content
