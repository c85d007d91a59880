"""The monitoring page. Its bars are plain HTML, which follows the screen's width and colours."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from fairpick.audit.intervals import Interval
from fairpick.audit.verdict import TargetVerdict
from fairpick.audit.wording import BAD, TargetWording
from fairpick.metrics.registry import metric
from fairpick.monitoring.result import Monitoring
from fairpick.report.html import render

_MOST_BARS = 10
_FULL_BAR = 4  # times the strength at which drift begins


@dataclass(frozen=True)
class _Bar:
    """Places are percentages of the track: the bar's ends, its dot and the limit's line."""

    name: str
    text: str
    tone: str = ""
    start: float = 0
    end: float = 0
    dot: float | None = None
    limit: float | None = None


def monitoring_page(found: Monitoring, title: str, source: str) -> str:
    drifts = [*found.columns[:_MOST_BARS], *filter(None, [found.score])]
    words = found.audit.words if found.audit else None
    return render(
        "monitoring.html",
        title=title,
        source=source,
        found=found,
        tone=BAD if found.alarm else words.tone if words else "",
        drift=[
            _Bar(
                f"Score: {each.name}" if each is found.score else each.name,
                "drifted" * each.drifted,
                BAD * each.drifted,
                end=100 * min(each.strength / _FULL_BAR, 1),
                limit=100 / _FULL_BAR,
            )
            for each in drifts
        ],
        hidden=max(len(found.columns) - _MOST_BARS, 0),
        targets=list(map(_target_bar, found.verdicts, words.targets if words else ())),
        rates=dict(_rate_bars(found)),
    )


def _interval_bar(
    name: str, text: str, tone: str, figure: Interval, span: tuple[float, float], limit: float | None = None
) -> _Bar:
    def place(value: float) -> float:
        return 100 * min(max((value - span[0]) / (span[1] - span[0] or 1), 0), 1)

    line = None if limit is None else place(limit)
    if not figure.known:
        return _Bar(name, text, tone, limit=line)
    return _Bar(name, text, tone, place(figure.low), place(figure.high), place(figure.value), line)


def _target_bar(each: TargetVerdict, said: TargetWording) -> _Bar:
    ends = [each.limit.limit, each.decisive.value, each.decisive.high if each.decisive.known else 0]
    span = 0, 1.15 * max(filter(math.isfinite, ends))
    name = f"{said.title} {said.value}{f' ({said.interval})' * bool(said.interval)}, {said.side} {said.limit}"
    return _interval_bar(name, said.label, said.tone, each.decisive, span, each.limit.limit)


def _rate_bars(found: Monitoring) -> Iterator[tuple[str, list[_Bar]]]:
    """The rate of the good outcome, or of the last class, or the mean prediction, for the largest groups."""
    largest = sorted(found.groups, key=lambda name: -found.groups[name].rows)[:_MOST_BARS]
    if not largest:
        return
    names = list(found.groups[largest[0]].figures)
    name = next((name for name in ("selection_rate", "mean_prediction") if name in names), names[-1])
    figures = {group: found.groups[group][name] for group in found.groups if group in largest}
    ends = [end for figure in figures.values() for end in (figure.low, figure.high) if math.isfinite(end)] or [0]
    margin = (max(ends) - min(ends)) / 5
    span = min(ends) - margin if name == "mean_prediction" else 0, max(ends) + margin
    bars = [_interval_bar(group, figure.format(name), "", figure, span) for group, figure in figures.items()]
    yield f"{metric(name).title} by {'group' if len(largest) == len(found.groups) else 'the largest groups'}", bars
