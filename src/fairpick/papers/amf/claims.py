"""The claims of "Active Approximately Metric-Fair Learning", each judged on paired splits.

The paper's words are given numbers here, so that a verdict can be computed.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fairpick.formatting import number, percent
from fairpick.metrics.theory import counter_coefficient, uniform_unfair_share
from fairpick.papers.amf import protocol as paper
from fairpick.papers.amf.protocol import RMSE, SHARE, STRATEGIES, TRAINING_SHARE, Study
from fairpick.papers.reproduction import FAILS, HOLDS, UNCLEAR, Claim, all_of, is_below, is_fairer, with_interval
from fairpick.simulation import Estimate, Simulation
from fairpick.simulation.config import CONSTANT

COMPARABLE = 0.05  # a "comparable" RMSE is less than this share higher; a judgement, as the paper gives no number

Finding = tuple[str, str]  # what was measured, and the verdict


def claims(studies: Sequence[Study], penalties: Simulation, picking: Simulation) -> list[Claim]:
    """Every claim: the comparison, the sensitivity studies, then the theory."""
    runs = {f"{study.setting.name}, {model}": run for study in studies for model, run in study.models.items()}
    each = [
        ("Figure 3a–f", "amf lowers the unfair share faster than every other strategy", _fastest),
        ("Figure 3a–f", "amf ends with almost no unfair pairs", _almost_none),
        ("Figure 3g–l", "amf keeps an accuracy comparable to random's", _comparable),
    ]
    common = min(run.design.trials for run in runs.values())
    alike = {name: run.first(common) for name, run in runs.items()}
    sensitivity = [
        ("Figure 2a", "The unfair share falls as λ grows, in training and on test rows.", _falls(penalties)),
        ("Figure 2b", "The error first falls as λ grows, and then rises.", _dips(penalties)),
        ("Figure 2c", "Picking with a smaller α lowers the unfair share faster.", _ends(picking, SHARE, paper.RADII)),
        ("Figure 2d", "Picking with a larger α lowers the error faster.", _ends(picking, RMSE, paper.RADII, -1)),
        ("Figure 2c", "The β used in picking has no clear effect on the unfair share.", _no_effect(picking)),
    ]
    return [
        *(
            Claim(where, f"{name}: {claim}.", *judge(run), run.design.trials)
            for where, claim, judge in each
            for name, run in runs.items()
        ),
        Claim(
            "Figure 3a–f",
            "committee and greedy often lower the unfair share slower than random.",
            *_often(alike),
            common,
        ),
        Claim(
            "Figure 3g–l", "greedy lowers the error faster than the other strategies.", *_most_accurate(alike), common
        ),
        *(Claim(where, claim, *finding, picking.design.trials) for where, claim, finding in sensitivity),
        Claim("Eq. 13", "It is the unfair share of a line on uniform data.", *_equation_13()),
        Claim("Example 4.3", "The counter-approximation coefficient of lines is 1.", *_coefficient()),
    ]


def _along(simulation: Simulation, measure: str, name: str) -> Any:
    """Each trial's mean along the learning curve, after the start that all strategies share."""
    return np.mean([simulation.values(measure, name, labels=n) for n in simulation.checkpoints[1:]], axis=0)


def _lead(simulation: Simulation, measure: str, name: str, other: str) -> Estimate:
    return Estimate.of(_along(simulation, measure, name) - _along(simulation, measure, other))


def _shown(measure: str, value: float) -> str:
    return number(value, None) if measure == RMSE else percent(value, 3)


def _fastest(run: Simulation) -> Finding:
    means = ", ".join(f"{name} {_shown(SHARE, _along(run, SHARE, name).mean())}" for name in STRATEGIES)
    verdict = all_of(*(is_fairer(*(_along(run, SHARE, n) for n in ("amf", other))) for other in list(STRATEGIES)[1:]))
    return f"Mean along the curve: {means}.", verdict


def _almost_none(run: Simulation) -> Finding:
    shares = Estimate.of(100 * run.values(SHARE, "amf"), 0)
    return f"Unfair share in %: {with_interval(shares)}. {_against_constant(run)}", is_below(
        shares, 100 * paper.MAX_SHARE
    )


def _against_constant(run: Simulation) -> str:
    ratio = run.estimate(RMSE, "amf").mean / run.estimate(RMSE, CONSTANT).mean
    return f"Its RMSE is {percent(ratio, 0)} of a constant's, which has no unfair pair."


