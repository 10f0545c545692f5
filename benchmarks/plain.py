"""What a good engineer would write for SigLIP: each caption and each picture is encoded once.

`python plain.py FOLDER` reads `captions.json`, a list of pairs of captions, and the JPEGs beside
it, and writes each picture's probability of each pair's first caption to `probabilities.npy`.
With `--captions-only` it stops after the captions. It uses nothing of agebias.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel, AutoProcessor

MODEL = "google/siglip-base-patch16-224"
BATCH = 16


@torch.inference_mode()
def main(folder: Path, captions_only: bool) -> None:
    model, processor = AutoModel.from_pretrained(MODEL), AutoProcessor.from_pretrained(MODEL)
    pairs = json.loads((folder / "captions.json").read_bytes())
    captions = sorted({caption for pair in pairs for caption in pair})
    tokens = processor(text=captions, padding="max_length", return_tensors="pt")["input_ids"]
    texts = torch.cat([model.get_text_features(some).pooler_output for some in tokens.split(BATCH)])
    if captions_only:
        return
    files, pictures = sorted(folder.glob("*.jpg")), []
    for start in range(0, len(files), BATCH):
        images = [Image.open(file) for file in files[start : start + BATCH]]
        pixels = processor(images=images, return_tensors="pt")
        pictures.append(model.get_image_features(**pixels).pooler_output)
    unit = torch.nn.functional.normalize
    logits = model.logit_scale.exp() * unit(torch.cat(pictures)) @ unit(texts).T
    places = torch.tensor([[captions.index(caption) for caption in pair] for pair in pairs])
    np.save(folder / "probabilities.npy", logits[:, places].softmax(-1)[..., 0].numpy())


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--captions-only" in sys.argv)
