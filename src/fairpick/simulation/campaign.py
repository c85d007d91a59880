"""One strategy on one split: a campaign in which the table answers, measured as it goes."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.data.pool import Rows
from fairpick.errors import NotEnoughLabelsError, TargetUnreachableError
from fairpick.learner import ActiveLearner
from fairpick.models.predictors import Predictor
from fairpick.simulation.design import CONSTANT, CONSTRAINED, EVERY_LABEL, PLAIN, Design, Method, learner_for
from fairpick.simulation.measures import Outcome, measure, target_bound
from fairpick.simulation.splits import Split

Record = dict[str, Any]

TOO_FEW_LABELS, UNREACHABLE = "too few labels for a model", "target unreachable"


@dataclass(frozen=True)
class _Constant:
    value: Any

    def predict(self, block: Block, groups: NDArray[np.int16] | None = None) -> NDArray[Any]:
        return np.full(len(block), self.value)


def campaign(split: Split, design: Design, name: str) -> Iterator[Record]:
    """A record for each model at each checkpoint. ``design`` is settled, and ``name`` is one of its strategies."""
    learner = _learner(split, design.strategies[name], split.start, design.budget - len(split.start))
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


def yardsticks(split: Split, design: Design) -> Iterator[Record]:
    """Records of the majority class or the mean and, if wanted, of the models that every label gives."""
    labels = split.pool_labels
    constant = _Constant(labels.mean() if split.task.regression else np.bincount(labels).argmax())
    key = {"trial": split.trial, "strategy": CONSTANT, "model": PLAIN, "labels": 0, "labels_used": 0}
    yield key | _measured(Outcome(split, constant), design)
    if design.every_label:
        learner = _learner(split, Method("random", design.estimator), np.arange(len(labels)), 0)
        yield from _records(split, design, learner, EVERY_LABEL, len(labels), 0.0)


def _learner(split: Split, method: Method, known: Rows, budget: int) -> ActiveLearner:
    labels = np.full(len(split.pool), None, object)
    labels[known] = split.task.decode(split.pool_labels[known])
    return learner_for(
        split.pool,
        split.task,
        fairness=split.fairness,
        strategy=method.strategy,
        estimator=method.estimator,
        budget=budget,
        labels=labels if len(known) else None,
        random_state=split.seed,
    )


def _records(
    split: Split, design: Design, learner: ActiveLearner, name: str, checkpoint: int, seconds: float
) -> Iterator[Record]:
    models: dict[str, Callable[[ActiveLearner], Predictor]] = {PLAIN: lambda learner: learner.training().model}
    if split.fairness is not None:
        models[CONSTRAINED] = lambda learner: learner.enforced().predictor
    for model, build in (models | dict(design.models)).items():
        record: Record = {"trial": split.trial, "strategy": name, "model": model, "labels": checkpoint}
        record["labels_used"] = len(learner.labels)
        try:
            predictor = build(learner)
        except (NotEnoughLabelsError, TargetUnreachableError) as error:
            # A trial that ends without a model has missed the target; it must not vanish from that count.
            missed = {"target_met": 0.0} if target_bound(split.fairness) else {}
            problem = TOO_FEW_LABELS if isinstance(error, NotEnoughLabelsError) else UNREACHABLE
            yield record | missed | {"problem": problem}
        else:
            yield record | _measured(Outcome(split, predictor, seconds), design)


def _measured(outcome: Outcome, design: Design) -> dict[str, float]:
    return measure(outcome) | {name: float(function(outcome)) for name, function in design.measures.items()}
