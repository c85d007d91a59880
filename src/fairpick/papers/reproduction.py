"""What the reproductions share: verdicts on claims, progress, and the page."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from fairpick.formatting import number
from fairpick.report.html import render
from fairpick.report.plots import Panel
from fairpick.simulation.results import Estimate
from fairpick.simulation.runner import Progress

HOLDS, UNCLEAR, FAILS = "holds", "cannot tell", "does not hold"


@dataclass(frozen=True)
class Claim:
    """Where the paper says it, what it says, what was measured, and the verdict that follows from that."""

    source: str
    claim: str
    measured: str
    verdict: str


@dataclass(frozen=True)
class Section:
    """One of the paper's figures. ``legend`` maps names to colours; ``table`` has its header first."""

    title: str
    text: str = ""
    legend: dict[str, str] = field(default_factory=dict)
    panels: Sequence[Panel] = ()
    table: Sequence[Sequence[str]] = ()


def is_below(estimate: Estimate, bound: float = 0.0) -> str:
    """The verdict on a claim that a quantity is below ``bound``: it takes the whole interval to settle it."""
    return HOLDS if estimate.high < bound else FAILS if estimate.low >= bound else UNCLEAR


def all_of(*verdicts: str) -> str:
    """The verdict on a claim that has several parts."""
    return FAILS if FAILS in verdicts else UNCLEAR if UNCLEAR in verdicts else HOLDS


def with_interval(estimate: Estimate, decimals: int | None = 3) -> str:
    """Such as "0.012 (0.008 to 0.016)"."""
    interval = f" ({number(estimate.low, decimals)} to {number(estimate.high, decimals)})"
    return number(estimate.mean, decimals) + ("" if math.isnan(estimate.low) else interval)


def stage(progress: Progress | None, part: int, parts: int) -> Progress | None:
    """The progress of one of several simulations, as that of them all."""
    return None if progress is None else lambda done, total: progress(part * total + done, parts * total)


def reproduction_page(
    title: str, subtitle: str, claims: Sequence[Claim], sections: Sequence[Section], protocol: dict[str, str]
) -> str:
    """The page. ``protocol`` says, by heading, how the experiments were run and where they differ from the paper's."""
    tones = {HOLDS: "good", UNCLEAR: "unsure", FAILS: "bad"}
    tally = {verdict: sum(claim.verdict == verdict for claim in claims) for verdict in tones}
    return render(
        "reproduction.html",
        title=title,
        subtitle=subtitle,
        claims=claims,
        sections=sections,
        protocol=protocol,
        tones=tones,
        tally=tally,
    )
