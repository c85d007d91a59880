"""Running a simulation: each strategy on each split, measured as its campaign goes."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.data.pool import Rows
from fairpick.errors import FairpickError, NotEnoughLabelsError, TargetUnreachableError, collected_notices, notify
from fairpick.learner import ActiveLearner
from fairpick.models.predictors import Predictor
from fairpick.simulation.answers import answer_measures
from fairpick.simulation.config import CONSTANT, CONSTRAINED, EVERY_LABEL, PLAIN, Design, Method, learner_for
from fairpick.simulation.oracle import LabelledTable
from fairpick.simulation.results import Simulation
from fairpick.simulation.scoring import Outcome, measure, small_groups
from fairpick.simulation.splits import Split
from fairpick.targets.base import bounds_of, fit

Progress = Callable[[int, int], Any]
Record = dict[str, Any]

TOO_FEW_LABELS, UNREACHABLE = "too few labels for a model", "target unreachable"


def replay(table: LabelledTable, design: Design, *, n_jobs: int = -1, progress: Progress | None = None) -> Simulation:
    """Run the design's campaigns, with the table's labels as the answers.

    Parameters
    ----------
    table : LabelledTable
    design : Design
    n_jobs : int, default -1
        Campaigns at a time; -1 for one a core. They run on joblib's active backend, and the results do not depend
        on it.
    progress : callable, optional
        Called with the jobs done and their total.
    """
    if n_jobs == 0:
        raise FairpickError("The number of jobs must be at least 1, or -1 for one a core.")
    with collected_notices() as notes:
        design = design.settle(table)
    for note in notes:
        notify(note)
    names = [*design.strategies, None]

    def jobs() -> Iterator[Any]:
        # Drawn as they are needed, so that only a few splits are in memory at once.
        for trial in range(design.trials):
            split = Split.draw(table, design, trial)
            yield from (joblib.delayed(_job)(split, design, name) for name in names)

    records: list[Record] = []
    too_small: dict[str, None] = {}
    later: dict[str, None] = {}
    parallel = joblib.Parallel(n_jobs, return_as="generator", batch_size=1, max_nbytes=None)
    for done, (found, small, notices) in enumerate(parallel(jobs()), 1):
        records += found
        too_small |= dict.fromkeys(small)
        later |= dict.fromkeys(notice for notice in notices if notice not in notes)
        if progress is not None:
            progress(done, design.trials * len(names))
    for note in later:
        notify(note)
    results = _tidy(records)
    if not too_small and "parity_gap" in results and results["parity_gap"].equals(results["parity_gap_all_groups"]):
        results = results.drop("parity_gap_all_groups")
    return Simulation(table, design, results, tuple(too_small), (*table.notes, *notes, *later))


def _job(split: Split, design: Design, name: str | None) -> tuple[list[Record], list[str], list[str]]:
    """A strategy's records or, with no name, the baselines'; the groups that they leave out; and any notices."""
    with collected_notices() as notices:
        records = list(baselines(split, design) if name is None else campaign(split, design, name))
        return records, small_groups(split), notices


def _tidy(records: list[Record]) -> pl.DataFrame:
    # The record with most measures gives the columns their order.
    names = dict.fromkeys(name for record in (max(records, key=len), *records) for name in record if name != "problem")
    frame = pl.DataFrame({name: [record.get(name) for record in records] for name in names})
    problems = pl.Series("problem", [record.get("problem") for record in records], pl.String)
    return frame.with_columns(pl.col(pl.Float64).fill_nan(None), problems)


@dataclass(frozen=True)
class _Lottery:
    """Gives each of ``values`` to its share of the rows, by lot. With one value it is a constant."""

    values: NDArray[Any]
    shares: NDArray[Any]
    seed: int

    def predict(self, block: Block, groups: NDArray[np.int16] | None = None) -> NDArray[Any]:
        places = np.random.default_rng(self.seed).permutation(len(block))
        return self.values[np.round(self.shares.cumsum() * len(block)).searchsorted(places, "right")]


def _without_columns(split: Split) -> _Lottery:
    """The best model that ignores every column and keeps to the decision rule."""
    task, labels = split.task, split.pool_labels
    if task.regression:
        return _Lottery(np.array([np.average(labels, weights=split.pool.weights)]), np.ones(1), split.seed)
    rule = split.decision.threshold(task)
    prevalence = np.bincount(labels, split.pool.weights, len(task.classes)) / len(labels)
    shares = split.decision.aim(task).baseline_shares(rule, prevalence)
    order = np.argsort(-rule.low, kind="stable")
    return _Lottery(order, shares[order], split.seed)


def campaign(split: Split, design: Design, name: str) -> Iterator[Record]:
    """A record for each model at each checkpoint. ``design`` is settled, and ``name`` is one of its strategies."""
    learner = _learner(split, design, design.strategies[name], split.start, design.budget - len(split.start))
    seconds, has_stopped = 0.0, False
    for checkpoint in design.checkpoints or ():
        if checkpoint < len(split.start):
            continue
        while not has_stopped and (lacking := checkpoint - len(split.start) - learner.spent) > 0:
            began = time.process_time()
            rows = learner.ask(min(design.batch_size, lacking))
            seconds += time.process_time() - began
            learner.tell(rows, split.task.decode(split.pool_labels[rows]))
            has_stopped = len(rows) == 0
        yield from _records(split, design, learner, name, checkpoint, seconds)


def baselines(split: Split, design: Design) -> Iterator[Record]:
    """Records of the best constant and, if wanted, of the models that every label gives."""
    labels = split.pool_labels
    key = {"trial": split.trial, "strategy": CONSTANT, "model": PLAIN, "labels": 0, "labels_used": 0}
    yield key | _measured(Outcome(split, _without_columns(split)), design)
    if design.every_label:
        learner = _learner(split, design, Method("random", design.estimator), np.arange(len(labels)), 0)
        yield from _records(split, design, learner, EVERY_LABEL, len(labels), 0.0)


def _learner(split: Split, design: Design, method: Method, known: Rows, budget: int) -> ActiveLearner:
    labels = np.full(len(split.pool), None, object)
    labels[known] = split.task.decode(split.pool_labels[known])
    return learner_for(
        split.pool,
        split.task,
        **design.choices,
        strategy=method.strategy,
        estimator=method.estimator,
        budget=budget,
        labels=labels if len(known) else None,
        random_state=split.seed,
    )


def _records(
    split: Split, design: Design, learner: ActiveLearner, name: str, checkpoint: int, seconds: float
) -> Iterator[Record]:
    models: dict[str, Callable[[ActiveLearner], Predictor]] = {
        PLAIN: lambda learner: fit(None, learner.training_set())[1].predictor
    }
    if split.fairness is not None:
        models[CONSTRAINED] = lambda learner: learner.current_fit()[1].predictor
    for model, build in (models | dict(design.models)).items():
        record: Record = {"trial": split.trial, "strategy": name, "model": model, "labels": checkpoint}
        record["labels_used"] = len(learner.labels)
        try:
            predictor = build(learner)
        except (NotEnoughLabelsError, TargetUnreachableError) as error:
            # A trial that ends without a model has missed the target; it must not vanish from that count.
            missed = {"target_met": 0.0} if bounds_of(split.fairness) else {}
            problem = TOO_FEW_LABELS if isinstance(error, NotEnoughLabelsError) else UNREACHABLE
            yield record | missed | {"problem": problem}
        else:
            outcome = Outcome(split, predictor, seconds)
            is_answered = (
                learner.question and name != EVERY_LABEL and model == (PLAIN if split.fairness is None else CONSTRAINED)
            )
            yield record | _measured(outcome, design) | (answer_measures(learner, outcome) if is_answered else {})


def _measured(outcome: Outcome, design: Design) -> dict[str, float]:
    return measure(outcome) | {name: float(function(outcome)) for name, function in design.measures.items()}
