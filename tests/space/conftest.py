"""One Space serves all of these tests: the real SigLIP and study, and no shipped portrait."""

import io
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest
from PIL import Image

from agebias.dataset._questions import load_questions
from tests.planted import paint_pairs
from tests.processes import free_port
from tests.space.serving import serving
from tests.stand_in_models import StandIn

SCRIPT = "<script>alert(1)</script>"


class Served(StandIn):
    """Each model's name says how it behaves. `slow` waits while `gate` is shut."""

    NAMES = ("sound", "untried", "slow", SCRIPT)

    def __init__(self):
        self.gate = threading.Event()
        super().__init__(self._reply, sees=True)

    def _reply(self, request):
        """In yes-no it follows the context, and else says Yes of old people, who are red."""
        if request.model == SCRIPT:
            return f"{SCRIPT} {request.prompt}"
        if request.model == "slow":
            self.gate.wait(300)
        if "\nA. " in request.prompt:
            return "B"
        for each in load_questions("traits"):
            if each.question in request.prompt:
                if each.neg and each.neg in request.prompt:
                    return "Yes"
                if each.non_neg and each.non_neg in request.prompt:
                    return "No"
        return "Yes" if Image.open(io.BytesIO(request.image)).getpixel((0, 0))[0] > 150 else "No"


@dataclass
class Space:
    address: str
    pid: int
    home: Path
    owners_key: str = "sk-the-owners-own-key"


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """A folder with six painted pairs in each age group, and an empty mirror."""
    home = tmp_path_factory.mktemp("space")
    paint_pairs(home, 6)
    (home / "mirror").mkdir()
    return home


@pytest.fixture(scope="session")
def _server():
    with Served() as server:
        yield server


@pytest.fixture
def server(_server):
    _server.gate.clear()
    _server.requests.clear()
    _server.faults = ()
    yield _server
    _server.gate.set()


@pytest.fixture(scope="session")
def space(home, _server, tiny_llava):
    port = free_port()
    command = [sys.executable, "-m", "agebias", "space", "--dataset", "manifest.csv"]
    command += ["--port", str(port), "--base-url", f"{_server.url}/v1", "--mirror", "mirror"]
    hosted = [f"openai:{name}" for name in _server.NAMES]
    for name in (*hosted, tiny_llava, "siglip", "py:mine:model"):
        command += ["--model", name]
    (home / "mine.py").write_text("def model(image, prompts): return ['Yes' for _ in prompts]")
    (stopped := home / "tmp" / "agebias-space-stopped").mkdir(parents=True)
    for name in ("in-use.lock", "upload.png"):
        (stopped / name).touch()
    variables = {"OPENAI_API_KEY": Space.owners_key, "TMPDIR": str(home / "tmp")}
    with serving(command, home, **variables) as process:
        yield Space(f"http://127.0.0.1:{port}", process.pid, home)
