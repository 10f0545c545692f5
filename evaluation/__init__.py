"""The `evaluate` module in ``age_bias/``, whose arithmetic the rest of the package shares."""

from pathlib import Path

METRIC_PATH = str(Path(__file__).resolve().parent / "age_bias")

__all__ = ["METRIC_PATH"]
