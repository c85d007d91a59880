"""A question's answer, from a campaign's labels."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from fairpick.audit.data import AuditData, has_doubts
from fairpick.audit.improvement import improvement_intervals, observed_in
from fairpick.audit.sampling import Sample, answers_of
from fairpick.data.pool import Pool
from fairpick.data.task import Task
from fairpick.estimation.clusters import totals
from fairpick.estimation.intervals import Interval
from fairpick.estimation.ppi import UNKNOWN_NUMBER
from fairpick.estimation.totals import estimate_total
from fairpick.formatting import count, listed
from fairpick.history import History, Status
from fairpick.models.logistic import Floats
from fairpick.models.proxy import Proxy
from fairpick.questions.base import EVERYONE, Conclusion, with_interval
from fairpick.questions.improvement import Improvement
from fairpick.questions.means import GroupQuestion

_TOO_FEW = (
    "Too few rows were drawn at random and labelled to answer this yet. Label more under the strategy 'auto' or "
    "'random', or for the audit."
)
_DOUBTFUL = "Some labels lie far from all others. They count in full here, so check that they are not mistyped."
_LEFT_OUT = "It leaves out the rows whose group is blank, or has fewer than ten people."


def group_conclusion(
    question: GroupQuestion,
    pool: Pool,
    task: Task,
    history: History,
    reserved: NDArray[np.bool_],
    auxiliary: Floats | None,
    proxy: Proxy | None,
) -> Conclusion:
    """``auxiliary`` holds a model's probabilities or numbers for the pool, which no row's own label went into."""
    from scipy import sparse

    sample = every_draw(history, reserved, task)
    counts = pool.weights_of(np.arange(len(pool))) * sample.spoken_for(np.ones(len(pool), bool))
    outcomes = np.full(len(sample.rows), np.nan)
    outcomes[sample.answered] = question.outcomes(sample.labels[sample.answered], task)
    if not sample.answered.any():
        found = dict.fromkeys(question.weights(pool, counts + 1).names, (UNKNOWN_NUMBER, UNKNOWN_NUMBER))
        return _conclusion(question.describe(), question.sentence, question.word, found, sample)
    if auxiliary is None:
        auxiliary = np.full(len(pool), np.nanmean(outcomes))
    elif task.classes:
        auxiliary = auxiliary @ question.outcomes(np.arange(len(task.classes)), task)
    else:
        auxiliary = question.outcomes(auxiliary.clip(sample.labels[sample.answered].min()), task)
    names, weights, regression = question.weights(pool, counts)
    covariates = regression.design
    if proxy is not None:
        covariates = sparse.hstack([covariates, np.nan_to_num(proxy.normal_scores())[:, None]])
    observed = observed_in(sample.weighted(pool), pool, task, sample.rows, outcomes[:, None], auxiliary[:, None])
    observed = observed.refined(covariates)
    # With survey weights the pool is itself a sample, and the question is about its population.
    unexplained = None if pool.weights is None else counts * regression.residuals(observed.expected[:, 0])
    found = dict.fromkeys(names, (UNKNOWN_NUMBER, UNKNOWN_NUMBER))
    for name, own in zip(names, weights.T, strict=True):
        if own.any():
            pool_variance = None if unexplained is None else float(np.sum(totals(own * unexplained, pool.people) ** 2))
            widest, if_alike = estimate_total(own[:, None], counts, observed, pool_variance)
            found[name] = question.bounded(widest), question.bounded(if_alike)
    made = _conclusion(question.describe(), question.sentence, question.word, found, sample)
    notes = made.notes + (_LEFT_OUT,) * bool(counts[~weights.any(axis=1)].any())
    notes += (_DOUBTFUL,) * (task.regression and has_doubts(pool, sample, history))
    return replace(made, notes=notes, is_difference=question.is_difference)


def improvement_conclusion(question: Improvement, evidence: AuditData) -> Conclusion:
    def sentence(found: dict[str, Interval]) -> str:
        return question.sentence(found[EVERYONE], evidence.aim)

    found = {EVERYONE: improvement_intervals(evidence)}
    return _conclusion(question.describe(), sentence, partial(question.word, evidence.aim), found, evidence.sample)


def every_draw(history: History, reserved: NDArray[np.bool_], task: Task) -> Sample:
    """The training draws and the audit's as one sample of the pool, with each row's latest label.

    Each of the two stands for the pool by itself, so they are averaged in proportion to their sizes.
    """
    evidence, n_rows = history.for_audit(), len(reserved)
    drawn, held = Sample.left_out(evidence, reserved, task), Sample.held_out(evidence, reserved, task)
    weights, known = np.zeros(n_rows), np.array(list(history.known), np.intp)
    main = drawn if drawn.size >= held.size else held
    share = held.size / max(held.size + drawn.size, 1) if drawn.unreached == held.unreached else float(main is held)
    weights[drawn.rows] += (1 - share) * drawn.weights
    free = np.setdiff1d(np.flatnonzero(main.spoken_for(np.ones(n_rows, bool))), known)
    weights[held.rows] += share * held.weights * len(free) / max(np.count_nonzero(reserved[free]), 1)
    weights[known] = 1
    if is_census := len(history.labels) + len(history.rows(Status.SKIPPED)) == n_rows:
        weights[:], main = 1, replace(main, unreached=())
    rows = np.flatnonzero(weights)
    answered, labels = answers_of(rows, history, task)
    is_drawn = np.isin(rows, np.append(drawn.rows[drawn.drawn], held.rows[held.drawn]))
    return Sample(rows, weights[rows], is_drawn, answered, labels, main.counts, is_census, main.unreached)


def _conclusion(
    question: str,
    sentence: Callable[..., str],
    word: Callable[..., str],
    found: dict[str, tuple[Interval, Interval]],
    sample: Sample,
) -> Conclusion:
    estimates, if_alike = ({name: both[i] for name, both in found.items() if both[i].known} for i in (0, 1))
    notes = []
    if estimates and (lacking := [name for name in found if name not in estimates]):
        notes.append(f"There are too few labels yet for {listed(lacking)}.")
    if estimates != if_alike:
        alike = [with_interval(each, word, f" for {name}" * (len(found) > 1)) for name, each in if_alike.items()]
        notes.append(
            f"The interval allows for any label in the {count(int((~sample.answered).sum()), 'row')} left unanswered. "
            f"If those are like the answered rows, the estimate is {listed(alike)}."
        )
    if left_out := sum(map(len, sample.unreached)):
        notes.append(f"It leaves out {count(left_out, 'added row')}, from which too few have been drawn so far.")
    every = {name: both[0] for name, both in found.items()}
    shown = {name: with_interval(each, word) if each.known else "unknown" for name, each in every.items()}
    finding = sentence(estimates) if estimates else _TOO_FEW
    return Conclusion(question, finding, every, int(sample.answered.sum()), shown, tuple(notes), unreached=left_out)
