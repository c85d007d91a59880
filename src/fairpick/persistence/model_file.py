"""The model file: versioned JSON, with most of a user's estimators inside it in the skops format. Never a pickle."""

import json
import os
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

from fairpick.errors import FairpickError
from fairpick.io.atomic import write_text
from fairpick.io.limits import check_limit
from fairpick.io.outputs import Output, claim, json_of
from fairpick.migrations.models import with_centres
from fairpick.migrations.records import upgraded
from fairpick.models.fitted import Fitted
from fairpick.persistence.skops import pack_estimator, unpack_estimator
from fairpick.persistence.trees import Trees
from fairpick.serialization import VERSION, from_json, to_json

FORMAT = "fairpick model"
MAX_MODEL_BYTES = 2 * 10**9  # a judgement: far above a large forest, and it must fit in memory
_MAKE_ONE = "Write one with `fairpick export PROJECT --model FILE`, or with model.save(path)."


def model_text(fitted: Fitted) -> str:
    """The content of the model file."""
    return json.dumps({"format": FORMAT, "version": VERSION, "model": to_json(fitted, _pack)}) + "\n"


def save_fitted(fitted: Fitted, path: str | os.PathLike[str], *, force: bool = False) -> None:
    """Write the model file, whole or not at all. Only ``force`` replaces a file of another kind."""
    with claim(Output(path, "a model file", json_of(FORMAT)), force=force):
        write_text(path, model_text(fitted))


def load_fitted(path: str | os.PathLike[str], trusted: Collection[str] = ()) -> Fitted:
    """:func:`load_model` as a plain record, which spares a command the import of scikit-learn."""
    content = _read(Path(path))
    if content.get("version") not in range(1, VERSION + 1):
        raise FairpickError(
            f"{path} is a model file of format {content.get('version')}, and this release reads format {VERSION}. "
            "Upgrade fairpick."
        )
    try:
        fitted = from_json(upgraded(content["model"]), partial(_unpack, trusted=trusted))
        if not isinstance(fitted, Fitted):
            raise TypeError("it holds no model")
        return with_centres(fitted, content["model"])
    except FairpickError as error:
        raise FairpickError(f"{path}: {error}") from error
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise FairpickError(f"{path} is damaged ({error!r}). {_MAKE_ONE}") from error


def _pack(estimator: Any) -> Any:
    estimator = getattr(estimator, "best_estimator_", estimator)  # the rest of a search predicts nothing
    trees = Trees.of(estimator)
    return pack_estimator(estimator) if trees is None else to_json(trees)


def _unpack(packed: Any, trusted: Collection[str]) -> Any:
    return unpack_estimator(packed, trusted) if isinstance(packed, str) else from_json(packed)


def _read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise FairpickError(f"There is no model file {path}. {_MAKE_ONE}")
    check_limit(path, path.stat().st_size, MAX_MODEL_BYTES, "bytes", "Is it a model file?")
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise FairpickError(f"{path} is not a fairpick model file, or is cut short. {_MAKE_ONE}")
    return content
