"""Small synthetic campaigns for the tests of the audit."""

import numpy as np
import polars as pl

import fairpick as fp

CLASSES = {"classes": ["no", "yes"], "good_outcome": "yes"}


def people(n, seed=0):
    """A table, a class for each row, and a number for each row. Men's skill looks higher."""
    rng = np.random.default_rng(seed)
    is_man = rng.random(n) < 0.65
    skill, noise = rng.normal(size=n) + 0.8 * is_man, rng.normal(size=n)
    frame = pl.DataFrame(
        {
            "sex": np.where(is_man, "m", "f"),
            "region": rng.choice(["north", "south"], n),
            "skill": skill,
            "height": rng.normal(size=n) + 2.5 * is_man,
        }
    )
    return frame, np.where(skill + 0.7 * noise > 0.9, "yes", "no"), 10 * skill + 4 * noise


def label(learner, truth, n, purpose="train"):
    rows = learner.ask(n, purpose=purpose)
    learner.tell(rows, truth[rows])
    return rows


def trained(n=2000, seed=0, labels=80, **settings):
    """A learner with training labels but no audit labels, and the truth."""
    frame, classes, numbers = people(n, seed)
    truth, task = (numbers, {}) if settings.get("regression") else (classes, CLASSES)
    settings = {**task, "sensitive": "sex", "fairness": None, "strategy": "random", **settings}
    learner = fp.ActiveLearner(frame, random_state=seed, **settings)
    label(learner, truth, labels)
    return learner, truth
