"""What a Hugging Face Space runs. Its owner sets it up through the variables in README.md."""

import os
from pathlib import Path

from agebias.space import MODELS
from agebias.space._launch import launch

if __name__ == "__main__":
    staged = Path(__file__).with_name("dataset")
    launch(
        models=os.environ.get("AGEBIAS_SPACE_MODELS", "").replace(",", " ").split() or MODELS,
        dataset=str(staged) if staged.is_dir() else None,
        mirror=staged if (staged / "reference").is_dir() else None,  # it carries the photographs
        share_keys=os.environ.get("AGEBIAS_SPACE_SHARE_KEYS") == "1",
    )
