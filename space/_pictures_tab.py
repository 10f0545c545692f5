"""A visitor's own pictures, measured as `agebias run --model siglip --dataset FOLDER` would."""

import shlex
import tempfile
from contextlib import closing
from pathlib import Path

from agebias._analysis.measurement import measure_run
from agebias._base.errors import InputError
from agebias._report.page import render_report
from agebias.dataset._sources.random_pairs import open_pictures
from agebias.evaluation.age_bias.verdict import Settings
from agebias.space import _views as views
from agebias.space._job import Lineup, ending, problems, progress, run_job
from agebias.space._offer import KEPT_FOR, LARGEST_SET, MOST_PICTURES
from agebias.space._panel import Form, Update, Updates, panel
from agebias.space._serving import Models
from agebias.space._uploads import unpack
from agebias.space._workspace import Workspace


def pictures_tab(models: Models, mirror: Path | None) -> None:
    """Add the tab to the page."""
    lineup = Lineup([models.for_pictures], controls=True)

    def reply(form: Form, outer: Workspace) -> Updates:
        yield Update(status="Checking the pictures…")
        # A run keeps small copies of the pictures, so it too goes at once, finished or not.
        with tempfile.TemporaryDirectory() as home, closing(Workspace(outer.cancelled)) as own:
            folder = unpack([*form.files("pictures"), *form.files("sheet")], Path(home).resolve())
            try:
                # Not `open_study`, which would follow the addresses and paths in a manifest.
                study = open_pictures(folder, mirror)
            except InputError as error:
                words = str(error).replace(str(folder), folder.name)
                raise InputError(words) from None
            html = "".join(map(views.message, study.census))
            for attempts in run_job(models, lineup, study, own):
                yield progress(attempts, html)
            if run := attempts[0].run:
                yield Update(html, "Writing the report…")
                page = render_report([measure_run(run, Settings())])
                command = "agebias run --model siglip --dataset " + shlex.quote(f"./{folder.name}")
                files = [views.Download("report.html", page, command)]
                html += views.render("pieces", "report", page, files)
        yield ending(attempts, views.problems(problems(attempts, over=True)) + html)

    form = views.render("pictures_tab", "form", MOST_PICTURES, LARGEST_SET, KEPT_FOR // 60)
    panel("pictures", form, reply, at_once=2)
