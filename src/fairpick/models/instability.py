"""How many decisions another sample of labels would change."""

import numpy as np

from fairpick.models.decision.thresholds import class_scores, decide
from fairpick.models.scored import ScoredClassifier
from fairpick.models.training import TrainingSet

_ROWS, _DRAWS = 1000, 10  # a judgement: 10,000 draws give the share to about two decimals
# Two fits differ by twice the variance of one. The prior takes back a part of the posterior's variance, since it does
# not change with the sample; the benchmark suite puts what is left at this multiple.
_BETWEEN_FITS = 1.0


def instability(training: TrainingSet, predictor: ScoredClassifier) -> float:
    """The expected share of the pool that would get another class, from as many other labels and the same settings.

    A row's score is redrawn with its posterior variance. For a user's estimator that variance is the jackknife's,
    over the folds of cross-validation.
    """
    rows = training.pool.resample(_ROWS)
    block = training.pool.take(rows)
    folds = [] if training.estimator is None else [model for model in training.fold_models.values() if model]
    if len(folds) > 1:
        spread = np.var([model.scores(block) for model in folds], axis=0).mean(axis=1)
        variance = 2 * (len(folds) - 1) * predictor.gain**2 * spread
    else:
        variance = _BETWEEN_FITS * training.posterior.variance(block)
    scores = np.tile(predictor.scores(block, training.pool.groups[rows]), (_DRAWS, 1))
    noise = np.random.default_rng(0).standard_normal(scores.shape) * np.tile(np.sqrt(variance), _DRAWS)[:, None]
    return float(np.mean(decide(class_scores(scores + noise)) != decide(class_scores(scores))))
