"""Records as JSON and back. Only the classes in the table of stored names are ever built from a file."""

import dataclasses
import importlib
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from fairpick.errors import FairpickError

MODULES = {
    "account": "models.fitted",
    "additive classifier": "models.additive",
    "amf": "strategies.amf",
    "boundary design": "strategies.boundary",
    "category": "data.encoding.columns",
    "cluster": "strategies.cluster",
    "committee": "strategies.committee",
    "curve": "models.additive",
    "decoupled": "strategies.decoupled",
    "embedding": "data.encoding.embeddings",
    "encoder": "data.encoding.encoder",
    "equal opportunity": "targets.group",
    "equalized odds": "targets.group",
    "estimator classifier": "models.predictors",
    "estimator regressor": "models.predictors",
    "fal": "strategies.fal",
    "falcon": "strategies.falcon",
    "fbc": "strategies.fbc",
    "fitted": "models.fitted",
    "fourier features": "models.fourier",
    "greedy": "strategies.greedy",
    "group account": "targets._group.summary",
    "group rule": "targets._group.postprocessor",
    "grouping": "data.groups",
    "linear classifier": "models.predictors",
    "linear regressor": "models.predictors",
    "membership": "targets._group.membership",
    "metric account": "targets._individual.summary",
    "metric fairness": "targets.metric_fairness",
    "minmax": "strategies.minmax",
    "nested": "strategies.nested",
    "number": "data.encoding.columns",
    "parity": "targets.group",
    "profile": "data.encoding.profiles",
    "project settings": "project.settings",
    "random": "strategies.random",
    "robust design": "strategies.robust_design",
    "sentence encoder": "data.encoding.sentence_encoder",
    "sentences": "data.encoding.embeddings",
    "smoothed regressor": "targets._individual.distillation",
    "sparse matrix": "data.encoding.columns",
    "task": "data.task",
    "tfidf": "data.encoding.columns",
    "transformed": "data.encoding.transformer",
    "transformer input": "data.encoding.transformer",
    "tree": "models.persistence.trees",
    "trees": "models.persistence.trees",
    "uncertainty": "strategies.uncertainty",
}

T = TypeVar("T", bound=type)
_CLASSES: dict[str, type] = {}


def storable(name: str) -> Callable[[T], T]:
    """Mark a dataclass for storage. The name and the fields are part of the file formats: keep them stable.

    List the name in ``stored_names.py``.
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
    if "_stored_as" in vars(type(value)):
        fields = {f.name: to_json(getattr(value, f.name), other) for f in dataclasses.fields(value) if f.init}
        return {"is": value._stored_as, **fields}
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
