"""Drift: the population stability index of each column, and tests of whether chance explains it.

A column is many shares: of each category, of blanks, of values up to each cut, of each common word. Each share gets a
two-sample test on the arcsine scale (Cohen's h), with Bonferroni's correction over all columns. A column has drifted if
one of its tests is significant and its index is at least 0.1.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from fairpick.data.cells import as_keys
from fairpick.data.encoding.columns import CategoricalEncoder, NumericEncoder, TfidfEncoder
from fairpick.data.encoding.profiles import Floats, Profile
from fairpick.data.groups import Grouping
from fairpick.data.weights import kish_size, resampled
from fairpick.estimation.intervals import simultaneous
from fairpick.formatting import percent, rounded
from fairpick.monitoring.features import score_name
from fairpick.monitoring.scan import BLANK, CODE, GROUP, NUMBER, VECTOR, WORDS, Scan, weights_in

FALSE_ALARMS = 0.01  # for all columns together: a target that is just met is called missed in 2.5% more
LEAST_PSI = 0.1  # lenders read a smaller index as no real change (Siddiqi, Credit Risk Scorecards, 2006)
_ROUNDING = 0.005  # shares are stored to two decimals
_RESAMPLED = 40_000  # rows, which give any weighted share to within that rounding
_MOSTLY = 0.5  # a file that lacks a sensitive column's share of blanks is taken to have had no more than this


@dataclass(frozen=True)
class Drift:
    """How one column, or the score, compares with the pool.

    Attributes
    ----------
    name : str
    drifted : bool
    strength : float
        The smaller of two ratios: its clearest difference over the most that chance explains, and ``psi`` over 0.1.
        Above 1 is drift.
    finding : str
        Its clearest difference in words.
    psi : float
        The population stability index. Of text or vectors, the highest of any word or direction.
    """

    name: str
    drifted: bool
    strength: float
    finding: str
    psi: float


class _Difference(NamedTuple):
    """An effect size, its standard error, the words for it, and how many of the new rows it rests on."""

    size: float
    error: float
    finding: str
    rows: int


class _Comparison(NamedTuple):
    """One distribution in the new rows and in the pool: its stability index, and the differences to test."""

    psi: float
    differences: list[_Difference]


def find_drift(scan: Scan, ignore: Collection[str] = ()) -> tuple[list[Drift], Drift | None]:
    """The columns, the clearest drift first, and the score."""
    people, copies = scan.people.rows(), 0.0
    if (weights := weights_in(people)) is not None:
        # Rows are repeated in proportion to their weights, and so many of the copies tell as much as one new person.
        people, copies = people[resampled(weights, _RESAMPLED)], _RESAMPLED / kish_size(weights)
    by_column: dict[str, list[_Comparison]] = {}
    for name, comparison in _columns(scan, people):
        if name not in ignore and comparison.differences:
            by_column.setdefault(name, []).append(comparison)
    of_score = [each for each in _score(scan, people) if each.differences]
    tests = sum(len(each.differences) for some in (*by_column.values(), of_score) for each in some)
    z = simultaneous(2 * tests, FALSE_ALARMS)

    def drift(name: str, comparisons: Sequence[_Comparison]) -> Drift:
        found = (d for each in comparisons for d in each.differences)
        widened = (d._replace(error=math.hypot(d.error, math.sqrt(copies / d.rows))) for d in found)
        clearest = max(widened, key=lambda d: d.size / d.error)
        psi = max(each.psi for each in comparisons)
        strength = min(clearest.size / (z * clearest.error), psi / LEAST_PSI)
        return Drift(name, strength > 1, strength, clearest.finding, psi)

    columns = {name: drift(name, comparisons) for name, comparisons in by_column.items()}
    for name, _ in scan.screening.in_other_units():
        if name in columns:
            # The screening's own words quote cells, which must not leave in a report.
            finding = f"Its values are on another scale than the pool's. {columns[name].finding}"
            columns[name] = Drift(name, True, max(columns[name].strength, 1), finding, columns[name].psi)
    ordered = sorted(columns.values(), key=lambda each: (-each.strength, each.name))
    return ordered, drift(score_name(scan.fitted), of_score) if of_score else None


def stability_index(here: ArrayLike, there: ArrayLike) -> float:
    """The sum of (p - q) log(p / q) over some bins, and over one more that holds the rest of each distribution.

    A share counts as at least the rounding of the stored ones, so that an empty bin does not make the index infinite.
    """
    p, q = (np.append(shares, 1 - np.sum(shares)).clip(_ROUNDING) for shares in (here, there))
    return float((p - q) @ np.log(p / q))


def _share(what: str, hits: Any, share: float, size: float, slack: float = 0, most: float = 0) -> Iterator[_Difference]:
    """``hits`` against the ``share`` of ``size`` people, which may be off by ``slack``, or as high as ``most``."""
    if not (total := len(hits)) or size < 1:
        return
    count, slack = int(np.count_nonzero(hits)), slack + _ROUNDING
    nearest = min(max(count / total, share - slack), max(share + slack, most))
    # Anscombe's offsets keep the variance steady down to counts of zero. They must not make a difference of their own.
    here, there = (
        2 * math.asin(math.sqrt((p * n + 3 / 8) / (n + 3 / 4))) for p, n in ((count / total, total), (nearest, size))
    )
    effect = max((here - there) * np.sign(count / total - nearest), 0)
    known = percent(share, 0) if share or not most else f"at most {percent(most, 0)}"
    finding = f"{percent(count / total, 0)} {what} here, and {known} in the pool."
    yield _Difference(float(effect), math.sqrt(1 / (total + 0.5) + 1 / (size + 0.5)), finding, total)


def _bins(hits: dict[str, NDArray[np.bool_]], shares: Sequence[float], size: float, slack: float = 0) -> _Comparison:
    """Bins that do not overlap, each under the words that describe its rows, and their ``shares`` in the pool."""
    bins = zip(hits.items(), shares, strict=True)
    differences = [each for (what, own), share in bins for each in _share(what, own, share, size, slack)]
    return _Comparison(stability_index([own.mean() for own in hits.values()], shares), differences)


def _numbers(values: Floats, profile: Profile, size: float, slack: float = 0, how: str = "") -> _Comparison:
    """The bins are the blanks, the ranges between the cuts, and each cut itself, on which many values may lie."""
    size, is_known = profile.size or size, np.isfinite(values)
    known, differences = values[is_known], list(_share("are blank", ~is_known, profile.blank, size))
    here, there = [0.0], [0.0]  # cumulative shares of all rows
    for place, cut in enumerate(profile.cuts):
        for compare, word, shares in (
            (np.less, "under", profile.shares_below),
            (np.less_equal, "up to", profile.shares),
        ):
            if shares:
                shown = np.datetime64(int(cut), "D") if profile.is_date else rounded(cut)
                what = how or f"are {'before' if profile.is_date and word == 'under' else word} {shown}"
                differences += _share(
                    what, hits := compare(known, cut), shares[place], size * (1 - profile.blank), slack
                )
                here.append(hits.sum() / len(values))
                there.append(shares[place] * (1 - profile.blank))
    psi = stability_index(np.diff([*here, is_known.mean()]), np.diff([*there, 1 - profile.blank]))
    return _Comparison(psi, differences)


def _mean(values: Floats, encoding: NumericEncoder, size: float) -> _Comparison:
    """A z-test of the mean, which is all that the oldest files know of a column.

    The index is that of two normal distributions with the pool's spread: the square of the standardised difference.
    """
    if not len(known := values[np.isfinite(values)]):
        return _Comparison(0, [])
    standard = (known - encoding.mean) / encoding.scale
    here, there = (
        np.datetime64(int(m), "D") if encoding.is_date else rounded(m, 4) for m in (known.mean(), encoding.mean)
    )
    shift, error = abs(float(standard.mean())), math.sqrt(max(standard.var(), 1) / len(known) + 1 / size)
    finding = f"The mean is {here} here, and {there} in the pool."
    return _Comparison(shift**2, [_Difference(shift, error, finding, len(known))])


def _category(category: CategoricalEncoder, people: pl.DataFrame, shares: Sequence[float], size: float) -> _Comparison:
    codes, is_blank = people[CODE + category.name].to_numpy(), people[BLANK + category.name].to_numpy()
    levels = (category.texts or category.levels) if shares else ()
    names = [repr(level) if level else "blank" for level in levels]
    if names and (pooled := [category.levels.index(key) for key in category.pooled]):
        names[pooled[0]] = " or ".join(names[code] for code in pooled)  # the others' codes are never given
    hits = {f"are {name}": codes == code for code, name in enumerate(names)}
    is_other, other = category.is_unknown(codes) & ~is_blank, shares[-1] if shares else 0
    what = "are rare or new categories" if category.rare_share else "are new categories"
    # New rows hold rare values that the pool happened to lack, up to the encoder's estimate of how many there are.
    expected = np.clip(is_other.mean(), other, max(other, category.rare_share))
    psi = stability_index([own.mean() for own in (*hits.values(), is_other)], [*shares[:-1], expected])
    of_others = _share(what, is_other, other, size, most=category.rare_share)
    return _Comparison(psi, [*_bins(hits, shares[:-1], size).differences, *of_others])


def _groups(scan: Scan, grouping: Grouping, people: pl.DataFrame) -> Iterator[_Comparison]:
    """The blanks of a sensitive column that is no feature, and the mix of its groups among the other rows."""
    name, reference = grouping.columns[0], scan.reference
    values = people[GROUP + name].alias(name)
    as_blank = [key for key, value in grouping.merges.get(name, {}).items() if not value]
    is_blank = as_keys(values).is_in(["", *as_blank]).to_numpy()
    if name in reference.blanks:
        yield _bins({"are blank": is_blank}, [reference.blanks[name]], reference.size)
    elif (blank := float(is_blank.mean())) > _MOSTLY:
        psi, [difference] = _bins({"are blank": is_blank}, [_MOSTLY], reference.size)
        finding = f"{percent(blank, 0)} are blank here. The model file is too old to say how many were in the pool."
        yield _Comparison(psi, [difference._replace(finding=finding)])
    if len(grouping) and not is_blank.all():
        codes = grouping.codes(values.to_frame())[~is_blank]
        hits = {f"are {group!r}": codes == code for code, group in enumerate(grouping.names)}
        yield _bins(hits, reference.shares[name], reference.size * (1 - reference.blanks.get(name, 0)))


def _columns(scan: Scan, people: pl.DataFrame) -> Iterator[tuple[str, _Comparison]]:
    encoder, reference, size = scan.fitted.encoder, scan.reference, scan.reference.size
    for name, profile in (reference.profiles or encoder.profiles).items():
        if NUMBER + name in people:
            yield name, _numbers(people[NUMBER + name].to_numpy(), profile, size)
        else:
            yield name, _bins({"are blank": people[BLANK + name].to_numpy()}, [profile.blank], profile.size or size)
    for encoding in encoder.encodings:
        name, shares = encoding.name, reference.shares.get(encoding.name, ())
        if isinstance(encoding, NumericEncoder) and not encoder.profiles:
            yield name, _mean(people[NUMBER + name].to_numpy(), encoding, size)
        elif isinstance(encoding, CategoricalEncoder):
            yield name, _category(encoding, people, shares, size)
        elif isinstance(encoding, TfidfEncoder):
            for word, used, share in zip(encoding.terms, people[WORDS + name].to_numpy().T, shares, strict=False):
                yield name, _bins({f"use the word {word!r}": used}, [share], size)
    for name, profiles in reference.projections.items():
        if VECTOR + name in people:
            for values, profile in zip(people[VECTOR + name].to_numpy().T, profiles, strict=True):
                yield name, _numbers(values, profile, size, how="lie above a cut in a random projection")
    for grouping in reference.sensitive:
        if (name := grouping.columns[0]) in scan.sensitive and name not in encoder.sources:
            yield from ((name, each) for each in _groups(scan, grouping, people))


def _score(scan: Scan, people: pl.DataFrame) -> Iterator[_Comparison]:
    reference = scan.reference
    if reference.score is None or not scan.is_scored:
        return
    scores = people["score"].to_numpy()
    if isinstance(reference.score, Profile):
        yield _numbers(scores, reference.score, reference.size, reference.trained_share)
    else:
        hits = {f"are {name!r}": scores == code for code, name in enumerate(scan.fitted.task.classes)}
        yield _bins(hits, reference.score, reference.size, reference.trained_share)
