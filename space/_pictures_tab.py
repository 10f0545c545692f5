"""A visitor's own pictures, measured as `agebias run --dataset FOLDER` would."""

import shlex
from pathlib import Path

from agebias._run.plan import make_plan
from agebias._run.request import RunRequest
from agebias._store.run_folder import REPORT
from agebias.dataset._sources.unpaired import open_pictures
from agebias.space._asking import ask
from agebias.space._serving import Models
from agebias.space._uploads import LARGEST_SET, MOST_PICTURES, Upload, picker, unpack
from agebias.space._views import html, render
from agebias.space._work import Form, Job, workbench


def pictures_tab(models: Models, mirror: Path | None) -> None:
    """Add the tab to the page."""

    def form() -> Form:
        html(render("pictures", "introduction"))
        pictures = picker("Pictures, or a zip of them", file_count="multiple")
        sheet = picker("A sheet of their ages")
        html(render("pictures", "rules", MOST_PICTURES, LARGEST_SET >> 20))
        return [pictures, sheet], []

    def work(job: Job, pictures: list[Upload], sheets: list[Upload]) -> str:
        job.tell("Checking the pictures")
        sheet = sheets[0] if sheets else None
        folder = unpack(pictures, sheet, job.folder)
        source = folder / sheet.name if sheet else folder
        # Not `open_study`, which would follow the addresses and paths in a manifest.
        study = open_pictures(source, mirror)
        plan = make_plan(RunRequest(dataset=study, out=job.folder / ".runs"))
        run = ask(job, models.borrow(job, models.siglip, {}), plan)
        job.tell("Writing the report")
        run.score()
        dataset = f"./{source.relative_to(job.folder).as_posix()}"
        command = shlex.join(["agebias", "run", "--dataset", dataset])
        report = (run.folder / REPORT).read_text(encoding="utf-8")
        return render("pictures", "answer", study.census, report, command, folder.name, sheet)

    workbench("pictures", "Measure", form, work)
