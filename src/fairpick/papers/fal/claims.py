"""The claims of "Fair Active Learning", each judged on paired splits at the end of the budget.

The paper's words are given numbers here, so that a verdict can be computed.
"""

from typing import Any

import numpy as np

from fairpick.formatting import number
from fairpick.papers.fal import protocol as paper
from fairpick.papers.fal.protocol import ADAPTIVE, AL, FIXED, INFORMATION, MILD
from fairpick.papers.reproduction import FAILS, HOLDS, UNCLEAR, Claim, all_of, is_below, with_interval
from fairpick.simulation import Estimate, Simulation
from fairpick.simulation.config import CONSTANT

COMPARABLE = 0.02  # "comparable" accuracy is less than this much lower
LARGE_SHARE = 0.5  # a "dramatic" or "pronounced" fall is one to less than this share
ORDERS_OF_MAGNITUDE = 100

_GAP = "parity_gap"
METRICS = {INFORMATION: ("Mutual information", 4), _GAP: ("Absolute difference", 3), "accuracy": ("Accuracy", 3)}


def claims(compas: Simulation, adult: Simulation, literal_seconds: Any) -> list[Claim]:
    """Every claim, in the paper's order."""
    fixed, adaptive = paper.BY_DIFFERENCE[FIXED], paper.BY_DIFFERENCE[ADAPTIVE]
    baselines = (AL, paper.RANDOM)
    return [
        *(
            Claim("Figure 3a", f"On COMPAS, {name} is fairer than AL.", *_lower(compas, INFORMATION, name, AL))
            for name in (FIXED, MILD)
        ),
        *(
            Claim("Figure 3b", f"{name} is about as accurate as AL.", *_comparable(compas, name))
            for name in (FIXED, MILD)
        ),
        Claim("Figure 3c", "Adaptive α is dramatically fairer than AL and RandL.", *_dramatic(compas, baselines)),
        Claim("Figure 3c", "Adaptive α is about as accurate as AL.", *_comparable(compas, ADAPTIVE)),
        Claim("Figure 3c", "Adaptive α is fairer than a fixed α.", *_lower(compas, INFORMATION, ADAPTIVE, FIXED, MILD)),
        *(
            Claim(
                "Figure 4",
                f"On Adult, {name} is fairer than AL and RandL.",
                *_lower(adult, INFORMATION, name, *baselines),
            )
            for name in (FIXED, ADAPTIVE)
        ),
        Claim(
            "Figure 5",
            "By absolute difference too, FAL is fairer than AL and RandL.",
            *_lower(compas, _GAP, fixed, *baselines),
        ),
        Claim(
            "Figure 5",
            "By absolute difference, a fixed α is fairer than adaptive α.",
            *_lower(compas, _GAP, fixed, adaptive),
        ),
        *_of_fair_model(compas),
        *_of_speed(compas, literal_seconds),
        Claim("Figure 7b", "FAL is fairer than FBC.", *_lower(compas, INFORMATION, FIXED, paper.FBC_FIXED)),
        Claim("Footnote 8", "Plain LR in the rounds outperforms fair LR in the rounds.", *_in_the_rounds(compas)),
    ]


def _compared(measure: str, name: str, values: Any, others: dict[str, Any]) -> str:
    title, decimals = METRICS[measure]
    against = [
        f"{other} {number(np.mean(theirs), decimals)}, "
        f"difference {with_interval(Estimate.of(values - theirs), decimals)}"
        for other, theirs in others.items()
    ]
    return f"{title}: {name} {number(np.mean(values), decimals)}; {'; '.join(against)}."


def _lower(simulation: Simulation, measure: str, name: str, *others: str) -> tuple[str, str]:
    values, theirs = simulation.values(measure, name), {other: simulation.values(measure, other) for other in others}
    verdict = all_of(*(is_below(simulation.difference(measure, name, other)) for other in others))
    return _compared(measure, name, values, theirs), verdict


def _comparable(simulation: Simulation, name: str) -> tuple[str, str]:
    text = _lower(simulation, "accuracy", name, AL)[0]
    return text, is_below(simulation.difference("accuracy", AL, name), COMPARABLE)


def _dramatic(simulation: Simulation, others: tuple[str, ...]) -> tuple[str, str]:
    values = simulation.values(INFORMATION, ADAPTIVE)
    excesses = (Estimate.of(values - LARGE_SHARE * simulation.values(INFORMATION, other)) for other in others)
    return _lower(simulation, INFORMATION, ADAPTIVE, *others)[0], all_of(*map(is_below, excesses))


def _of_fair_model(compas: Simulation) -> list[Claim]:
    plain, fair = (compas.values(INFORMATION, FIXED, model) for model in (None, paper.FAIR_LR))
    text = _compared(INFORMATION, "FAL-FairLR", fair, {FIXED: plain})
    return [
        Claim("Figure 6", "Fair LR on FAL's labels is fairer still.", text, is_below(Estimate.of(fair - plain))),
        Claim("Figure 6", "That effect is not pronounced.", text, is_below(Estimate.of(LARGE_SHARE * plain - fair))),
    ]


def _of_speed(compas: Simulation, literal_seconds: Any) -> list[Claim]:
    queries = compas.checkpoints[-1] - compas.checkpoints[0]
    fbc, fal = (np.maximum(compas.values("seconds", name), 1e-9) / queries for name in (paper.FBC_FIXED, FIXED))
    ratio = _ratio(literal_seconds.mean(axis=1), fbc)
    text = (
        f"FAL by literal refits takes {with_interval(ratio, 0)} times FBC's CPU time. "
        f"With fairpick's look-ahead it takes {with_interval(_ratio(fal, fbc), 1)} times."
    )
    verdict = is_below(_ratio(fbc, literal_seconds.mean(axis=1)), 1 / ORDERS_OF_MAGNITUDE)
    return [Claim("Figure 7a", "FBC is orders of magnitude faster than FAL.", text, verdict)]


def _ratio(top: Any, bottom: Any) -> Estimate:
    """The geometric mean."""
    logs = Estimate.of(np.log(top / bottom))
    return Estimate(np.exp(logs.mean), np.exp(logs.low), np.exp(logs.high), logs.trials)


def _in_the_rounds(compas: Simulation) -> tuple[str, str]:
    """Both end with fair LR, so only the rounds differ. To outperform is to win one measure and not lose the other."""
    texts, verdicts = [], set()
    for measure, sign in ((INFORMATION, 1), ("accuracy", -1)):
        plain, fair = (compas.values(measure, name, paper.FAIR_LR) for name in (paper.PLAIN_ROUNDS, paper.FAIR_ROUNDS))
        texts.append(_compared(measure, "plain", plain, {"fair": fair}))
        verdicts.add(is_below(Estimate.of(sign * (plain - fair))))
    texts.append(f"The majority class has {number(compas.estimate('accuracy', CONSTANT).mean)}.")
    return " ".join(texts), FAILS if FAILS in verdicts else HOLDS if HOLDS in verdicts else UNCLEAR
