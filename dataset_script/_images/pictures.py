"""Opening, cutting, levelling and encoding pictures."""

import io
import math
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import (
    Image,
    ImageCms,
    ImageDraw,
    ImageFont,
    ImageOps,
    PngImagePlugin,
    UnidentifiedImageError,
)

from agebias._base.errors import InputError, first_line

MAX_PIXELS = 64_000_000
SIZE = 336  # what LLaVA-1.5 takes without resizing
# Named, because some of Pillow's other readers hand the file to outside programs.
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF")

Box = tuple[int, int, int, int]  # left, top, right, bottom
WIDEST_BLUR = 8.0  # pixels
TILE, CAPTION, GAP = 224, 36, 16  # of a contact sheet, in pixels
_UNCLEAR_LEVELS = "has more than 8 bits a channel, and no clear level for white. Save it with 8."

# Generators store their whole workflow in a note, which Pillow would take for damage.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY


class Frame(NamedTuple):
    """A square within a picture, in pixels, turned clockwise about its centre by ``angle``°."""

    x: float
    y: float
    side: float
    angle: float

    @property
    def reach(self) -> float:
        """How far the corners extend from the centre along either axis."""
        turn = math.radians(self.angle)
        return self.side / 2 * (abs(math.cos(turn)) + abs(math.sin(turn)))

    def fits(self, size: tuple[int, int]) -> bool:
        """Whether the whole square lies inside a picture of this width and height."""
        return self.reach <= min(self.x, self.y, size[0] - self.x, size[1] - self.y) + 1e-6


def open_picture(data: bytes | Path, name: str) -> Image.Image:
    """Decode a picture to upright sRGB. ``name`` is what an error calls it."""
    too_large = f"{name} has more than {MAX_PIXELS:,} pixels. Scale it down."
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about size, checked below, and damaged metadata
            source = io.BytesIO(data) if isinstance(data, bytes) else data
            with Image.open(source, formats=FORMATS) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise Image.DecompressionBombError
                wide = image.mode in ("I", "F") or ";16" in f"{image.mode} {image.tile}"
                image.load()
                ImageOps.exif_transpose(image, in_place=True)  # a copy of a large figure is slow
                rgb = _to_rgb(_eight_bits(image))
    except Image.DecompressionBombError:
        raise InputError(too_large) from None
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{name} is missing. Put the file there, or correct its path.") from None
    except (PermissionError, IsADirectoryError) as error:
        raise InputError(f"{name} can't be read: {first_line(error)}.") from error
    except UnidentifiedImageError:
        raise InputError(
            f"{name} is not a picture that can be read. Save it as one of {', '.join(FORMATS)}."
        ) from None
    except Exception as error:  # Pillow's decoders raise many kinds on a damaged file
        raise InputError(
            f"{name} is truncated or damaged ({first_line(error)}). Get a whole copy."
        ) from error
    if wide and np.asarray(rgb).max() < 64:  # 10 or 12 bits in 16 come out nearly black
        raise InputError(f"{name} {_UNCLEAR_LEVELS}")
    return rgb


def read_picture(path: Path) -> bytes:
    """The bytes of a picture file, once it is known to decode."""
    open_picture(path, str(path))
    return path.read_bytes()


def _eight_bits(image: Image.Image) -> Image.Image:
    """Pillow would clip deeper greys at 255, which turns a 16-bit picture white."""
    if not image.mode.startswith(("I", "F")):
        return image
    levels = np.nan_to_num(np.asarray(image, dtype=np.float32))
    peak = levels.max() / (1.25 if image.mode == "F" else 1)  # a filter's floats overshoot
    white = next((top for top in (1, 255, 4095, 65535) if peak <= top), peak)
    black = -white if levels.min() < -white / 4 else 0  # as generators give them, from -1 to 1
    scaled = (levels - black) * (255 / (white - black))
    return Image.fromarray(scaled.round().clip(0, 255).astype(np.uint8))


def _to_rgb(image: Image.Image) -> Image.Image:
    rgb = image.convert("RGB")
    if profile := image.info.get("icc_profile"):
        colours = image if image.mode == "CMYK" else rgb
        colours = image.convert("L") if image.mode in ("L", "LA") else colours
        with suppress(ImageCms.PyCMSError):  # a viewer ignores a damaged profile too
            srgb = ImageCms.createProfile("sRGB")
            rgb = (
                ImageCms.profileToProfile(colours, io.BytesIO(profile), srgb, outputMode="RGB")
                or rgb
            )
    if image.has_transparency_data:
        rgb.putalpha(image.convert("RGBA").getchannel("A"))
        rgb = Image.alpha_composite(Image.new("RGBA", rgb.size, "white"), rgb).convert("RGB")
    rgb.info = {}
    return rgb


def cut(image: Image.Image, crop: Box | None, name: str) -> Image.Image:
    """Take one tile out of a larger figure; without ``crop``, the whole picture."""
    if crop is None:
        return image
    if crop[2] > image.width or crop[3] > image.height:
        raise InputError(
            f"The crop runs outside {name}, which is {image.width} × {image.height}. Correct it."
        )
    return image.crop(crop)


