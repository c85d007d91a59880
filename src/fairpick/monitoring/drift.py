"""Two-sample tests of shares on the arcsine scale (Cohen's h), with Bonferroni's correction over all columns.

A column is many shares: of each category, of blanks, of values up to each cut, of each common word.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fairpick.data.encoding.columns import CategoricalEncoder, NumericEncoder, TfidfEncoder
from fairpick.data.encoding.profiles import Floats, Profile
from fairpick.data.groups import NO_GROUP, Grouping
from fairpick.errors import FairpickError
from fairpick.formatting import percent, rounded
from fairpick.monitoring.features import score_name
from fairpick.monitoring.scan import BLANK, CODE, GROUP, NUMBER, VECTOR, WORDS, Scan

FALSE_ALARMS = 0.01  # for all columns together: a target that is just met is called missed in 2.5% more
_NEGLIGIBLE = 0.05  # of Cohen's h: 2.5 points around a half, and half a point around 1%
_ROUNDING = 0.005  # of the stored shares


@dataclass(frozen=True)
class Drift:
    """How one column, or the score, compares with the pool.

    Attributes
    ----------
    name : str
    drifted : bool
    strength : float
        Its clearest difference, over the most that chance and a negligible change explain. Above 1 is drift.
    finding : str
        That difference in words.
    """

    name: str
    drifted: bool
    strength: float
    finding: str

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))


class _Difference(NamedTuple):
    """An effect size, its standard error, and the words for it."""

    size: float
    error: float
    finding: str


def find_drift(scan: Scan, ignore: Collection[str] = ()) -> tuple[list[Drift], Drift | None]:
    """The columns, the clearest drift first, and the score."""
    people = scan.people.rows()
    by_column: dict[str, list[_Difference]] = {}
    for name, difference in _column_differences(scan, people):
        if name not in ignore:
            by_column.setdefault(name, []).append(difference)
    of_score = list(_score_differences(scan, people))
    z = -NormalDist().inv_cdf(FALSE_ALARMS / 2 / max(sum(map(len, by_column.values())) + len(of_score), 1))

    def drift(name: str, differences: Sequence[_Difference]) -> Drift:
        strengths = [each.size / (z * each.error + _NEGLIGIBLE) for each in differences]
        return Drift(name, max(strengths) > 1, max(strengths), differences[int(np.argmax(strengths))].finding)

    columns = {name: drift(name, differences) for name, differences in by_column.items()}
    for name, fault in scan.screening.in_other_units():
        if name not in ignore:
            columns[name] = Drift(name, True, max(columns[name].strength if name in columns else 0, 1), fault)
    ordered = sorted(columns.values(), key=lambda each: (-each.strength, each.name))
    return ordered, drift(score_name(scan.fitted), of_score) if of_score else None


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
    yield _Difference(float(effect), math.sqrt(1 / (total + 0.5) + 1 / (size + 0.5)), finding)


def _numbers(values: Floats, profile: Profile, size: float, slack: float = 0, how: str = "") -> Iterator[_Difference]:
    size, known = profile.size or size, values[np.isfinite(values)]
    for compare, word, shares in ((np.less_equal, "up to", profile.shares), (np.less, "under", profile.shares_below)):
        for cut, share in zip(profile.cuts, shares, strict=False):
            shown = np.datetime64(int(cut), "D") if profile.is_date else rounded(cut)
            what = how or f"are {'before' if profile.is_date and word == 'under' else word} {shown}"
            yield from _share(what, compare(known, cut), share, size * (1 - profile.blank), slack)


def _mean(values: Floats, encoding: NumericEncoder, size: float) -> Iterator[_Difference]:
    """A z-test of the mean, which is all that the oldest files know of a column."""
    if len(known := values[np.isfinite(values)]):
        standard = (known - encoding.mean) / encoding.scale
        here, there = (
            np.datetime64(int(m), "D") if encoding.is_date else rounded(m, 4) for m in (known.mean(), encoding.mean)
        )
        error = math.sqrt(max(standard.var(), 1) / len(known) + 1 / size)
        yield _Difference(abs(float(standard.mean())), error, f"The mean is {here} here, and {there} in the pool.")


def _category(
    category: CategoricalEncoder, people: pl.DataFrame, shares: Sequence[float], size: float
) -> Iterator[_Difference]:
    codes, is_blank = people[CODE + category.name].to_numpy(), people[BLANK + category.name].to_numpy()
    for code, (level, share) in enumerate(zip(category.texts or category.levels, shares, strict=False)):
        yield from _share(f"are {level!r}" if level else "are blank", codes == code, share, size)
    what = "are rare or new categories" if category.rare_share else "are new categories"
    is_other = category.is_unknown(codes) & ~is_blank
    yield from _share(what, is_other, shares[-1] if shares else 0, size, most=category.rare_share)


def _groups(scan: Scan, people: pl.DataFrame) -> Iterator[tuple[str, _Difference]]:
    """The mix of each sensitive column that is no feature."""
    unread = set(scan.sensitive) - set(scan.fitted.encoder.sources)
    values = people.select(pl.col(GROUP + name).alias(name) for name in scan.sensitive)
    groupings = [each for each in scan.reference.sensitive if each.columns[0] in unread and len(each)]
    try:
        bands = {name: cuts for each in scan.reference.sensitive for name, cuts in each.bands.items() if name in values}
        has_group = Grouping.fit(values, bands).codes(values) != NO_GROUP if groupings else None
    except FairpickError:  # too many values to be groups, so they are unlike the pool's
        has_group = np.ones(len(values), bool)
    for grouping in groupings:
        name, codes = grouping.columns[0], grouping.codes(values)[has_group]
        for code, (group, share) in enumerate(zip(grouping.names, scan.reference.shares[name], strict=True)):
            yield from ((name, each) for each in _share(f"are {group!r}", codes == code, share, scan.reference.size))


def _column_differences(scan: Scan, people: pl.DataFrame) -> Iterator[tuple[str, _Difference]]:
    encoder, reference, size = scan.fitted.encoder, scan.reference, scan.reference.size
    found: list[tuple[str, Iterator[_Difference]]] = []
    for name, profile in encoder.profiles.items():
        if NUMBER + name in people:
            is_blank = ~np.isfinite(values := people[NUMBER + name].to_numpy())
            found.append((name, _numbers(values, profile, size)))
        else:
            is_blank = people[BLANK + name].to_numpy()
        found.append((name, _share("are blank", is_blank, profile.blank, profile.size or size)))
    for encoding in encoder.encodings:
        name, shares = encoding.name, reference.shares.get(encoding.name, ())
        if isinstance(encoding, NumericEncoder) and not encoder.profiles:
            found.append((name, _mean(people[NUMBER + name].to_numpy(), encoding, size)))
        elif isinstance(encoding, CategoricalEncoder):
            found.append((name, _category(encoding, people, shares, size)))
        elif isinstance(encoding, TfidfEncoder):
            words = zip(encoding.terms, people[WORDS + name].to_numpy().T, shares, strict=False)
            found += [(name, _share(f"use the word {word!r}", used, share, size)) for word, used, share in words]
    for name, profiles in reference.projections.items():
        for values, profile in zip(people[VECTOR + name].to_numpy().T, profiles, strict=True):
            found.append((name, _numbers(values, profile, size, how="lie on one side of a plane through its features")))
    yield from ((name, each) for name, differences in found for each in differences)
    yield from _groups(scan, people)


def _score_differences(scan: Scan, people: pl.DataFrame) -> Iterator[_Difference]:
    reference = scan.reference
    if reference.score is None or not scan.is_scored:
        return
    scores = people["score"].to_numpy()
    if isinstance(reference.score, Profile):
        yield from _numbers(scores, reference.score, reference.size, reference.trained_share)
        return
    for code, (name, share) in enumerate(zip(scan.fitted.task.classes, reference.score, strict=True)):
        yield from _share(f"are {name!r}", scores == code, share, reference.size, reference.trained_share)
