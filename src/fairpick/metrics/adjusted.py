"""Groups' means with other columns held equal, as weighted sums of the outcome (Frisch, Waugh and Lovell)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.cells import as_keys
from fairpick.data.encoding.columns import CategoricalEncoder, NumericEncoder
from fairpick.data.frames import column_name
from fairpick.data.inference.roles import infer_role
from fairpick.data.pool import Pool, Rows
from fairpick.errors import FairpickError
from fairpick.formatting import quoted

_MAX_LEVELS = 1000  # of one column: the normal equations then take about a second
_MAX_INFLATION = 20  # of a gap's variance, which it reaches when the columns explain 95% of who is in the group
_RIDGE = 1e-9  # of each feature's own sum of squares: it settles collinear columns, and moves no gap visibly


def given_columns(pool: Pool, given: Any) -> tuple[str, ...]:
    """The pool's own names for one column or several."""
    names = [given] if isinstance(given, str | int) else given or ()
    return tuple(dict.fromkeys(column_name(list(pool.encoder.columns), name) for name in names))


def adjusted_mean_weights(
    pool: Pool,
    given: Sequence[str],
    codes: NDArray[np.integer[Any]],
    names: Sequence[str],
    weights: NDArray[np.floating[Any]] | None = None,
    rows: Rows | None = None,
) -> NDArray[np.float64]:
    """A matrix W of shape (rows, groups), such that ``y @ W`` is each group's mean of any y at equal ``given``.

    Regress y on the groups and the ``given`` columns by weighted least squares. A group's adjusted mean is the mean
    prediction if every row were in that group, so the difference of two is the difference of their coefficients.
    With nothing given, they are the plain means.

    Parameters
    ----------
    pool : Pool
    given : list of columns
        A number or a date enters as a straight line, and a category with a term for each value. Blanks have their own.
    codes : int array of shape (rows,)
        Each row's place in ``names``. A row with a negative code has no weight, nor has a group without rows.
    names : list of str
    weights : array of shape (rows,)
        How many people each row stands for.
    rows : int array
        The positions in the pool that ``codes`` and ``weights`` belong to. By default all.
    """
    from scipy import sparse

    weights = (codes >= 0) * (np.ones(len(codes)) if weights is None else weights)
    design = regression_design(pool, given, codes, len(names), rows)
    gram = (design.T @ (sparse.diags_array(weights) @ design)).toarray()
    sizes = gram.diagonal()[: len(names)].copy()
    centre = design.T @ weights / weights.sum()
    contrasts = np.vstack([np.eye(len(names)), np.tile(centre[len(names) :, None], len(names))]) * (sizes > 0)
    gram[np.diag_indices_from(gram)] += np.where(np.arange(len(gram)) < len(names), 0, _RIDGE * gram.diagonal())
    gram[np.diag_indices_from(gram)] += gram.diagonal() == 0
    solved = np.linalg.solve(gram, contrasts)
    _require_overlap(contrasts.T @ solved, sizes, given, names)
    return weights[:, None] * (design @ solved)


def regression_design(
    pool: Pool, given: Sequence[str], codes: NDArray[np.integer[Any]], n_groups: int, rows: Rows | None = None
) -> Any:
    """A sparse matrix with an indicator for each group, and then the features of the ``given`` columns."""
    from scipy import sparse

    raw = [pool.column(name) if rows is None else pool.raw(rows)[name] for name in given]
    return sparse.hstack([_indicators(codes.clip(0), n_groups), *(_features(pool, each) for each in raw)], format="csr")


def _features(pool: Pool, column: pl.Series) -> Any:
    """A sparse matrix for one column, which is read as the model reads it if it is a feature."""
    from scipy import sparse

    encoding = next((each for each in pool.encoder.encodings if each.name == column.name), None)
    if not isinstance(encoding, NumericEncoder | CategoricalEncoder):
        role = infer_role(column)
        notation = pool.encoder.notations.get(column.name, "")
        encoding = NumericEncoder.fit(column, role == "date", notation) if role in ("number", "date") else None
    if isinstance(encoding, NumericEncoder):
        values = (encoding.read(column) - encoding.mean) / encoding.scale
        is_blank = ~np.isfinite(values)
        return sparse.csr_array(np.column_stack([np.where(is_blank, 0, values), is_blank]))
    levels = as_keys(column).rank("dense").to_numpy().astype(np.intp) - 1
    if (count := levels.max() + 1) > _MAX_LEVELS:
        raise FairpickError(
            f"The column {column.name!r} has {count:,} different values, and at most {_MAX_LEVELS:,} can be held "
            "equal. Merge them into fewer."
        )
    return _indicators(levels, count)


def _indicators(codes: NDArray[np.integer[Any]], count: int) -> Any:
    from scipy import sparse

    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), shape=(len(codes), count))


def _require_overlap(
    covariance: NDArray[np.float64], sizes: NDArray[np.float64], given: Sequence[str], names: Sequence[str]
) -> None:
    """Refuse columns that leave next to no like rows by which to compare some group with the largest."""
    largest, own = int(sizes.argmax()), covariance.diagonal()
    with np.errstate(divide="ignore"):
        inflation = (own + own[largest] - 2 * covariance[largest]) / (1 / sizes + 1 / sizes[largest])
    if inflation.max() > _MAX_INFLATION:
        raise FairpickError(
            f"The groups {names[inflation.argmax()]!r} and {names[largest]!r} cannot be compared at equal "
            f"{quoted(given)}, because that all but tells which group a row is in. Leave out the column that restates "
            "the group."
        )
