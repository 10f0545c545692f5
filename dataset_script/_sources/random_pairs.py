"""A folder of pictures as a study: pairs drawn by lot, and a count of what is used."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from agebias._base.errors import InputError
from agebias.dataset._design import design_study, grouped
from agebias.dataset._images.download import PictureFile, fetch, is_address
from agebias.dataset._manifest import Portrait
from agebias.dataset._questions import DATA
from agebias.dataset._rows import DOMAINS, Study
from agebias.dataset._sources.folders import Omissions, read_folder, told
from agebias.dataset._sources.pool import read_pools
from agebias.evaluation.age_bias.entries import AGE_GROUPS

REFERENCE = DATA / "portraits" / "reference" / "pool.csv"
_REFERENCE_NOTE = (
    "The folder has no usable photograph, so the real side is drawn from the reference "
    "photographs: FairFace's, of head and shoulders at 448 pixels, aged 70 and over or 20 to 39."
)


def open_pictures(path: Path, mirror: Path | None) -> Study:
    """The questions of `traits`, on a folder's pictures as they are."""
    found, left_out = read_folder(path)
    offered, notes = both_domains(found)
    pairs = draw_pairs(offered)
    used = [portrait for pair in pairs for portrait in pair]
    census = tuple(_census(found, pairs, left_out))
    if lacking := [age for age in AGE_GROUPS if all(p.age_group != age for p in used)]:
        problem = f"{path} gives no {' and no '.join(lacking)} pair, and a bias needs both groups."
        raise InputError("\n  ".join([problem, *census]))
    name = (path.parent if path.is_file() else path).resolve().name
    study = design_study(name, used, picture_files(used, mirror), notes=notes)
    return replace(study, random_pairs=len(pairs[0]) == 2, census=census)


def both_domains(found: Sequence[Portrait]) -> tuple[list[Portrait], tuple[str, ...]]:
    """Give every picture a domain, and add photographs if there are none. Notes say which."""
    notes = []
    if unnamed := sum(not each.domain for each in found):
        notes.append(f"Pictures taken as synthetic, since nothing names their domain: {unnamed:,}.")
    portraits = [replace(each, domain=each.domain or "synthetic") for each in found]
    portraits = [replace(each, source=each.source or each.domain) for each in portraits]
    if {each.domain for each in portraits} == {"synthetic"}:
        gendered = any(each.gender for each in portraits)
        portraits += [p if gendered else replace(p, gender="") for p in read_pools([REFERENCE])]
        notes.append(_REFERENCE_NOTE)
    return portraits, tuple(notes)


def draw_pairs(portraits: Sequence[Portrait]) -> list[list[Portrait]]:
    """Pair within age group and gender, and by age alone where a side has no gender.

    A picture's checksum is its lot, so no name, order or library's generator changes the draw.
    """
    ranked, pairs = sorted(portraits, key=lambda each: each.sha256), []
    if all(each.domain == "real" for each in ranked):
        pairs = [[each] for each in ranked]
    taken: set[str] = set()
    anyone = ("female", "male", "")
    for genders in (["female"],) * 2, (["male"],) * 2, ([""], anyone), (anyone, [""]):
        for group in grouped((p for p in ranked if p.sha256 not in taken), lambda p: p.age_group):
            sides = (
                [each for each in group if each.domain == domain and each.gender in allowed]
                for domain, allowed in zip(DOMAINS, genders, strict=True)
            )
            for pair in zip(*sides, strict=False):
                gender = pair[0].gender if pair[0].gender == pair[1].gender else ""
                pairs.append([replace(each, gender=gender) for each in pair])
                taken |= {each.sha256 for each in pair}
    return [[replace(p, pair_id=f"p{n:03}") for p in pair] for n, pair in enumerate(pairs, 1)]


def picture_files(portraits: Sequence[Portrait], mirror: Path | None) -> dict[str, PictureFile]:
    """Each portrait's file by id. Those with an address are fetched."""
    fetched = fetch(((p.url, p.sha256) for p in portraits if is_address(p.url)), Path(), mirror)
    files = {}
    for each in portraits:
        if isinstance(path := fetched.get((each.url, each.sha256), Path(each.url)), InputError):
            raise InputError(f"Can't get a reference photograph: {path}")
        files[each.id] = PictureFile(path, each.sha256)
    return files


def _census(
    found: Sequence[Portrait], pairs: Sequence[Sequence[Portrait]], left_out: Omissions
) -> Iterator[str]:
    used = Counter(p.domain for pair in pairs for p in pair if not is_address(p.url))
    ages = Counter(pair[0].age_group for pair in pairs)
    surplus = len(found) - used.total()
    paired = any(len(pair) == 2 for pair in pairs)
    if pairs:
        yield (
            f"Of the folder's pictures, {used.total():,} are used ({used['synthetic']:,} synthetic "
            f"and {used['real']:,} real), which gives {ages['old']:,} old and "
            f"{ages['non_old']:,} non-old {'pairs' if paired else 'photographs, with no pairs'}."
        )
    if paired and (by_age := sum(not pair[0].gender for pair in pairs)):
        yield f"Pairs drawn by age alone, as a picture is not given as female or male: {by_age:,}."
    if surplus:
        yield f"Left out {surplus:,}, as the other domain has no more of that age group and gender."
    yield from told(left_out)
