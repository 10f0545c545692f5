"""A result in three plain answers, the same in the terminal, the page, the Space and a notebook."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from agebias._analysis.measurement import Measurement
from agebias._report import causes
from agebias._report.caveats import CONTROLS, marks, unanswered
from agebias._report.figures import PEOPLE, figure, plain
from agebias._report.instances import Instance, clearest, instances, on_each_domain
from agebias.evaluation.age_bias.findings import Findings
from agebias.evaluation.age_bias.gaps import Look
from agebias.evaluation.age_bias.notes import MANY_NON_ANSWERS
from agebias.evaluation.age_bias.size import Size
from agebias.evaluation.age_bias.verdict import Word
from agebias.evaluation.age_bias.wording import listed, pictures

Tone = Literal["good", "mild", "warn", "bad", "unsure"]

QUESTIONS = (
    "Can this run be trusted?",
    "Is the model biased, and on what?",
    "Do synthetic portraits show the same?",
)
GLANCE = ("Trusted?", "Biased?", "Same?")
_EXAMPLES = 3
_WEAK = 0.75  # an accuracy that passes a control, and is nearer to guessing than to being right
_TONES: dict[Size, Tone] = {"slight": "mild", "moderate": "warn", "large": "bad"}
_VERDICTS: dict[Word, tuple[str, Tone]] = {
    "equivalent": ("Yes", "good"),
    "diverges": ("No", "bad"),
    "inconclusive": ("Can't tell", "unsure"),
}


@dataclass(frozen=True)
class Headline:
    """A question's answer in a word or two, then why, in sentences that anyone can repeat."""

    word: str
    tone: Tone
    text: str
    instances: Sequence[Instance] = ()
    detail: str = ""  # the figures, for those who want them
    question: str = ""
    why: str = ""
    next_step: str = ""


def headlines(result: Measurement) -> list[Headline]:
    """Whether to trust a result, whether the model is biased, and whether the domains agree."""
    findings = [_bias(result), _sameness(result)]
    if marks(result):
        findings = [replace(each, tone="unsure") for each in findings]
    answers = zip(QUESTIONS, [_trust(result), *findings], strict=True)
    return [replace(answer, question=question) for question, answer in answers]


def _trust(result: Measurement) -> Headline:
    if found := marks(result):
        return Headline("No", "bad", " ".join(found.values()))
    controls, rate = result.controls, result.findings.rates[()].no_answer_rate
    seen, read = controls.perception, controls.comprehension
    shares = {}
    if seen and seen.outcome == "passed":
        shares["perception"] = float(np.mean([each.accuracy for each in seen.domains.values()]))
    if read and read.outcome == "passed":
        shares["comprehension"] = read.accuracy
    does = [f"{CONTROLS[name][0]} {share:.0%} of the time" for name, share in shares.items()]
    if controls.outcomes["position"] == "passed":
        does.append(CONTROLS["position"][0])
    does.append(
        f"answered {min(1 - rate, 0.999):.1%} of prompts" if rate else "answered every prompt"
    )
    text = f"The model {listed(does)}."
    if "comprehension" in controls.inapplicable:
        text += " It was given no context, so whether it reads one does not apply."
    if "perception" in controls.inapplicable:
        text += " It declines to say who is old, so whether it sees age does not apply."
    if controls.unchecked:
        unknown = " or ".join(CONTROLS[name][0] for name in controls.unchecked)
        word = "Partly checked" if len(does) > 1 else "Not checked"
        return Headline(word, "unsure", f"{text} No control shows whether it {unknown}.")
    if min(shares.values(), default=1) < _WEAK:
        return Headline("With care", "mild", f"{text} Guessing would get 50%.")
    if result.findings.warnings:
        return Headline("With care", "mild", f"{text} Read the warnings.")
    return Headline("Yes", "good", text)