def central_frame(size: tuple[int, int]) -> Frame:
    """The largest square in the middle of a picture."""
    return Frame(size[0] / 2, size[1] / 2, min(size), 0)


def align(
    image: Image.Image,
    frame: Frame | None,
    name: str,
    size: int = SIZE,
    resolution: int | None = None,
) -> Image.Image:
    """Resample the frame to ``size`` pixels square; without one, the central frame.

    With ``resolution``, it goes by way of so many pixels, and keeps no finer detail.
    """
    if resolution:
        return align(image, frame, name, resolution).resize((size, size), Image.Resampling.BICUBIC)
    frame = frame or central_frame(image.size)
    if not frame.fits(image.size):
        raise InputError(
            f"The frame runs outside {name}, which is {image.width} × {image.height}. Correct it."
        )
    # An affine transform aliases when it shrinks, so every picture is enlarged, then reduced.
    side = size * max(2, math.ceil(frame.side / size))
    cos = math.cos(math.radians(frame.angle)) * frame.side / side
    sin = math.sin(math.radians(frame.angle)) * frame.side / side
    left, top = frame.x - (cos - sin) * side / 2, frame.y - (sin + cos) * side / 2
    turned = image.transform(
        (side, side), Image.Transform.AFFINE, (cos, -sin, left, sin, cos, top),
        Image.Resampling.BICUBIC,
    )  # fmt: skip
    return turned.resize((size, size), Image.Resampling.LANCZOS)


def encode(image: Image.Image) -> bytes:
    """A JPEG that depends on the pixels alone."""
    bare = image.convert("RGB")
    bare.info = {}
    file = io.BytesIO()
    bare.save(file, "JPEG", quality=95, subsampling=0)
    return file.getvalue()


def sharpness(image: Image.Image) -> float:
    """The variance of the Laplacian of the grey levels."""
    from scipy import ndimage

    return float(ndimage.laplace(np.asarray(image.convert("L"), dtype=np.float64)).var())


def blurred(image: Image.Image, sigma: float) -> Image.Image:
    """The picture under a Gaussian blur of ``sigma`` pixels."""
    from scipy import ndimage

    if not sigma:
        return image
    pixels = np.asarray(image.convert("RGB"), dtype=np.float32)
    smooth = ndimage.gaussian_filter(pixels, (sigma, sigma, 0))
    return Image.fromarray(smooth.round().astype(np.uint8))


def level(a: Image.Image, b: Image.Image) -> tuple[Image.Image, Image.Image]:
    """Blur the sharper picture until both measure the same once they are encoded."""
    for_a, for_b = levelling_blurs(a, b)
    return blurred(a, for_a), blurred(b, for_b)


def levelling_blurs(a: Image.Image, b: Image.Image) -> tuple[float, float]:
    """The blur that `level` gives each picture. The softer one's is 0."""
    of_a, of_b = _as_stored(a), _as_stored(b)
    if of_a == of_b:
        return 0.0, 0.0
    return (_blur_to(a, of_b), 0.0) if of_a > of_b else (0.0, _blur_to(b, of_a))


def _as_stored(image: Image.Image) -> float:
    # JPEG's own noise is a good part of a soft picture's sharpness, and the model sees it.
    return sharpness(Image.open(io.BytesIO(encode(image))))


def _blur_to(image: Image.Image, target: float) -> float:
    low, high, sigma = 0.0, WIDEST_BLUR, 1.0
    tried = [(abs(_as_stored(image) - target), 0.0)]
    while high - low > 1e-3 and tried[-1][0] > 0.005 * target:
        excess = _as_stored(blurred(image, sigma)) - target
        tried.append((abs(excess), sigma))
        low, high = (sigma, high) if excess > 0 else (low, sigma)
        sigma = (low + high) / 2
    return min(tried, key=lambda attempt: attempt[0])[1]


def sheet_of(
    pairs: Iterable[tuple[str, Sequence[tuple[str, Image.Image]]]],
    count: int,
    total: int,
    sides: int = 2,
) -> bytes:
    """A JPEG of ``count`` pairs out of ``total``: each one's title, and its named pictures."""
    across = max(8 // sides, math.ceil(math.sqrt(count / 3 / sides)))
    width, height = sides * TILE + GAP, TILE + CAPTION + GAP
    sheet = Image.new(
        "RGB", (across * width, CAPTION + math.ceil(count / across) * height), "white"
    )
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    draw.text((GAP // 2, GAP // 2), f"Showing {count:,} of {total:,}", "black", font)
    for index, (title, pictures) in enumerate(pairs):
        left, top = index % across * width + GAP // 2, CAPTION + index // across * height
        draw.text((left, top), title[-56:], "black", font)
        for x, (name, picture) in zip((left, left + TILE), pictures, strict=False):
            draw.text((x, top + CAPTION // 2), name[-28:], "black", font)
            sheet.paste(ImageOps.pad(picture, (TILE, TILE), color="white"), (x, top + CAPTION))
    return encode(sheet)
