"""Groups' means with other columns held equal, as weighted sums of the outcome (Frisch, Waugh and Lovell)."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.cells import as_keys, as_text
from fairpick.data.encoding.columns import CategoricalEncoder, NumericEncoder
from fairpick.data.frames import column_name
from fairpick.data.inference.roles import infer_roles
from fairpick.data.options import as_list
from fairpick.data.pool import Pool
from fairpick.errors import FairpickError
from fairpick.formatting import quoted

Floats = NDArray[np.floating[Any]]

_MAX_LEVELS = 1000  # of one column: the normal equations then take about a second
_MOST_CODES = 10  # a judgement: so few numbers may be codes, and a term for each costs next to no precision
_MOST_STRATA = 20  # a judgement: about a page of the report
_BANDS = 5  # five strata remove 90% of the bias from a number (Cochran, 1968)
_BLANK = "(blank)"
_MAX_INFLATION = 20  # of a gap's variance, which it reaches when the columns explain 95% of who is in the group
_RIDGE = 1e-9  # of each feature's own sum of squares: it settles collinear columns, and moves no gap visibly


def given_columns(pool: Pool, given: Any) -> tuple[str, ...]:
    """The pool's own names for one column or several."""
    names = as_list(given)
    return tuple(dict.fromkeys(column_name(list(pool.encoder.columns), name) for name in names))


class AdjustedMeans:
    """``y @ weights`` is each group's mean of any y at equal ``given``.

    Regress y on the groups and the ``given`` columns by weighted least squares. A group's adjusted mean is the mean
    prediction if every row were in that group, so the difference of two is the difference of their coefficients.
    With nothing given, they are the plain means.

    Parameters
    ----------
    pool : Pool
    given : list of columns
        A category, or a number with at most ten values, enters with a term for each value. Any other number or date
        enters as a straight line. Blanks have a term of their own.
    codes : int array of shape (rows,)
        Each row's place in ``names``. A row with a negative code has no weight, nor has a group without rows.
    names : list of str
    weights : array of shape (rows,)
        How many people each row stands for.
    cells : polars.DataFrame
        The raw rows that ``codes`` and ``weights`` belong to. By default all of the pool's.

    Attributes
    ----------
    design : CSR array
        An indicator for each group, and then the features of the ``given`` columns.
    """

    def __init__(
        self,
        pool: Pool,
        given: Sequence[str],
        codes: NDArray[np.integer[Any]],
        names: Sequence[str],
        weights: Floats | None = None,
        cells: pl.DataFrame | None = None,
    ) -> None:
        from scipy import linalg, sparse

        self._counts = counts = (codes >= 0) * (np.ones(len(codes)) if weights is None else weights)
        features = (_features(pool, pool.column(name) if cells is None else cells[name]) for name in given)
        self.design = design = sparse.hstack([_indicators(codes.clip(0), len(names)), *features], format="csr")
        gram = (design.T @ (sparse.diags_array(counts) @ design)).toarray()
        sizes = gram.diagonal()[: len(names)].copy()
        centre = design.T @ counts / counts.sum()
        contrasts = np.vstack([np.eye(len(names)), np.tile(centre[len(names) :, None], len(names))]) * (sizes > 0)
        gram[np.diag_indices_from(gram)] += np.where(np.arange(len(gram)) < len(names), 0, _RIDGE * gram.diagonal())
        gram[np.diag_indices_from(gram)] += gram.diagonal() == 0
        self._solve = partial(linalg.lu_solve, linalg.lu_factor(gram))
        solved = self._solve(contrasts)
        _require_overlap(contrasts.T @ solved, sizes, given, names)
        self.weights: Floats = counts[:, None] * (design @ solved)

    def residuals(self, values: Floats) -> Floats:
        """Of the regression of ``values``, enlarged for the degrees of freedom that it uses."""
        rows, terms = np.count_nonzero(self._counts), self.design.shape[1]
        fitted = self.design @ self._solve(self.design.T @ (self._counts * values))
        return (values - fitted) * np.sqrt(rows / max(rows - terms, 1)) * (self._counts > 0)

    def variances(self, errors: Floats | float, people: NDArray[Any] | None = None) -> Floats:
        """Each adjusted mean's sandwich variance, for rows with these ``errors``, clustered by ``people``.

        The means share the regression's slopes, and so are correlated. Each variance is scaled until that of any two
        groups' difference is at most the sum of theirs, so that they can be combined as if they were independent.
        """
        terms = self.weights * np.reshape(errors, (-1, 1))
        if people is not None:
            terms = np.column_stack([np.bincount(people, each) for each in terms.T])
        own = (covariance := terms.T @ terms).diagonal()
        factors = 1 - 2 * covariance / np.add.outer(own, own).clip(1e-300)
        is_rival = ~np.eye(len(own), dtype=bool) & self.weights.any(axis=0)
        return own * np.where(is_rival.any(axis=1), factors.max(axis=1, where=is_rival, initial=0), 1)


def strata_of(pool: Pool, column: pl.Series) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    """The commonest values of a given column or, if it enters as a line, its fifths; and which rows have each."""
    texts, values = as_text(column).fill_null(_BLANK), _quantities(pool, column)
    if values is None:
        keys = as_keys(column).alias("key")
        for key in keys.value_counts().sort("count", "key", descending=[True, False])["key"][:_MOST_STRATA]:
            yield texts[int((keys == key).arg_max() or 0)], (keys == key).to_numpy()
        return
    known = np.argsort(values)[: np.count_nonzero(is_known := np.isfinite(values))]
    ends = known[len(known) * np.arange(1, _BANDS) // _BANDS]
    cuts, first = np.unique(values[ends], return_index=True)
    names, bands = texts[ends[first]].to_list(), cuts.searchsorted(values)
    labels = [f"up to {names[0]}", *(f"over {low} to {high}" for low, high in pairwise(names)), f"over {names[-1]}"]
    for band, label in enumerate(labels):
        yield label, is_known & (bands == band)
    yield _BLANK, ~is_known


def _quantities(pool: Pool, column: pl.Series) -> Floats | None:
    """A column of many numbers or dates in standard units, read as the model reads it; None for any other column."""
    encoding = next((each for each in pool.encoder.encodings if each.name == column.name), None)
    if not isinstance(encoding, NumericEncoder | CategoricalEncoder):
        role = infer_roles([column])[column.name]
        notation = pool.encoder.notations.get(column.name, "")
        encoding = NumericEncoder.fit(column, role == "date", notation) if role in ("number", "date") else None
    if not isinstance(encoding, NumericEncoder) or column.drop_nulls().n_unique() <= _MOST_CODES:
        return None
    return (encoding.read(column) - encoding.mean) / encoding.scale


def _features(pool: Pool, column: pl.Series) -> Any:
    """A sparse matrix for one column."""
    from scipy import sparse

    if (values := _quantities(pool, column)) is not None:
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
            f"{quoted(given)}, because that almost determines a row's group. Leave out the column that restates the "
            "group."
        )
