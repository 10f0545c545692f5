"""The commands that make and share datasets: `build`, `match` and `publish`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def build(
    out: Annotated[Path, Option(help="A new folder, or that of an earlier build.")],
    manifest: Annotated[
        Path | None, Option(help="Build from your own pairs, as `agebias match` wrote them.")
    ] = None,
    mirror: Annotated[Path | None, Option(help="A local copy of the portrait files.")] = None,
    question_file: Annotated[
        Path | None, Option(help="Put your own questions, in YAML or a table, to every portrait.")
    ] = None,
) -> None:
    """Write the dataset as a folder that load_dataset and the Hub can open."""
    from agebias.dataset import _hub_folder

    studies = _hub_folder.build(out, manifest, mirror, question_file=question_file)
    for name, study in studies.items():
        size = f"{len(study.rows):,} rows, {len(study.portraits)} portraits"
        print(f"{name}: {size}, digest {study.digest[:16]}")
    print(f'Open it with: load_dataset({str(out)!r}, split="test")')


def match(
    out: Annotated[Path, Option(help="Folder for the manifest, balance table and contact sheet.")],
    synthetic_dir: Annotated[
        Path | None, Argument(help="A folder of pictures, as for --dataset.")
    ] = None,
    real_dir: Annotated[Path | None, Argument(help="Photographs, if they lie apart.")] = None,
    pool: Annotated[
        list[Path] | None,
        Option(help="A table of portraits, in place of folders. Repeatable."),
    ] = None,
    pairs: Annotated[
        int | None, Option(help="How many pairs: an even number.", show_default="the most")
    ] = None,
    generator: Annotated[
        str | None, Option(help="Use only the pool's synthetic portraits with this source.")
    ] = None,
    review: Annotated[
        Path | None, Option(help="A table of exclusions, and labels such as smile.")
    ] = None,
    mirror: Annotated[
        Path | None, Option(help="Read the pool's addresses from this local copy.")
    ] = None,
    tight: Annotated[
        bool, Option("--tight", help="Crop to the face, and give all one resolution.")
    ] = False,
    level_sharpness: Annotated[
        bool, Option("--level-sharpness", help="Blur each pair's sharper side to match.")
    ] = False,
) -> None:
    """Pair synthetic portraits with photographs, and measure how alike the two sets are."""
    from agebias._base.errors import InputError
    from agebias.dataset._matching.pipeline import from_folders
    from agebias.dataset._matching.pipeline import match as match_portraits
    from agebias.dataset._sources.pool import read_pools

    left_out: dict[str, str] = {}
    if pool and not synthetic_dir:
        portraits = read_pools(pool)
    elif synthetic_dir and not pool:
        portraits, left_out = from_folders(synthetic_dir, real_dir)
    else:
        raise InputError("Give either a folder of pictures (or one a domain), or --pool FILE.")
    print(
        match_portraits(
            portraits,
            out,
            pools=pool or (),
            left_out=left_out,
            pairs=pairs,
            generator=generator,
            review=review,
            mirror=mirror,
            tight=tight,
            level_sharpness=level_sharpness,
        )
    )


def publish(
    namespace: Annotated[str, Argument(help="Your user or organisation name on the Hub.")],
    public: Annotated[
        bool | None,
        Option(
            "--public/--private",
            help="Who can see all three. Otherwise a new repository is private, and one that "
            "exists stays as it is.",
        ),
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Write the three folders to --out, and upload nothing.")
    ] = False,
    out: Annotated[Path | None, Option(help="Where to keep the three folders.")] = None,
    manifest: Annotated[
        Path | None, Option(help="Publish your own pairs, as `agebias match` wrote them.")
    ] = None,
    mirror: Annotated[Path | None, Option(help="A local copy of the portrait files.")] = None,
) -> None:
    """Create or update the dataset, the metric and the Space on the Hugging Face Hub."""
    from agebias._hub.publish import publish as publish_all

    publish_all(
        namespace, public=public, dry_run=dry_run, out=out, manifest=manifest, mirror=mirror
    )
