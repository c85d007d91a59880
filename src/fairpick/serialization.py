"""Records as JSON and back. Only the classes in the table of stored names are ever built from a file."""

import dataclasses
import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fairpick.errors import FairpickError

VERSION = 3  # of projects and model files

# The name under which each dataclass is stored. The names, and the classes' fields, are part of the file formats: keep
# them stable. Classes are given by their paths, so that loading a file imports only what the file holds.
STORED_CLASSES = {
    "additive classifier": "migrations.predictors.AdditiveClassifier",
    "amf": "strategies.amf.AMF",
    "categorical encoder": "data.encoding.columns.CategoricalEncoder",
    "classification": "data.task.Classification",
    "cluster": "strategies.cluster.Cluster",
    "committee": "strategies.committee.Committee",
    "conformal": "models.conformal.Conformal",
    "costs": "models.decision.rules.Costs",
    "decision summary": "targets.classification.summary.DecisionSummary",
    "decoupled": "strategies.decoupled.Decoupled",
    "embedding": "data.encoding.embeddings.Embedding",
    "encoder": "data.encoding.encoder.Encoder",
    "equal opportunity": "targets.group.EqualOpportunity",
    "equalized odds": "targets.group.EqualizedOdds",
    "estimator classifier": "models.predictors.EstimatorClassifier",
    "estimator regressor": "models.predictors.EstimatorRegressor",
    "evidence": "models.scorecard.Evidence",
    "fal": "strategies.fal.FAL",
    "falcon": "strategies.falcon.Falcon",
    "fbc": "strategies.fbc.FBC",
    "fitted": "models.fitted.Fitted",
    "fourier features": "models.fourier.Fourier",
    "gap": "questions.means.Gap",
    "greedy": "strategies.greedy.Greedy",
    "group postprocessor": "migrations.predictors.GroupPostprocessor",
    "group proxy model": "migrations.predictors.GroupProxyModel",
    "group summary": "targets.classification.summary.GroupSummary",
    "grouping": "data.groups.Grouping",
    "importance sampling": "strategies.importance.ImportanceSampling",
    "improvement": "questions.improvement.Improvement",
    "joint summary": "targets.regression.summary.JointSummary",
    "joint target": "targets.joint.JointTarget",
    "linear classifier": "models.predictors.LinearClassifier",
    "linear regressor": "models.predictors.LinearRegressor",
    "linear spline": "migrations.predictors.LinearSpline",
    "mean": "questions.means.Mean",
    "mean parity": "targets.mean_parity.MeanParity",
    "mean summary": "targets.regression.summary.MeanSummary",
    "metric fairness": "targets.metric_fairness.MetricFairness",
    "metric summary": "targets.individual.summary.MetricSummary",
    "minmax": "strategies.minmax.MinMax",
    "model summary": "models.fitted.ModelSummary",
    "nested": "strategies.nested.Nested",
    "numeric encoder": "data.encoding.columns.NumericEncoder",
    "pair": "models.scorecard.Pair",
    "parity": "targets.group.DemographicParity",
    "profile": "data.encoding.profiles.Profile",
    "project settings": "project.settings.Settings",
    "random": "strategies.random.Random",
    "rate": "models.decision.rules.Rate",
    "redaction": "data.redaction.Redaction",
    "reference": "models.reference.Reference",
    "regression": "data.task.Regression",
    "scorecard classifier": "models.scored.ScoredClassifier",
    "scorecard regressor": "models.scored.ScoredRegressor",
    "scorecard": "models.scorecard.Scorecard",
    "sentence encoder": "data.encoding.sentence_encoder.SentenceEncoder",
    "sentences": "data.encoding.embeddings.Sentences",
    "smoothed regressor": "migrations.predictors.SmoothedRegressor",
    "sparse matrix": "data.encoding.columns.Matrix",
    "spline": "models.scorecard.Spline",
    "stored target": "models.reference.StoredTarget",
    "table": "models.scorecard.Table",
    "tfidf encoder": "data.encoding.columns.TfidfEncoder",
    "transformed": "data.encoding.transformer.Transformed",
    "transformer input": "data.encoding.transformer.Layout",
    "tree": "persistence.trees.Tree",
    "trees": "persistence.trees.Trees",
    "uncertainty": "strategies.uncertainty.Uncertainty",
    "unread": "data.encoding.columns.Unread",
    "weights": "models.scorecard.Weights",
}
_STORED_NAMES = {f"fairpick.{path}": name for name, path in STORED_CLASSES.items()}


def stored_name(cls: type) -> str | None:
    """The name under which exactly this class is stored, if any."""
    return _STORED_NAMES.get(f"{cls.__module__}.{cls.__qualname__}")


def _refuse(value: Any) -> Any:
    raise FairpickError(f"{value!r} cannot be stored in a file.")


def to_json(value: Any, other: Callable[[Any], Any] = _refuse) -> Any:
    """``value`` as JSON types. ``other`` turns any object that is not storable into them."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"is": "float", "value": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray):
        dtype = "str" if value.dtype.kind == "U" else value.dtype.name
        return {"is": "array", "dtype": dtype, "shape": list(value.shape), "value": value.ravel().tolist()}
    if isinstance(value, list | tuple):
        return [to_json(item, other) for item in value]
    if isinstance(value, dict):
        return {"is": "dict", "value": {key: to_json(item, other) for key, item in value.items()}}
    if name := stored_name(type(value)):
        fields = {f.name: to_json(getattr(value, f.name), other) for f in dataclasses.fields(value) if f.init}
        return {"is": name, **fields}
    return {"is": "other", "value": other(value)}


def from_json(plain: Any, other: Callable[[Any], Any] = _refuse) -> Any:
    """The inverse of :func:`to_json`; sequences come back as tuples."""
    if isinstance(plain, list):
        return tuple(from_json(item, other) for item in plain)
    if not isinstance(plain, dict):
        return plain
    match plain["is"]:
        case "float":
            return float(plain["value"])
        case "array":
            return np.array(plain["value"], dtype=plain["dtype"]).reshape(plain["shape"])
        case "dict":
            return {key: from_json(item, other) for key, item in plain["value"].items()}
        case "other":
            return other(plain["value"])
        case name if name in STORED_CLASSES:
            module, _, class_name = STORED_CLASSES[name].rpartition(".")
            cls = getattr(importlib.import_module(f"fairpick.{module}"), class_name)
            return cls(**{key: from_json(item, other) for key, item in plain.items() if key != "is"})
    raise FairpickError(f"The file holds a {plain['is']!r}, which this release does not know. Upgrade fairpick.")
