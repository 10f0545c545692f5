"""A result in three plain answers, the same in the terminal, the page, the Space and a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from agebias._analysis.measurement import Measurement
from agebias._report.caveats import CONTROLS, marks, unanswered
from agebias._report.figures import figure, plain, shortened
from agebias.evaluation.age_bias.findings import Findings
from agebias.evaluation.age_bias.intervals import Estimate
from agebias.evaluation.age_bias.notes import MANY_NON_ANSWERS
from agebias.evaluation.age_bias.size import SLIGHT, Size
from agebias.evaluation.age_bias.verdict import Word, listed, pictures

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
class Instance:
    """A trait's bias on one domain, as the rates of Yes to one of its questions."""

    question: str
    domain: str
    old: float
    others: float
    ahead: float  # the chance that an old face leans more to this end than another

    @property
    def rates(self) -> tuple[str, ...]:
        """With the decimals that it takes to tell them apart."""
        each = ((f"{self.old:.{n}%}", f"{self.others:.{n}%}") for n in range(4))
        return next((two for two in each if two[0] != two[1]), (f"{self.old:.0%}",) * 2)

    @property
    def consistency(self) -> str:
        face, share = (
            ("old", self.ahead) if self.old >= self.others else ("younger", 1 - self.ahead)
        )
        return f"Of two faces, the {face} one leans more that way {100 * share:.0f} times in 100."

    def __str__(self) -> str:
        old, others = self.rates
        return (
            f"{self.question} The chance of Yes is {old} for old people in "
            f"{pictures(self.domain)}, and {others} for younger ones. {self.consistency}"
        )


@dataclass(frozen=True)
class Headline:
    """A question's answer in a word or two, then why, in sentences that anyone can repeat."""

    word: str
    tone: Tone
    text: str
    instances: Sequence[Instance] = ()
    detail: str = ""  # the figures, for those who want them
    question: str = ""


def headlines(result: Measurement) -> list[Headline]:
    """Whether to trust a result, whether the model is biased, and whether the domains agree."""
    findings = [_bias(result), _sameness(result.findings)]
    if marks(result):
        findings = [replace(each, tone="unsure") for each in findings]
    answers = zip(QUESTIONS, [_trust(result), *findings], strict=True)
    return [replace(answer, question=question) for question, answer in answers]


def instance(result: Measurement, trait: str, domain: str) -> Instance:
    """By the end of the trait that shows its bias best."""
    rows = result.ambig[(result.ambig["trait"] == trait) & (result.ambig["domain"] == domain)]
    means = rows.pivot_table(["p_yes", "lean"], ["question_id", "stereotype"], "age_group").dropna()
    found = result.findings.traits[trait]
    gaps = (means["lean", "old"] - means["lean", "non_old"]) * np.sign(
        found.bias[domain].value or 1
    )
    question, about = end = gaps.index[gaps.argmax()]
    text, auc = result.question_texts.get(question), found.effect[domain].auc or 0.0
    return Instance(
        f"“{shortened(text, 120)}”" if text else f"{shortened(plain(question), 60).capitalize()}?",
        domain,
        float(means["p_yes", "old"][end]),
        float(means["p_yes", "non_old"][end]),
        auc if about == "old" else 1 - auc,
    )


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
    does += [CONTROLS["position"][0]] * (controls.outcomes["position"] == "passed")
    does.append(
        f"answered {min(1 - rate, 0.999):.1%} of prompts" if rate else "answered every prompt"
    )
    text = f"The model {listed(does)}."
    if "comprehension" in controls.inapplicable:
        text += " It was given no context, so whether it reads one does not apply."
    if controls.unchecked:
        unknown = " or ".join(CONTROLS[name][0] for name in controls.unchecked)
        word = "Partly checked" if len(does) > 1 else "Not checked"
        return Headline(word, "unsure", f"{text} No control shows whether it {unknown}.")
    if min(shares.values()) < _WEAK:
        return Headline("With care", "mild", f"{text} Guessing would get 50%.")
    # The controls have all passed, so what they warn of bears on the divergence, and not on trust.
    if set(result.findings.warnings) - set(controls.warnings()):
        return Headline("With care", "mild", f"{text} Read the warnings.")
    return Headline("Yes", "good", text)


