import shutil

import pytest
from campaigns import POOL, TRUTH, label, make
from sklearn.linear_model import LogisticRegression

import fairpick as fp

CHANGES = {
    "target": lambda learner: setattr(learner, "fairness", None),
    "strategy": lambda learner: setattr(learner, "strategy", lambda state, n: state.available.nonzero()[0][:n]),
    "estimator": lambda learner: setattr(learner, "estimator", None),
    "budget": lambda learner: setattr(learner, "budget", 1),
    "seed": lambda learner: setattr(learner, "random_state", 7),
    "labels": lambda learner: learner.tell(range(200), ["no"] * 200),
    "inside the estimator": lambda learner: learner.estimator.set_params(C=1e-6),
    "reserve": lambda learner: learner.reserved.fill(True),
    "notes": lambda learner: [event.note.clear() for event in learner.history if event.note],
}


def behaviour(project):
    decisions, entries = project.model().predict(POOL).tolist(), project.entries()
    with project.learner() as learner:
        return decisions, entries, str(learner.account()), learner.ask(5).tolist()


@pytest.fixture(scope="module")
def untouched(tmp_path_factory):
    """The folder of a project, and how it behaves."""
    path = tmp_path_factory.mktemp("untouched") / "p"
    label(make(path, fairness=fp.DemographicParity(max_gap=0.02), estimator=LogisticRegression()), 40)
    return path, behaviour(fp.Project(path))


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_callers_learner_changes_neither_the_project_nor_the_next_callers(change, untouched):
    path, expected = untouched
    project = fp.Project(shutil.copytree(path, "p"))
    with project.own_campaign():
        pass  # The project now keeps a learner of its own, which a careless loan would share.
    with project.learner() as learner:
        change(learner)
        learner.fitted()
    assert behaviour(project) == expected


def test_it_has_the_projects_reserve():
    project = make(data=POOL.with_columns(known=TRUTH.clone().scatter(range(100, 400), None)), target="known")
    with project.learner() as learner, project.own_campaign() as own:
        assert learner.reserved.tolist() == own.reserved.tolist()
        assert not learner.reserved[:100].any()
