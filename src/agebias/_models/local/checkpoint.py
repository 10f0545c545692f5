"""One exact version of a model's files, on the Hub or in a folder."""

import hashlib
import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import huggingface_hub
import transformers
from huggingface_hub.errors import HFValidationError, RemoteEntryNotFoundError
from safetensors import SafetensorError, safe_open
from transformers.utils import find_adapter_config_file

from agebias._base.errors import InputError, first_line

# In the order in which `transformers` looks for them.
_WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_WRAP = "or wrap it in a class of your own and pass py:MODULE:NAME."
_ADAPTER = (
    "holds a PEFT adapter (adapter_config.json). Merge it into its base with `merge_and_unload()` "
    f"and save that model and its processor in a new folder, {_WRAP}"
)
_OPEN_CLIP = f"is in open_clip's format. Convert it to that of transformers, {_WRAP}"
_OTHER_KINDS = {"adapter_config.json": _ADAPTER, "open_clip_config.json": _OPEN_CLIP}
_NO_CONFIG = f"has no config.json. Pass what `save_pretrained` wrote, {_WRAP}"


class NotOnHub(InputError):
    """The Hub did not give a model, which may yet be there for another user or network."""


@dataclass(frozen=True)
class Checkpoint:
    """What a model's name stood for when it was pinned."""

    source: str  # what `transformers` is to load: a Hub id or a folder
    folder: Path  # where its files are, or will be once they are downloaded
    commit: str | None  # None for a user's folder
    parameters: int | None  # None where it can't be known before the download
    config: Any

    @cached_property
    def revision(self) -> str:
        """The commit, or a digest of the folder's files."""
        files = {path for path in self.folder.iterdir() if path.is_file()}
        return self.commit or _digest(files.union(_weight_files(self.folder, self.config)))

    @property
    def dtype(self) -> str | None:
        """The precision of its stored weights, if its configuration says."""
        dtype = self.config.dtype or self.config.get_text_config().dtype
        return str(dtype).removeprefix("torch.") if dtype else None

    def checksum(self) -> str:
        """Of the configuration and the downloaded weights, wherever they lie."""
        weights = _weight_files(self.folder, self.config)
        return _digest([self.folder / "config.json", *weights]) if weights else self.revision


def find_checkpoint(location: str, revision: str | None) -> Checkpoint:
    """Pin ``location`` to what it names now, so that a later change can't pass for the same."""
    source, folder, commit = location, Path(location), None
    if not folder.is_dir():
        folder = _download_config(location, revision).parent
        commit = folder.name
    config = _read_config(location, folder)
    weights = _weight_files(folder, config)
    parameters = _stored_parameters(weights)
    if commit:
        try:
            listed = huggingface_hub.model_info(location, revision=commit, timeout=10).safetensors
            parameters = listed.total if listed else parameters
        except Exception:  # offline, `transformers` would retry each optional file for 23 seconds
            source = str(folder) if weights else location
    # `transformers` would pass over an adapter, or put it on a base that nothing pins.
    if find_adapter_config_file(source, revision=commit):
        raise InputError(f"hf:{location} {_ADAPTER}")
    if hasattr(config, "quantization_config"):
        parameters = None  # packed weights say little about the memory that they need
    return Checkpoint(source, folder, commit, parameters, config)


def _download_config(repository: str, revision: str | None) -> Path:
    """The first file that says what a repository holds."""
    for name in ("config.json", *_OTHER_KINDS):
        try:
            return Path(huggingface_hub.hf_hub_download(repository, name, revision=revision))
        except RemoteEntryNotFoundError:
            continue
        except HFValidationError as error:
            raise InputError(f"hf:{repository} is no folder and no Hub id. Correct it.") from error
        except Exception as error:  # the Hub and its HTTP client each have their own
            raise NotOnHub(
                f"Can't get the model hf:{repository}: {first_line(error)[:160]}. Check the id, "
                "the revision and the network; for a gated model, run `hf auth login`."
            ) from error
    raise NotOnHub(f"Can't get the model hf:{repository}: it {_NO_CONFIG}")


def _read_config(location: str, folder: Path) -> Any:
    if not (folder / "config.json").is_file():
        found = (text for name, text in _OTHER_KINDS.items() if (folder / name).is_file())
        raise InputError(f"hf:{location} {next(found, _NO_CONFIG)}")
    try:
        return transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:  # each architecture checks its configuration in its own way
        raise InputError(
            f"Can't read the config.json of hf:{location}: {first_line(error)[:160]}. "
            f"Correct the model's files, {_WRAP}"
        ) from error


def _weight_files(folder: Path, config: Any) -> list[Path]:
    """The files that the weights load from. There are none until all are downloaded."""
    named = getattr(config, "transformers_weights", None)
    for path in (folder / name for name in ([named] if named else _WEIGHTS)):
        if not path.is_file():
            continue
        if path.suffix != ".json":
            return [path]
        try:
            shards = [
                folder / name for name in json.loads(path.read_bytes())["weight_map"].values()
            ]
        except (ValueError, KeyError) as error:
            raise InputError(f"{path} is damaged: {first_line(error)}. Fetch it again.") from error
        return [path, *set(shards)] if all(shard.is_file() for shard in shards) else []
    return []


def _stored_parameters(files: Iterable[Path]) -> int | None:
    total = 0
    for path in (path for path in files if path.suffix == ".safetensors"):
        try:
            with safe_open(path, "pt") as weights:
                names = weights.keys()
                total += sum(math.prod(weights.get_slice(name).get_shape()) for name in names)
        except (SafetensorError, OSError) as error:
            raise InputError(f"{path} is damaged: {first_line(error)}. Fetch it again.") from error
    return total or None


def _digest(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(files):
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{digest.hexdigest()}"
