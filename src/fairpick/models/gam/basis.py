"""The functions that an additive model is a sum of, fitted once on the pool."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import CACHED_CELLS, Block
from fairpick.data.encoding.columns import NumericEncoder
from fairpick.data.encoding.encoder import Encoder
from fairpick.models.logistic import Floats
from fairpick.models.scorecard import Pair, Scorecard, Spline, Table, Term, Weights

_QUANTILES = np.array([0, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 1])
_HIDDEN_ROWS = 5  # at each end of a column, so that no knot is one person's extreme value
_LEVEL_SIZE, _BEND_SIZE = 1.5, 0.4  # beside a number's trend, which is 1
_MAX_BENT = 30  # numbers; more would slow the fit, and no few labels can tell so many bends
_MAX_DENSE = 400  # of the terms' outputs, since a fit's time grows with their cube
_OWN_SHARE = 0.1  # of a coefficient's prior variance, that it shares with no other column


@dataclass(frozen=True, eq=False)
class Basis:
    """Design columns: the intercept, then each of ``terms``' outputs, one for each pair, then ``linear``'s features.

    Terms are centred on the pool. A spline's first output is its trend, which rises with the number, and the others
    are bends. ``precision`` is the shape of the prior on the terms' coefficients: the inverse square root of their
    covariance in the pool, so that correlated columns share their evidence. Its size gives scores a variance of 1.
    ``linear`` holds what is too wide for that: text, embeddings, and the bulk of a wide table. They share one variance.
    """

    terms: tuple[Spline | Table, ...]
    linear: tuple[Term, ...]
    precision: Floats
    pairs: tuple[Pair, ...] = ()

    @classmethod
    def fit(cls, encoder: Encoder, block: Block, directed: Collection[str] = ()) -> "Basis":
        """From some thousands of the pool's rows. The ``directed`` columns are among ``terms``, however wide it is."""
        terms: list[Spline | Table] = []
        linear: list[Term] = []
        filled = {"numbers": 0, "codes": 0, "sparse": 0}
        may_bend = sum(isinstance(encoding, NumericEncoder) for encoding in encoder.encodings) <= _MAX_BENT
        for encoding in encoder.encodings:
            position, count = filled[encoding.part], len(encoding.features)
            filled[encoding.part] += 1 if encoding.part == "codes" else count
            if encoding.part == "codes":
                terms.append(_levels(encoding.name, position, block))
            elif isinstance(encoding, NumericEncoder):
                terms += _splines(encoding, position, block, may_bend)
            else:
                linear.append(Weights(encoding.name, position, np.zeros((count, 0)), encoding.part == "sparse"))
        bulk = _bulk(terms, directed)
        terms, linear = [t for t in terms if t.name not in bulk], [t for t in terms if t.name in bulk] + linear
        centred = np.hstack([np.zeros((len(block), 0)), *(term(block) for term in terms)])
        variances, axes = np.linalg.eigh(centred.T @ centred / len(block))
        prior = _OWN_SHARE + (1 - _OWN_SHARE) * np.sqrt(variances.clip(0))
        return cls(tuple(terms), tuple(linear), (axes / prior) @ axes.T * (prior @ variances.clip(1e-9)))

    @cached_property
    def sizes(self) -> list[int]:
        parts = (*self.terms, *self.pairs, *self.linear)
        return [part.values.shape[0 if isinstance(part, Weights) else 1] for part in parts]

    @property
    def linear_start(self) -> int:
        """The first design column of ``linear``."""
        return 1 + len(self.precision) + len(self.pairs)

    @property
    def names(self) -> list[str]:
        return [part.name for part in (*self.terms, *self.pairs, *self.linear)]

    @cached_property
    def sources(self) -> NDArray[np.intp]:
        """For each design column, its position in ``names``; −1 for the intercept."""
        return np.repeat(np.arange(-1, len(self.sizes)), [1, *self.sizes])

    def design(self, block: Block, compact: bool = False) -> Any:
        """Shape (rows, design columns): an array, or a CSR matrix if the block is wide, or sparse and ``compact``."""
        splines = self._splines(block)
        parts: list[Floats] = [np.ones((len(block), 1))]
        for is_spline, run in groupby(self._tabular, lambda term: isinstance(term, Spline)):
            if is_spline:
                part, splines = np.hsplit(splines, [sum(term.values.shape[1] for term in run)])
                parts.append(part)
            else:
                parts += [term(block) for term in run]
        features = [weights.features(block) for weights in self.linear if isinstance(weights, Weights)]
        if block.is_wide or (compact and block.sparse is not None):
            from scipy.sparse import csr_array, hstack

            return hstack([csr_array(part) for part in (np.hstack(parts), *features)], format="csr")
        return np.hstack(parts + [part if isinstance(part, np.ndarray) else part.toarray() for part in features])

    @cached_property
    def _tabular(self) -> list[Any]:
        return [term for term in (*self.terms, *self.pairs, *self.linear) if not isinstance(term, Weights)]

    @cached_property
    def _splines(self) -> "_Splines":
        return _Splines([term for term in self._tabular if isinstance(term, Spline)])

    def scorecard(self, coefficients: Floats) -> Scorecard:
        """The scorecard whose scores are ``design(block) @ coefficients``."""
        parts = iter(np.split(coefficients, np.cumsum([1, *self.sizes])[:-1]))
        intercept = next(parts)[0]
        terms = [replace(term, values=term.values @ next(parts)) for term in self.terms]
        pairs = [replace(pair, values=next(parts)) for pair in self.pairs]
        linear = [
            replace(t, values=next(parts) if isinstance(t, Weights) else t.values @ next(parts)) for t in self.linear
        ]
        return Scorecard(intercept, (*terms, *linear), tuple(pairs))


