"""An estimator's options that speak of the user's columns, though it is given encoded features."""

import re
from typing import Any

from fairpick.data.columns import Number
from fairpick.data.encoder import SENSITIVE, Encoder
from fairpick.data.frames import column_name
from fairpick.data.pipelines import is_xgboost
from fairpick.data.transformed import Transformed
from fairpick.errors import FairpickError

_MONOTONE = {"mc", "monotone_constraint", "monotone_constraints", "monotonic_cst"}
_BY_COLUMN = {
    *("cat_column", "cat_feature", "cat_features", "categorical_column", "categorical_feature", "categorical_features"),
    *("embedding_features", "text_features"),
}


def feature_options(estimator: Any, encoder: Encoder) -> dict[str, Any]:
    """Monotone constraints, moved from columns to features. Options that cannot be moved are refused."""
    options = {}
    is_transformed = isinstance(encoder.encodings[0], Transformed)
    for option, value in estimator.get_params().items():
        name = option.rpartition("__")[2]
        if value is None or name not in _MONOTONE | _BY_COLUMN:
            continue
        if name in _MONOTONE:
            signs = _signs(name, value, encoder, is_transformed)
            options[option] = tuple(signs) if is_xgboost(estimator) else signs
        elif not is_transformed and str(value) not in ("auto", "from_dtype", "[]"):
            raise FairpickError(
                f"{name}={value!r} names raw columns, but the estimator is given numbers, with categories and text "
                "encoded already. Leave it out; roles= says which columns are categories or text."
            )
    return options


def _signs(option: str, given: Any, encoder: Encoder, is_transformed: bool) -> list[int]:
    """A sign for each feature, from a sign for each column or a dict of some. A transformer's output has its own."""
    if isinstance(given, str) and ":" not in given:
        given = [int(sign) for sign in re.findall(r"-?\d", given)]
    elif isinstance(given, str):  # CatBoost's "name:1,other:-1"
        given = {name.strip(): int(sign) for name, sign in re.findall(r"([^,:]+):\s*(-?\d)", given)}
    features = encoder.features
    if is_transformed:
        places = {name: place for place, name in enumerate(features)}
        layouts = [features]
    else:
        places = {e.name: encoder.sources.index(e.name) for e in encoder.encodings if isinstance(e, Number)}
        layouts = [
            list(encoder.columns),
            [name for name in encoder.columns if encoder.unused.get(name) != SENSITIVE],
            [name for name in encoder.columns if name not in encoder.unused],
        ]
    if not isinstance(given, dict):
        columns = next((names for names in layouts if len(names) == len(given)), None)
        if columns is None and len(given) == len(features):
            return list(given)
        if columns is None:
            raise FairpickError(
                f"{option} has {len(given)} signs for {len(layouts[0])} columns. Give one each, or a dict by column."
            )
        given = dict(zip(columns, given, strict=True))
    signs = [0] * len(features)
    for wanted, sign in given.items():
        name = column_name(layouts[0], wanted)
        if name in places:
            signs[places[name]] = int(sign)
        elif sign and name not in encoder.unused:
            raise FairpickError(
                f"{option} constrains {name!r}, which is read as neither a number nor a date. Give it 0."
            )
    return signs
