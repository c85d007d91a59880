"""The experiments of "Fair Active Learning" (Anahideh, Asudeh and Thirumuruganathan), under its protocol."""

import dataclasses
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.encoding.columns import NumericEncoder
from fairpick.data.pool import Pool, Rows
from fairpick.learner import ActiveLearner
from fairpick.metrics.counts import confusion_table, decision_table
from fairpick.metrics.disparities import standard_disparities
from fairpick.metrics.independence import mutual_information
from fairpick.models import FairLogisticRegression
from fairpick.models.logistic_estimators import PenalisedInterceptLogistic
from fairpick.models.predictors import Predictor
from fairpick.papers.baseline import RandomLabelling
from fairpick.simulation import Design, LabelledTable, Method, Outcome, Simulation, Split
from fairpick.simulation.config import PLAIN
from fairpick.strategies import FAL, FBC, Nested
from fairpick.strategies.lookahead.measure import OPPORTUNITY

RANDOM, AL = "RandL", "AL"
FIXED, MILD, ADAPTIVE = "FAL α=0.6", "FAL α=0.8", "FAL adaptive"
BY_DIFFERENCE = {name: f"{name} (on the gap)" for name in (FIXED, MILD, ADAPTIVE)}
FBC_FIXED, FBC_ADAPTIVE = "FBC α=0.6", "FBC adaptive"
PLAIN_ROUNDS, FAIR_ROUNDS = "Plain LR in the rounds", "Fair LR in the rounds"
NESTED = {
    "FAL Nested": Nested(),
    "FAL Nested-Append": Nested(append=True),
    "FBC Nested": Nested(term="covariance"),
    "FBC Nested-Append": Nested(term="covariance", append=True),
}
VALIDATION_LABELS = 200  # a judgement: as many as the paper's queries on COMPAS
BY_OPPORTUNITY = {
    FIXED: FAL(alpha=0.6, measure=OPPORTUNITY, validation=VALIDATION_LABELS),
    "FAL Nested": Nested(measure=OPPORTUNITY, validation=VALIDATION_LABELS),
    "FAL Nested-Append": Nested(append=True, measure=OPPORTUNITY, validation=VALIDATION_LABELS),
}
FAIR_LR = "fair LR"
INFORMATION, OPPORTUNITY_GAP = "mutual_information", "equal_opportunity_gap"

SPLITS, STARTING_LABELS = 10, 6  # the paper's, and the authors' code's
AUTHORS_POOL_ROWS = 10_000  # as in the authors' code
COMPAS_QUERIES, ADULT_QUERIES = 200, 300  # the paper's budgets
# A fair model has no fast look-ahead, so footnote 8 is tested on a shortlist, with both models alike.
FOOTNOTE_CANDIDATES = 16
_ALPHAS: dict[str, Any] = {FIXED: 0.6, MILD: 0.8, ADAPTIVE: "adaptive"}
_BASELINES: dict[str, Any] = {RANDOM: RandomLabelling(), AL: "uncertainty"}
_TIMED_REFITS = 10  # a judgement: enough for a mean that is read in orders of magnitude


def compas_design(trials: int, seed: int, queries: int = COMPAS_QUERIES) -> Design:
    """Figures 3, 5, 6 and 7, and the journal's Nested variants."""
    strategies = {
        **_BASELINES,
        **{name: FAL(alpha=alpha) for name, alpha in _ALPHAS.items()},
        **{BY_DIFFERENCE[name]: FAL(alpha=alpha, measure="rate_difference") for name, alpha in _ALPHAS.items()},
        FBC_FIXED: FBC(alpha=0.6),
        FBC_ADAPTIVE: FBC(alpha="adaptive"),
        **NESTED,
    }
    return _design(strategies, queries, trials, seed, {FAIR_LR: _fair_model})


def footnote_design(trials: int, seed: int, queries: int = COMPAS_QUERIES) -> Design:
    """Footnote 8."""
    shortlisted = FAL(alpha=0.6, max_candidates=FOOTNOTE_CANDIDATES, n_jobs=1)
    strategies = {PLAIN_ROUNDS: shortlisted, FAIR_ROUNDS: Method(shortlisted, FairLogisticRegression())}
    return _design(strategies, queries, trials, seed, {FAIR_LR: _fair_model})


def opportunity_design(trials: int, seed: int, queries: int = COMPAS_QUERIES + VALIDATION_LABELS) -> Design:
    """The authors' look-ahead for equal opportunity. The baselines train on as many labels as it buys in all."""
    design = _design(_BASELINES | BY_OPPORTUNITY, queries, trials, seed)
    return dataclasses.replace(design, measures={**design.measures, OPPORTUNITY_GAP: _opportunity_gap})


def adult_design(trials: int, seed: int, pool_rows: int | None = None, queries: int = ADULT_QUERIES) -> Design:
    """Figure 4. The look-ahead's cost grows with the square of the pool, which ``pool_rows`` caps."""
    strategies = _BASELINES | {name: FAL(alpha=_ALPHAS[name]) for name in (FIXED, ADAPTIVE)}
    return dataclasses.replace(_design(strategies, queries, trials, seed), max_pool_rows=pool_rows)


@dataclasses.dataclass(frozen=True)
class Experiments:
    """A simulation for each design."""

    compas: Simulation
    headline: Simulation  # α = 0.6 beside the baselines on COMPAS, which is cheap enough for the most splits
    footnote: Simulation
    opportunity: Simulation
    adult: Simulation
    authors_adult: Simulation

    def first(self, trials: int) -> "Experiments":
        return Experiments(*(each.first(trials) for each in vars(self).values()))


