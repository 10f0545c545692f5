import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from agebias._base.errors import InputError
from agebias.dataset._images.pictures import (
    SIZE,
    Frame,
    align,
    cut,
    encode,
    open_picture,
)

GREYS = np.kron(np.array([[30, 90, 140], [230, 180, 60]], np.uint8), np.ones((16, 16), np.uint8))
UPRIGHT = Image.fromarray(GREYS).convert("RGB")


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def rotated(turn, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return saved(UPRIGHT.transpose(turn), "JPEG", exif=exif, quality=95)


def linear_profile():
    """An ICC profile with sRGB's primaries, whose levels are proportional to the light."""

    def xyz(*values):
        return b"XYZ \0\0\0\0" + struct.pack(">3i", *(round(v * 65536) for v in values))

    tags = {
        b"wtpt": xyz(0.9642, 1, 0.8249),
        b"rXYZ": xyz(0.4361, 0.2225, 0.0139),
        b"gXYZ": xyz(0.3851, 0.7169, 0.0971),
        b"bXYZ": xyz(0.1431, 0.0606, 0.7142),
    } | dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), b"curv" + bytes(8))
    index, body, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for name, data in tags.items():
        index += name + struct.pack(">II", start + len(body), len(data))
        body += data
    head = struct.pack(">III", start + len(body), 0, 0x02100000) + b"mntrRGB XYZ " + bytes(12)
    return ((head + b"acsp").ljust(68, b"\0") + tags[b"wtpt"][8:]).ljust(128, b"\0") + index + body


LINEAR = UPRIGHT.point(lambda level: round(255 * ((level / 255 + 0.055) / 1.055) ** 2.4))
FORMS = {
    "profile": saved(LINEAR, icc_profile=linear_profile()),
    "profile and alpha": saved(LINEAR.convert("RGBA"), icc_profile=linear_profile()),
    "damaged profile": saved(UPRIGHT, icc_profile=b"no profile"),
    "12 bits in 16": saved(Image.fromarray(GREYS.astype(np.uint16) * 16), "TIFF"),
    "floats from -1": saved(Image.fromarray(GREYS.astype(np.float32) / 127.5 - 1), "TIFF"),
    "cmyk": saved(UPRIGHT.convert("CMYK"), "JPEG", quality=95),
    "16-bit png": saved(Image.fromarray(GREYS.astype(np.uint16) * 257)),
    "16-bit tiff": saved(Image.fromarray((GREYS.astype(np.uint16) * 257).astype(">u2")), "TIFF"),
    "float": saved(Image.fromarray(GREYS.astype(np.float32) / 255), "TIFF"),
    "palette": saved(UPRIGHT.quantize(6)),
    "grey with alpha": saved(UPRIGHT.convert("LA")),
    "turned left": rotated(Image.Transpose.ROTATE_90, 6),
    "upside down": rotated(Image.Transpose.ROTATE_180, 3),
    "mirrored": rotated(Image.Transpose.FLIP_LEFT_RIGHT, 2),
    "webp": saved(UPRIGHT, "WEBP", lossless=True),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_comes_out_upright_in_rgb(form):
    image = open_picture(FORMS[form], form)
    assert (image.mode, image.size) == ("RGB", UPRIGHT.size)
    assert np.abs(np.asarray(image, int) - UPRIGHT).max() <= 2


def test_floats_that_overshoot_are_clipped_and_unclear_levels_are_refused():
    floats = Image.fromarray(np.array([[0.5, 1.02]], np.float32))
    assert np.asarray(open_picture(saved(floats, "TIFF"), "it"))[0, :, 0].tolist() == [128, 255]
    with pytest.raises(InputError, match="no clear level for white"):
        open_picture(saved(Image.fromarray(GREYS.astype(np.uint16) * 4), "TIFF"), "it")


def test_a_long_note_is_no_damage():
    note = PngImagePlugin.PngInfo()
    note.add_text("workflow", "step " * 250_000, zip=True)
    assert open_picture(saved(UPRIGHT, pnginfo=note), "it") == UPRIGHT


def test_what_is_transparent_becomes_white_and_not_its_hidden_colour():
    for data in (
        saved(Image.new("RGBA", (4, 4), (255, 0, 0, 0))),
        saved(Image.new("P", (4, 4), 0), transparency=0),
    ):
        assert open_picture(data, "x").getpixel((1, 1)) == (255, 255, 255)


@pytest.mark.parametrize("side", [8_001, 10_000, 100_000])
def test_a_huge_picture_is_refused_on_its_header_alone(side):
    small = saved(UPRIGHT)
    header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
    claim = small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]
    with pytest.raises(InputError, match="more than 64,000,000 pixels"):  # decoding says truncated
        open_picture(claim, "x")


def test_each_kind_of_unreadable_file_is_named(tmp_path):
    for data, message in (
        (tmp_path / "absent.jpg", "is missing"),
        (tmp_path, "can't be read"),
        (b"", "is not a picture"),
        (b"<html>Not found</html>", "is not a picture"),
        (saved(UPRIGHT, "EPS"), "is not a picture"),
        (encode(UPRIGHT)[:-40], "is truncated"),
        (saved(UPRIGHT)[:-40], "is truncated"),
    ):
        with pytest.raises(InputError, match=f"^it {message}"):
            open_picture(data, "it")


@given(st.sampled_from(sorted(FORMS)), st.integers(0, 200), st.binary(min_size=1, max_size=4))
@pytest.mark.slow
def test_damage_gives_a_picture_or_a_message(form, place, damage):
    data = FORMS[form]
    try:
        assert open_picture(data[:place] + damage + data[place + len(damage) :], "it").mode == "RGB"
    except InputError as error:
        assert str(error).startswith("it ") and "\n" not in str(error)


def test_encoding_depends_on_the_pixels_alone():
    labelled = UPRIGHT.copy()
    labelled.info = {"comment": b"made by a generator", "xmp": b"<x/>", "dpi": (300, 300)}
    assert encode(labelled) == encode(UPRIGHT)
    assert labelled.info


def test_a_frame_takes_its_own_part_of_the_picture():
    part = align(UPRIGHT, Frame(24, 8, 8, 30), "x")
    assert part.size == (SIZE, SIZE) and np.unique(part).tolist() == [90]
    assert align(UPRIGHT, None, "x") == align(UPRIGHT, Frame(24, 16, 32, 0), "x")


def test_shrinking_a_large_picture_does_not_alias():
    stripes = Image.fromarray(np.tile(np.array([0, 255], np.uint8), (700, 350))).convert("RGB")
    assert np.asarray(align(stripes, None, "x")).std() < 20


def test_a_crop_or_frame_outside_the_picture_is_refused_and_never_padded():
    with pytest.raises(InputError, match="crop runs outside x, which is 48 × 32"):
        cut(UPRIGHT, (0, 0, 49, 32), "x")
    with pytest.raises(InputError, match="frame runs outside x"):
        align(UPRIGHT, Frame(24, 16, 32, 1), "x")


def test_avif_is_read(tmp_path):
    Image.new("RGB", (16, 8), "white").save(tmp_path / "1.avif")
    assert open_picture(tmp_path / "1.avif", "1.avif").size == (16, 8)
