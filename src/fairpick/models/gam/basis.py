"""The functions that an additive model is a sum of, fitted once on the pool."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.data.encoding.columns import MAX_LEVELS, CategoricalEncoder, NumericEncoder, Unread
from fairpick.data.encoding.encoder import Encoder
from fairpick.models.gam.terms import category_term, number_term
from fairpick.models.logistic import Floats
from fairpick.models.scorecard import Pair, Scorecard, Spline, Table, Term, Weights

_MAX_DENSE = 400  # of the terms' outputs, since a fit's time grows with their cube
_OWN_SHARE = 0.1  # of a coefficient's prior variance, that it shares with no other column
_TWIN_ROWS, _TWIN_MINORITY = 3000, 20  # rows in which twins agree, and of them those without the commonest value
_FEW_BENDS, _MANY_BENDS = 90, 280  # over all curves and outputs: what any labels can tell, and what fits in _MAX_DENSE
_BENDS = {0: 3, 1000: 7, 3000: 15, 10_000: 31}  # of one curve, from so many labels on


def bends_for(encoder: Encoder, labels: int, outputs: int) -> int:
    """How many bends each curve may have. More labels allow more, and more curves or classes fewer."""
    curves = outputs * max(sum(isinstance(encoding, NumericEncoder) for encoding in encoder.encodings), 1)
    room = np.clip(labels / 10, _FEW_BENDS, _MANY_BENDS)
    return max((bends for least, bends in _BENDS.items() if labels >= least and bends * curves <= room), default=0)


@dataclass(frozen=True, eq=False)
class Basis:
    """Design columns: the intercept, then each of ``terms``' outputs, one for each pair, then ``linear``'s features.

    Terms are centred on the pool, and ``shares`` has the share of it on each of their lines. A curve's first output is
    its trend, and up to ``bends`` more follow. ``twins`` are the sets of terms whose columns determine each other.

    ``precision`` is the shape of the prior on the terms' coefficients: the inverse square root of their
    covariance in the pool, so that correlated columns share their evidence. Its size gives scores a variance of 1.
    ``linear`` holds what is too wide for that: text, embeddings, and the bulk of a wide table. They share one variance.
    """

    terms: tuple[Spline | Table, ...]
    linear: tuple[Term, ...]
    precision: Floats
    shares: tuple[Floats, ...]
    bends: int
    twins: tuple[tuple[int, ...], ...]
    pairs: tuple[Pair, ...] = ()

    @classmethod
    def fit(cls, encoder: Encoder, block: Block, directed: Collection[str] = (), bends: int = _BENDS[0]) -> "Basis":
        """From some thousands of the pool's rows. The ``directed`` columns are among ``terms``, however wide it is."""
        terms: list[Spline | Table] = []
        linear: list[Term] = []
        filled = {"numbers": 0, "codes": 0, "sparse": 0}
        for encoding in encoder.encodings:
            position, count = filled[encoding.part], len(encoding.features)
            filled[encoding.part] += 1 if encoding.part == "codes" else count
            if isinstance(encoding, CategoricalEncoder):
                terms.append(category_term(encoding, position, block, bends))
            elif isinstance(encoding, NumericEncoder):
                terms += filter(None, [number_term(encoding, position, block, bends)])
            elif not isinstance(encoding, Unread):
                linear.append(Weights(encoding.name, position, np.zeros((count, 0)), encoding.part == "sparse"))
        bulk = _bulk(terms, directed)
        terms, linear = [t for t in terms if t.name not in bulk], [t for t in terms if t.name in bulk] + linear
        centred = np.hstack([np.zeros((len(block), 0)), *(term(block) for term in terms)])
        variances, axes = np.linalg.eigh(centred.T @ centred / len(block))
        prior = _OWN_SHARE + (1 - _OWN_SHARE) * np.sqrt(variances.clip(0))
        precision = (axes / prior) @ axes.T * (prior @ variances.clip(1e-9))
        shares = (np.bincount(term.locate(block), minlength=len(term.values)) / len(block) for term in terms)
        return cls(
            tuple(terms),
            tuple(linear),
            precision,
            tuple(shares),
            bends,
            _twins(terms, block[:: 1 + len(block) // _TWIN_ROWS]),
        )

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

    @cached_property
    def slices(self) -> list[slice]:
        """The design columns of each of ``names``."""
        return [slice(*ends) for ends in pairwise(np.cumsum([1, *self.sizes]).tolist())]

    @cached_property
    def columns_read(self) -> list[set[str]]:
        """The table's columns that each of ``names`` reads."""
        pairs = ({pair.first.name, pair.second.name} for pair in self.pairs)
        return [*({term.name} for term in self.terms), *pairs, *({term.name} for term in self.linear)]

    def line_rows(self, i: int) -> Floats:
        """The rows that turn the coefficients before ``linear``'s into the ``values`` of term i."""
        rows = np.zeros((len(self.terms[i].values), self.linear_start))
        rows[:, self.slices[i]] = self.terms[i].values
        return rows

    def design(self, block: Block, compact: bool = False) -> Any:
        """Shape (rows, design columns): an array, or a CSR matrix if the block is wide, or sparse and ``compact``."""
        tabular = [term for term in (*self.terms, *self.pairs, *self.linear) if not isinstance(term, Weights)]
        dense = np.empty((len(block), 1 + sum(term.values.shape[1] for term in tabular)), order="F")
        dense[:, 0], start = 1, 1
        for term in tabular:
            own = dense[:, start : (start := start + term.values.shape[1])]
            if isinstance(term, Table):  # straight into the columns, which spares a slow transposition
                term.values.T.take(term.locate(block), axis=1, out=own.T, mode="clip")
            else:
                own[:] = term(block)
        features = [weights.features(block) for weights in self.linear if isinstance(weights, Weights)]
        if block.is_wide or (compact and block.sparse is not None):
            from scipy.sparse import csr_array, hstack

            return hstack([csr_array(part) for part in (dense, *features)], format="csr")
        features = [part if isinstance(part, np.ndarray) else part.toarray() for part in features]
        return np.hstack([dense, *features]) if features else dense

    def scorecard(self, coefficients: Floats, kept: NDArray[np.bool_] | None = None) -> Scorecard:
        """The scorecard whose scores are ``design(block) @ coefficients``, with the ``kept`` of ``names`` alone."""
        parts = zip((*self.terms, *self.pairs, *self.linear), self.slices, strict=True)
        fitted = [_fitted(part, coefficients[own]) for part, own in (parts if kept is None else compress(parts, kept))]
        pairs = tuple(part for part in fitted if isinstance(part, Pair))
        return Scorecard(coefficients[0], tuple(part for part in fitted if not isinstance(part, Pair)), pairs)


def _fitted(part: Term | Pair, coefficients: Floats) -> Term | Pair:
    if isinstance(part, Pair | Weights):
        return replace(part, values=coefficients)
    values = part.values @ coefficients
    if isinstance(part, Table):  # levels that share a line are equal but for rounding, which must not part them
        values = values[[part.lines.index(line) for line in part.lines]]
    return replace(part, values=values)


def _twins(terms: list[Spline | Table], block: Block) -> tuple[tuple[int, ...], ...]:
    """Columns of few values are twins if they divide the rows in the same way."""
    divisions = defaultdict(list)
    for i, term in enumerate(terms):
        column = (block.codes if isinstance(term, Table) else block.numbers)[:, term.position]
        _, firsts, values = np.unique(column, return_index=True, return_inverse=True)
        # Two rare flags could agree by chance.
        if (
            len(firsts) <= min(MAX_LEVELS, len(column) / 2)
            and len(column) - np.bincount(values).max() >= _TWIN_MINORITY
        ):
            divisions[firsts[values].tobytes()].append(i)
    return tuple(tuple(twins) for twins in divisions.values() if len(twins) > 1)


def _bulk(terms: list[Spline | Table], directed: Collection[str]) -> set[str]:
    """The names of the terms that make a table too wide: of the numbers together and each category, the widest."""
    sets: list[list[Any]] = [[term] for term in terms if isinstance(term, Table)]
    sets.append([term for term in terms if isinstance(term, Spline) and term.name not in directed])
    widths = np.array([sum(term.values.shape[1] for term in each) for each in sets])
    order = np.argsort(widths, kind="stable")
    return {term.name for i in order[widths[order].cumsum() > _MAX_DENSE] for term in sets[i]}
