import inspect

import numpy as np
import pytest
import skactiveml.pool as theirs
from loans import loans
from skactiveml.base import SingleAnnotatorPoolQueryStrategy
from skactiveml.classifier import ParzenWindowClassifier

import fairpick as fp
from fairpick.integrations.skactiveml import ActiveML

TABLE = loans(120)
ARGUMENTS = {"classes": [0, 1], "n_jobs": 1, "query_strategy": theirs.UncertaintySampling()}
NAMES = [
    name
    for name in theirs.__all__
    if inspect.isclass(found := getattr(theirs, name))
    and issubclass(found, SingleAnnotatorPoolQueryStrategy)
    and name != "ExpectedErrorReduction"  # abstract
]


def learner_with(strategy, **settings):
    regression = getattr(strategy, "task", "classes") == "regression"
    answers = TABLE["amount" if regression else "repaid"]
    learner = fp.ActiveLearner(
        TABLE.drop("repaid", "amount"),
        sensitive="group",
        **({"regression": True} if regression else {"classes": ["no", "yes"]}),
        fairness=None,
        strategy=strategy,
        labels=[*answers[:20], *[None] * 100],
        **settings,
    )
    return learner, answers


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NAMES)
def test_every_pool_strategy_runs(name):
    kind = getattr(theirs, name)
    strategy = kind(**{key: value for key, value in ARGUMENTS.items() if key in inspect.signature(kind).parameters})
    learner, _ = learner_with(ActiveML(strategy, max_candidates=6))
    rows = learner.ask(1 if name == "ParallelUtilityEstimationWrapper" else 2)
    assert len(rows) > 0
    assert rows.min() >= 20
    assert not learner.reserved[rows].any()


def test_their_entropy_picks_our_row():
    adapted, ours = (learner_with(s)[0] for s in (ActiveML(theirs.UncertaintySampling("entropy")), "uncertainty"))
    assert adapted.ask(1) == ours.ask(1)


def test_a_given_model_is_used_and_rounds_repeat():
    strategy = ActiveML(theirs.UncertaintySampling(), clf=ParzenWindowClassifier(classes=[0, 1]))
    first, second = (learner_with(strategy)[0].ask(5) for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert set(first) != set(learner_with(ActiveML(theirs.UncertaintySampling()))[0].ask(5))


def test_it_starts_from_no_labels_and_checks_the_task():
    strategy = ActiveML(theirs.UncertaintySampling())
    assert len(fp.ActiveLearner(TABLE, classes=["no", "yes"], fairness=None, strategy=strategy).ask(4)) == 4
    with pytest.raises(fp.FairpickError, match="is for classes"):
        fp.ActiveLearner(TABLE, regression=True, fairness=None, strategy=strategy)
    with pytest.raises(fp.FairpickError, match="strategy of scikit-activeml"):
        ActiveML(theirs.CoreSet)
