"""The demo: one job on the bundled census, as a comparison with peers and as a single campaign."""

from dataclasses import replace
from pathlib import Path
from typing import cast

from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from fairpick.datasets.examples import load_adult
from fairpick.errors import collected_notices
from fairpick.learner import ActiveLearner
from fairpick.models.decision.rules import Rate
from fairpick.report.compliance import Report
from fairpick.report.demo import demo_page
from fairpick.simulation.config import Design, Method
from fairpick.simulation.oracle import LabelledTable
from fairpick.simulation.results import Simulation
from fairpick.simulation.runner import Progress, replay
from fairpick.targets.group import DemographicParity
from fairpick.workflows.output import Folder, claim_folder, write_output
from fairpick.workflows.report import write_report

AUDIT = "audit.html"
_SIMULATED_ROWS, _NEW_ROWS = 12_000, 1000  # judgements, which keep the demo quick
_DESIGN = Design(
    strategies={
        **{name: name for name in ("auto", "random", "uncertainty", "fal")},
        "logistic, random": Method("random", LogisticRegression(max_iter=1000)),
        "logistic, uncertainty": Method("uncertainty", LogisticRegression(max_iter=1000)),
        "forest, random": Method("random", RandomForestClassifier()),
    },
    decision=Rate(0.2),
    fairness=DemographicParity(min_ratio=0.8),
    budget=300,
    batch_size=30,
    checkpoints=(60, 150),
    test_share=0.6,  # testing is cheap, and a ratio measured on few rows is mostly noise
)


def demo(
    out: Folder, *, trials: int = 6, n_jobs: int = -1, progress: Progress | None = None, force: bool = False
) -> tuple[Simulation, Report]:
    """Select the fifth who are likeliest to earn most, men and women alike, and write the pages into ``out``."""
    adult, design = load_adult(), replace(_DESIGN, trials=trials)
    sample = replace(adult, name="a sample of Adult", frame=adult.frame.sample(_SIMULATED_ROWS, seed=0))
    pool, new = adult.pool.head(-_NEW_ROWS), adult.pool.tail(_NEW_ROWS)
    with claim_folder(out, force=force), collected_notices():  # the pages repeat them
        task = {"sensitive": adult.sensitive, "classes": adult.classes, "good_outcome": adult.good_outcome}
        learner = ActiveLearner(pool, budget=design.budget, **task, **design.choices)
        while len(rows := learner.ask(design.batch_size)):
            learner.tell(rows, adult.labels[rows])
        report = cast(Report, write_report(learner, Path(out) / AUDIT, force=force))  # it has a target
        simulation = replay(LabelledTable.of(sample), design, n_jobs=n_jobs, progress=progress)
        write_output(out, simulation.results, demo_page(simulation, learner.model(), new, report.audit, AUDIT))
    return simulation, report
