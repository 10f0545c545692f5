"""Write what agebias knows of the shipped portraits before it has them.

Run `python -m study.checksums` after any manifest or pool in `data/portraits` changes.
"""

import hashlib
import json

from agebias.dataset._images.download import SHIPPED_FACTS
from agebias.dataset._manifest import load_manifest
from agebias.dataset._sources.pool import read_pools
from agebias.dataset._sources.shipped import CONFIGS, recipe
from agebias.dataset._sources.unpaired import REFERENCE, picture_files


def main() -> None:
    """Each rendered portrait's checksum, and each file's size."""
    rendered, everyone = {}, read_pools([REFERENCE])
    for config in CONFIGS.values():
        everyone += config.portraits()
        if config.paired:
            portraits, jpegs = load_manifest(config.manifest, uncut=config.uncut)
            for each in portraits:
                rendered[recipe(each, config.uncut)] = hashlib.sha256(jpegs[each.id]).hexdigest()
    files = set(picture_files(everyone, None).values())
    sizes = {file.sha256[:16]: len(file.read()) for file in files}
    facts = {"rendered": rendered, "bytes": sizes}
    SHIPPED_FACTS.write_text(json.dumps(facts, indent=0, sort_keys=True) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
