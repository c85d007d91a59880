"""Hundreds of tests start from the same few tables, so each table's columns are analysed once in a process."""

import hashlib
import pickle
import warnings

from fairpick.data.schema import fit_schema

_KNOWN = {}


def fit_schema_once(sample, scan, n_rows, sensitive, options, table=None):
    """``fit_schema``, or for arguments that it has seen, a copy of its result and the same warnings."""
    arguments = sample, scan, n_rows, sensitive, options, table
    if n_rows > sample.height or options.transformer is not None or options.text_encoder is not None:
        return fit_schema(*arguments)
    try:
        content = pickle.dumps((sample, sensitive, options, None if table is sample else table))
    except Exception:  # noqa: BLE001 (some tests bring containers and cells that cannot be pickled)
        return fit_schema(*arguments)
    key, caught = hashlib.sha256(content).digest(), []
    try:
        if key not in _KNOWN:
            with warnings.catch_warnings(record=True, action="always") as caught:
                _KNOWN[key] = pickle.dumps(fit_schema(*arguments)), caught
        schema, caught = _KNOWN[key]
        return pickle.loads(schema)
    finally:
        for warning in caught:
            warnings.warn(warning.message, stacklevel=2)
