"""The best estimate of each row's true label, from the true labels, the proxy label and the columns.

It is stacked generalisation (Wolpert, 1992). The default model, or the user's estimator, turns the columns into a
score. A small second model then learns from the true labels what weight to give that score and the proxy label, and how
the proxy errs in each group. It sees each labelled row's score as if that row had not been labelled.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.pool import Rows
from fairpick.history import Label
from fairpick.models.defaults import base_model
from fairpick.models.gam.laplace import Likelihood
from fairpick.models.logistic import Floats, to_probabilities
from fairpick.models.proxy import Proxy
from fairpick.models.training import TrainingSet

LABELLED, ESTIMATED = "labelled", "estimated"

# Normal priors, in log odds or in standard deviations of the label. They are weak, as Gelman and others (2008) advise
# for standardised inputs, and benchmarks/proxy.py checks them. A group's own terms are half as wide as the shared ones.
_PRIOR_SPREAD, _GROUP_SPREAD = 1.0, 0.5
_CHUNK_CELLS = 1_000_000  # rows times classes, which keeps the design under 100 MB


def impute(training: TrainingSet, labels: Mapping[int, Label]) -> pl.DataFrame:
    """A line for each row of the pool. ``labels`` are all the true ones, those held out for the audit included."""
    pool, task = training.pool, training.task
    rows, truth = np.array(list(labels), np.intp), task.encode(list(labels.values()))
    scores: Floats = pool.apply(base_model(training).scores).astype(np.float64)
    scores[training.rows] = training.left_out
    scores = training.calibration(scores)
    if training.proxy is not None:
        is_used = ~np.isnan(training.proxy.values[rows]) & ~np.isin(rows, training.rows[training.doubts.isolated])
        if is_used.any():
            scores[training.proxy.known] = _stacked(training, training.proxy, scores, rows[is_used], truth[is_used])
    if task.regression:
        # The stack is linear, so it may cross zero where neither the labels nor the proxy label ever do.
        best, chance = scores[:, 0].clip(0 if truth.min() >= 0 else -np.inf), np.full(len(pool), np.nan)
    else:
        probabilities = to_probabilities(scores)
        best, chance = probabilities.argmax(axis=1), probabilities.max(axis=1)
        chance[rows] = 1
    best[rows] = truth
    return pl.DataFrame(
        [
            task.column(task.decode(best).tolist(), "label"),
            pl.Series("probability", chance, nan_to_null=True),
            pl.Series("source", [ESTIMATED, LABELLED]).gather(np.isin(np.arange(len(pool)), rows).astype(np.uint8)),
        ]
    )


def _stacked(training: TrainingSet, proxy: Proxy, scores: Floats, rows: Rows, truth: NDArray[Any]) -> Floats:
    """The second model's scores for the rows that have a proxy label, fitted on the labelled ``rows`` among them."""
    from scipy import sparse

    pool, task, outputs = training.pool, training.task, scores.shape[1]
    level, spread = (truth.mean(), truth.std() or 1.0) if task.regression else (0.0, 1.0)
    values = proxy.values
    if task.regression:
        values = (values - np.nanmean(values)) / np.nanstd(values)
    elif outputs == 1:
        values = proxy.normal_scores() * (2 * task.featured - 1) if proxy.is_score else 2 * values - 1

    def design(some: Rows) -> Any:
        """A line for each row and output: the score, the proxy label by group, and an intercept by group."""
        said = values[some, None] if outputs == 1 else 2.0 * (values[some, None] == np.arange(outputs))
        own = sparse.eye(pool.n_groups + 1, format="csr")[pool.groups[some]][:, :-1]  # no group has no terms
        groups = sparse.hstack([np.ones((len(some), 1)), own])
        slopes = sparse.kron(groups, np.ones((outputs, 1))).multiply(said.reshape(-1, 1))
        first = (scores[some].reshape(-1, 1) - level) / spread
        return sparse.hstack([first, slopes, sparse.kron(groups, sparse.eye(outputs))], format="csr")

    by_group = np.array([_PRIOR_SPREAD, *[_GROUP_SPREAD] * pool.n_groups])
    spreads = np.concatenate([[_GROUP_SPREAD], by_group, by_group.repeat(outputs)])
    # With few labels, the score and the proxy label each count: as two witnesses for classes, and by half for numbers.
    mean = np.zeros(len(spreads))
    mean[:2] = 0.5 if task.regression else 1.0
    weights, labelled = np.ones(len(pool)), design(rows)  # The audit's rows were drawn by their survey weights already.
    if pool.weights is not None:
        weights[training.rows] = training.weights
    if task.regression:
        likelihood = Likelihood((truth[:, None] - level) / spread, weights[rows], noise=1.0)
        residuals = likelihood.targets[:, 0] - labelled @ _mode(labelled, likelihood, mean, spreads)
        likelihood = replace(likelihood, noise=(residuals @ residuals + 1) / (len(rows) + 1))
    else:
        likelihood = Likelihood(np.eye(len(task.classes))[truth][:, -outputs:], weights[rows])
    theta = _mode(labelled, likelihood, mean, spreads)
    parts = np.array_split(proxy.known, len(proxy.known) * outputs // _CHUNK_CELLS + 1)
    return level + spread * np.concatenate([design(part) @ theta for part in parts]).reshape(-1, outputs)


def _mode(design: Any, likelihood: Likelihood, mean: Floats, spreads: Floats) -> Floats:
    """The likeliest coefficients under independent normal priors."""
    from scipy.optimize import minimize

    def loss(offset: Floats) -> tuple[float, Floats]:
        scores = (design @ (mean + spreads * offset)).reshape(likelihood.targets.shape)
        gradient = offset - spreads * (design.T @ likelihood.derivatives(scores)[0].ravel())
        return offset @ offset / 2 - likelihood.log(scores).sum(), gradient

    return mean + spreads * minimize(loss, np.zeros(len(mean)), jac=True, method="L-BFGS-B").x
