import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from agebias._cli import main

os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # tests import torch before agebias can set it
os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
# No test may spend a developer's money or depend on their mirror.
for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "GEMINI_API_KEY", "GOOGLE_API_KEY"):
    os.environ.pop(name, None)
os.environ.pop("AGEBIAS_MIRROR", None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _empty_cache(tmp_path_factory):
    os.environ["AGEBIAS_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared():
    """Other people's data, which lies beside the checkout or nowhere."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "portraits").is_dir():
        pytest.skip("needs the portraits, predictions and replies in ../shared")
    return folder


@dataclass
class Finished:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run `agebias ...` in this process."""

    def call(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Finished(stop.value.code or 0, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def tiny_llava(tmp_path_factory):
    """The name of a local model that answers in milliseconds."""
    from tests import tiny_models

    return tiny_models.save("llava", tmp_path_factory.mktemp("llava"))
