"""What a run will ask: the rows, their format and the controls."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from agebias._base.errors import InputError
from agebias._models.protocol import Limited, Model
from agebias._prompting.formats import AUTO, BUILT_IN, CAPTIONS, Format, load_format
from agebias._run import control_prompts
from agebias._run.asking import Request, requests_for
from agebias._run.request import RunRequest
from agebias._store import run_folder as folders
from agebias._store.records import BLANK, FormatFacts, Header
from agebias.dataset._design import grouped, select
from agebias.dataset._images.pictures import encode, level
from agebias.dataset._question_file import SHIPPED, read_captions
from agebias.dataset._rows import Row, Study
from agebias.dataset._sources.opening import open_study
from agebias.evaluation.age_bias.entries import CONDITIONS, PLACEBO

_CHEAP = 0.1  # a hosted model gets a sample of the controls if all would add more than this share


@dataclass(frozen=True)
class Plan:
    """The same plan serves every model of a command."""

    request: RunRequest
    study: Study  # the chosen rows only, with the portraits as they will be shown
    whole: Study  # so that a small run can be widened later, and the controls can draw on it
    formats: tuple[Format, ...]  # one, or those that `auto` has yet to choose from
    title: str  # names the default folder
    chosen: str | None = None  # how `auto` came to the format
    doubtful: bool = False

    @cached_property
    def trial(self) -> list[Row]:
        """What `auto` asks in order to choose."""
        return control_prompts.trial_rows(self.whole.rows) if self.undecided else []

    @property
    def undecided(self) -> bool:
        return len(self.formats) > 1

    @property
    def format_facts(self) -> FormatFacts:
        name = AUTO if self.undecided else self.formats[0].name
        return {"name": name, "chosen": self.chosen, "doubtful": self.doubtful}

    def decided(self, facts: FormatFacts) -> "Plan":
        """This plan in one of its formats."""
        formats = tuple(format for format in self.formats if format.name == facts["name"])
        return replace(self, formats=formats, chosen=facts["chosen"], doubtful=facts["doubtful"])

    def suiting(self, model: Model) -> "Plan":
        """This plan, unless the model can be asked in one other format alone."""
        format = self.formats[0]
        if not isinstance(model, Limited):
            if format.captioned and model.scoring:  # a user's own code may be a dual encoder
                raise InputError(
                    f"{model.name} is no dual encoder, so it can't compare captions. Leave out "
                    "--format, or pass --format bare."
                )
            return self
        if self.request.system:
            raise InputError(f"{model.name} is no chat model, so it takes no --system.")
        if not format.reads_context and format.captioned == (model.only_format == CAPTIONS):
            return self
        own = make_plan(
            replace(self.request, dataset=self.whole, format=model.only_format, wordings=1)
        )
        chosen = f"{model.only_format}, the only one that this model can take."
        return replace(own, title=self.title, chosen=chosen)

    def put(self, rows: Sequence[Row], journal: str = "") -> list[Request]:
        """Rows in each wording and order. Until a format is chosen, in the last on offer."""
        format = self.formats[-1]
        wordings = len(format.wordings) if format.captioned else self.request.wordings
        return requests_for(rows, format, int(self.request.orders), wordings, journal)

    def requests(self, model: Model, earlier: Header | None = None) -> dict[str, list[Request]]:
        """What each journal is to hold: the trial while undecided, and then the run."""
        if self.undecided:
            journals = {folders.TRIALS[format.name]: format for format in self.formats}
            return {name: requests_for(self.trial, f, journal=name) for name, f in journals.items()}
        rows, wanted = self.study.rows, self.request.controls
        controls = [] if wanted is False else self.all_controls(earlier)
        if wanted is None and model.hosted:
            controls = control_prompts.sample(controls, int(_CHEAP * len(rows)))
        asked = {folders.PREDICTIONS: rows, folders.CONTROLS: controls}
        return {name: self.put(own, name) for name, own in asked.items()}

    def all_controls(self, earlier: Header | None) -> list[Row]:
        """The controls' own rows. A run that began in version 1 is whole without comprehension."""
        rows = self.study.rows
        controls = [*control_prompts.perception_rows(rows), *control_prompts.blind_rows(rows)]
        if self.formats[0].reads_context and (not earlier or earlier["began_in_version"] > 1):
            controls += control_prompts.comprehension_rows(self.whole.rows, rows)
        return controls

    def settings(self, model: Model) -> dict[str, Any]:
        """All that must be the same for stored answers to be used again."""
        own = model.settings()
        # A local model has made a commit of it. For any other it is the user's word.
        if (revision := self.request.revision) and (model.hosted or model.scoring is None):
            stated = [revision, own.get("revision")]  # a change in an object's own counts too
            own["revision"] = " ".join(dict.fromkeys(filter(None, stated)))
        return {
            **own,
            "model": model.name,
            "scoring": model.scoring,
            "dataset_digest": self.whole.digest,
            **folders.format_settings(self.formats[0]),
            "orders": int(self.request.orders) if self.formats[0].lettered else 1,
            "equalise": self.request.equalise,
        }


