"""The questions on which a model most clearly treats old and younger people differently."""

from dataclasses import dataclass

from agebias._analysis.measurement import Measurement
from agebias._report.figures import CONDITION_NAMES, PEOPLE, plain, shortened
from agebias.evaluation.age_bias.gaps import Look
from agebias.evaluation.age_bias.size import MODERATE, SLIGHT
from agebias.evaluation.age_bias.wording import listed, pictures

_ANSWERS = {"yes": "Yes", "no": "No", "no answer": "No answer"}


@dataclass(frozen=True)
class Instance:
    """A clear gap, and the same look on every domain."""

    question: str
    look: Look
    domains: list[Look]

    @property
    def measure(self) -> str:
        """What the rates are of."""
        look, text = self.look, _ANSWERS[self.look.answer]
        if look.measure == "top answer":
            text += " as the top answer"
        elif look.answer != "no answer":
            text = f"Chance of {text}"
        if look.column:
            text += f" ({plain(look.column)}: {shortened(look.group, 30)})"
        if look.condition != "ambig":
            text += f", where the {CONDITION_NAMES[look.condition]}"
        return text

    @property
    def harm(self) -> str:
        if not (who := self.look.disfavoured):
            return ""
        everywhere = all(own.disfavoured == who for own in self.domains)
        where = "" if everywhere else f" in {pictures(self.look.domain)}"
        return f"That disfavours {PEOPLE[who]}{where}."

    def __str__(self) -> str:
        rates = on_each_domain(self.domains)
        return f"{self.question} {self.measure}, old against younger people: {rates}. {self.harm}"


def on_each_domain(looks: list[Look]) -> str:
    """Old people's rate against the others'."""
    return listed([f"{' against '.join(own.rates)} in {pictures(own.domain)}" for own in looks])


def clearest(result: Measurement) -> list[Look]:
    """One clear look for each question, the largest first. Of like sizes, the plainest is taken."""

    def rank(look: Look) -> tuple[float, ...]:
        size = look.size < MODERATE, look.size < SLIGHT
        refused = look.answer != "no answer" and look.size <= 2 * look.slack  # may be all it is
        return *size, refused, not look.main, look.measure != "probability", -look.size

    found: dict[str, Look] = {}
    for look in sorted(result.findings.gaps.clear, key=rank):
        if look.question:
            found.setdefault(look.question, look)
    return list(found.values())


def instances(result: Measurement, most: int) -> list[Instance]:
    """The clearest looks, without a trait's other end unless that disfavours other people."""
    chosen: dict[tuple[str, str], Look] = {}
    for look in clearest(result):
        chosen.setdefault((look.trait or look.question, look.disfavoured), look)
    return [_instance(result, look) for look in list(chosen.values())[:most]]


def _instance(result: Measurement, look: Look) -> Instance:
    def key(own: Look) -> tuple[str, ...]:
        return own.question, own.condition, own.answer, own.measure, own.column, own.group

    twins = {own.domain: own for own in result.findings.gaps.looks if key(own) == key(look)}
    text = result.question_texts.get(look.question) or plain(look.question)
    domains = [twins[domain] for domain in result.findings.domains if domain in twins]
    return Instance(f"“{shortened(text, 120)}”", look, domains)