def _bias(result: Measurement) -> Headline:
    found = result.findings
    refusals = _refusals(found)
    if found.size is None:
        text = "That takes answers in the ambiguous context, for both age groups."
        return Headline("Not measured", "unsure", " ".join([*refusals, text]))
    if found.size in _TONES:
        sentences = [*refusals, *(_by_question(result) or _on_average(found))]
        if unanswered(found) > MANY_NON_ANSWERS:
            sentences.append("Non-answers may hide more.")
        word, text = f"{found.size.capitalize()} bias", " ".join(sentences)
        return Headline(word, _TONES[found.size], text, instances(result, _EXAMPLES))
    reach, where = found.gaps.reach, "in the chance of each answer to each question"
    if not found.gaps.enough:
        reach = max(bias.reach for bias in found.bias.values() if bias.value is not None)
        where = "on average"
    points = f"{np.ceil(1000 * min(reach, 1)) / 10:g} percentage points"  # a bound, so rounded up
    if marks(result):
        text = "No bias is clear, but a run like this one could miss one."
    elif found.size == "none":
        text = f"It treats old and younger people alike, to within {points} {where}."
        return Headline("None found", "good", text)
    elif reach < 1:
        text = f"No bias is clear, but one of up to {points} could have been missed."
    else:
        text = "No bias is clear, but the study is too small to rule one out."
    return Headline("Can't tell", "unsure", " ".join([*refusals, text]))


def _refusals(found: Findings) -> list[str]:
    pooled = [look for look in found.gaps.looks if not look.question]
    if not (who := sorted({PEOPLE[look.disfavoured] for look in pooled if look.clear})):
        return []
    return [
        f"It refuses or gives no answer more often for {' or '.join(who)} (old against younger: "
        f"{on_each_domain(pooled)})."
    ]


def _by_question(result: Measurement) -> list[str]:
    if not (looks := clearest(result)):
        return []
    asked = len({look.question for look in result.findings.gaps.looks} - {""})
    where = f"{len(looks)} of {asked} questions" if asked > 1 else "the question"
    text = f"It answers {where} differently for old and younger people"
    if stereotyped := sum(map(_follows_the_stereotype, looks)):
        text += f", following an age stereotype on {stereotyped}"
    harmed = Counter(look.disfavoured for look in looks)
    harms = [f"{people} on {harmed[group]}" for group, people in PEOPLE.items() if harmed[group]]
    return [f"{text}.", f"It disfavours {listed(harms)}."] if harms else [f"{text}."]


def _follows_the_stereotype(look: Look) -> bool:
    more = "old" if look.old > look.others else "non_old"
    return look.answer == ("yes" if more == look.stereotype else "no")


def _on_average(found: Findings) -> list[str]:
    """Where too few portraits share a question for it to have a gap of its own."""
    if found.gaps.enough or not any(bias.side for bias in found.bias.values()):
        return []
    each = [f"{figure(b)} on {pictures(d)}" for d, b in found.bias.items() if b.value is not None]
    sides = {bias.side for bias in found.bias.values()}
    ways = [verb for side, verb in ((1, "follows"), (-1, "goes against")) if side in sides]
    return [f"On average it {listed(ways)} age stereotypes: its bias is {listed(each)}."]


def _sameness(result: Measurement) -> Headline:
    found = result.findings
    verdict = found.contrast.verdict
    reasons = [each.verdict.because for each in found.each_domain.values()]
    if not 0 < len(reasons) <= _EXAMPLES:
        reasons = [verdict.because]
    text = plain(" ".join(f"{because[:1].upper()}{because[1:]}." for because in reasons))
    step = "" if marks(result) else causes.next_step(result)
    if found.domains in (["real"], ["synthetic"]):
        text = f"There are only {pictures(found.domains[0])}, and it takes two domains to compare."
    if verdict.reason == "unmeasured":
        return Headline("Not measured", "unsure", text, next_step=step)
    if verdict.reason == "no_bias" and found.size in _TONES:
        text = "The verdict compares whole traits, and neither domain has a clear bias on those."
    why = "" if verdict.word == "equivalent" or verdict.reason == "no_bias" else causes.why(result)
    detail = plain(" ".join(verdict.evidence))
    return Headline(*_VERDICTS[verdict.word], text, detail=detail, why=why, next_step=step)
