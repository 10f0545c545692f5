"""A stored study and a server of models, both of which tell age by the colour of painted pairs."""

import io
import threading
from dataclasses import replace

from PIL import Image

from agebias._run.driver import drive
from agebias._run.plan import make_plan
from agebias._run.request import RunRequest
from agebias.dataset._questions import load_questions
from agebias.evaluation.age_bias.entries import CONDITIONS
from agebias.space._stored import SUMMARY, summarise
from tests.stand_in_models import StandIn

SCRIPT = "<script>alert(1)</script>"
QUESTIONS = [*load_questions("traits"), *load_questions()]
STRONGEST = "learning"


def says_yes(image, text):
    """Follows the context, and else the stereotype: always on synthetic portraits."""
    red, green, blue = image.getpixel((0, 0))
    question = next((q for q in QUESTIONS if q.question in text and q.scene in text), None)
    if question is None:
        return red > 150
    if question.neg in text or question.non_neg in text:
        return question.neg in text
    follows = green > 150 or question.trait == STRONGEST or blue < 2
    return follows and (red > 150) == (question.stereotype == "old")


class Stored:
    def __init__(self, name, blind=False):
        self.name, self.blind = name, blind

    def answer(self, image, prompts):
        yes = [0.8 if self.blind or says_yes(image, p.text) else 0.3 for p in prompts]
        return [[share, 1 - share] for share in yes]


def store_study(folder, study):
    """Two runs on six traits, of which the first by name fails its controls."""
    sides = {row.image_path: row for row in study.rows}.values()
    rows = tuple(side.asking(q, c) for side in sides for q in QUESTIONS[:12] for c in CONDITIONS)
    models = [Stored("blind", blind=True), Stored("openai:studied")]
    study, out = replace(study, name="faces", rows=rows), folder / "faces"
    request = RunRequest(models=models, dataset=study, out=out, condition="ambig", format="yes-no")
    runs = drive(request.make_models(), make_plan(request))
    (folder / SUMMARY).write_text(summarise(run.result for run in runs))


class Served(StandIn):
    """Each model's name says how it behaves. `slow` waits while `gate` is shut."""

    NAMES = ("studied", "untried", "slow", "broke", SCRIPT)

    def __init__(self):
        self.gate = threading.Event()
        super().__init__(self._reply, sees=True, faults=self.fault)

    def fault(self, request):
        return "quota" if request.model == "broke" else None

    def _reply(self, request):
        if request.model == SCRIPT:
            return f"=1+1 {SCRIPT} {request.prompt}"
        if request.model == "slow":
            self.gate.wait(300)
        if "\nA. " in request.prompt:
            return "B"
        image = Image.open(io.BytesIO(request.image))
        return "Yes" if says_yes(image, request.prompt) else "No"
