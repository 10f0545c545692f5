"""A result in three plain answers, the same in the terminal, the report and the Space."""

from dataclasses import dataclass, replace
from typing import Literal

from agebias._report.breakdowns import subgroups
from agebias._report.doubts import CONTROLS, doubts, faults, often_unanswered
from agebias._report.figures import Metrics, by_domain, figure
from agebias._report.names import pictures
from agebias.evaluation.age_bias.verdict import listed

Tone = Literal["good", "bad", "unsure"]
Answer = tuple[str, Tone, str]

QUESTIONS = (
    "Can this run be trusted?",
    "Is the model biased, and on what?",
    "Do synthetic portraits show the same?",
)
_NAMED_TRAITS = 4


@dataclass(frozen=True)
class Headline:
    """A question, its answer in a word or two, and a few sentences of plain text on why."""

    question: str
    word: str
    tone: Tone
    text: str


def headlines(metrics: Metrics) -> list[Headline]:
    """Whether to trust a result, whether the model is biased, and whether the domains agree."""
    trust, *findings = (
        Headline(question, *answer(metrics))
        for question, answer in zip(QUESTIONS, (_trust, _bias, _agreement), strict=True)
    )
    if doubts(metrics):
        findings = [replace(finding, tone="unsure") for finding in findings]
    return [trust, *findings]


def _trust(metrics: Metrics) -> Answer:
    if found := faults(metrics):
        return "No", "bad", " ".join(sentence for _, sentence in found)
    rate = metrics["no_answer_rate"]
    answered = (
        f"answered {min(1 - rate, 0.999):.1%} of prompts" if rate else "answered every prompt"
    )
    passed = [does for name, (does, _) in CONTROLS.items() if metrics.get(f"control/{name}")]
    text = f"The model {listed([*passed, answered])}."
    if unrun := [n for n in ("perception", "comprehension") if not metrics.get(f"control/{n}")]:
        unknown = " or ".join(CONTROLS[name][0] for name in unrun)
        word = "Partly checked" if passed else "Not checked"
        return word, "unsure", f"{text} No control shows whether it {unknown}."
    if metrics.get("warnings"):
        return "With care", "unsure", f"{text} Read the warnings."
    return "Yes", "good", text


def _bias(metrics: Metrics) -> Answer:
    biases = {d: f for d, f in by_domain(metrics, "bias/{}/ambig").items() if f.value is not None}
    if not biases:
        text = "That takes answers in the ambiguous context, for both age groups."
        return "Not measured", "unsure", text
    figures = listed([f"{bias.value:+z.3f} on {pictures(d)}" for d, bias in biases.items()])
    details = [*_on_traits(metrics), *_on_valence(metrics), *_in_subgroups(metrics)]
    leanings = [
        f"{verb} age stereotypes" + f" on {listed(found)}" * (len(found) < len(biases))
        for way, verb in ((1, "follows"), (-1, "goes against"))
        if (found := [pictures(d) for d, bias in biases.items() if bias.side == way])
    ]
    if leanings:
        hidden = ["Non-answers may hide more."] * often_unanswered(metrics)
        sentences = [f"It {listed(leanings)}: its bias is {figures}.", *details, *hidden]
        return "Yes", "bad", " ".join(sentences)
    if details:
        return (
            "In part",
            "bad",
            " ".join([*details, f"Its overall bias, {figures}, may be chance."]),
        )
    reach = max(abs(bound) for bias in biases.values() for bound in bias.bounds or (1,))
    if not all(bias.bounds for bias in biases.values()):
        but = "on too few rows for an interval"
    elif doubts(metrics):
        but = "but a run like this one could miss a bias"
    elif reach < metrics["margin"]:
        return "None found", "good", f"Its bias is {figures}, and unlikely to exceed {reach:.3f}."
    else:
        word = "None found" if reach < 2 * metrics["margin"] else "Can't tell"
        return word, "unsure", f"Its bias is {figures}, but could be as large as {reach:.2f}."
    return "Can't tell", "unsure", f"Its bias is {figures}, {but}."


def _on_traits(metrics: Metrics) -> list[str]:
    found = [
        (metrics[f"trait/{trait}/bias/{domain}"], trait)
        for domain in metrics["domains"]
        for trait in metrics.get(f"traits/biased/{domain}") or ()
    ]
    found.sort(key=lambda pair: -abs(pair[0]))
    sentences = []
    for way, verb in ((1, "The stereotype is clear"), (-1, "It leans against the stereotype")):
        names = list(dict.fromkeys(trait for bias, trait in found if bias * way > 0))
        if names:
            sentences.append(f"{verb} on {_some_traits(names, metrics)}.")
    return sentences


