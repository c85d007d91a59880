"""Records as JSON and back. Only the classes in the table of stored names are ever built from a file."""

import dataclasses
import importlib
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from fairpick.errors import FairpickError

VERSION = 3  # of projects and model files

# The module of each storable class, so that loading a file imports only what the file holds.
MODULES = {
    "additive classifier": "migrations.predictors",
    "amf": "strategies.amf",
    "categorical encoder": "data.encoding.columns",
    "classification": "data.task",
    "cluster": "strategies.cluster",
    "committee": "strategies.committee",
    "conformal": "models.conformal",
    "costs": "models.decision.rules",
    "decision summary": "targets.classification.summary",
    "decoupled": "strategies.decoupled",
    "embedding": "data.encoding.embeddings",
    "encoder": "data.encoding.encoder",
    "equal opportunity": "targets.group",
    "equalized odds": "targets.group",
    "estimator classifier": "models.predictors",
    "estimator regressor": "models.predictors",
    "evidence": "models.scorecard",
    "fal": "strategies.fal",
    "falcon": "strategies.falcon",
    "fbc": "strategies.fbc",
    "fitted": "models.fitted",
    "fourier features": "models.fourier",
    "greedy": "strategies.greedy",
    "group postprocessor": "migrations.predictors",
    "group proxy model": "migrations.predictors",
    "group summary": "targets.classification.summary",
    "grouping": "data.groups",
    "importance sampling": "strategies.importance",
    "joint summary": "targets.joint",
    "joint target": "targets.joint",
    "linear classifier": "models.predictors",
    "linear regressor": "models.predictors",
    "linear spline": "migrations.predictors",
    "mean parity": "targets.mean_parity",
    "mean summary": "targets.regression.summary",
    "metric fairness": "targets.metric_fairness",
    "metric summary": "targets.individual.summary",
    "minmax": "strategies.minmax",
    "model summary": "models.fitted",
    "nested": "strategies.nested",
    "numeric encoder": "data.encoding.columns",
    "pair": "models.scorecard",
    "parity": "targets.group",
    "profile": "data.encoding.profiles",
    "project settings": "project.settings",
    "random": "strategies.random",
    "rate": "models.decision.rules",
    "redaction": "data.redaction",
    "reference": "models.reference",
    "regression": "data.task",
    "scorecard": "models.scorecard",
    "scorecard classifier": "models.scored",
    "scorecard regressor": "models.scored",
    "sentence encoder": "data.encoding.sentence_encoder",
    "sentences": "data.encoding.embeddings",
    "smoothed regressor": "migrations.predictors",
    "sparse matrix": "data.encoding.columns",
    "spline": "models.scorecard",
    "stored target": "models.reference",
    "table": "models.scorecard",
    "tfidf encoder": "data.encoding.columns",
    "transformed": "data.encoding.transformer",
    "transformer input": "data.encoding.transformer",
    "tree": "persistence.trees",
    "trees": "persistence.trees",
    "uncertainty": "strategies.uncertainty",
    "unread": "data.encoding.columns",
    "weights": "models.scorecard",
}

T = TypeVar("T", bound=type)
_CLASSES: dict[str, type] = {}


def storable(name: str) -> Callable[[T], T]:
    """Mark a dataclass for storage. The name and the fields are part of the file formats: keep them stable.

    List the name in ``MODULES``.
    """

    def mark(cls: T) -> T:
        _CLASSES[name] = cls
        cls._stored_as = name  # type: ignore[attr-defined]
        return cls

    return mark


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
    if name := vars(type(value)).get("_stored_as"):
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
        case name if _is_storable(name):
            return _CLASSES[name](**{key: from_json(item, other) for key, item in plain.items() if key != "is"})
    raise FairpickError(f"The file holds a {plain['is']!r}, which this release does not know. Upgrade fairpick.")


def _is_storable(name: str) -> bool:
    """Whether a class has this name. Only its own module is imported: others would bring in scikit-learn."""
    if name not in _CLASSES and name in MODULES:
        importlib.import_module(f"fairpick.{MODULES[name]}")
    return name in _CLASSES
