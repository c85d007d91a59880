"""The claims of "Fair Active Learning", each judged on paired splits at the end of the budget.

The paper's words are given numbers here, so that a verdict can be computed.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from fairpick.formatting import number
from fairpick.papers.fal import protocol as paper
from fairpick.papers.fal.protocol import ADAPTIVE, AL, FIXED, INFORMATION, MILD, OPPORTUNITY_GAP
from fairpick.papers.reproduction import FAILS, HOLDS, UNCLEAR, Claim, all_of, is_below, is_fairer, with_interval
from fairpick.simulation import Estimate, Simulation
from fairpick.simulation.config import CONSTANT

COMPARABLE = 0.02  # "comparable" accuracy is less than this much lower; a judgement, as the paper gives no number
LARGE_SHARE = 0.5  # a "dramatic" or "pronounced" fall is one to less than this share; a judgement too
ORDERS_OF_MAGNITUDE = 100  # two of them, the least that the plural can mean

_GAP = "parity_gap"
METRICS = {
    INFORMATION: ("Mutual information", 4),
    _GAP: ("Absolute difference", 3),
    OPPORTUNITY_GAP: ("Equal-opportunity gap", 3),
    "accuracy": ("Accuracy", 3),
}
_BASELINES = (AL, paper.RANDOM)


def claims(runs: paper.Experiments, literal_seconds: Any) -> list[Claim]:
    """Every claim in the paper's order, then the like claims in the authors' other settings."""
    compas = runs.compas
    fixed, adaptive = paper.BY_DIFFERENCE[FIXED], paper.BY_DIFFERENCE[ADAPTIVE]
    fixed_alphas = {FIXED: runs.headline, MILD: compas}.items()
    by_gap = "By absolute difference"
    own = [
        *(_fairer("Figure 3a", f"On COMPAS, {name} is fairer than AL.", run, name, AL) for name, run in fixed_alphas),
        *(_comparable("Figure 3b", name, run, name) for name, run in fixed_alphas),
        _dramatic(compas),
        _comparable("Figure 3c", "Adaptive α", compas, ADAPTIVE),
        _fairer("Figure 3c", "Adaptive α is fairer than a fixed α.", compas, ADAPTIVE, FIXED, MILD),
        *_on_adult("Figure 4", runs.adult),
        _fairer("Figure 5", f"{by_gap} too, FAL is fairer than AL and RandL.", compas, fixed, *_BASELINES, by=_GAP),
        _fairer("Figure 5", f"{by_gap}, a fixed α is fairer than adaptive α.", compas, fixed, adaptive, by=_GAP),
        *_of_fair_model(compas),
        _of_speed(compas, literal_seconds[: compas.design.trials]),
        _fairer("Figure 7b", "FAL is fairer than FBC.", compas, FIXED, paper.FBC_FIXED),
        _in_the_rounds(runs.footnote),
    ]
    further = [
        *_on_adult("The authors' Adult", runs.authors_adult),
        *(_fairer("Nested", f"On COMPAS, {name} is fairer than AL.", compas, name, AL) for name in paper.NESTED),
        *(
            _fairer(
                "Equal opportunity",
                f"On COMPAS, {name} is fairer than AL with as many labels in all.",
                runs.opportunity,
                name,
                AL,
                by=OPPORTUNITY_GAP,
            )
            for name in paper.BY_OPPORTUNITY
        ),
    ]
    return [*own, *(replace(claim, further=True) for claim in further)]


def _compared(measure: str, name: str, values: Any, others: dict[str, Any]) -> str:
    title, decimals = METRICS[measure]
    against = [
        f"{other} {number(np.mean(theirs), decimals)}, "
        f"difference {with_interval(Estimate.of(values - theirs), decimals)}"
        for other, theirs in others.items()
    ]
    return f"{title}: {name} {number(np.mean(values), decimals)}; {'; '.join(against)}."


def _against(simulation: Simulation, measure: str, name: str, *others: str) -> str:
    theirs = {other: simulation.values(measure, other) for other in others}
    return _compared(measure, name, simulation.values(measure, name), theirs)


def _fairer(source: str, claim: str, simulation: Simulation, name: str, *others: str, by: str = INFORMATION) -> Claim:
    verdict = all_of(*(is_fairer(simulation.values(by, name), simulation.values(by, other)) for other in others))
    accuracies = ", ".join(number(simulation.estimate("accuracy", each).mean) for each in (name, *others))
    measured = f"{_against(simulation, by, name, *others)} Accuracy, in that order: {accuracies}."
    return Claim(source, claim, measured, verdict, simulation.design.trials)


def _on_adult(source: str, adult: Simulation) -> list[Claim]:
    return [
        _fairer(source, f"On Adult, {name} is fairer than AL and RandL.", adult, name, *_BASELINES)
        for name in (FIXED, ADAPTIVE)
    ]


def _comparable(source: str, subject: str, simulation: Simulation, name: str) -> Claim:
    verdict = is_below(simulation.difference("accuracy", AL, name), COMPARABLE)
    measured = _against(simulation, "accuracy", name, AL)
    return Claim(source, f"{subject} is about as accurate as AL.", measured, verdict, simulation.design.trials)


def _dramatic(compas: Simulation) -> Claim:
    values = compas.values(INFORMATION, ADAPTIVE)
    excesses = (Estimate.of(values - LARGE_SHARE * compas.values(INFORMATION, other)) for other in _BASELINES)
    found = _fairer("Figure 3c", "Adaptive α is dramatically fairer than AL and RandL.", compas, ADAPTIVE, *_BASELINES)
    return replace(found, verdict=all_of(*map(is_below, excesses)))


def _of_fair_model(compas: Simulation) -> list[Claim]:
    plain, fair = (compas.values(INFORMATION, FIXED, model) for model in (None, paper.FAIR_LR))
    verdicts = {
        "Fair LR on FAL's labels is fairer still.": is_fairer(fair, plain),
        "That effect is not pronounced.": is_below(Estimate.of(LARGE_SHARE * plain - fair)),
    }
    measured = _compared(INFORMATION, "FAL-FairLR", fair, {FIXED: plain})
    return [Claim("Figure 6", claim, measured, verdict, len(plain)) for claim, verdict in verdicts.items()]


def _of_speed(compas: Simulation, literal_seconds: Any) -> Claim:
    queries = compas.checkpoints[-1] - compas.checkpoints[0]
    fbc, fal = (np.maximum(compas.values("seconds", name), 1e-9) / queries for name in (paper.FBC_FIXED, FIXED))
    ratio = _ratio(literal_seconds.mean(axis=1), fbc)
    text = (
        f"FAL by literal refits takes {with_interval(ratio, 0)} times FBC's CPU time. "
        f"With fairpick's look-ahead it takes {with_interval(_ratio(fal, fbc), 1)} times."
    )
    verdict = is_below(_ratio(fbc, literal_seconds.mean(axis=1)), 1 / ORDERS_OF_MAGNITUDE)
    return Claim("Figure 7a", "FBC is orders of magnitude faster than FAL.", text, verdict, len(fbc))


def _ratio(top: Any, bottom: Any) -> Estimate:
    """The geometric mean."""
    logs = Estimate.of(np.log(top / bottom))
    return Estimate(np.exp(logs.mean), np.exp(logs.low), np.exp(logs.high), logs.trials)


def _in_the_rounds(compas: Simulation) -> Claim:
    """Both end with fair LR, so only the rounds differ. To outperform is to win one measure and not lose the other."""
    texts, verdicts = [], set()
    for measure, sign in ((INFORMATION, 1), ("accuracy", -1)):
        plain, fair = (compas.values(measure, name, paper.FAIR_LR) for name in (paper.PLAIN_ROUNDS, paper.FAIR_ROUNDS))
        texts.append(_compared(measure, "plain", plain, {"fair": fair}))
        verdicts.add(is_below(Estimate.of(sign * (plain - fair))))
    texts.append(f"The majority class has {number(compas.estimate('accuracy', CONSTANT).mean)}.")
    verdict = FAILS if FAILS in verdicts else HOLDS if HOLDS in verdicts else UNCLEAR
    claim = "Plain LR in the rounds outperforms fair LR in the rounds."
    return Claim("Footnote 8", claim, " ".join(texts), verdict, compas.design.trials)
