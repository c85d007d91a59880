"""The basis functions of one column: a curve for a number or for ordered bands, and an indicator for each level."""

from dataclasses import replace
from itertools import count

import numpy as np
from numpy.typing import NDArray

from fairpick.data.bands import band_order
from fairpick.data.block import BLANK, Block, is_blank
from fairpick.data.encoding.columns import CategoricalEncoder, NumericEncoder
from fairpick.models.logistic import Floats
from fairpick.models.scorecard import Spline, Table

_QUANTILES = np.array([0, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 1])  # the knots, while labels are few
_FEWEST_ROWS = 5  # that hold a special value, or lie beyond an end knot, so that neither is one person's value
# Prior standard deviations beside that of a number's trend, which is 1. They were chosen on the benchmark suite.
_LEVEL_SIZE, _BEND_SIZE = 1.5, 0.4
_SMOOTH_BENDS = 3  # a judgement: a few hundred labels show no more, so further bends get a tighter prior
_CODE_SHARE, _SPIKE_SHARE = 0.02, 0.05  # of the rows: rarer values get too few labels to have points of their own
_SPIKE_RATIO = 3  # a spike is so many times as common as its neighbours, and a code so many steps away from them
# A curve is standardised as if a spike held at most this share of the rows. Otherwise the few other rows would be far
# out in its units, and the prior would allow them huge points.
_SPIKE_MASS = 0.05


def category_term(category: CategoricalEncoder, position: int, block: Block, bends: int) -> Table:
    """An indicator for each level. Bands such as "<1" and "50-99" share a curve instead."""
    # Levels that the encoder pools have one code. The last two codes may be "(other)" and no level at all.
    own = [category.codes[key] for key in category.levels]
    codes = np.array([*own, *range(len(own), block.levels[position] + 1)])
    bands = band_order(category.texts) if len(set(own)) == len(own) else []
    in_order = list(dict.fromkeys([*bands, *codes.tolist()]))
    lines = np.array([in_order.index(code) for code in codes])
    shares = np.bincount(lines[block.codes[:, position]], minlength=len(in_order))[:-1] / len(block)
    values = np.eye(len(shares))[:, len(bands) :] * _LEVEL_SIZE
    if bands:
        mass = shares[: len(bands)] + 1e-6
        curve = _curve(np.arange(len(bands), dtype=np.float64), np.diag(mass / mass.sum()), bends)
        values = np.hstack([np.pad(curve, ((0, len(shares) - len(bands)), (0, 0))), values])
    values = np.pad(values - shares @ values, ((0, 1), (0, 0)))
    return Table(category.name, position, values[lines], tuple(lines.tolist()), len(bands))


def number_term(number: NumericEncoder, position: int, block: Block, bends: int) -> Spline | None:
    """A curve, and an indicator for each special value. None if the column is constant."""
    column = block.numbers[:, position]
    blank = is_blank(column)
    values, counts = np.unique(column[~blank], return_counts=True)
    raw = values.astype(np.float64) * number.scale + number.mean
    is_special = _at_an_end(raw, counts, len(block))
    is_special |= _at_an_end(raw[::-1], (counts * ~is_special)[::-1], len(block))[::-1]
    specials = [_as_typed(value, number) for value in values[is_special]]
    specials += [np.nan] * bool(blank.sum() >= _FEWEST_ROWS)
    knots = _knots(raw[~is_special].repeat(counts[~is_special]), bends)
    if not len(knots) or (size := len(knots) + len(specials)) < 2:
        return None
    hats = Spline(number.name, 0, np.eye(size), knots, number.mean, number.scale, tuple(specials))
    weights = hats(Block(np.append(values, np.float32(BLANK))[:, None], block.codes[:0]))
    mass = np.append(counts, blank.sum()) / len(block)
    moments, shares = weights.T * mass @ weights, mass @ weights  # the pool's inner product of curves, and their means
    order = ordered_lines(hats)
    damping = np.sqrt(np.where(order < len(knots), 1, _SPIKE_MASS / shares[order].clip(_SPIKE_MASS)))
    moments = moments[np.ix_(order, order)] * np.outer(damping, damping)
    curve = _curve(np.append(knots, specials)[order], moments / moments.sum(), bends)
    functions = np.hstack([np.eye(size)[:, order] @ curve, np.eye(size)[:, len(knots) :] * _LEVEL_SIZE])
    term = replace(hats, position=position, values=functions - shares @ functions)
    if number.marks_blanks and specials and not np.isnan(specials[-1]):
        # A blank would count as the mean, which special values pull to where no row lies. It gets average points.
        return replace(term, values=np.pad(term.values, ((0, 1), (0, 0))), specials=(*specials, np.nan))
    return term


