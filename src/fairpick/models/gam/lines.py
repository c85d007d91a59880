"""The lines of a scorecard: which levels share one, which columns are left off, and the evidence behind each."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.models.gam.basis import Basis
from fairpick.models.gam.projection import Family
from fairpick.models.logistic import Floats
from fairpick.models.scorecard import WITHHELD, Evidence, Scorecard, Table

# A level is thinly held if it has under this share of the pool, and fewer labels than scorecard builders ask of a bin.
_THIN_SHARE, _THIN_LABELS = 0.02, 30
_APART = 2.0  # posterior standard deviations from the other thin levels, at which one keeps its own line
_FEWEST_LABELS = 5  # the usual least count of a published cell, in statistical disclosure control


def share_thin_lines(basis: Basis, family: Family, labelled: Block, weights: Floats) -> tuple[Basis, Floats]:
    """The basis with each column's thin levels on one line, and the rows that must be 0 for them to score alike."""
    terms, equalities = list(basis.terms), [np.zeros((0, basis.linear_start))]
    for i, term in enumerate(basis.terms):
        if not isinstance(term, Table) or term.bands:
            continue
        lines = np.array(term.lines)
        shares = np.bincount(lines, basis.shares[i])[lines]
        labels = np.bincount(lines[term.locate(labelled)], weights, len(lines))[lines]
        thin = np.flatnonzero((shares < _THIN_SHARE)[:-1] & (labels < _THIN_LABELS)[:-1])
        if basis.shares[i][thin].sum() < _THIN_SHARE:  # too few even together, so they join the commonest level
            thin = np.union1d(thin, np.flatnonzero(lines == lines[shares.argmax()]))
        rows = basis.line_rows(i)
        while len(set(lines[thin])) > 1:
            offsets = rows[thin] - np.average(rows[thin], axis=0, weights=shares[thin] + 1e-9)
            apart = np.abs(offsets @ family.mean).max(axis=1) / np.linalg.norm(offsets @ family.root, axis=1).clip(
                1e-300
            )
            if apart.max() <= _APART:
                equalities.append(np.diff(rows[thin], axis=0))
                lines[thin] = lines[thin].min()
                terms[i] = replace(term, lines=tuple(lines.tolist()))
                break
            thin = thin[lines[thin] != lines[thin[apart.argmax()]]]
    return replace(basis, terms=tuple(terms)), np.vstack(equalities)


def weaker_twins(basis: Basis, family: Family, directed: Collection[str]) -> Iterator[Floats]:
    """Of two columns that say the same, such as a degree and its years of study, the rows that take one out.

    Both would split one effect between them, or get large points that cancel. The one with less evidence goes.
    """

    def evidence(i: int) -> tuple[bool, float]:
        points = basis.line_rows(i) @ family.mean
        return basis.terms[i].name in directed, float(basis.shares[i] @ (points**2).sum(axis=1))

    for twins in basis.twins:
        for i in sorted(twins, key=evidence)[:-1]:
            yield np.eye(basis.linear_start)[basis.slices[i]]


def with_evidence(
    card: Scorecard, basis: Basis, root: Floats, pool: Block, weights: Floats, labelled: Block
) -> Scorecard:
    """With each line's share of the ``pool``, its labels, and its standard error under the covariance root rootᵀ."""
    evidence = {}
    for i, term in enumerate(basis.terms):
        if term.name in card.columns:
            errors = np.linalg.norm(basis.line_rows(i) @ root[: basis.linear_start], axis=1)
            # A shared line's counts stand at its first level, so that the model file holds none of a rare one.
            first = np.array([*map(term.lines.index, term.lines)] if isinstance(term, Table) else range(len(errors)))
            shares = np.bincount(first[term.locate(pool)], weights, len(errors)).astype(np.float64)
            labels = _without_small_counts(np.bincount(first[term.locate(labelled)], minlength=len(errors)))
            evidence[term.name] = Evidence(shares, labels, np.tile(errors[:, None], len(card.intercept)))
    return replace(card, evidence=evidence)


def _without_small_counts(counts: NDArray[np.intp]) -> NDArray[np.intp]:
    """The points of a line with one label would give that label away, so small counts are withheld.

    A column's counts add up to a known total. The next smallest is therefore withheld too, if subtraction would
    otherwise give a small count or a single line's.
    """
    order = np.argsort(counts, kind="stable")[np.count_nonzero(counts == 0) :]
    hidden = order[counts[order] < _FEWEST_LABELS]
    if len(hidden) == 1 or 0 < counts[hidden].sum() < _FEWEST_LABELS:
        hidden = order[: len(hidden) + 1]
    return np.where(np.isin(np.arange(len(counts)), hidden), WITHHELD, counts)
