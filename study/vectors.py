"""Make the SigLIP vectors that the package ships: `python -m study.vectors`.

Run it again whenever a shipped portrait, the decoding of pictures or SigLIP's weights change.
"""

from collections.abc import Iterator
from functools import partial

from agebias._models import make_model
from agebias._models.local.dual import DualEncoder
from agebias._models.local.vectors import ship
from agebias._models.protocol import Batch, ModelOptions
from agebias._run.control_prompts import blank_picture
from agebias.dataset._rows import Pictures, Study
from agebias.dataset._sources.opening import open_study
from agebias.dataset._sources.pool import read_pools
from agebias.dataset._sources.unpaired import REFERENCE, picture_files


def shipped_pictures() -> Iterator[Batch]:
    """`faces`, `people`, the reference photographs, and the controls' blank picture."""
    others = {"blank": blank_picture(), **picture_files(read_pools([REFERENCE]), None)}
    for study in (open_study(":faces"), open_study(":people"), Study("", (), Pictures(others))):
        for path in study.portraits:
            yield Batch(partial(study.portrait, path), {}, study.checksum(path))


def main() -> None:
    model = make_model("siglip", ModelOptions(device="cpu", fresh=True))
    assert isinstance(model, DualEncoder)
    pictures = {batch.checksum: batch for batch in shipped_pictures()}
    vectors = model.picture_vectors(list(pictures.values()))
    ship(model.identity, dict(zip(pictures, vectors, strict=True)))
    print(f"Shipped {len(vectors):,} vectors.")


if __name__ == "__main__":
    main()
