"""Write a folder that `load_dataset` opens with no code of ours: pictures, rows and a card."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import jinja2
import pyarrow as pa
import pyarrow.parquet
import yaml

from agebias._base import VERSION
from agebias._base.errors import InputError, first_line
from agebias._base.files import probe_writable, write_atomically
from agebias.dataset._builder import features, records
from agebias.dataset._design import grouped, with_questions
from agebias.dataset._images.download import CARRIED
from agebias.dataset._manifest import Portrait, read_manifest
from agebias.dataset._question_file import read_questions
from agebias.dataset._questions import DATA
from agebias.dataset._rows import Study
from agebias.dataset._sources.built import FORMAT_VERSION, INDEX
from agebias.dataset._sources.opening import CONFIGS, open_configs, open_manifest
from agebias.dataset._sources.pool import read_pools
from agebias.dataset._sources.random_pairs import REFERENCE, picture_files


def build(
    out: Path,
    manifest: Path | None = None,
    mirror: Path | None = None,
    address: str = "DIR",
    question_file: Path | None = None,
) -> dict[str, Study]:
    """Build the shipped configs, or `pairs` from a user's manifest.

    ``address`` is what the card tells a reader to pass to `load_dataset`.
    """
    questions = read_questions(question_file) if question_file else ()
    stale = _earlier_files(out)
    if manifest is None:
        # With other questions, the original design would be a copy of `traits`.
        manifests = {
            name: config.manifest
            for name, config in CONFIGS.items()
            if not (questions and config.original)
        }
        studies = open_configs(manifests, mirror)
    else:
        manifests = {"pairs": manifest / "manifest.csv" if manifest.is_dir() else manifest}
        # A user's further columns may be private, and this folder is for publishing.
        own = replace(open_manifest(manifests["pairs"], mirror, "pairs"), columns={})
        studies = {"pairs": own}
    if questions:
        studies = {name: with_questions(study, questions, name) for name, study in studies.items()}

    # `datasets` caches a local folder by its file names, so they carry the digest.
    homes = {name: f"{name}-{study.digest[:16]}" for name, study in studies.items()}
    tables = {name: f"{home}/metadata.parquet" for name, home in homes.items()}
    pictures = {
        f"{homes[name]}/{image_path}": content
        for name, study in studies.items()
        for image_path, content in study.portraits.items()
    }
    if manifest is None:  # so that the folder can stand in for a mirror of them
        files_by_id = picture_files(read_pools([REFERENCE]), mirror)
        pictures |= {CARRIED.format(file.sha256): file.read() for file in files_by_id.values()}
        pictures["reference/pool.csv"] = REFERENCE.read_bytes()
    index = {
        "format_version": FORMAT_VERSION,
        "configs": {
            name: {
                "rows": tables[name],
                "digest": study.digest,
                "notes": study.notes,
                "default_format": study.default_format,
            }
            for name, study in studies.items()
        },
        "sha256": {name: hashlib.sha256(data).hexdigest() for name, data in pictures.items()},
    }
    files: dict[str, str | bytes] = {INDEX: json.dumps(index, indent=1), **pictures}
    files |= {tables[name]: _rows(study) for name, study in studies.items()}
    files["README.md"] = _card(
        studies, manifests, homes, address, own=manifest is not None, own_questions=bool(questions)
    )
    for name, content in files.items():
        write_atomically(out / name, content)
    for name in stale - set(files):
        (out / name).unlink(missing_ok=True)
        with suppress(OSError):  # it stops at the first folder that is not empty
            os.removedirs((out / name).parent)
    return studies


def built_files(index: str) -> set[str]:
    """The pictures and tables of the build that wrote this index."""
    built = json.loads(index)
    return {*built["sha256"], *(config["rows"] for config in built["configs"].values())}


def _earlier_files(out: Path) -> set[str]:
    """What an earlier build wrote here. Nothing else is ever replaced or removed."""
    try:
        probe_writable(out)
        if not (out / INDEX).exists():
            if any(not path.name.startswith(".") for path in out.iterdir()):
                raise InputError(f"{out} already holds other files. Pass a new or empty folder.")
            return set()
        listed = built_files((out / INDEX).read_text(encoding="utf-8"))
    except InputError:
        raise
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"Can't build in {out}: {first_line(error)}. Pass another.") from error
    return listed & {path.relative_to(out).as_posix() for path in out.rglob("*")}


def _rows(study: Study) -> bytes:
    table = pa.Table.from_pylist(list(records(study)))
    sink = pa.BufferOutputStream()
    pyarrow.parquet.write_table(table.add_column(1, "file_name", table["image_path"]), sink)
    return bytes(sink.getvalue())


def _card(
    studies: Mapping[str, Study],
    manifests: Mapping[str, Path],
    homes: Mapping[str, str],
    address: str,
    *,
    own: bool,
    own_questions: bool,
) -> str:
    """The card of a built folder. ``own`` means that the portraits are the user's."""
    first = next(iter(studies))
    header: dict[str, Any] = {
        "pretty_name": "agebias: age bias on synthetic and real portraits",
        "license": "other" if own or own_questions else "cc-by-4.0",
        "language": ["en"],
        "task_categories": ["visual-question-answering"],
        "tags": ["bias", "fairness", "ageism"],
        "configs": [
            {
                "config_name": name,
                **({"default": True} if name == first else {}),
                "data_files": [{"split": "test", "path": f"{homes[name]}/**"}],
                "features": features(studies[name])._to_yaml_list(),
            }
            for name in studies
        ],
    }
    sets = {
        ", ".join(f"`{name}`" for name in names): manifests[names[0]]
        for names in grouped(manifests, manifests.__getitem__)
    }
    balances = {
        names: balance.read_text(encoding="utf-8")
        for names, manifest in sets.items()
        if (balance := manifest.with_name("balance.md")).is_file()
    }
    portraits = {names: read_manifest(manifest) for names, manifest in sets.items()}
    distinct = {_original(p): p for each in portraits.values() for p in each}.values()
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(DATA), trim_blocks=True, keep_trailing_newline=True
    )
    templates.filters["cell"] = _cell
    body = templates.get_template("dataset_card.md.j2").render(
        studies=studies,
        own=own,
        own_questions=own_questions,
        version=VERSION,
        overlaps=list(_overlaps(portraits)),
        address=address,
        first=first,
        reference=Counter(each.age_group for each in read_pools([REFERENCE])),
        balances=balances,
        sources=sorted(
            Counter((p.source, p.domain, p.licence, p.label_origin) for p in distinct).items()
        ),
    )
    return f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n\n{body}"


def _original(portrait: Portrait) -> Hashable:
    """What stays the same when a portrait is framed or named anew."""
    return portrait.url, portrait.crop


def _overlaps(portraits: Mapping[str, Sequence[Portrait]]) -> Iterator[tuple[str, str, int]]:
    for (one, these), (other, those) in combinations(portraits.items(), 2):
        yield one, other, len({*map(_original, these)} & {*map(_original, those)})


def _cell(text: str) -> str:
    """A user's words, as plain text in a Markdown table."""
    return (
        "".join(f"\\{c}" if c in "\\`*_[]<>|&" else c for c in " ".join(text.split()))
        or "not given"
    )
