"""Create or update the dataset, the metric and the Space on the Hub."""

import glob
import tempfile
from functools import partial
from pathlib import Path

import huggingface_hub
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import validate_repo_id

from agebias._base.errors import Incomplete, InputError, first_line
from agebias._base.files import write_atomically
from agebias._base.progress import say
from agebias._hub.staging import REPOSITORIES, stage
from agebias.dataset._hub_folder import built_files
from agebias.dataset._sources.built import INDEX

_SDKS = {"metric": "static", "space": "gradio"}
_REFUSED = (401, 402, 403)
_LISTING = ".agebias-published"  # in each repository: the files that we wrote there, one a line


def publish(
    namespace: str,
    *,
    public: bool | None,
    dry_run: bool,
    out: Path | None,
    manifest: Path | None,
    mirror: Path | None,
) -> None:
    """Stage the three folders, in ``out`` if given, and upload them unless this is a dry run.

    With ``public`` None, a new repository is private and one that exists stays as it is.
    """
    try:
        validate_repo_id(f"{namespace}/agebias")
    except HFValidationError:
        raise InputError(
            f"{namespace!r} is no namespace. Pass your user or organisation name on the Hub."
        ) from None
    if dry_run and not out:
        raise InputError("--dry-run needs --out DIR, to write the three folders into.")
    if not dry_run and not huggingface_hub.get_token():
        raise InputError("Publishing needs a write token. Run `hf auth login`, or set HF_TOKEN.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = out or Path(scratch)
        stage(folder, namespace, manifest, mirror)
        for part, (kind, name) in REPOSITORIES.items():
            if not dry_run:
                _upload(folder / part, f"{namespace}/{name}", kind, _SDKS.get(part), public)
    if dry_run:
        print(f"Nothing was uploaded. The folders {', '.join(REPOSITORIES)} are in {folder}.")
        dataset, metric = str(folder / "dataset"), str(folder / "metric" / "age_bias.py")
    else:
        print(f"The Space is at {huggingface_hub.constants.ENDPOINT}/spaces/{namespace}/agebias")
        print("These now work, and for a private repository need a login with access:")
        dataset, metric = f"{namespace}/agebias", f"{namespace}/age_bias"
    print(f'load_dataset("{dataset}", split="test")')
    print(f'evaluate.load("{metric}")')


def _upload(folder: Path, repository: str, kind: str, sdk: str | None, public: bool | None) -> None:
    hub = huggingface_hub.HfApi()
    files = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    write_atomically(folder / _LISTING, "\n".join(sorted(files - {_LISTING})))
    try:
        _create(hub, repository, kind, sdk, bool(public))
        private = hub.repo_info(repository, repo_type=kind).private
        if public is not None and private == public:
            private = not public
            hub.update_repo_settings(repository, repo_type=kind, private=private)
        say(f"Publishing the {kind} {repository}, which is {'private' if private else 'public'}.")
        stale = _published(hub, repository, kind) - files
        hub.upload_folder(
            repo_id=repository,
            repo_type=kind,
            folder_path=folder,
            delete_patterns=list(map(glob.escape, stale)),
            commit_message="Publish with agebias",
        )
    except Exception as error:  # the Hub's HTTP client has errors of its own
        status = error.response.status_code if isinstance(error, HfHubHTTPError) else None
        if status in _REFUSED:
            plan = "; a Gradio Space also needs a ZeroGPU slot or a paid plan" * (sdk == "gradio")
            raise InputError(
                f"The Hub refused the {kind} {repository} (HTTP {status}). Use a token that may "
                f"write to {repository.partition('/')[0]}{plan}."
            ) from error
        raise Incomplete(
            f"Can't publish the {kind} {repository}: {first_line(error)[:200]}. "
            "Run again to finish."
        ) from error


def _published(hub: huggingface_hub.HfApi, repository: str, kind: str) -> set[str]:
    """The files that an earlier publication wrote. Anything else there is its owner's."""
    held = hub.list_repo_files(repository, repo_type=kind)

    def read(name: str) -> str:
        with tempfile.TemporaryDirectory() as cache:
            file = hub.hf_hub_download(repository, name, repo_type=kind, cache_dir=cache)
            return Path(file).read_text(encoding="utf-8")

    if _LISTING in held:
        return set(read(_LISTING).splitlines())
    # A picture that was taken down must go, even from a copy that has only the dataset's index.
    homes = [home for home in ("", "dataset/") if home + INDEX in held]
    return {home + name for home in homes for name in built_files(read(home + INDEX))}


def _create(
    hub: huggingface_hub.HfApi, repository: str, kind: str, sdk: str | None, public: bool
) -> None:
    """A new Gradio Space asks for ZeroGPU, which is free. One that exists keeps its hardware."""
    create = partial(hub.create_repo, repository, repo_type=kind, private=not public, exist_ok=True)
    if sdk == "gradio":
        try:
            create(space_sdk=sdk, space_hardware=huggingface_hub.SpaceHardware.ZERO_A10G)
            return
        except HfHubHTTPError as error:
            if error.response.status_code not in (400, *_REFUSED):
                raise
            say(f"The Hub refused ZeroGPU (HTTP {error.response.status_code}). Asking for a CPU.")
    create(space_sdk=sdk)
