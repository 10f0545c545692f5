"""Portraits and questions in, checked rows out. `load` is this package's only public name."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import datasets

__all__ = ["load"]


def load(
    name: str | os.PathLike[str] = ":faces", *, mirror: str | os.PathLike[str] | None = None
) -> "datasets.Dataset":
    """A study's rows and portraits, as a `test` split.

    Args:
        name: A config such as "traits", or a file, a folder or a Hub id, as for `--dataset`.
        mirror: A local copy of the portrait files, to read instead of downloading them.
    """
    from agebias.dataset._builder import AgeBiasBuilder
    from agebias.dataset._sources.opening import open_study

    study = open_study(name, Path(mirror) if mirror else None)
    return AgeBiasBuilder(study).build()
