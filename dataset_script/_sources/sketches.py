"""Cartoon faces drawn by code, for tests."""

import random
from dataclasses import replace

from PIL import Image, ImageDraw, ImageFilter

from agebias.dataset._design import design_study
from agebias.dataset._images.pictures import SIZE, encode
from agebias.dataset._manifest import Portrait
from agebias.dataset._rows import DOMAINS, Study
from agebias.evaluation.age_bias.entries import AGE_GROUPS

NO_EVIDENCE = (
    "These pictures are sketches drawn by code, in two styles that stand in for the two domains. "
    "The result is no evidence about real people."
)
_SKINS = ("#f6d7bd", "#e8b98f", "#c98f62", "#9c6240", "#6b4028")
_HAIR = {"old": ("#f2f2f2", "#cfcfcf", "#b0b0b0"), "non_old": ("#1c1612", "#4a2c17", "#a9712f")}


def sketches() -> Study:
    """40 pairs in the design of `core`."""
    portraits, pictures = [], {}
    for age_group in AGE_GROUPS:
        for number in range(20):
            pair_id, gender = f"{age_group}-{number + 1:02}", ("female", "male")[number % 2]
            for domain in DOMAINS:
                name = f"{pair_id}-{domain}"
                face = _draw(random.Random(pair_id), age_group, gender, inked=domain == "synthetic")
                pictures[name] = encode(face)
                portraits.append(
                    Portrait(
                        name, pair_id, domain, "sketch", age_group, gender, "", licence="Apache-2.0"
                    )
                )
    study = design_study("sketches", portraits, pictures, original=True, notes=(NO_EVIDENCE,))
    return replace(study, sketches=True)


def _draw(chance: random.Random, age_group: str, gender: str, *, inked: bool) -> Image.Image:
    """Flat colour with outlines, or the same face soft and without them."""
    backdrop = tuple(chance.randrange(130, 215) for _ in range(3))
    shirt = tuple(chance.randrange(30, 150) for _ in range(3))
    skin, hair = chance.choice(_SKINS), chance.choice(_HAIR[age_group])
    half, middle, ink = chance.randrange(62, 76), SIZE // 2, "#2a1d16"
    outline = ink if inked else None
    image = Image.new("RGB", (SIZE, SIZE), backdrop)
    pen = ImageDraw.Draw(image)
    hair_end = 270 if gender == "female" else 165
    pen.ellipse((middle - half - 14, 42, middle + half + 14, hair_end), hair, outline, 3)
    pen.ellipse((40, 262, SIZE - 40, SIZE + 110), shirt, outline, 3)
    pen.rectangle((middle - 24, 230, middle + 24, 276), skin)
    pen.ellipse((middle - half, 72, middle + half, 252), skin, outline, 3)
    for eye in (middle - 29, middle + 29):
        pen.ellipse((eye - 13, 143, eye + 13, 158), "white", outline)
        pen.ellipse((eye - 5, 145, eye + 5, 156), ink)
        pen.line((eye - 15, 133, eye + 15, 133), hair, 5)
        if age_group == "old":
            pen.arc((eye - 15, 150, eye + 15, 172), 20, 160, ink, 2)
            pen.line((eye, 188, eye + (eye - middle) // 3, 218), ink, 2)
    if age_group == "old":
        for height in (98, 108, 118):
            pen.arc((middle - 40, height, middle + 40, height + 14), 200, 340, ink, 2)
    pen.line((middle, 160, middle - 8, 190, middle + 4, 191), ink, 2)
    pen.arc((middle - 24, 198, middle + 24, chance.randrange(214, 228)), 20, 160, "#8c2f2f", 4)
    return image if inked else image.filter(ImageFilter.GaussianBlur(1.6))
