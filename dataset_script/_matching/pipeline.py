"""Matching from end to end: screen, measure, pair, and write the results."""

import hashlib
import sys
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from agebias._base.errors import InputError, require
from agebias._base.files import write_atomically
from agebias._base.progress import say
from agebias._tables import write_csv
from agebias.dataset._design import grouped
from agebias.dataset._faults import Faults
from agebias.dataset._images.download import is_address, local_path
from agebias.dataset._images.pictures import sheet_of
from agebias.dataset._manifest import Portrait, tiles, write_manifest
from agebias.dataset._matching import balance
from agebias.dataset._matching.assignment import assign, near_duplicates, quotas
from agebias.dataset._matching.features import (
    TIGHT,
    WIDE,
    Candidate,
    Framing,
    Pair,
    Unusable,
    examine,
    levelled,
    load_embedder,
)
from agebias.dataset._rows import tracked
from agebias.dataset._sources.folders import read_folder, told
from agebias.dataset._sources.pool import Review, read_review
from agebias.dataset._sources.unpaired import both_domains


def from_folders(
    folder: Path, photographs: Path | None = None
) -> tuple[list[Portrait], dict[str, str]]:
    """The portraits of one folder, or of one for each domain, and why the rest are left out."""
    if photographs and folder.resolve() == photographs.resolve():
        raise InputError(f"{folder} and {photographs} are the same folder. Give it once.")
    found: list[Portrait] = []
    left_out: dict[str, str] = {}
    folders = {"synthetic": folder, "real": photographs} if photographs else {"": folder}
    for domain, path in folders.items():
        portraits, omissions = read_folder(path, domain)
        prefix = f"{domain}/" if domain else ""
        found += [replace(each, id=prefix + each.id) for each in portraits]
        left_out |= {prefix + name: reason for name, reason in omissions}
    found, notes = both_domains(found)
    for sentence in (*told(sorted(left_out.items())), *notes):
        say(sentence)
    return found, left_out


def match(
    portraits: Sequence[Portrait],
    out: Path,
    *,
    pools: Sequence[Path] = (),
    left_out: Mapping[str, str] = {},
    pairs: int | None = None,
    generator: str | None = None,
    review: Path | None = None,
    mirror: Path | None = None,
    tight: bool = False,
    level_sharpness: bool = False,
) -> str:
    """Pair the portraits, which come from ``pools`` if any is given. Returns a summary."""
    if pairs is not None and (pairs < 2 or pairs % 2):
        raise InputError(f"--pairs is {pairs}. Give an even number: half are old, half non-old.")
    reviews = {each.id: Review() for each in portraits}
    reviews |= read_review(review, {*reviews, *left_out}) if review else {}
    portraits = _from_generator(portraits, generator)
    dropped = {**left_out} | {
        each.id: f"review: {reviews[each.id].exclude}"
        for each in portraits
        if reviews[each.id].exclude
    }
    portraits = [
        replace(each, crop=reviews[each.id].crop or each.crop)
        for each in portraits
        if each.id not in dropped
    ]

    # Everything that can be refused is, before the minutes of measuring.
    quotas(portraits, pairs)
    faults = Faults(" or ".join(map(str, pools)) or "The input")
    for _ in tiles(portraits, Path(), mirror, faults):
        pass
    faults.refuse()
    _check_writable(out, keep=[*pools, review])
    require("match", "mtcnn", "torch", "transformers")

    candidates = _examine_all(portraits, mirror, TIGHT if tight else WIDE, dropped)
    candidates = [_labelled(each, reviews[each.portrait.id]) for each in candidates]
    dropped |= {copy: f"near-duplicate: {of}" for copy, of in near_duplicates(candidates).items()}
    candidates = [each for each in candidates if each.portrait.id not in dropped]
    reasons = pd.DataFrame(sorted(dropped.items()), columns=["id", "reason"])
    write_atomically(out / "dropped.csv", write_csv(reasons))
    if dropped:
        counts = Counter(reason.split(":")[0] for reason in dropped.values()).most_common()
        listed = ", ".join(f"{reason} {count}" for reason, count in counts)
        print(f"Dropped {len(dropped)} ({listed}): see {out / 'dropped.csv'}", file=sys.stderr)

    wanted = quotas([each.portrait for each in candidates], pairs)
    print(f"Choosing {sum(wanted.values())} pairs, which can take minutes", file=sys.stderr)
    chosen = _numbered(assign(candidates, wanted))
    chosen = [levelled(pair) for pair in chosen] if level_sharpness else chosen
    table = balance.balance_table(candidates, chosen)
    text = balance.as_markdown(table, candidates, chosen, _label_note(reviews))
    write_atomically(out / "balance.csv", balance.as_csv(table))
    write_atomically(out / "balance.md", text)
    write_atomically(out / "contact_sheet.jpg", _contact_sheet(chosen))
    stored = [_stored(each.portrait, out) for pair in chosen for each in pair]
    write_manifest(stored, out / "manifest.csv")
    return (
        f"{text}\nWrote {len(chosen)} pairs to {out / 'manifest.csv'}. "
        f"Look at {out / 'contact_sheet.jpg'} before you use them. Then pass "
        f"--dataset {out} to `agebias run`."
    )