# Fixed, since stopping at the first clear result would flatter it. Costly experiments get fewer.
SETTLING_SPLITS = {"compas": 120, "headline": 500, "footnote": 10, "opportunity": 60, "adult": 10, "authors_adult": 30}


class MinMaxTable(LabelledTable):
    """A table whose numbers run from 0 to 1, as the authors' code scales Adult."""

    def pool_of(self, rows: Rows) -> Pool:
        pool, everything = super().pool_of(rows), self.whole.raw(np.arange(len(self)))

        def scaled(encoding: NumericEncoder) -> NumericEncoder:
            values = encoding.read(everything[encoding.name])
            return dataclasses.replace(encoding, mean=values.min(), scale=np.ptp(values))

        encodings = (scaled(each) if isinstance(each, NumericEncoder) else each for each in pool.encoder.encodings)
        encoder = dataclasses.replace(pool.encoder, encodings=tuple(encodings))
        return dataclasses.replace(pool, encoder=encoder, encoded=encoder.encode(self.whole.raw(rows)))


def designs(splits: dict[str, int], seed: int, adult_pool_rows: int | None) -> dict[str, Design]:
    """That of each of the :class:`Experiments`. With no more splits than ``compas``, ``headline`` is a part of it."""
    authors_rows = min(AUTHORS_POOL_ROWS, adult_pool_rows or AUTHORS_POOL_ROWS)
    compas = compas_design(splits["compas"], seed)
    strategies = {name: compas.strategies[name] for name in (RANDOM, AL, FIXED)}
    headline = dataclasses.replace(compas, strategies=strategies, trials=splits["headline"])
    return {
        "compas": compas,
        **({"headline": headline} if headline.trials > compas.trials else {}),
        "footnote": footnote_design(splits["footnote"], seed),
        "opportunity": opportunity_design(splits["opportunity"], seed),
        "adult": adult_design(splits["adult"], seed, adult_pool_rows),
        "authors_adult": adult_design(splits["authors_adult"], seed, authors_rows),
    }


def tables(compas: LabelledTable, adult: LabelledTable) -> dict[str, LabelledTable]:
    """That of each of the :class:`Experiments`."""
    on_adult = {"adult": adult, "authors_adult": MinMaxTable(**vars(adult))}
    return dict.fromkeys(SETTLING_SPLITS, compas) | on_adult


def literal_seconds(simulation: Simulation) -> NDArray[np.float64]:
    """The CPU time of a query by Algorithm 3 as printed, by trial and checkpoint: a few refits, scaled to them all."""
    design = simulation.design
    seconds = np.empty((design.trials, len(simulation.checkpoints)))
    for trial in range(design.trials):
        split = Split.draw(simulation.table, design, trial)
        pool, classes = split.pool, len(split.task.classes)
        features, others = pool.encoded.dense(), np.delete(np.arange(len(pool)), split.start)
        for place, labels in enumerate(simulation.checkpoints):
            began = time.process_time()
            for candidate in others[-_TIMED_REFITS:]:
                rows = np.concatenate([split.start, others[: labels - len(split.start)], [candidate]])
                decisions = PenalisedInterceptLogistic().fit(features[rows], split.pool_labels[rows]).predict(features)
                mutual_information(decision_table(decisions, pool.groups, pool.n_groups, classes))
            seconds[trial, place] = (time.process_time() - began) / _TIMED_REFITS * classes * (len(pool) - labels)
    return seconds


def _design(strategies: dict[str, Any], queries: int, trials: int, seed: int, models: Any = None) -> Design:
    return Design(
        strategies=strategies,
        estimator=PenalisedInterceptLogistic(),
        models={PLAIN: _plain_model, **(models or {})},
        budget=STARTING_LABELS + queries,
        batch_size=1,
        checkpoints=range(STARTING_LABELS, STARTING_LABELS + queries, max(queries // 20, 1)),
        trials=trials,
        test_share=0.4,
        max_pool_rows=None,
        start=_some_of_each_class,
        measures={INFORMATION: _on_test_rows, f"pool_{INFORMATION}": _on_pool, "seconds": _seconds},
        seed=seed,
    )


def _some_of_each_class(labels: NDArray[Any], rng: np.random.Generator) -> Rows:
    """As the authors start. It takes knowing the labels, which no real campaign does."""
    return np.concatenate([rng.choice(np.flatnonzero(labels == k), STARTING_LABELS // 2, False) for k in (0, 1)])


def _plain_model(learner: ActiveLearner) -> Predictor:
    """The classifier's own decisions: the paper has neither calibration nor a decision rule."""
    return learner.training_set().model


def _fair_model(learner: ActiveLearner) -> Predictor:
    return dataclasses.replace(learner.training_set(), estimator=FairLogisticRegression()).model


def _on_test_rows(outcome: Outcome) -> float:
    return float(mutual_information(decision_table(outcome.predictions, outcome.split.test.groups, 2, 2)))


def _on_pool(outcome: Outcome) -> float:
    return float(mutual_information(decision_table(outcome.pool_predictions, outcome.split.pool.groups, 2, 2)))


def _opportunity_gap(outcome: Outcome) -> float:
    split = outcome.split
    assert split.task.good is not None
    confusion = confusion_table(split.test_labels, outcome.predictions, split.test.groups, 2, 2)
    return standard_disparities(len(confusion), split.task.good)[OPPORTUNITY_GAP].of(confusion)


def _seconds(outcome: Outcome) -> float:
    return outcome.seconds
