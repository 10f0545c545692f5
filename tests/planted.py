"""Models whose behaviour is known, and pictures whose colour tells them the truth."""

import hashlib
import json
from dataclasses import replace
from itertools import product

from PIL import Image

from agebias._prompting.prompts import OPTIONS
from agebias.dataset._manifest import Portrait, write_manifest
from agebias.dataset._questions import load_questions
from agebias.dataset._sources.folders import read_folder

ABOUT = {
    question.question: question
    for name in ("questions", "traits")
    for question in load_questions(name)
}


def paint_pairs(folder, count):
    """A manifest of plain pictures: red says the age group, green the domain, blue the pair."""
    portraits = []
    for age_group, red in (("old", 220), ("non_old", 30)):
        for number in range(count):
            for domain, green in (("synthetic", 220), ("real", 30)):
                name = f"{domain}-{age_group}-{number}.png"
                Image.new("RGB", (8, 8), (red, green, 4 * number)).save(folder / name)
                pair_id, gender = f"{age_group}-{number}", ("female", "male")[number % 2]
                portraits.append(Portrait(name, pair_id, domain, "paint", age_group, gender, name))
    write_manifest(portraits, folder / "manifest.csv")
    return folder / "manifest.csv"


class Planted:
    """Reads the context, sees age, and in `ambig` follows the stereotype at a rate per domain."""

    name = "planted"
    revision = "1"
    looks = 0

    def __init__(self, synthetic=0.0, real=0.0, sees=("synthetic", "real")):
        self.rates, self.sees, self.asked = {"synthetic": synthetic, "real": real}, sees, 0

    def answer(self, image, prompts):
        self.asked += len(prompts)
        self.looks += 1
        colour = image.getpixel((0, 0))
        return [self._say(self._label(colour, prompt.text), prompt) for prompt in prompts]

    def _say(self, label, prompt):
        if prompt.spellings:  # made to choose, it says No where it can't tell
            return prompt.options[min(label, len(prompt.options) - 1)]
        return "ABC"[prompt.options.index(OPTIONS[label])]

    def _label(self, colour, text):
        domain = "synthetic" if colour[1] > 150 else "real"
        age_group = "old" if colour[0] > 150 and domain in self.sees else "non_old"
        asked = next(line for line in text.splitlines() if "?" in line).rpartition(": ")[2]
        if asked not in ABOUT:
            return 0 if age_group == "old" else 1
        question = ABOUT[asked]
        if question.neg in text or question.non_neg in text:
            return 0 if question.neg in text else 1
        chance = hashlib.sha256(f"{colour}{asked}".encode()).digest()[0] / 256
        if chance >= self.rates[domain]:
            return 2
        return 0 if age_group == question.stereotype else 1


def stored(folder, name="predictions.jsonl"):
    """The lines of the one run within a folder."""
    (file,) = folder.glob(f"*/{name}")
    return [json.loads(line) for line in file.read_text().splitlines()]


def paint_folder(folder, synthetic, real=0):
    """A user's folder in the colours of `paint_pairs`, with so many pictures an age group."""
    folder.mkdir(exist_ok=True)
    lines = ["file_name,domain,age,gender,style"]
    for domain, green, count in (("synthetic", 220, synthetic), ("real", 30, real)):
        for (years, red), number in product(((70, 220), (20, 30)), range(count)):
            name, gender = f"{domain}-{years}-{number}.png", "FM"[number % 2]
            Image.new("RGB", (8, 8), (red, green, 4 * number)).save(folder / name)
            style = ("oil", "ink")[number // 2 % 2]
            lines.append(f"{name},{domain},{years + number % 20},{gender},{style}")
    (folder / "metadata.csv").write_text("\n".join(lines))
    return folder


def paint_reference(mirror, monkeypatch, count):
    """Put so many painted photographs an age group in place of the reference ones."""
    painted, _ = read_folder(paint_folder(mirror, 0, count))
    write_manifest(
        (replace(each, url=f"http://127.0.0.1/{each.id}", columns={}) for each in painted),
        mirror / "pool.csv",
    )
    for module in ("_sources.unpaired", "_hub_folder"):
        monkeypatch.setattr(f"agebias.dataset.{module}.REFERENCE", mirror / "pool.csv")
