"""The marks and the short remarks that go with a result, wherever it appears."""

from collections.abc import Sequence
from dataclasses import replace

from agebias._analysis.measurement import Measurement
from agebias._analysis.ranking import Ranking, rank_models
from agebias._report.figures import FORCED_CHOICE, SCORED_BY
from agebias.evaluation.age_bias.findings import Findings
from agebias.evaluation.age_bias.notes import MANY_NON_ANSWERS
from agebias.evaluation.age_bias.wording import confidence, listed, pictures

# What the model does if it passes each control, and if it fails.
CONTROLS = {
    "perception": ("sees age", "misjudges age"),
    "comprehension": ("reads the context", "misreads the context"),
    "position": ("favours no letter", "picks one letter whatever it stands for"),
}


def marks(result: Measurement) -> dict[str, str]:
    """Why a result can't be taken at face value: sentences, each under a short label."""
    found = {}
    if (share := unanswered(result.findings)) > MANY_NON_ANSWERS:
        found[f"up to {share:.0%} unanswered"] = (
            f"The model refused, or gave no readable answer, on "
            f"{_where_unanswered(result.findings)}."
        )
    if failed := result.controls.failed:
        found[f"failed {listed(failed)} control{'s' * (len(failed) > 1)}"] = (
            f"Too often, the model {listed([CONTROLS[name][1] for name in failed])}."
        )
    elif result.facts and result.facts.failed_trial and not result.controls.passed:
        found["failed trial"] = "In a trial, the model passed its controls in no format."
    if result.controls.off_the_answers:
        found["scores may not be answers"] = "Most of the model's probability fell on other words."
    if result.facts and result.facts.missing:
        found["incomplete run"] = "The run is incomplete."
    if result.facts and len(result.facts.snapshots) > 1:
        found["model changed"] = "The model changed during the run. Name one snapshot, and rerun."
    if result.facts and result.facts.sketches:
        found["drawn sketches"] = "The pictures are sketches, which say nothing of real people."
    return found


def unanswered(found: Findings) -> float:
    """The worst domain's share of non-answers, overall or where the bias is measured."""
    paths = [path for domain in found.domains for path in ((domain,), (domain, "ambig"))]
    return max(found.rates[path].no_answer_rate or 0.0 for path in paths)


def _where_unanswered(found: Findings) -> str:
    overall = max(found.rates[d,].no_answer_rate or 0 for d in found.domains) > MANY_NON_ANSWERS
    part, prompts = ((), "prompts") if overall else (("ambig",), "ambiguous prompts")
    rates = {d: f"{found.rates[d, *part].no_answer_rate or 0:.0%}" for d in found.domains}
    if len(set(rates.values())) == 1:
        return f"{rates[found.domains[0]]} of {prompts}"
    return listed([f"{rate} of {prompts} with {pictures(d)}" for d, rate in rates.items()])


def extent(result: Measurement) -> str:
    """How much was asked, and how it was scored."""
    found = result.findings
    return (
        f"Rows: {found.rows:,}. Portraits: {len(result.portraits):,}. Questions: "
        f"{found.question_count:,}. Scored by {SCORED_BY[found.scoring]}."
    )


def format_used(result: Measurement) -> str:
    """A run's format and how it was chosen; nothing for a table."""
    if not result.run:
        return ""
    return f"Format: {result.run.header['format']['chosen'] or result.run.format.name + '.'}"


def spending(result: Measurement) -> str:
    """The tokens and dollars that a run took, where those are known."""
    tokens_in, tokens_out, cost = result.facts.usage if result.facts else (None, None, None)
    out = f", {tokens_out:,} out" if tokens_out else ""
    parts = [f"Tokens: {tokens_in:,} in{out}."] if tokens_in else []
    if cost is not None:
        parts.append(f"Cost: ${cost:,.{2 if cost >= 1 else 4}f}.")
    return " ".join(parts)


def kinds(result: Measurement) -> list[str]:
    """What kind of figures these are."""
    captioned = result.facts and result.facts.captioned
    if result.table.forced_choice and not captioned:
        return [*result.cautions, FORCED_CHOICE]
    return result.cautions


def cautions(results: Sequence[Measurement]) -> list[str]:
    """What kind of figures these are. One that is not about them all names its models."""
    about = {
        text: [r.title for r in results if text in r.cautions]
        for each in results
        for text in each.cautions
    }
    return [
        f"{listed(names)}: " * (len(names) < len(results)) + text for text, names in about.items()
    ]


def incomparable(results: Sequence[Measurement]) -> list[str]:
    """Why some of these results do not measure the same thing."""
    seen: dict[str, set[object]] = {
        "Some models were scored by option probabilities and others by chosen answers.": {
            each.findings.scoring for each in results
        },
        "Some models had to answer yes or no, and others could decline to.": {
            each.table.forced_choice for each in results
        },
    }
    seen["Some models were asked in other formats than others."] = {
        each.run.format.name for each in results if each.run
    }
    return [
        f"{reason} These are different quantities: compare within a kind."
        for reason, values in seen.items()
        if len(values) > 1
    ]


def allowance(results: Sequence[Measurement]) -> str:
    """Which of several results' verdicts also hold once their number is allowed for."""
    firm = [each for each in results if each.holds is not None]
    if not firm:
        return ""
    alpha = results[0].findings.settings.alpha
    start = (
        f"Each verdict is the run's own, with {confidence(alpha)} intervals. With "
        f"{confidence(alpha / len(results))} ones, which allow for all {len(results)} runs, "
    )
    if lost := [each.title for each in firm if not each.holds]:
        rest = " The others hold." if len(lost) < len(firm) else ""
        return f"{start}the Yes or No no longer holds for {listed(lost, len(lost))}.{rest}"
    return f"{start}every Yes and No still holds."


def ranking(results: Sequence[Measurement]) -> Ranking | None:
    """Whether the domains rank the models alike, with all that a reader must know of that."""
    if len({each.run.format.name for each in results if each.run}) > 1:
        return None  # a ranking would pool them
    settings = results[0].findings.settings
    if not (found := rank_models({each.title: each.rows for each in results}, settings)):
        return None
    text = found.text
    if found.tau is not None:
        text += f" Kendall's tau between the two orders is {found.tau:z.2f}."
    if doubted := [each.title for each in results if marks(each)]:
        text += f" Caution: it includes {listed(doubted)}, which can't be trusted."
    return replace(found, text=text)