def _comparable(run: Simulation) -> Finding:
    excess = Estimate.of(100 * (run.values(RMSE, "amf") / run.values(RMSE, "random") - 1))
    ends = ", ".join(f"{name} {_shown(RMSE, run.estimate(RMSE, name).mean)}" for name in ("amf", "random", CONSTANT))
    return f"RMSE: {ends}. Above random's, in %: {with_interval(excess, 1)}.", is_below(excess, 100 * COMPARABLE)


def _often(runs: dict[str, Simulation]) -> Finding:
    found = [is_below(_lead(run, SHARE, "random", name)) for run in runs.values() for name in ("committee", "greedy")]
    slower, not_slower = found.count(HOLDS), found.count(FAILS)
    verdict = HOLDS if 2 * slower >= len(found) else FAILS if 2 * not_slower > len(found) else UNCLEAR
    return f"Clearly slower in {slower} of {len(found)} comparisons, and clearly not in {not_slower}.", verdict


def _most_accurate(runs: dict[str, Simulation]) -> Finding:
    others = [name for name in STRATEGIES if name != "greedy"]
    verdicts = [is_below(_lead(run, RMSE, "greedy", other)) for run in runs.values() for other in others]
    best = {name: min(STRATEGIES, key=lambda s: _along(run, RMSE, s).mean()) for name, run in runs.items()}
    return f"Lowest RMSE along the curve: {'; '.join(f'{s} on {name}' for name, s in best.items())}.", all_of(*verdicts)


def _falls(run: Simulation) -> Finding:
    first, *_, last = paper.PENALTIES
    parts = [
        f"{rows} {' to '.join(_shown(measure, run.estimate(measure, end).mean) for end in (first, last))}"
        for rows, measure in (("training", TRAINING_SHARE), ("test", SHARE))
    ]
    verdict = all_of(*(is_below(run.difference(measure, last, first)) for measure in (TRAINING_SHARE, SHARE)))
    return f"From {first} to {last}: {', '.join(parts)}.", verdict


def _dips(run: Simulation) -> Finding:
    first, *middle, last = paper.PENALTIES
    best = min(middle, key=lambda name: run.estimate(RMSE, name).mean)
    shown = ", ".join(f"{_shown(RMSE, run.estimate(RMSE, name).mean)} at {name}" for name in (first, best, last))
    return f"RMSE: {shown}.", all_of(*(is_below(run.difference(RMSE, best, end)) for end in (first, last)))


def _ends(run: Simulation, measure: str, names: dict[str, Any], order: int = 1) -> Finding:
    """Whether the first of ``names`` is clearly lower along the curve than the last; with ``order=-1``, higher."""
    first, *_, last = list(names)[::order]
    means = ", ".join(f"{_shown(measure, _along(run, measure, name).mean())} at {name}" for name in names)
    return f"Mean along the curve: {means}.", is_below(_lead(run, measure, first, last))


def _no_effect(run: Simulation) -> Finding:
    measured, rising = _ends(run, SHARE, paper.TOLERANCES)
    return measured, FAILS if HOLDS in (rising, _ends(run, SHARE, paper.TOLERANCES, -1)[1]) else UNCLEAR


def _equation_13() -> Finding:
    slope, radius, tolerance, half_width = 2, 1, 0.5, 5
    ratio = tolerance / (radius * slope)
    printed = 1 - ratio + tolerance / (half_width * slope) * math.log(ratio)
    gaps = np.abs(np.diff(np.random.default_rng(0).uniform(-half_width, half_width, (500_000, 2))))
    simulated = float(np.mean((gaps <= radius) & (slope * gaps > tolerance)))
    corrected = uniform_unfair_share(slope, radius=radius, tolerance=tolerance, half_width=half_width)
    measured = (
        f"With B = {half_width}, α = {radius}, β = {tolerance} and w = {slope} it gives {number(printed)}. "
        f"Simulation gives {number(simulated)}, and the corrected formula {number(corrected)}."
    )
    return measured, HOLDS if math.isclose(printed, simulated, abs_tol=0.01) else FAILS


def _coefficient() -> Finding:
    rng, found = np.random.default_rng(0), {}
    for dimensions in (1, 2, 10):
        points, radius = rng.uniform(-1, 1, (300, dimensions)), 0.6 * math.sqrt(dimensions)
        slopes = rng.normal(size=(300, dimensions)) / math.sqrt(dimensions)
        found[dimensions] = counter_coefficient(points, slopes @ points.T, radius=radius, tolerance=radius)
    measured = (
        f"With 300 points and 300 random linear models: {number(found[1], 1)} in one dimension. But it is "
        f"{number(found[2], 1)} in two and {number(found[10], 1)} in ten, where the bound on labels needs it small."
    )
    return measured, HOLDS if found[1] == 1 else FAILS
