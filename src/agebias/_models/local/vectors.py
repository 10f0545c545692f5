"""A dual encoder's picture vectors: those that the package ships, and the user's cache."""

import hashlib
import io
from collections.abc import Mapping
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from agebias._base.errors import Incomplete, InputError
from agebias._base.files import cache_folder, write_atomically

SHIPPED = Path(str(files("agebias.data"))) / "vectors" / "siglip.npz"
Vector = NDArray[np.float32]


class StoredVectors:
    """The vectors of one ``encoder``, a digest of all but the picture that could change them.

    The cache has a file for each picture, written in one step, so runs can share it with no lock.
    """

    def __init__(self, encoder: str) -> None:
        self._encoder, self._folder = encoder, cache_folder() / "vectors" / encoder
        self._shipped: dict[str, Vector] = {}
        with suppress(OSError, EOFError, ValueError, BadZipFile), np.load(SHIPPED) as shipped:
            if shipped["encoder"] == encoder:
                self._shipped = dict(zip(shipped["checksums"], shipped["vectors"], strict=True))

    def get(self, checksum: str) -> Vector | None:
        """The vector of the picture with this checksum, if it is stored and whole."""
        if checksum in self._shipped:
            return self._shipped[checksum]
        with suppress(OSError):
            seal, _, numbers = (self._folder / checksum).read_bytes().partition(b"\n")
            if seal == self._seal(checksum, numbers):
                return np.frombuffer(numbers, "<f4")
        return None

    def put(self, checksum: str, vector: Vector) -> None:
        """Keep a vector. A cache that can't be written costs only time, so it stops nothing."""
        numbers = vector.astype("<f4").tobytes()
        with suppress(InputError, Incomplete):
            write_atomically(
                self._folder / checksum, self._seal(checksum, numbers) + b"\n" + numbers
            )

    def _seal(self, checksum: str, numbers: bytes) -> bytes:
        return hashlib.sha256(f"{self._encoder}{checksum}".encode() + numbers).hexdigest().encode()


def ship(encoder: str, vectors: Mapping[str, Vector]) -> None:
    """Replace the vectors that the package holds."""
    checksums, file = sorted(vectors), io.BytesIO()
    rows = np.stack([vectors[checksum] for checksum in checksums])
    np.savez_compressed(file, encoder=encoder, checksums=checksums, vectors=rows)
    write_atomically(SHIPPED, file.getvalue())