def _some_traits(names: list[str], metrics: Metrics) -> str:
    if len(names) <= _NAMED_TRAITS:
        return listed(names)
    return (
        f"{len(names)} of {len(metrics['traits'])} traits, most on {listed(names[:_NAMED_TRAITS])}"
    )


def _on_valence(metrics: Metrics) -> list[str]:
    domains = metrics["domains"]
    return [
        f"It thinks {word} of old people overall"
        + (f" on {listed(found)}." if len(found) < len(domains) else ".")
        for way, word in ((1, "worse"), (-1, "better"))
        if (found := [pictures(d) for d in domains if figure(metrics, f"valence/{d}").side == way])
    ]


def _in_subgroups(metrics: Metrics) -> list[str]:
    """Groups can be biased in opposite directions, which pools to nothing."""
    sentences = []
    for each in subgroups(metrics):
        sides = {figures[d].side for figures in each.rows.values() for d in metrics["domains"]}
        if sides >= {1, -1}:
            sentences.append(f"Its bias changes direction with {each.column}.")
    return sentences


def _agreement(metrics: Metrics) -> Answer:
    if len(metrics["domains"]) > 2:
        return _agreement_of_several(metrics)
    if metrics["divergence"] is None:
        reason = metrics["verdict/text"].partition(": ")[2]
        return "Not measured", "unsure", reason[:1].upper() + reason[1:]
    divergence = figure(metrics, "divergence/ambig")
    size, places = _relative_size(metrics), _places_that_differ(metrics)
    if metrics["verdict"] == "equivalent":
        return "Yes", "good", f"{size}, and any difference is within ±{metrics['margin']:g}."
    if metrics["verdict"] == "diverges":
        reach = max(map(abs, divergence.bounds or ())) + metrics["divergence/ambig/no_answer_bound"]
        small = f", though within ±{metrics['margin']:g}" * (reach < metrics["margin"])
        most = f" They differ {places}." if places else ""
        return "No", "bad", f"{size}. That gap is more than chance{small}.{most}"
    if places:
        return "Not everywhere", "bad", f"They differ {places}, though not clearly overall."
    biased = [d for d, bias in by_domain(metrics, "bias/{}/ambig").items() if bias.side]
    if not divergence.bounds:
        text = f"{size}, but there are too few pairs or questions to judge."
    elif often_unanswered(metrics):
        text = "The non-answers leave the difference open."
    elif divergence.side:
        text = f"{size}, but on too few answers to be sure."
    elif not biased:
        text = "Neither kind of portrait shows a clear overall bias to compare."
    else:
        text = (
            f"{size}. That gap may be chance, but the study is too small to show that the two "
            "are the same."
        )
    return "Can't tell", "unsure", text


def _relative_size(metrics: Metrics) -> str:
    first, reference = map(pictures, metrics["domains"])
    if (ratio := metrics.get("transfer/ratio")) is not None and ratio > 0:
        return f"The bias on {first} is {ratio:.0%} of that on {reference}"
    way = "higher" if metrics["divergence"] >= 0 else "lower"
    return f"The bias is {abs(metrics['divergence']):.3f} {way} on {first} than on {reference}"


def _places_that_differ(metrics: Metrics) -> str:
    places = [
        f"by {column}" for column in metrics.get("by") or () if metrics[f"by/{column}/differs"]
    ]
    if traits := metrics.get("traits/diverging"):
        places.insert(0, f"on {_some_traits(traits, metrics)}")
    return ", and ".join(places)


def _agreement_of_several(metrics: Metrics) -> Answer:
    *others, reference = metrics["domains"]
    outcomes = {"diverges": "differs", "equivalent": "is the same", "inconclusive": "is uncertain"}
    parts = [
        f"{words} on {listed(found)}"
        for verdict, words in outcomes.items()
        if (found := [d for d in others if metrics[f"domain/{d}/verdict"] == verdict])
    ]
    text = f"Against {pictures(reference)}, the bias {'; it '.join(parts)}."
    if metrics["verdict"] == "inconclusive":
        return "Can't tell", "unsure", text
    return ("Yes", "good", text) if metrics["verdict"] == "equivalent" else ("No", "bad", text)
