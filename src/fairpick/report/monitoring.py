"""The monitoring page."""

from datetime import date

from fairpick.audit.wording import BAD
from fairpick.models.fitted import ModelSummary
from fairpick.monitoring.result import Monitoring
from fairpick.report.bars import pictured
from fairpick.report.html import render

_MOST_BARS = 10  # a judgement: more bars are not taken in at a glance
_FULL_BAR = 4  # times the strength at which drift begins; a judgement, so that the limit stays visible


def monitoring_page(found: Monitoring, title: str, source: str, model: str, account: ModelSummary) -> str:
    """``source`` and ``model`` are the names of the file of rows, and of the model's file or project."""
    words = found.audit.words if found.audit else None
    names = next((list(group.figures) for group in found.groups.values()), [""])
    rate = next((name for name in ("selection_rate", "mean_prediction") if name in names), names[-1])
    return render(
        "monitoring.html",
        title=title,
        source=source,
        model=model,
        account=account,
        today=date.today().isoformat(),
        found=found,
        tone=BAD if found.alarm else words.tone if words else "",
        drift=[*found.columns[:_MOST_BARS], *filter(None, [found.score])],
        full_bar=_FULL_BAR,
        hidden=len(found.columns) > _MOST_BARS,
        targets=words.targets if words else (),
        rate=rate,
        rates=pictured(found.groups, rate),
    )
