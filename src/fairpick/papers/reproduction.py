"""What the reproductions share: verdicts on claims, progress, and the page."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from fairpick.formatting import number
from fairpick.report.html import render
from fairpick.report.plots import Panel
from fairpick.simulation.results import Estimate, Simulation
from fairpick.simulation.runner import Progress

HOLDS, UNCLEAR, NEGLIGIBLE, FAILS = "holds", "cannot tell", "too small to matter", "does not hold"
SMALL_SHARE = 0.1  # a fall in unfairness of less than this share does not matter; a judgement


@dataclass(frozen=True)
class Claim:
    """Where the paper says it, what it says, what was measured, and the verdict that follows from that.

    ``splits`` is 0 for a claim of theory. If they are more than the paper's, ``as_in_paper`` is the same claim on its
    number. A ``further`` claim is tested in a setting that the paper does not report.
    """

    source: str
    claim: str
    measured: str
    verdict: str
    splits: int = 0
    further: bool = False
    as_in_paper: "Claim | None" = None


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


def is_fairer(values: Any, others: Any) -> str:
    """The verdict on a claim that unfairness is lower, from paired splits. A fall may be bounded, if not ruled out."""
    verdict = is_below(Estimate.of(values - others))
    is_bounded = is_below(Estimate.of(values - (1 - SMALL_SHARE) * others)) == FAILS
    return NEGLIGIBLE if verdict == UNCLEAR and is_bounded else verdict


def beside(claims: Sequence[Claim], as_in_paper: Sequence[Claim]) -> list[Claim]:
    """The claims on every split, each with itself on the paper's number, where that is fewer."""
    pairs = zip(claims, as_in_paper, strict=True)
    return [replace(claim, as_in_paper=few) if few.splits < claim.splits else claim for claim, few in pairs]


def all_of(*verdicts: str) -> str:
    """The verdict on a claim that has several parts."""
    return next((verdict for verdict in (FAILS, NEGLIGIBLE, UNCLEAR) if verdict in verdicts), HOLDS)


def with_interval(estimate: Estimate, decimals: int | None = 3) -> str:
    """Such as "0.012 (0.008 to 0.016)"."""
    interval = f" ({number(estimate.low, decimals)} to {number(estimate.high, decimals)})"
    return number(estimate.mean, decimals) + ("" if math.isnan(estimate.low) else interval)


def stage(progress: Progress | None, part: int, parts: int) -> Progress | None:
    """The progress of one of several simulations, as that of them all."""
    return None if progress is None else lambda done, total: progress(part * total + done, parts * total)


def stacked(studies: Iterable[tuple[str, Simulation]]) -> pl.DataFrame:
    """Every trial of these named studies, in one table."""
    results = [
        each.results.select(pl.lit(each.table.name).alias("data"), pl.lit(name).alias("study"), pl.all())
        for name, each in studies
    ]
    return pl.concat(results, how="diagonal").select(pl.exclude("problem"), "problem")


def reproduction_page(
    title: str, subtitle: str, claims: Sequence[Claim], sections: Sequence[Section], protocol: dict[str, str]
) -> str:
    """The page. ``protocol`` says, by heading, how the experiments were run and where they differ from the paper's."""
    tones = {HOLDS: "good", UNCLEAR: "unsure", NEGLIGIBLE: "bad", FAILS: "bad"}
    tally = {verdict: sum(claim.verdict == verdict and not claim.further for claim in claims) for verdict in tones}
    return render(
        "reproduction.html",
        title=title,
        subtitle=subtitle,
        claims=claims,
        sections=sections,
        protocol=protocol,
        tones=tones,
        tally=tally,
        small_share=SMALL_SHARE,
    )
