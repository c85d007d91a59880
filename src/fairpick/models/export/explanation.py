"""A model's scores as users see them, and the points that each column gives a row."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.data.encoding.transformer import Transformed
from fairpick.data.pool import Pool
from fairpick.errors import FairpickError, notify
from fairpick.models.export.linear import Linear, linear_form
from fairpick.models.export.reasons import Wording, wording
from fairpick.models.fitted import Fitted, in_parts
from fairpick.models.logistic import Floats
from fairpick.models.scorecard import Pair, Scorecard, Spline, Table, Term, Weights
from fairpick.models.scored import Groups, ScoredClassifier, ScoredRegressor

BASE, ESTIMATOR, BOUNDS = "(base)", "(estimator)", "(bounds)"
NO_SCORES = (
    "An earlier release made this model under a fairness target, so it has decisions only: no scores, probabilities "
    "or scorecard. Export the model from its project again, or train it anew."
)
NO_REASONS = (
    "This model gives no reasons, since its estimator is not linear, so that its score is not a sum over columns. "
    "For reasons, use the default model or a linear estimator."
)
NEGLIGIBLE = 1e-6  # points this near zero are rounding errors of features in float32, and no reason
_CENTRING_ROWS = 10_000  # which give a mean to within a hundredth of the standard deviation
_CHUNK_CELLS = 4_000_000  # of points at a time, which is 32 MB


def has_scores(fitted: Fitted) -> bool:
    return fitted.task.regression or hasattr(fitted.predictor, "probabilities")


def centred(fitted: Fitted, pool: Pool) -> Fitted:
    """The model with each term's mean points on the pool, from which the points that users see are measured."""
    if not has_scores(fitted):
        return fitted
    rows = pool.resample(_CENTRING_ROWS)
    block, groups = pool.take(rows), pool.groups[rows]
    explainer = Explainer(replace(fitted, centres={}))
    centres: dict[str, Any] = defaultdict(lambda: np.zeros(len(explainer.outputs)))
    for part in explainer.parts(block, groups):
        for name, _, points in explainer.contributions(*part):
            centres[name] += points.sum(axis=0) / len(block)
    return replace(fitted, centres=dict(centres))


class Ranking(NamedTuple):
    """Each row's reasons, the most adverse first: their positions, points and sentences; and its scores."""

    places: NDArray[np.intp]
    points: Floats
    sentences: NDArray[np.intp]
    scores: Floats


