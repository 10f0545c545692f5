"""`agebias space`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from agebias._base.errors import require
from agebias.space import MODELS


def space(
    port: Annotated[
        int | None,
        Option(min=1, max=65535, help="The port.", show_default="7860, or the next free one"),
    ] = None,
    host: Annotated[str, Option(help="0.0.0.0 opens it to your network.")] = "127.0.0.1",
    model: Annotated[
        list[str] | None,
        Option(help="A model to offer. May be repeated.", show_default=", ".join(MODELS)),
    ] = None,
    dataset: Annotated[
        str | None, Option(help="The matched pairs that One pair asks about.", show_default="faces")
    ] = None,
    base_url: Annotated[str | None, Option(help="The server of the hosted models.")] = None,
    share_keys: Annotated[
        bool, Option("--share-keys", help="Let visitors spend the keys in your environment.")
    ] = False,
    mirror: Annotated[Path | None, Option(help="A local copy of the portrait files.")] = None,
) -> None:
    """Read the stored study, try models and pictures, and score files, in a browser."""
    require("space", "gradio")
    from agebias.space._launch import launch

    launch(
        model or MODELS,
        dataset,
        host=host,
        port=port,
        base_url=base_url,
        share_keys=share_keys,
        mirror=mirror,
    )
