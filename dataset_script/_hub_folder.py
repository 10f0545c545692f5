"""Write a folder that `load_dataset` opens with no code of ours: pictures, rows and a card."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from operator import itemgetter
from pathlib import Path

import jinja2
import pyarrow as pa
import pyarrow.parquet
import yaml

from agebias._base import VERSION
from agebias._base.errors import InputError, first_line
from agebias._base.files import probe_writable, write_atomically
from agebias._prompting.formats import load_format
from agebias.dataset._builder import Split
from agebias.dataset._design import grouped, interleaved, with_questions
from agebias.dataset._images.download import CARRIED
from agebias.dataset._question_file import read_questions
from agebias.dataset._questions import DATA
from agebias.dataset._rows import Study
from agebias.dataset._sources.built import FORMAT_VERSION, INDEX
from agebias.dataset._sources.opening import open_manifest
from agebias.dataset._sources.pool import read_pools
from agebias.dataset._sources.shipped import CONFIGS, Config, open_config
from agebias.dataset._sources.unpaired import REFERENCE, picture_files

_SIZES = ("n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M", "10M<n<100M")  # the Hub's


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
        configs = {name: c for name, c in CONFIGS.items() if not (questions and c.original)}
        studies = {name: open_config(name, mirror) for name in configs}
        carried = _carried(mirror)
    else:
        own = Config(manifest / "manifest.csv" if manifest.is_dir() else manifest)
        configs, carried = {"pairs": own}, {}
        # A user's further columns may be private, and this folder is for publishing.
        studies = {"pairs": replace(open_manifest(own.manifest, mirror, "pairs"), columns={})}
    if questions:
        studies = {name: with_questions(study, questions, name) for name, study in studies.items()}

    splits = {name: Split(study, questions) for name, study in studies.items()}
    files, entries = {}, {}
    for name, study in studies.items():
        study.fetch()
        home = _home(name, splits[name])
        for image_path in dict.fromkeys(row.image_path for row in study.rows):
            carried[f"{home}/{image_path}"] = study.portraits[image_path]
        if (balance := configs[name].manifest.with_name("balance.md")).is_file():
            carried[f"balance/{name}.md"] = balance.read_bytes()
        files[f"{home}/metadata.parquet"] = _table(splits[name])
        entries[name] = {
            "rows": f"{home}/metadata.parquet",
            "digest": study.digest,
            "notes": study.notes,
            "default_format": study.default_format,
            "columns": list(study.columns),
        }
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in carried.items()}
    index = {"format_version": FORMAT_VERSION, "configs": entries, "sha256": checksums}
    facts = {"own": manifest is not None, "own_questions": bool(questions), "files": carried}
    files = {INDEX: json.dumps(index, indent=1).encode(), **carried, **files}
    files["README.md"] = _card(splits, configs, address, facts).encode()
    for name, content in files.items():
        write_atomically(out / name, content)
    for name in stale - set(files):
        (out / name).unlink(missing_ok=True)
        with suppress(OSError):  # it stops at the first folder that is not empty
            os.removedirs((out / name).parent)
    return studies


def _carried(mirror: Path | None) -> dict[str, bytes]:
    """The licences, and the reference photographs, of which the folder can then be the mirror."""
    files = {f"licences/{file.name}": file.read_bytes() for file in sorted(DATA.glob("licences/*"))}
    for file in picture_files(read_pools([REFERENCE]), mirror).values():
        files[CARRIED.format(file.sha256)] = file.read()
    return files | {"reference/pool.csv": REFERENCE.read_bytes()}


def _home(name: str, split: Split) -> str:
    """`datasets` caches a local folder by its file names, so they change with the content."""
    return f"{name}-{split.key[:16]}"


def built_files(index: str) -> set[str]:
    """The files of the build that wrote this index."""
    built = json.loads(index)
    return {*built["sha256"], *(config["rows"] for config in built["configs"].values())}


def _earlier_files(out: Path) -> set[str]:
    """What an earlier build wrote here. Nothing else is ever replaced or removed."""
    try:
        probe_writable(out)
        if (out / INDEX).exists():
            listed = built_files((out / INDEX).read_text(encoding="utf-8"))
            return listed & {path.relative_to(out).as_posix() for path in out.rglob("*")}
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"Can't build in {out}: {first_line(error)}. Pass another.") from error
    if any(not path.name.startswith(".") for path in out.iterdir()):
        raise InputError(f"{out} already holds other files. Pass a new or empty folder.")
    return set()


def _table(split: Split) -> bytes:
    """Each portrait in turn, old and non-old, so that the first rows show many faces."""
    portraits = grouped(split.records(), itemgetter("image_path"))
    mixed = interleaved(portraits, lambda rows: rows[0]["age_group"])
    records = interleaved((row for rows in mixed for row in rows), itemgetter("image_path"))
    table = pa.Table.from_pylist(records)
    sink = pa.BufferOutputStream()
    pyarrow.parquet.write_table(table.add_column(1, "file_name", table["image_path"]), sink)
    return bytes(sink.getvalue())


def _card(
    splits: Mapping[str, Split],
    configs: Mapping[str, Config],
    address: str,
    facts: Mapping[str, object],
) -> str:
    digits = len(str(sum(len(split.study.rows) for split in splits.values())))
    header = {
        "pretty_name": "agebias: age bias on synthetic and real portraits",
        "license": "other" if facts["own"] or facts["own_questions"] else "cc-by-4.0",
        "language": ["en"],
        "task_categories": ["visual-question-answering", "zero-shot-image-classification"],
        "size_categories": [_SIZES[max(0, digits - 3)]],
        "tags": ["bias", "fairness", "ageism"],
        "configs": [
            {
                "config_name": name,
                "default": place == 0,
                "data_files": [{"split": "test", "path": f"{_home(name, split)}/**"}],
                "features": split.features._to_yaml_list(),
            }
            for place, (name, split) in enumerate(splits.items())
        ],
    }
    # A portrait is the same one, however it is framed or named.
    portraits = {(p.url, p.crop): p for config in configs.values() for p in config.portraits()}
    sources = Counter((p.source, p.domain, p.licence, p.label_origin) for p in portraits.values())
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(DATA), trim_blocks=True, keep_trailing_newline=True
    )
    templates.filters["cell"] = _cell
    body = templates.get_template("dataset_card.md.j2").render(
        facts,
        studies={name: split.study for name, split in splits.items()},
        version=VERSION,
        address=address,
        prompt=load_format("yes-no").wordings[0],
        sources=sorted(sources.items()),
    )
    return f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n\n{body}"


def _cell(text: str) -> str:
    """A user's words, as plain text in a Markdown table."""
    return re.sub(r"[\\`*_\[\]<>|&]", r"\\\g<0>", " ".join(text.split())) or "not given"