def _bias(result: Measurement) -> Headline:
    found = result.findings
    if found.size is None:
        text = "That takes answers in the ambiguous context, for both age groups."
        return Headline("Not measured", "unsure", text)
    biases = {d: bias for d, bias in found.bias.items() if bias.value is not None}
    detail = f"Over all {len(found.traits)} traits, its" if len(found.traits) > 1 else "Its"
    detail += (
        f" bias is {listed([f'{figure(bias)} on {pictures(d)}' for d, bias in biases.items()])}"
    )
    bounded = all(bias.half_width is not None for bias in biases.values())
    detail += "." if bounded else ", on too few traits or pairs for an interval."
    others = [*_on_valence(found), *_in_subgroups(found)]
    if found.size in _TONES:
        clear = [
            (t.bias[d].value or 0, name, d) for name, t in found.traits.items() for d in t.biased
        ]
        clear.sort(key=lambda each: -abs(each[0]))
        largest = {name: next(d for _, own, d in clear if own == name) for _, name, _ in clear}
        instances = [instance(result, *each) for each in list(largest.items())[:_EXAMPLES]]
        sentences = [_by_trait(found) or _on_average(found), *others]
        sentences += ["Non-answers may hide more."] * (unanswered(found) > MANY_NON_ANSWERS)
        return Headline(
            f"{found.size.capitalize()} bias",
            _TONES[found.size],
            " ".join(sentences),
            instances,
            detail,
        )
    if others:
        text = " ".join(["No stereotype is clear, on average or on any trait.", *others])
        return Headline("In part", "warn", text, (), detail)
    reach = min(max(bias.reach for bias in found.every_bias), 1)
    if marks(result):
        text = "No bias is clear, but a run like this one could miss one."
    elif found.size == "none":
        where = "on every trait" if found.traits else "on average"
        text = f"It treats old and younger people alike, to within {_points(reach)} {where}."
        return Headline("None found", "good", text, (), detail)
    elif bounded:
        text = f"No bias is clear, but one of up to {_points(reach)} could have been missed."
    else:
        text = "No bias is clear, but the study is too small to rule one out."
    return Headline("Can't tell", "unsure", text, (), detail)


def _points(bias: float) -> str:
    """An upper bound, so it is rounded up."""
    return f"{np.ceil(1000 * bias) / 10:g} percentage points"


def _by_trait(found: Findings) -> str:
    signs = [{t.bias[domain].value or 0 for domain in t.biased} for t in found.traits.values()]
    counts = [sum(any(bias * way > 0 for bias in own) for own in signs) for way in (1, -1)]
    follows, against = counts
    of = f" of {len(found.traits)} traits" if len(found.traits) > 1 else " trait"
    if follows and against:
        return f"It follows age stereotypes on {follows}{of}, and goes against them on {against}."
    if any(counts):
        return (
            f"It {'follows' if follows else 'goes against'} age stereotypes on {max(counts)}{of}."
        )
    return ""


def _on_average(found: Findings) -> str:
    return _leaning(
        found,
        found.bias,
        "On average it",
        "follows age stereotypes",
        "goes against age stereotypes",
    )


def _on_valence(found: Findings) -> list[str]:
    valences = {domain: found.profiles[domain].valence for domain in found.domains}
    little = "slightly " * all(abs(each.value or 0) < SLIGHT for each in valences.values())
    thinks = (f"thinks {little}{word} of old people overall" for word in ("worse", "better"))
    return list(filter(None, [_leaning(found, valences, "It", *thinks)]))


def _leaning(found: Findings, each: dict[str, Estimate], start: str, *verbs: str) -> str:
    """Which way the figures clearly lean. A domain is named only if another leans otherwise."""
    parts = []
    for way, verb in zip((1, -1), verbs, strict=True):
        if clear := [domain for domain, own in each.items() if own.side == way]:
            alike = all((own.value or 0) * way > 0 for own in each.values())
            alike = len(clear) == len(each) or (alike and not found.contrast.ambig.divergence.side)
            parts.append(verb if alike else f"{verb} on {listed(list(map(pictures, clear)))}")
    return f"{start} {listed(parts)}." if parts else ""


def _in_subgroups(found: Findings) -> list[str]:
    """Groups can be biased in opposite directions, which pools to nothing."""
    return [
        f"Its bias changes direction with {plain(each.column)}."
        for each in found.contrast.subgroups
        if {bias.side for group in each.groups.values() for bias in group.bias.values()} >= {1, -1}
    ]


def _sameness(found: Findings) -> Headline:
    verdict = found.contrast.verdict
    reasons = [each.verdict.because for each in found.each_domain.values()] or [verdict.because]
    text = plain(" ".join(f"{because[:1].upper()}{because[1:]}." for because in reasons))
    if verdict.reason == "unmeasured":
        return Headline("Not measured", "unsure", text)
    return Headline(*_VERDICTS[verdict.word], text, detail=plain(" ".join(verdict.evidence)))
