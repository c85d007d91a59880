"""What a model's account says of its labels, and of what the owner knew without them."""

from collections.abc import Callable, Iterator

from fairpick.formatting import count, listed
from fairpick.models.training import TrainingSet

_LISTED = 10  # a judgement: more rows would bury the message


def outlier_notes(training: TrainingSet, name_of: Callable[[int], str] | None = None) -> tuple[str, ...]:
    """A note that counts the labels which may be mistyped.

    It names their rows only if it is given ``name_of``, since the account in a model file is for others to read.
    """
    unexplained, isolated = training.doubts
    if not unexplained.any():
        return ()
    found = f"The columns do not explain {count(int(unexplained.sum()), 'label')} far from the rest."
    if training.estimator is None and isolated.any():
        effect = f"The model leaves out {isolated.sum():,} that no other label is close to, as probably mistyped."
    else:
        effect = "The model is fitted to every label, so a wrong one would distort it."
    if name_of is None:
        advice = "To see them, run fairpick review, or read learner.doubtful in Python."
    else:
        pairs = zip(training.rows[unexplained].tolist(), training.labels[unexplained], strict=True)
        named = listed([f"row {name_of(row)} ({label:,.10g})" for row, label in pairs], _LISTED)
        advice = f"Correct or confirm {named}."
    return (f"{found} {effect} {advice}",)


def knowledge_notes(training: TrainingSet) -> Iterator[str]:
    """For the account: the weights, what became of the proxy label, and the directions that the labels contradict."""
    if training.pool.weights is not None:
        yield "The rows have survey weights, so all rates and shares are those of the population that they stand for."
    if training.proxy is not None and training.proxy.is_score:
        likelier = training.task.classes[training.task.featured]
        yield f"The proxy label is read as a score: the higher it is, the likelier {likelier!r}."
    if (name := training.pool.encoder.proxy) and name not in training.pool.encoder.unused:
        yield f"The model may read the proxy label {name!r}, and so inherit its bias."
    elif training.proxy is not None and training.estimator is not None:
        yield "The proxy label is no part of this model: it only helps 'auto' to pick rows."
    elif training.proxy is not None and training.posterior.knowledge.proxy is None:
        yield "The proxy label is not used: the columns say next to nothing of it."
    elif training.proxy is not None:
        yield "The model started from a proxy label, and keeps some of its bias until the true labels outweigh it."
    if training.directions and training.estimator is None:
        for name in training.posterior.contradicted:
            way = "up" if training.directions[name] > 0 else "down"
            yield f"The labels contradict the direction {way!r} of {name!r}. The model keeps to it, so check it."
