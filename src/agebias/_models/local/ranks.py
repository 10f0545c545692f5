"""Under `torchrun` or `accelerate launch`, rank 0 deals pictures to all ranks and alone writes.

So the machines need no shared disk, and a run folder does not depend on the number of ranks.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import islice
from typing import Any

from agebias._base.errors import Incomplete, InputError
from agebias._models.protocol import Batch, Limited, Model, Replies, Resumable, Scoring

# The model's place in the command, and what to do with it: answer a picture, check it under a
# stored run's settings (which may be empty), or with None, close it.
Job = Batch | Mapping[str, Any] | None
Task = tuple[int, Job]


def world_size() -> int:
    """How many ranks the launcher started."""
    return int(os.environ.get("WORLD_SIZE", "1")) if "RANK" in os.environ else 1


def is_follower() -> bool:
    """Whether this process answers for rank 0 instead of running a study itself."""
    return world_size() > 1 and os.environ["RANK"] != "0"


def follow(models: Sequence[Model]) -> None:
    """Do rank 0's tasks until it sends none."""
    with _group():
        while (task := _deal(None)) is not None:
            index, job = task
            _collect(_perform(models[index], job))


@contextmanager
def leading(models: Sequence[Model]) -> Iterator[list[Model]]:
    """The models, with each local one spread over all the ranks."""
    if world_size() == 1:
        yield list(models)
        return
    with _group():
        dismiss = True
        try:
            yield [m if m.hosted else Spread(m, index) for index, m in enumerate(models)]
        except (Incomplete, KeyboardInterrupt):
            dismiss = False  # the others are gone, or in the middle of an exchange
            raise
        finally:
            if dismiss:
                with suppress(Incomplete):
                    _deal([None] * world_size())


class Spread:
    """One model, with a copy on every rank."""

    hosted = False

    def __init__(self, model: Model, index: int) -> None:
        self.name, self.notes = model.name, model.notes
        self._model, self._index = model, index
        self._stored: Mapping[str, Any] = {}
        if isinstance(model, Limited):
            self.only_format = model.only_format

    @property
    def scoring(self) -> Scoring | None:
        return self._model.scoring

    @property
    def details(self) -> dict[str, Any]:
        return {**self._model.details, "ranks": world_size()}

    def resume(self, stored: Mapping[str, Any]) -> None:
        """The other ranks learn of it in `check`."""
        self._stored = stored
        if isinstance(self._model, Resumable):
            self._model.resume(stored)

    def check(self) -> None:
        """Every rank must be able to run the model, and in the same way."""
        results = self._round([self._stored] * world_size())
        for rank, result in enumerate(results):
            if isinstance(result, InputError):
                raise InputError(f"Rank {rank}: {result}")
            if differing := [key for key in result if result[key] != results[0][key]]:
                raise InputError(
                    f"Ranks 0 and {rank} differ in {', '.join(differing)}. Install the same "
                    "versions on every machine, and pass --dtype and --revision."
                )

    def settings(self) -> dict[str, Any]:
        return self._model.settings()

    def ask(self, batches: Iterable[Batch]) -> Replies:
        opened = (Batch(batch.image, batch.prompts, batch.checksum) for batch in batches)
        while dealt := list(islice(opened, world_size())):
            idle = [Batch(dealt[0].image, {})] * (world_size() - len(dealt))
            results = self._round([*dealt, *idle])
            for result in results:
                yield from () if isinstance(result, InputError) else result
            for rank, result in enumerate(results):
                if isinstance(result, InputError):
                    raise InputError(f"Rank {rank}: {result}")

    def close(self) -> None:
        self._round([None] * world_size())

    def _round(self, jobs: Sequence[Job]) -> list[Any]:
        _deal([(self._index, job) for job in jobs])
        return _collect(_perform(self._model, jobs[0]))


def _perform(model: Model, job: Job) -> Any:
    try:
        if job is None:
            return model.close()
        if isinstance(job, Batch):
            return list(model.ask([job] if job.prompts else []))
        if isinstance(model, Resumable):
            model.resume(job)
        model.check()
        return model.settings()
    except InputError as error:
        return error


@contextmanager
def _group() -> Iterator[None]:
    import torch.distributed as ranks

    # Followers wait here while rank 0 downloads, or asks a hosted model.
    ranks.init_process_group("gloo", timeout=timedelta(days=1))
    try:
        yield
    finally:
        ranks.destroy_process_group()


@contextmanager
def _exchange() -> Iterator[Any]:
    import torch.distributed as ranks

    try:
        yield ranks
    except RuntimeError as error:
        raise Incomplete(
            "A rank stopped. The stored answers are kept: run again to resume, "
            "with any number of ranks."
        ) from error


def _deal(tasks: Sequence[Task | None] | None) -> Task | None:
    mine: list[Task | None] = [None]
    with _exchange() as ranks:
        ranks.scatter_object_list(mine, tasks, src=0)
    return mine[0]


def _collect(result: Any) -> list[Any]:
    results: list[Any] = [] if is_follower() else [None] * world_size()
    with _exchange() as ranks:
        ranks.gather_object(result, results or None, dst=0)
    return results
