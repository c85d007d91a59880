"""A model's scores as users see them, and the points that each column gives a row."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.data.encoding.encoder import Encoder
from fairpick.data.encoding.transformer import Transformed
from fairpick.errors import FairpickError
from fairpick.models.fitted import Fitted, in_parts
from fairpick.models.logistic import Floats
from fairpick.models.predictors import LinearClassifier, LinearRegressor
from fairpick.models.scorecard import Scorecard, Table, Term, Weights
from fairpick.models.scored import Groups, ScorecardClassifier, ScorecardRegressor

BASE, ESTIMATOR, BOUNDS = "(base)", "(estimator)", "(bounds)"
NO_SCORES = (
    "An earlier release made this model under a fairness target, so it has decisions only: no scores, probabilities "
    "or scorecard. Export the model from its project again, or train it anew."
)
_CHUNK_CELLS = 4_000_000


def has_scores(fitted: Fitted) -> bool:
    return fitted.task.regression or hasattr(fitted.predictor, "probabilities")


@dataclass(frozen=True, eq=False)
class Explainer:
    """Additive explanations. Outputs follow scikit-learn: the classes are sorted, and of two only the later has one."""

    fitted: Fitted

    def __post_init__(self) -> None:
        if not has_scores(self.fitted):
            raise FairpickError(NO_SCORES)

    @cached_property
    def scored(self) -> ScorecardClassifier | ScorecardRegressor:
        """The predictor as a scorecard. One that is not additive is a single term."""
        predictor, task = self.fitted.predictor, self.fitted.task
        if isinstance(predictor, ScorecardClassifier | ScorecardRegressor):
            return predictor
        kind = ScorecardRegressor if task.regression else ScorecardClassifier
        if type(predictor) is LinearRegressor or (
            type(predictor) is LinearClassifier and len(predictor.seen) == predictor.n_classes
        ):
            return kind(scorecard=_linear_scorecard(self.fitted.encoder, predictor.coefficients))
        base = _Numbers(predictor) if task.regression else predictor
        return kind(scorecard=Scorecard(np.zeros(len(self.outputs)), ()), base=base)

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
    def terms(self) -> list[str]:
        """Whatever gives points that differ from row to row."""
        scored = self.scored
        return [
            *(name for column in scored.scorecard.columns for name in self._sources.get(column, [column])),
            *[ESTIMATOR] * (scored.base is not None),
            *[self.group_term] * scored.reads_groups,
        ]

    @cached_property
    def _transformed(self) -> list[tuple[Weights, Transformed]]:
        """The term for a transformer's output, if there is one."""
        encodings = {each.name: each for each in self.fitted.encoder.encodings if isinstance(each, Transformed)}
        terms = self.scored.scorecard.terms
        return [(term, encodings[term.name]) for term in terms if isinstance(term, Weights) and term.name in encodings]

    @cached_property
    def _sources(self) -> dict[str, dict[str, list[int]]]:
        return {term.name: _features_by_source(encoding) for term, encoding in self._transformed}

    @cached_property
    def _base_points(self) -> Floats:
        """The intercept, and the points of a transformer's mean output."""
        means = (encoding.means @ term.values for term, encoding in self._transformed if encoding.means is not None)
        return self.oriented(sum(means, self.scored.scorecard.intercept))

    def scores(self, block: Block, groups: Groups) -> Floats:
        """Shape (rows, outputs)."""
        found = [self.scored.scores(*part) for part in self._parts(block, groups)]
        return self.oriented(np.concatenate(found or [np.empty((0, len(self.outputs)))]))

    def probabilities(self, block: Block, groups: Groups) -> Floats:
        """Shape (rows, classes), with the classes sorted."""
        predictor: Any = self.fitted.predictor
        parts = self._parts(block, groups)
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

    def ranked(self, block: Block, groups: Groups, top: int | None) -> tuple[NDArray[np.intp], Floats, Floats]:
        """Each row's ``top`` terms and their points, the most adverse first, and its scores."""
        none = np.empty((0, len(self.terms[:top])))
        found: list[tuple[NDArray[Any], ...]] = [(none.astype(np.intp), none, np.empty((0, len(self.outputs))))]
        for part in self._parts(block, groups, len(self.terms)):
            points: NDArray[Any] = self._points(*part)
            scores = points.sum(axis=1) + self._base_points
            points = points[np.arange(len(points)), :, self.explained(scores)]
            ranks = np.argsort(-self.against * points, axis=1, kind="stable")[:, :top]
            found.append((ranks, np.take_along_axis(points, ranks, axis=1), scores))
        ranks, points, scores = map(np.concatenate, zip(*found, strict=True))
        return ranks, points, scores

    def explain(self, block: Block, groups: Groups, top: int | None) -> pl.DataFrame:
        """A line for each row and term. Without ``top``, the base points and any cut to the bounds come last."""
        ranks, points, scores = self.ranked(block, groups, top)
        outputs, count = self.explained(scores), len(self.terms)
        if top is None:
            cut = scores[:, 0].clip(*getattr(self.scored, "bounds", (-np.inf, np.inf))) - scores[:, 0]
            points = np.column_stack([points, self._base_points[outputs], cut])
            ranks = np.column_stack([ranks, np.full((len(ranks), 2), [count, count + 1])])
        rows, places = np.nonzero((ranks <= count) | (points != 0))
        columns = [
            pl.Series("row", rows, pl.Int64),
            pl.Series("column", [*self.terms, BASE, BOUNDS]).gather(ranks[rows, places]),
            pl.Series("points", points[rows, places]),
        ]
        if len(self.outputs) > 1:
            columns.append(self.fitted.task.column(self.outputs, "class").gather(outputs[rows]))
        return pl.DataFrame(columns)

    def reasons(self, block: Block, groups: Groups, count: int) -> list[pl.Series]:
        """The terms that count most against each row, and null where no more do.

        A row may miss the good outcome though it is above average in everything. Its weakest term is then the reason.
        """
        ranks, points, scores = self.ranked(block, groups, count)
        is_reason = self.against * points > 0
        if self.fitted.task.good is not None:
            own = scores[np.arange(len(scores)), self.explained(scores)]
            is_refused = own < scores.max(axis=1) if len(self.outputs) > 1 else self.against * own >= 0
            is_reason[:, :1] |= is_refused[:, None]
        places = np.full((count, len(ranks)), len(self.terms))
        places[: ranks.shape[1]] = np.where(is_reason, ranks, len(self.terms)).T
        names = pl.Series([*self.terms, None], dtype=pl.String)
        return [names.gather(row).alias(f"reason_{i}") for i, row in enumerate(places, 1)]

    def _points(self, block: Block, groups: Groups) -> Floats:
        """Shape (rows, terms, outputs)."""
        scored = self.scored
        points = [scored.scorecard.points(block)]
        for term, encoding in self._transformed:
            features = term.features(block) if encoding.means is None else term.features(block) - encoding.means
            split = [features[:, own] @ term.values[own] for own in self._sources[term.name].values()]
            place = scored.scorecard.columns.index(term.name)
            points = [points[0][:, :place], np.stack(split, axis=1), points[0][:, place + 1 :]]
        if scored.base is not None:
            points.append(scored.gain * scored.base.scores(block)[:, None])
        if scored.group_points is not None:
            points.append(scored.group_points[groups][:, None])
        return self.oriented(np.concatenate(points, axis=1))

    def _parts(self, block: Block, groups: Groups, width: int = 1) -> Iterator[tuple[Block, Groups]]:
        return in_parts(block, groups, max(_CHUNK_CELLS // (max(width, 1) * len(self.outputs)), 1))


@dataclass(frozen=True, eq=False)
class _Numbers:
    """Any regressor as a scorecard's base."""

    regressor: Any

    def scores(self, block: Block) -> Floats:
        return self.regressor.predict(block)[:, None]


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


def _linear_scorecard(encoder: Encoder, coefficients: Floats) -> Scorecard:
    coefficients = coefficients.reshape(len(coefficients), -1)
    *parts, intercept = np.split(coefficients, np.cumsum([len(e.features) for e in encoder.encodings]))
    terms: list[Term] = []
    filled = {"numbers": 0, "codes": 0, "sparse": 0}
    for encoding, values in zip(encoder.encodings, parts, strict=True):
        position = filled[encoding.part]
        filled[encoding.part] += 1 if encoding.part == "codes" else len(values)
        if encoding.part == "codes":
            terms.append(Table(encoding.name, position, np.pad(values, ((0, 1), (0, 0)))))
        else:
            terms.append(Weights(encoding.name, position, values, encoding.part == "sparse"))
    return Scorecard(intercept[0], tuple(terms))