@dataclass(frozen=True, eq=False)
class Explainer:
    """Additive explanations. Outputs follow scikit-learn: the classes are sorted, and of two only the later has one."""

    fitted: Fitted

    def __post_init__(self) -> None:
        if not has_scores(self.fitted):
            raise FairpickError(NO_SCORES)

    @cached_property
    def scored(self) -> ScoredClassifier | ScoredRegressor:
        """The predictor as points plus an estimator's output."""
        predictor, no_points = self.fitted.predictor, Scorecard(np.zeros(len(self.outputs)), ())
        if isinstance(predictor, ScoredClassifier | ScoredRegressor):
            return predictor
        if self.fitted.task.regression:
            return ScoredRegressor(scorecard=no_points, base=predictor)
        return ScoredClassifier(scorecard=no_points, base=predictor)

    @cached_property
    def linear(self) -> Linear | None:
        """A user's estimator as points, if it is linear."""
        return linear_form(self.scored.base, self.fitted.encoder)

    @property
    def has_reasons(self) -> bool:
        return self.scored.base is None or self.linear is not None

    @property
    def has_remainder(self) -> bool:
        """Whether an estimator adds something to the score that is not in :attr:`card`."""
        return self.scored.base is not None and not (self.linear and self.linear.is_exact)

    @cached_property
    def encodings(self) -> dict[str, Any]:
        return {encoding.name: encoding for encoding in self.fitted.encoder.encodings}

    @cached_property
    def _uncentred(self) -> Scorecard:
        own, gain = self.scored.scorecard, self.scored.gain
        linear = self.linear.scorecard if self.linear else Scorecard(np.zeros(1), ())
        merged: dict[tuple[str, type], Term] = {}
        for term in (*own.terms, *(replace(term, values=gain * term.values) for term in linear.terms)):
            first = merged.get(key := (term.name, type(term)))
            merged[key] = term if first is None else replace(first, values=first.values + term.values)
        terms = [replace(term, values=self.oriented(term.values)) for term in merged.values() if term.values.any()]
        pairs = [replace(pair, values=self.oriented(pair.values)) for pair in own.pairs if pair.values.any()]
        return Scorecard(self.oriented(own.intercept + gain * linear.intercept), tuple(terms), tuple(pairs))

    @cached_property
    def card(self) -> Scorecard:
        """Every term that gives points, a linear estimator's too, in :attr:`outputs` and centred on the pool.

        Weights and pairs cannot hold a constant, so theirs is in :meth:`offset`. Only a number can have two terms:
        a curve, and then a linear estimator's straight line.
        """
        card, centres = self._uncentred, self.fitted.centres
        terms = (term if isinstance(term, Weights) else _less(term, centres.get(term.name, 0)) for term in card.terms)
        return Scorecard(sum(centres.values(), card.intercept), tuple(terms), card.pairs)

    @cached_property
    def columns(self) -> dict[str, list[Term]]:
        """The terms of each column that gives points, which a column that is only in pairs does without any."""
        columns = defaultdict(list)
        for term in self.card.terms:
            columns[term.name].append(term)
        return {name: [] for pair in self.card.pairs for name in _members(pair)} | columns

    def offset(self, name: str) -> Floats:
        """The points that a column or a pair gives every row, beside those of its terms."""
        is_held = any(not isinstance(term, Weights) for term in self.columns.get(name, ()))
        centres = [self.fitted.centres.get(each, 0.0) for each in self._sources.get(name, [name]) if not is_held]
        return np.zeros(len(self.outputs)) - sum(centres)

    @cached_property
    def group_points(self) -> Floats | None:
        points = self.scored.group_points
        return None if points is None else self.oriented(points) + self.offset(self.group_term)

    @cached_property
    def order(self) -> NDArray[np.intp]:
        """The codes of the classes, sorted."""
        return self.fitted.task.sorted_places.argsort()

    @cached_property
    def outputs(self) -> list[Any]:
        """The class that each output speaks for; None for a number."""
        classes = [self.fitted.task.classes[code] for code in self.order]
        return classes if len(classes) > 2 else classes[1:] or [None]

    def oriented(self, values: Floats) -> Floats:
        """Scores or points, with their last axis turned from the predictor's outputs to :attr:`outputs`."""
        if len(self.order) > 2:
            return values[..., self.order]
        return 0.0 - values if len(self.order) == 2 and self.order[1] == 0 else values

    @cached_property
    def group_term(self) -> str:
        return f"{' × '.join(self.fitted.grouping.columns)} (group)" if self.fitted.grouping else ""

    @cached_property
    def _sources(self) -> dict[str, dict[str, list[int]]]:
        """For a transformer, the positions of the features that come from each column."""
        return {name: _features_by_source(e) for name, e in self.encodings.items() if isinstance(e, Transformed)}

    @cached_property
    def reasons(self) -> dict[str, list[str]]:
        """Whatever can be a reason, with the columns whose points count towards it."""
        names = [name for column in self.columns for name in self._sources.get(column, [column])]
        owners = {column: name for name, columns in self.fitted.reasons.items() for column in columns}
        reasons = defaultdict(list)
        for name in names + [self.group_term] * self.scored.reads_groups:
            reasons[owners.get(name, name)].append(name)
        return dict(reasons)

    @cached_property
    def wordings(self) -> list[Wording]:
        """For each of :attr:`reasons`."""
        good, merit = self.fitted.task.good_outcome, np.zeros(len(self.outputs))
        if len(self.outputs) == 1 or good is not None:
            merit[self.explained(merit[None])] = -self.against

        def of(name: str) -> Wording:
            if name in self.fitted.reasons:
                return Wording([name])
            pairs = [members for pair in self.card.pairs if name in (members := _members(pair))]
            partners = [other for members in pairs for other in members if other != name]
            terms = self.columns.get(name, [])
            return wording(name, terms, self.encodings.get(name), partners, merit, judges=good is not None)

        return [of(name) for name in self.reasons]

    @cached_property
    def unavoidable(self) -> Floats:
        """For each of :attr:`reasons`, how far even its best value counts against a row. That part is no reason.

        It is above 0 only where blanks score so well that every number falls below the pool's average.
        """
        has_one_output = len(self.outputs) == 1 or self.fitted.task.good is not None

        def of(name: str) -> float:
            terms = self.columns.get(name, [])
            if len(terms) != 1 or not isinstance(term := terms[0], Spline) or not has_one_output:
                return 0.0
            numbers = term.values[~np.isnan(np.append(term.knots, term.specials))]
            return max(0.0, (self.against * numbers[:, self.explained(numbers)[0]]).min())

        return np.array([sum(map(of, names)) for names in self.reasons.values()])

    def scores(self, block: Block, groups: Groups) -> Floats:
        """Shape (rows, outputs)."""
        found = [self.scored.scores(*part) for part in self.parts(block, groups)]
        return self.oriented(np.concatenate(found or [np.empty((0, len(self.outputs)))]))

    def probabilities(self, block: Block, groups: Groups) -> Floats:
        """Shape (rows, classes), with the classes sorted."""
        predictor: Any = self.fitted.predictor
        parts = self.parts(block, groups)
        found = [predictor.probabilities(*(part[:1] if groups is None else part)) for part in parts]
        return np.concatenate(found or [np.empty((0, len(self.order)))])[:, self.order]

    def explained(self, scores: Floats) -> NDArray[np.intp]:
        """For each row, the output that stands for it: of many classes the good outcome, or else the row's own."""
        if len(self.outputs) > 1 and self.fitted.task.good is not None:
            return np.full(len(scores), self.outputs.index(self.fitted.task.good_outcome))
        return scores.argmax(axis=1)

    @cached_property
    def against(self) -> int:
        """The sign of the points that count against a row."""
        good = self.fitted.task.good_outcome
        is_high_bad = len(self.outputs) > 1 if good is None else good not in self.outputs
        return 1 if is_high_bad else -1

    def explain(self, block: Block, groups: Groups, top: int | None) -> pl.DataFrame:
        """A line for each row and reason. Without ``top``, whatever else is in the score follows them."""
        places, points, sentences, scores = self._ranking(block, groups, top)
        outputs, count = self.explained(scores), len(self.reasons)
        sentences[self.against * points - self.unavoidable[places] <= NEGLIGIBLE] = len(self._sentences) - 1
        if top is None:
            own, base = scores[np.arange(len(scores)), outputs], self.card.intercept[outputs]
            remainder = (own - base - points.sum(axis=1)) * self.has_remainder
            cut = own.clip(*getattr(self.scored, "bounds", (-np.inf, np.inf))) - own
            points = np.column_stack([points, base, remainder, cut])
            places = np.column_stack([places, np.full((len(places), 3), count + np.arange(3))])
            sentences = np.column_stack([sentences, np.full((len(places), 3), len(self._sentences) - 1)])
        rows, ranks = np.nonzero((places <= count) | (points != 0))
        columns = [
            pl.Series("row", rows, pl.Int64),
            pl.Series("column", [*self.reasons, BASE, ESTIMATOR, BOUNDS]).gather(places[rows, ranks]),
            pl.Series("points", points[rows, ranks]),
        ]
        if len(self.outputs) > 1:
            columns.append(self.fitted.task.column(self.outputs, "class").gather(outputs[rows]))
        return pl.DataFrame([*columns, self._sentences.gather(sentences[rows, ranks])])

    def adverse_reasons(self, block: Block, groups: Groups, count: int, predictions: NDArray[Any]) -> list[pl.Series]:
        """The sentences for what counts most against each row that misses the good outcome, and else null.

        A row may miss it though it is above average in everything. Its weakest term is then the reason. Without a
        good outcome no prediction is known to be welcome, so every row gets reasons.
        """
        places, points, sentences, _ = self._ranking(block, groups, count)
        is_reason, none = self.against * points - self.unavoidable[places] > NEGLIGIBLE, len(self._sentences) - 1
        if (good := self.fitted.task.good) is not None:
            is_reason[:, :1] = True
            is_reason[predictions == good] = False
        chosen = np.full((count, len(points)), none)
        chosen[: points.shape[1]] = np.where(is_reason, sentences, none).T
        return [self._sentences.gather(row).alias(f"reason_{i}") for i, row in enumerate(chosen, 1)]

    def notify_if_no_reasons(self) -> None:
        if not self.has_reasons:
            notify(NO_REASONS)

    @cached_property
    def _sentences(self) -> pl.Series:
        """Those of all :attr:`wordings`, and last a null."""
        return pl.Series("reason", [*(text for each in self.wordings for text in each.texts), None], pl.String)

    def _ranking(self, block: Block, groups: Groups, top: int | None) -> Ranking:
        """Points beside an estimator that is not linear are only an adjustment, and so are never the ``top`` ones."""
        top = top if self.has_reasons or top is None else 0
        place_of = {name: place for place, names in enumerate(self.reasons.values()) for name in names}
        starts = np.cumsum([0, *(len(each.texts) for each in self.wordings)])
        none = np.empty((0, len(self.wordings[:top])), np.intp)
        found = [Ranking(none, none.astype(np.float64), none, np.empty((0, len(self.outputs))))]
        for rows, own_groups in self.parts(block, groups, len(self.reasons)):
            scores = self.scores(rows, own_groups)
            explained = np.arange(len(rows)), self.explained(scores)
            points = np.zeros((len(self.reasons), len(rows)))
            for _, columns, added in self.contributions(rows, own_groups):
                for name in columns:
                    points[place_of[name]] += added[explained] / len(columns)
            sentences = np.empty(points.shape, np.intp)
            for place, each in enumerate(self.wordings):
                sentences[place] = starts[place] + each.choose(rows)
            places = np.argsort(self.unavoidable - self.against * points.T, axis=1, kind="stable")[:, :top]
            ranked = np.take_along_axis(points.T, places, 1), np.take_along_axis(sentences.T, places, 1)
            found.append(Ranking(places, *ranked, scores))
        return Ranking(*map(np.concatenate, zip(*found, strict=True)))

    def contributions(self, block: Block, groups: Groups) -> Iterator[tuple[str, tuple[str, ...], Floats]]:
        """Each term's name, the columns that share its points evenly, and those, of shape (rows, outputs)."""
        for name, terms in self.columns.items():
            if name in self._sources and isinstance(weights := terms[0], Weights):
                features = weights.features(block)
                for source, own in self._sources[name].items():
                    points = features[:, own] @ weights.values[own]
                    yield source, (source,), points - self.fitted.centres.get(source, 0)
            elif terms:
                yield name, (name,), sum((term(block) for term in terms), self.offset(name))
        for pair in self.card.pairs:
            yield pair.name, _members(pair), pair(block) + self.offset(pair.name)
        if self.group_points is not None:
            yield self.group_term, (self.group_term,), self.group_points[groups]

    def parts(self, block: Block, groups: Groups, width: int = 1) -> Iterator[tuple[Block, Groups]]:
        return in_parts(block, groups, max(_CHUNK_CELLS // (max(width, 1) * len(self.outputs)), 1))


def _features_by_source(encoding: Transformed) -> dict[str, list[int]]:
    """A transformer's features by the column that each came from, as scikit-learn names them: ``step__column_level``.

    Where a step's names tell no columns, each feature is its own source; but sparse ones, such as words, stay together.
    """
    columns, steps = sorted(encoding.columns, key=len, reverse=True), defaultdict(list)
    if len(columns) == 1:
        return {columns[0]: list(range(len(encoding.names)))}
    for place, feature in enumerate(encoding.names):
        step, _, name = feature.rpartition("__")
        column = next((c for c in columns if name == c or name.startswith((f"{c}_", f"{c} = "))), None)
        steps[step].append((place, column, feature))
    sources = defaultdict(list)
    for step, features in steps.items():
        is_traced = all(column is not None for _, column, _ in features)
        for place, column, feature in features:
            own = feature if encoding.means is not None else step or encoding.name
            sources[str(column) if is_traced else own].append(place)
    return dict(sources)


def _members(pair: Pair) -> tuple[str, str]:
    return pair.first.name, pair.second.name


def _less(term: Spline | Table, centre: Any) -> Term:
    """Points that differ from the centre only by rounding become 0, so that none is listed as 1e-16."""
    return replace(term, values=np.where(np.isclose(term.values, centre, 0, 1e-12), 0.0, term.values - centre))