class _Splines:
    """Every output of many splines, a straight piece at a time, which is far quicker than a spline at a time."""

    def __init__(self, splines: list[Spline]) -> None:
        outputs = [(spline, k) for spline in splines for k in range(spline.values.shape[1])]
        self.positions = np.array([spline.position for spline, _ in outputs], np.intp)
        self.pieces = np.zeros((len(_QUANTILES) - 1, 3, len(outputs), 1))
        self.level = np.zeros((len(outputs), 1))
        for i, (spline, k) in enumerate(outputs):
            knots, slopes = spline.encoded_knots, spline.slopes[:, k]
            self.pieces[: len(slopes), :, i, 0] = np.column_stack([knots[:-1], knots[1:], slopes])
            self.level[i] = spline.values[0, k] - knots[:-1] @ slopes

    def __call__(self, block: Block) -> Floats:
        """Shape (rows, outputs)."""
        totals = np.repeat(self.level, len(block), axis=1)
        step = max(1, CACHED_CELLS // max(len(block), 1))
        for some in (slice(start, start + step) for start in range(0, len(totals), step)):
            numbers = block.numbers.T[self.positions[some]].astype(np.float64)
            ramp = np.empty_like(numbers)
            for low, high, slope in self.pieces[:, :, some]:
                np.minimum(np.maximum(numbers, low, out=ramp), high, out=ramp)
                totals[some] += np.multiply(ramp, slope, out=ramp)
        return totals.T


def _bulk(terms: list[Spline | Table], directed: Collection[str]) -> set[str]:
    """The names of the terms that make a table too wide: of the numbers together and each category, the widest."""
    sets: list[list[Any]] = [[term] for term in terms if isinstance(term, Table)]
    sets.append([term for term in terms if isinstance(term, Spline) and term.name not in directed])
    widths = np.array([sum(term.values.shape[1] for term in each) for each in sets])
    order = np.argsort(widths, kind="stable")
    return {term.name for i in order[widths[order].cumsum() > _MAX_DENSE] for term in sets[i]}


def _levels(name: str, position: int, block: Block) -> Table:
    count = block.levels[position]
    shares = np.bincount(block.codes[:, position], minlength=count)[:count] / len(block)
    return Table(name, position, np.vstack([np.eye(count) - shares, np.zeros(count)]) * _LEVEL_SIZE)


def _splines(number: NumericEncoder, position: int, block: Block, may_bend: bool) -> list[Spline]:
    """A number's basis functions, or nothing if it is constant."""
    column = np.sort(block.numbers[:, position]).astype(np.float64)
    knots = _knots(column * number.scale + number.mean)
    if len(knots) < 2:
        return []
    hats = Spline(number.name, position, np.eye(len(knots)), knots, number.mean, number.scale)
    shares = hats(block)
    moments = shares.T @ shares / len(block)  # the pool's inner product of splines on these knots

    def residual(values: Floats, *others: Floats) -> Floats:
        for other in (np.ones(len(knots)), *others):
            values = values - other * (other @ moments @ values)
        return values

    def standard(values: Floats, *others: Floats) -> Floats:
        values = residual(values, *others)
        return values / np.sqrt(values @ moments @ values + 1e-12)

    if len(knots) == 2:  # a flag, on the scale of a category of two levels
        return [replace(hats, values=residual(np.array([0, np.sqrt(2) * _LEVEL_SIZE]))[:, None])]
    line, mass = standard((knots - knots[0]) / np.ptp(knots)), shares.mean(axis=0)
    rank = standard(np.cumsum(mass) - mass / 2)
    trend = standard(rank + line.clip(-3, 3))
    square = standard(trend**2, trend)
    bends = [square, residual(line, trend), standard(trend**3, trend, square) / 2] if may_bend else []
    values = np.column_stack([trend, *(_BEND_SIZE * bend for bend in bends)][: len(knots) - 1])
    return [replace(hats, values=values)]


def _knots(ordered: Floats) -> Floats:
    """Quantiles, each rounded as far as the gaps to its neighbours allow."""
    hidden = min(_HIDDEN_ROWS, len(ordered) // 10)
    ranks = (_QUANTILES * (len(ordered) - 1)).round().astype(np.intp).clip(hidden, len(ordered) - 1 - hidden)
    knots = np.unique(ordered[ranks])
    if len(knots) < 2:
        return knots
    gaps = np.diff(knots)
    digits = -np.floor(np.log10(np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps)) / 2))
    return np.unique([round(knot, int(digit)) + 0.0 for knot, digit in zip(knots.tolist(), digits, strict=True)])
