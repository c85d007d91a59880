"""A first look: every strategy on a sample of Adult, which comes with fairpick."""

import dataclasses

import numpy as np

from fairpick.datasets.examples import load_adult
from fairpick.simulation.results import Simulation
from fairpick.simulation.runner import Progress
from fairpick.targets.group import DemographicParity
from fairpick.workflows.output import Folder
from fairpick.workflows.simulate import simulate

_ROWS = 12_000


def demo(
    out: Folder, *, trials: int = 10, n_jobs: int = -1, progress: Progress | None = None, force: bool = False
) -> Simulation:
    """Simulate campaigns that predict income, with men and women accepted alike, and write the report to ``out``."""
    adult = load_adult()
    rows = np.random.default_rng(0).choice(adult.frame.height, _ROWS, replace=False)
    sample = dataclasses.replace(adult, name="a sample of Adult", frame=adult.frame[rows])
    # Most rows are kept for testing: that is cheap, and a gap measured on few rows is mostly noise.
    return simulate(
        sample,
        fairness=DemographicParity(max_gap=0.05),
        budget=150,
        trials=trials,
        test_share=0.75,
        n_jobs=n_jobs,
        out=out,
        force=force,
        progress=progress,
    )