def ordered_lines(term: Spline | Table, with_codes: bool = False) -> NDArray[np.intp]:
    """The rows of a term's ``values`` that are quantities, from the lowest to the highest."""
    if isinstance(term, Table):
        return np.array([term.lines.index(line) for line in range(term.bands)], np.intp)
    values = np.append(term.knots, term.specials)
    is_quantity = ~np.isnan(values) & (with_codes | ~_is_code(values, term.knots[0], term.knots[-1]))
    return np.flatnonzero(is_quantity)[np.argsort(values[is_quantity])]


def _is_code(values: Floats, low: float, high: float) -> NDArray[np.bool_]:
    """Whether values such as −9 and 999 lie too far outside a range to be more of the same quantity. 0 never does."""
    is_far = np.abs(values - values.clip(low, high)) > (high - low) / 2
    rounding = 1e-6 * (high - low)
    return (is_far | ((values < 0) & (low > -rounding))) & (np.abs(values) > rounding)


def _at_an_end(values: Floats, counts: NDArray[np.intp], rows: int) -> NDArray[np.bool_]:
    """Which of the first distinct values are special: up to three codes, and then a spike."""
    is_special, start = np.zeros(len(values), bool), 0
    for codes in range(1, min(4, int(np.count_nonzero(counts)) - 1)):
        if not _is_code(values[:codes], *sorted((values[codes], values[-1]))).all():
            continue
        steps = np.abs(np.diff(values[codes - 1 :]))
        if steps[0] >= _SPIKE_RATIO * np.median(steps[1:]):
            is_special[:codes], start = counts[:codes] >= max(_FEWEST_ROWS, _CODE_SHARE * rows), codes
    if np.count_nonzero(counts[start:]) > 2:
        neighbours = counts[start + 1 : start + 4].max()
        is_special[start] = counts[start] >= max(_FEWEST_ROWS, _SPIKE_SHARE * rows, _SPIKE_RATIO * neighbours)
    return is_special


def _as_typed(encoded: np.float32, number: NumericEncoder) -> float:
    """The shortest decimal that is encoded as this, since single precision has blurred the value."""
    blurred = float(encoded) * number.scale + number.mean
    candidates = (0.0, *(float(f"{blurred:.{digits}g}") for digits in range(1, 17)))
    return next((each for each in candidates if np.float32((each - number.mean) / number.scale) == encoded), blurred)


def _curve(places: Floats, moments: Floats, bends: int) -> Floats:
    """Functions of ascending ``places``, with a column each: first the trend, which rises, and then the bends.

    The trend is the mean of the standardised rank and the clipped z-score. The first bends are smooth. Further ones
    are cosines that shrink with their frequency, which is the prior of a random walk, and so allows steps.
    """

    def residual(values: Floats, *others: Floats) -> Floats:
        for other in (np.ones(len(places)), *others):
            values = values - other * (other @ moments @ values)
        return values

    def standard(values: Floats, *others: Floats) -> Floats:
        values = residual(values, *others)
        return values / np.sqrt(values @ moments @ values + 1e-12)

    if len(places) < 3:  # a flag, on the scale of a category of two levels
        return residual(np.arange(len(places)) * np.sqrt(2) * _LEVEL_SIZE)[:, None][:, : len(places) - 1]
    line, mass = standard((places - places[0]) / np.ptp(places)), moments.sum(axis=0)
    trend = standard(standard(np.cumsum(mass) - mass / 2) + line.clip(-3, 3))
    square = standard(trend**2, trend)
    shapes = [square, residual(line, trend), standard(trend**3, trend, square) / 2]
    for frequency in range(_SMOOTH_BENDS + 1, bends + 1):
        wave = np.cos(np.pi * frequency * (np.arange(len(places)) + 0.5) / len(places))
        shapes.append(residual(wave, trend) * _SMOOTH_BENDS / frequency)
    return np.column_stack([trend, *(_BEND_SIZE * shape for shape in shapes[: min(bends, len(places) - 2)])])


def _knots(ordered: Floats, bends: int) -> Floats:
    """Quantiles, enough of them for the bends, each rounded as far as the gaps to its neighbours allow."""
    if not len(ordered):
        return ordered
    pieces = len(_QUANTILES) - 1
    parts = next(parts for parts in count(1) if parts * pieces > bends)
    quantiles = np.interp(np.arange(parts * pieces + 1) / parts, np.arange(pieces + 1), _QUANTILES)
    hidden = min(_FEWEST_ROWS, len(ordered) // 10)
    ranks = (quantiles * (len(ordered) - 1)).round().astype(np.intp).clip(hidden, len(ordered) - 1 - hidden)
    knots = np.unique(ordered[ranks])
    if len(knots) < 2:
        return np.array([float(f"{knots[0]:.6g}")])
    gaps = np.diff(knots)
    digits = -np.floor(np.log10(np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps)) / 2))
    return np.unique([round(knot, int(digit)) + 0.0 for knot, digit in zip(knots.tolist(), digits, strict=True)])
