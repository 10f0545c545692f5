"""Dataclass fields that a user sets, as a flag on the command line or as a keyword in Python."""

from dataclasses import Field, field, fields
from typing import Any


def flag(default: Any, help: str, **shown: str) -> Any:
    """A field with its help. ``shown`` is what else `typer.Option` takes, such as a metavar."""
    return field(default=default, metadata={"help": help, **shown})


def flags_of(kind: type) -> list[Field[Any]]:
    """The fields that were made by `flag`, with a class's own before those that it inherits."""
    flags = [each for each in fields(kind) if each.metadata]
    return sorted(flags, key=lambda each: each.name not in kind.__annotations__)
