"""The words and the tone of an audit, for the terminal, the owner's page and the report alike."""

import math
from dataclasses import dataclass
from typing import Any

from fairpick.audit.data import LEFT_OUT
from fairpick.audit.findings import Severity
from fairpick.audit.sentences import sentence
from fairpick.audit.verdict import CANNOT_TELL, MET, MISSED, NO_TARGET, PARTLY_MET, TargetVerdict
from fairpick.formatting import count, listed, number, percent, rounded
from fairpick.metrics.registry import metric
from fairpick.targets.base import Bound

GOOD, UNSURE, BAD = "good", "unsure", "bad"
NOT_JUDGED = "left out"  # in place of a verdict, for a line of a table that the four-fifths rule does not cover
TONES = {MET: GOOD, PARTLY_MET: UNSURE, MISSED: BAD, CANNOT_TELL: UNSURE, NO_TARGET: "", NOT_JUDGED: ""}
_LEADS = {
    MET: "The model meets {}",
    PARTLY_MET: "The model meets {} for the larger groups",
    MISSED: "The model misses {}",
    CANNOT_TELL: "The evidence cannot tell whether the model meets {}",
    NO_TARGET: "No fairness target was set, so there is no verdict",
}
_MOST_EXTRA_DIGITS = 9  # a judgement: a figure that is nearer still to its limit differs only by rounding


@dataclass(frozen=True)
class TargetWording:
    """One target's verdict as text. A sentence that does not apply is empty.

    Attributes
    ----------
    title, value, interval, side, limit : str
        As in "Parity gap", "0.031", "0.005 to 0.0504", "limit" or "minimum", and "0.050".
    label, tone : str
    reason, compared, apart : str
        Sentences: why that verdict, who was compared, and the groups of a miss or the unadjusted figure.
    """

    title: str
    value: str
    interval: str
    side: str
    limit: str
    label: str
    tone: str
    reason: str
    compared: str
    apart: str


@dataclass(frozen=True)
class Wording:
    """An audit's verdict as text.

    Attributes
    ----------
    label : str
        For a badge, as in "met (provisional)".
    tone : {"good", "unsure", "bad", ""}
    lead, achievement : str
        Sentences: the verdict, and what the model achieves beside a constant and any proxy label.
    cautions : tuple of str
        Sentences, each of which withholds the good tone.
    headline : str
        All that matters, as one paragraph.
    targets : tuple of TargetWording
    """

    label: str
    tone: str
    lead: str
    achievement: str
    cautions: tuple[str, ...]
    headline: str
    targets: tuple[TargetWording, ...]


def word(audit: Any, *, label: str = "audit label", with_achievement: bool = True) -> Wording:
    """Word an :class:`Audit`'s verdicts. A target that is met earns the good tone only if there is no caution.

    ``label`` is what to call a label that was never trained on.
    """
    serious = [each for each in audit.findings if each.severity != Severity.NOTE]
    cautions = tuple(filter(None, [*map(sentence, serious), _change(audit)]))
    is_bad = any(each.severity == Severity.BAD for each in serious)
    targets = tuple(_word_target(each, audit, bool(cautions)) for each in audit.verdicts)
    several, achievement = len(targets) > 1, _achievement(audit, label) if with_achievement else ""
    if achievement and audit.proxy is not None:
        achievement = f"{achievement} {audit.proxy.text}".rstrip()
    marks = ["provisional"] * (audit.provisional and bool(targets)) + ["target changed"] * bool(audit.earlier_targets)
    mark = f" ({', '.join(marks)})" if marks else ""

    opening = f"Target{'s' * several} {audit.verdict}"
    if audit.verdict == CANNOT_TELL:
        opening = f"Cannot tell if the {'targets are' if several else 'target is'} met"
    figures = "; ".join(
        f"{each.title} {said.value}{f' ({said.interval})' * bool(said.interval)}, {said.side} {said.limit}"
        + f" ({said.label})" * several
        for each, said in zip(audit.verdicts, targets, strict=True)
    )
    findings = f"{opening}{mark}: {figures}." if targets else "No fairness target."
    groups = dict.fromkeys(text for said in targets for text in (said.apart, said.compared))
    aim = f"{'one or more' if audit.verdict == MISSED else 'all'} of its targets" if several else "its fairness target"
    return Wording(
        label=audit.verdict + mark,
        tone=BAD if is_bad else _tone(audit.verdict, bool(cautions)),
        lead=f"{_LEADS[audit.verdict].format(aim)}{mark}.",
        achievement=achievement,
        cautions=cautions,
        headline=" ".join(filter(None, [findings, *cautions, achievement, *groups])),
        targets=targets,
    )