def make_plan(request: RunRequest) -> Plan:
    """Get the rows and portraits that a request calls for."""
    format, wordings, questions = request.format, request.wordings, request.question_file
    named = _formats(format, request) if format else None  # before any download
    whole = open_dataset(request)
    formats = named or _formats(whole.default_format, request)
    rows, conditions = whole.rows, request.condition
    if not formats[0].reads_context:
        if conditions and not any(
            row.condition == "ambig" for row in select(rows, None, conditions)
        ):
            raise InputError(
                f"{formats[0].name} has no context, so it asks ambig alone. Leave out --condition."
            )
        conditions = ["ambig"]
    if formats[0].captioned:
        rows = tuple(row for row in rows if row.stereotype != PLACEBO)
        formats = (replace(formats[0], captions=_captions(whole.name, rows, questions)),)
    rows = select(rows, request.limit and int(request.limit), conditions)
    study = replace(whole, rows=rows).showing({BLANK: control_prompts.blank_picture()})
    plan = Plan(request, study, whole, formats, _title(request, study))
    if (format or whole.default_format) == AUTO and not plan.undecided:
        chosen = f"Only {formats[0].name} has {wordings} wordings, so auto took it."
        plan = replace(plan, chosen=chosen)
    if request.equalise:
        plan = replace(plan, study=_equalised(study, [*rows, *plan.trial]))
    return plan


def _title(request: RunRequest, study: Study) -> str:
    """The dataset's name, and whatever else would keep two runs from sharing a folder."""
    parts, questions = [study.name], request.question_file
    if questions and questions.stem not in study.name:
        parts.append(questions.stem)
    if request.condition:
        parts += [name for name in CONDITIONS if any(row.condition == name for row in study.rows)]
    if request.limit:
        parts.append(f"{len(study.rows)}rows")
    if request.format and request.format != study.default_format:
        parts.append(Path(request.format).stem)
    if request.wordings != 1:
        parts.append(f"{request.wordings}wordings")
    if request.orders != 3:
        parts.append(f"{request.orders}orders")
    if request.system is not None:
        parts.append(f"system-{hashlib.sha256(ascii(request.system).encode()).hexdigest()[:6]}")
    if request.fresh:
        parts.append("fresh")
    return folders.folder_name("-".join(parts))


def _captions(name: str, rows: Sequence[Row], file: Path | None) -> dict[str, tuple[str, ...]]:
    known = {
        (question.id, question.question): ends
        for path in ([file] if file else map(Path, SHIPPED))
        for question, ends in read_captions(path).items()
    }
    asked = dict.fromkeys((row.question_id, row.question) for row in rows)
    if not asked.keys() <= known.keys():
        raise InputError(
            f"The questions of {name} have no captions, which this model needs. Pass a chat "
            "model as --model, or --question-file with traits, decisions or a file with captions."
        )
    return {key[0]: known[key] for key in asked} | {"perception": control_prompts.AGE_CAPTIONS}


def _formats(name: str | os.PathLike[str], request: RunRequest) -> tuple[Format, ...]:
    wordings, system = request.wordings, request.system
    formats = [load_format(each) for each in (BUILT_IN if name == AUTO else [name])]
    if system and formats[0].captioned:
        raise InputError("Captions are compared and not asked, so they take no --system.")
    if system is not None:
        formats = [replace(format, system=system.strip()) for format in formats]
    most = max(len(format.wordings) for format in formats)
    if not (isinstance(wordings, int) and 1 <= wordings <= most):
        raise InputError(
            f"--wordings is {wordings}, and the format {os.fspath(name)} has {most}. "
            f"Pass {f'1 to {most}' if most > 1 else '1, or a --format with more'}."
        )
    return tuple(format for format in formats if len(format.wordings) >= wordings)


def open_dataset(request: RunRequest) -> Study:
    """The study that a request names, or the default one."""
    if isinstance(dataset := request.dataset, Study):
        return dataset
    return open_study(dataset, request.mirror, request.question_file)


def _equalised(study: Study, shown: Sequence[Row]) -> Study:
    portraits: dict[str, bytes] = {}
    for pair in grouped(shown, lambda row: row.pair_id):
        paths = sorted({row.image_path for row in pair})
        if not pair[0].pair_id or len(paths) != 2:
            raise InputError(
                f"--equalise levels the two pictures of each pair, and {paths[0]} in "
                f"{study.name} is not one of two. Leave the flag out, or pair the pictures with "
                "`agebias match --level-sharpness`."
            )
        levelled = level(*map(study.portrait, paths))
        portraits |= {path: encode(image) for path, image in zip(paths, levelled, strict=True)}
    note = "The sharper portrait of each pair was blurred to the sharpness of the other."
    return replace(study.showing(portraits), notes=(*study.notes, note))
