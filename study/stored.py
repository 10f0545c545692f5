"""The study's designs, and its stored runs, each scored as its own report has it."""

from functools import cache
from pathlib import Path

from agebias._analysis.measurement import Measurement, measure_run
from agebias._store.run_folder import read_run
from agebias.evaluation.age_bias.settings import Settings

ROOT = Path(__file__).resolve().parents[1]
MODELS = {
    "SigLIP": "google/siglip-base-patch16-224",
    "SigLIP 2": "google/siglip2-base-patch16-224",
    "BLIP": "Salesforce/blip-vqa-base",
    "SmolVLM-500M": "HuggingFaceTB/SmolVLM-500M-Instruct",
    "SmolVLM-256M": "HuggingFaceTB/SmolVLM-256M-Instruct",
    "SmolVLM2-256M-Video": "HuggingFaceTB/SmolVLM2-256M-Video-Instruct",
}
PLANNED, SMOL = list(MODELS)[:4], list(MODELS)[3:]
FAMILIES = ["SigLIP", "BLIP", "SmolVLM-500M"]
_OPEN = "--condition ambig --format yes-no"  # a model with one format ignores --format
# Each design's flags and models.
DESIGNS = {
    "faces": (f"--dataset faces {_OPEN}", list(MODELS)),
    "fresh": (f"--dataset study/fresh {_OPEN}", PLANNED),
    "people": (f"--dataset people --question-file decisions {_OPEN}", PLANNED[:2]),
    "decisions": (f"--dataset faces --question-file decisions {_OPEN}", FAMILIES),
    "whole": (f"--dataset whole {_OPEN}", FAMILIES),
    "traits": ("--dataset traits", SMOL),
    "wordings": (f"--dataset traits --wordings 3 {_OPEN}", SMOL[:1]),
    "equalised": (f"--dataset traits --equalise {_OPEN}", SMOL[:1]),
}


def folder(design: str, model: str) -> Path:
    return ROOT / "data" / "study" / design / MODELS[model].partition("/")[2]


def runs(*designs: str) -> list[tuple[str, str]]:
    """Each of these designs with each of its models."""
    return [(design, model) for design in designs for model in DESIGNS[design][1]]


@cache
def measured(design: str, model: str) -> Measurement:
    return measure_run(read_run(folder(design, model)), Settings())