def _tone(verdict: str, has_cautions: bool) -> str:
    return UNSURE if has_cautions and verdict != MISSED else TONES[verdict]


def _word_target(found: TargetVerdict, audit: Any, has_cautions: bool) -> TargetWording:
    side, (value, interval) = _side(found.limit), _figure(found)
    where = "above" if (found.verdict == MISSED) != found.limit.is_floor else "below"
    reason = f"The whole 95% interval is {where} the {side}."
    if found.verdict == CANNOT_TELL:
        reason = f"The 95% interval holds values on both sides of the {side}."
    if not interval:
        reason = "There is too little evidence to measure it."
    if found.verdict == CANNOT_TELL:
        labels = "More labels" if audit.evidence == LEFT_OUT else "More audit labels"
        reason += f" {labels if found.needs_labels else 'More unlabelled rows in the pool'} would narrow it."
    compared = apart = ""
    if found.compared:
        share = percent(found.compared_share, 0 if found.compared_share == 1 else 1)
        whole = "the population" if any(each.kind == "weighted" for each in audit.findings) else "rows"
        compared = f"Compared: {listed(found.compared)}; {share} of {whole}."
    if found.small_groups:
        compared += f" Too small to judge: {listed(found.small_groups)}."
    if found.apart is not None:
        ends = (f"{name} ({metric(found.limit.metric).format(rate)})" for name, rate in found.apart.groups)
        apart = f"Most clearly apart, in {found.apart.figure}: {' and '.join(ends)}."
    if found.plain is not None:
        plain = f"{metric(found.limit.metric).in_text} is {found.plain.format(found.limit.metric)}"
        apart += f" Without holding {listed(found.limit.given)} equal, the model's {plain}."
    return TargetWording(
        title=found.title[0].upper() + found.title[1:],
        value=value,
        interval=interval,
        side=side,
        limit=_limit(found.limit),
        label=found.verdict,
        tone=_tone(found.verdict, has_cautions),
        reason=reason,
        compared=compared.strip(),
        apart=apart.strip(),
    )


def _side(bound: Bound) -> str:
    return "minimum" if bound.is_floor else "limit"


def _limit(bound: Bound) -> str:
    """A limit is a choice, so it is never rounded away."""
    unit, exact = metric(bound.metric).unit, rounded(bound.limit)
    if unit == "pairs":
        return f"{rounded(100 * bound.limit)}%"
    return max(number(bound.limit), exact, key=len) if unit == "proportion" else exact


def _figure(found: TargetVerdict) -> tuple[str, str]:
    """The value and the interval, each number with digits enough to show on which side of the limit it lies."""
    limit, unit = found.limit.limit, metric(found.limit.metric).unit
    factor = 100 if unit == "pairs" else 1

    def text(end: float, scale: float) -> str:
        size = factor * (scale if unit == "label" else abs(end))
        usual = 3 if unit == "proportion" else max(0, 2 - math.floor(math.log10(size))) if size else 0
        for decimals in range(usual, usual + _MOST_EXTRA_DIGITS):
            shown = round(factor * end, decimals) - round(factor * limit, 12)
            if end == limit or shown * (end - limit) > 0:
                break
        if decimals == usual:
            return metric(found.limit.metric).format(end, scale)
        return number(factor * end, decimals) + "%" * (unit == "pairs")

    return found.decisive.parts(found.limit.metric, text)


def _achievement(audit: Any, label: str) -> str:
    name, baseline = audit.achievement
    text = f"{metric(name).title} {audit[name].format(name)}"
    if not audit[name].known:
        return f"{text}."
    unit, how = ("label", ", by cross-validation") if audit.evidence == LEFT_OUT else (label, "")
    rival = f"{audit.rival} would get {audit[baseline].parts(baseline)[0]}"
    return f"{text}, from {count(audit.labels, unit)}{how}; {rival}."


def _change(audit: Any) -> str:
    def limits(bounds: tuple[Bound, ...]) -> str:
        each = (f"{metric(b.metric).in_text}{b.scope} {_side(b)} {_limit(b)}" for b in bounds)
        return " and ".join(each) or "no target"

    if not audit.earlier_targets:
        return ""
    now = limits(tuple(each.limit for each in audit.verdicts))
    # A target may change in more than its limit, as metric fairness does in its radius.
    was = "; then ".join(
        f"{old.target if limits(old.limits) == now else limits(old.limits)} until {old.until}"
        for old in audit.earlier_targets
    )
    return f"The target was changed after results could be seen. It was: {was}. It is now: {now}."
