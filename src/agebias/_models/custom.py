"""A user's own model: an object passed from Python, or one that the command line imports."""

import hashlib
import inspect
import math
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import contextmanager, redirect_stdout, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from agebias._base.errors import InputError, first_line
from agebias._models.protocol import Batch, ModelOptions, Replies, Reply

_SHAPE = (
    "For each prompt, return a reply's text, or the probabilities of its options as a list in "
    "their order."
)
# These can be iterated, but not for what the user meant by them.
_MISREAD = (str, bytes, Mapping, Set)


class CustomModel:
    """Wraps `answer(image, prompts)`, given as a method or as a plain function."""

    hosted = False
    scoring = None

    def __init__(self, model: Any) -> None:
        self._answer = getattr(model, "answer", model)
        if not callable(self._answer):
            raise InputError(
                f"A {type(model).__name__} is no model. Pass a name such as 'hf:ID', or an "
                "object with a method answer(image, prompts)."
            )
        # Only a name that the user chose can vouch that two objects are the same model.
        self.anonymous = not getattr(model, "name", None)
        fallback = getattr(model, "__name__", type(model).__name__)
        self.name = str(fallback if self.anonymous else model.name)
        self.notes: list[str] = []
        self.details: dict[str, Any] = {}
        self._revision = "" if (own := getattr(model, "revision", None)) is None else str(own)
        self._source = {"class_digest": _digest(_source_of(model).encode())}

    def check(self) -> None:
        """An object that exists is ready."""

    def close(self) -> None:
        """The object is the user's to free."""

    def settings(self) -> dict[str, Any]:
        return {"revision": self._revision, **self._source}

    def ask(self, batches: Iterable[Batch]) -> Replies:
        for batch in batches:
            answers = self._ask_one(batch)
            if isinstance(answers, _MISREAD) or not isinstance(answers, Iterable):
                raise InputError(f"{self.name} returned a {type(answers).__name__}. {_SHAPE}")
            # A list of the wrong length is refused whole, since any answer in it may be misplaced.
            answers = list(answers)
            if len(answers) != len(batch.prompts):
                raise InputError(
                    f"{self.name} gave {len(answers)} answers to {len(batch.prompts)} prompts. "
                    + _SHAPE
                )
            for (key, prompt), answer in zip(batch.prompts.items(), answers, strict=True):
                yield key, self._reply(answer, len(prompt.options))

    def _ask_one(self, batch: Batch) -> Any:
        return self._answer(batch.image, list(batch.prompts.values()))

    def _reply(self, answer: Any, count: int) -> Reply:
        if answer is None or isinstance(answer, str):
            return Reply(text=answer)
        try:
            labelled = isinstance(answer, _MISREAD) or hasattr(answer, "keys")
            shares = [] if labelled else [float(share) for share in answer]
        except (TypeError, ValueError):
            shares = []
        if (
            len(shares) != count
            or min(shares) < 0
            or not math.isclose(sum(shares), 1, abs_tol=0.01)
        ):
            raise InputError(
                f"{self.name} answered {answer!r:.80}. {_SHAPE} "
                f"Here there are {count}, and they must sum to 1."
            )
        return Reply(probabilities=[share / sum(shares) for share in shares])


class ImportedModel(CustomModel):
    """`py:MODULE:NAME`. The module is installed, in the working directory, or a `.py` path."""

    def __init__(self, address: str, _options: ModelOptions) -> None:
        place, _, attribute = address.rpartition(":")
        self.name, path = f"py:{address}", Path(place).expanduser()
        if not (place and attribute.isidentifier()):
            raise InputError(f"{self.name} names no object. Write it as py:MODULE:NAME.")
        by_path = path.suffix == ".py"
        if by_path and not path.is_file():
            raise InputError(f"{self.name}: there is no file {path}. Check its name.")
        sys.path.insert(0, str(path.parent.resolve() if by_path else Path.cwd()))
        with self._their_code():
            module = import_module(path.stem if by_path else place)
        file = Path(module.__file__ or "")
        if by_path and file.resolve() != path.resolve():
            raise InputError(f"{self.name}: another module is called {path.stem}. Rename {path}.")
        if not hasattr(module, attribute):
            raise InputError(f"{self.name}: {file} defines no {attribute}. Check the name.")
        with self._their_code():
            model = getattr(module, attribute)
            model = model() if isinstance(model, type) else model
        super().__init__(model)
        if self.anonymous:  # the name goes into files that are shared, so it holds no home folder
            self.name = f"py:{path.name if path.is_absolute() else place}:{attribute}"
            self.anonymous = False
        if getattr(model, "__module__", None) == module.__name__:
            self._source = {}  # the module's covers it
        self._source["source_digest"] = _digest(file.read_bytes()) if file.is_file() else ""

    def _ask_one(self, batch: Batch) -> Any:
        with self._their_code():
            answers = super()._ask_one(batch)
            return list(answers) if isinstance(answers, Iterator) else answers

    @contextmanager
    def _their_code(self) -> Iterator[None]:
        """Name the user's own line in an error, and keep their printing out of the results."""
        try:
            with redirect_stdout(sys.stderr):
                yield
        except (Exception, SystemExit) as error:
            lines = [(f.filename, f.lineno) for f in traceback.extract_tb(error.__traceback__)]
            lines += (
                [(error.filename or "", error.lineno)] if isinstance(error, SyntaxError) else []
            )
            lines = [line for line in lines if _whose(line[0]) != "ours"]
            theirs = [line for line in lines if _whose(line[0]) == "theirs"][-1:] or lines[:1]
            where = "".join(f" at {file}, line {number}" for file, number in theirs)
            raise InputError(
                f"{self.name} failed{where}: {type(error).__name__}: {first_line(error)}. "
                "Correct that, and run the command again."
            ) from error


def _source_of(model: Any) -> str:
    """The code of a function, or of an object's class and the user's own bases of that."""
    model = getattr(model, "__self__", model) if inspect.ismethod(model) else model
    if inspect.isfunction(model):
        parts: list[Any] = [model]
    else:
        own, *bases = type(model).__mro__
        kinds = [own, *(base for base in bases if _whose(_file_of(base)) == "theirs")]
        # A notebook keeps the source of a class's functions, and not that of the class.
        parts = [*kinds, *(f for k in kinds for f in vars(k).values() if inspect.isfunction(f))]
    sources = []
    for part in parts:
        with suppress(OSError, TypeError):
            sources.append(inspect.getsource(part))
    return "".join(sources)


def _file_of(kind: type) -> str:
    return getattr(inspect.getmodule(kind), "__file__", None) or ""


def _digest(source: bytes) -> str:
    return hashlib.sha256(source).hexdigest()[:12]


def _whose(file: str) -> str:
    if file != __file__ and "-packages" in file:
        return "installed"
    return "ours" if file.startswith((__file__, "<", sysconfig.get_path("stdlib"))) else "theirs"
