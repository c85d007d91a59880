"""What a model's account says of its labels, and of what the owner knew without them."""

from collections.abc import Callable, Iterator

from fairpick.formatting import listed
from fairpick.models.outliers import is_outlier
from fairpick.models.training import TrainingSet

_LISTED = 10


def outlier_notes(training: TrainingSet, name_of: Callable[[int], str] = str) -> tuple[str, ...]:
    """A note for the account that names the outlying labels, each by the ``name_of`` its row's position."""
    if not training.task.regression or not (is_wild := is_outlier(training.labels)).any():
        return ()
    rows, wild, others = training.rows[is_wild], training.labels[is_wild], training.labels[~is_wild]
    named = listed([f"row {name_of(int(r))} ({y:,.10g})" for r, y in zip(rows, wild, strict=True)], _LISTED)
    effect = (
        "The model leaves them out, so if they are right, it underrates such extremes."
        if training.estimator is None
        else "The model is fitted to them too, so if they are wrong, do not use it until they are corrected."
    )
    return (
        f"Check these labels, which may be mistyped: {named}. The others lie between {others.min():,.10g} and "
        f"{others.max():,.10g}. {effect}",
    )


def knowledge_notes(training: TrainingSet) -> Iterator[str]:
    """For the account: what became of the proxy label, and the directions that the labels speak against."""
    if training.proxy is not None and training.estimator is not None:
        yield "The proxy label is no part of this model: it only helps 'auto' to pick rows."
    elif training.proxy is not None and training.posterior.knowledge.proxy is None:
        yield "The proxy label is not used: the columns say next to nothing of it."
    elif training.proxy is not None:
        yield "The model started from a proxy label, and keeps some of its bias until the true labels outweigh it."
    if training.directions and training.estimator is None:
        for name in training.posterior.contradicted:
            way = "up" if training.directions[name] > 0 else "down"
            yield f"The labels contradict the direction {way!r} of {name!r}. The model keeps to it, so check it."