def _from_generator(portraits: Sequence[Portrait], generator: str | None) -> Sequence[Portrait]:
    if generator is None:
        return portraits
    known = sorted({each.source for each in portraits if each.domain == "synthetic"})
    if generator not in known:
        raise InputError(f"No synthetic portrait is from {generator!r}. Use {' or '.join(known)}.")
    return [each for each in portraits if each.domain == "real" or each.source == generator]


def _check_writable(out: Path, keep: Sequence[Path | None]) -> None:
    outputs = {(out / name).resolve() for name in ("manifest.csv", "balance.csv", "dropped.csv")}
    for path in keep:
        if path and path.resolve() in outputs:
            raise InputError(f"Writing to {out} would replace {path}. Choose another --out.")
    write_atomically(out / ".writable", "")
    (out / ".writable").unlink()


def _examine_all(
    portraits: Sequence[Portrait], mirror: Path | None, framing: Framing, dropped: dict[str, str]
) -> list[Candidate]:
    from agebias.dataset._matching.faces import Detector  # loads torch

    candidates = []
    detect, embed = Detector(), load_embedder()
    pictures = tiles(portraits, Path(), mirror, Faults(""))
    for portrait, image in tracked(pictures, "Measuring portraits", len(portraits)):
        try:
            candidates.append(examine(portrait, image, detect(image), embed, framing))
        except Unusable as reason:
            dropped[portrait.id] = str(reason)
    return candidates


def _labelled(candidate: Candidate, review: Review) -> Candidate:
    before, after = ({**each, **review.labels} for each in (candidate.before, candidate.after))
    return replace(candidate, before=before, after=after)


def _label_note(reviews: Mapping[str, Review]) -> str:
    origins = sorted(
        {each.label_origin or "not stated" for each in reviews.values() if each.labels}
    )
    return (
        f"Origin of the smile, headwear and glasses labels: {', '.join(origins)}."
        if origins
        else ""
    )


def _numbered(pairs: Sequence[Pair]) -> list[Pair]:
    """In an order whose every start is a fair mix of generators, genders and age groups."""

    def kind(pair: Pair) -> tuple[str, str, str]:
        return pair[0].portrait.source, pair[0].portrait.gender, pair[0].portrait.age_group

    # By checksum, because ids in their own order would put one collection first.
    kinds = grouped(sorted(pairs, key=lambda pair: zlib.crc32(pair[0].portrait.id.encode())), kind)
    places = {(n / len(own), kind(pair)): pair for own in kinds for n, pair in enumerate(own)}
    pairs = [places[place] for place in sorted(places)]

    def named(candidate: Candidate, number: int) -> Candidate:
        return replace(candidate, portrait=replace(candidate.portrait, pair_id=f"p{number:03}"))

    return [(named(a, number), named(b, number)) for number, (a, b) in enumerate(pairs, 1)]


def _stored(portrait: Portrait, out: Path) -> Portrait:
    """Copy a local file beside the manifest, so that the folder can be moved and shared."""
    if is_address(portrait.url):
        return portrait
    path = local_path(portrait.url, Path())
    content = path.read_bytes()
    sha256 = hashlib.sha256(content).hexdigest()
    url = f"originals/{sha256[:16]}{path.suffix.lower()}"
    write_atomically(out / url, content)
    return replace(portrait, url=url, sha256=sha256)


def _contact_sheet(pairs: Sequence[Pair]) -> bytes:
    """A JPEG with the synthetic portrait on the left of each pair."""
    titles = (f"{p.pair_id}: {p.age_group} {p.gender}" for p in (a.portrait for a, _ in pairs))
    named = ([(c.portrait.id.rpartition("/")[2], c.picture) for c in pair] for pair in pairs)
    return sheet_of(zip(titles, named, strict=True), len(pairs), len(pairs))
