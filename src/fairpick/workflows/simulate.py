"""Compare strategies on a labelled table, and write what was found."""

from collections.abc import Sequence
from typing import Any

from fairpick.data.encoding.pipelines import split_pipeline
from fairpick.models.settings import MODEL_SETTINGS
from fairpick.simulation.config import Design
from fairpick.simulation.oracle import LabelledTable
from fairpick.simulation.results import Simulation
from fairpick.simulation.runner import Progress, replay
from fairpick.targets.registry import make_target
from fairpick.workflows.output import Folder, claim_folder, write_output


def simulate(
    data: Any,
    *,
    target: Any = None,
    good_outcome: Any = None,
    regression: bool = False,
    fairness: Any = "auto",
    question: Any = None,
    strategies: Any = None,
    estimator: Any = None,
    budget: int = Design.budget,
    batch_size: int = Design.batch_size,
    checkpoints: Sequence[int] | None = None,
    trials: int = Design.trials,
    test_share: float = Design.test_share,
    max_pool_rows: int | None = Design.max_pool_rows,
    transformer: Any = None,
    random_state: int = 0,
    n_jobs: int = -1,
    out: Folder | None = None,
    force: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Simulation:
    """Hide a table's labels, let each strategy buy some back, and measure the models on rows that were held out.

    Parameters
    ----------
    data : path, pandas or Polars frame, 2-D array, or Dataset
        Rows without a label are left out. A ``Dataset`` brings its own target, sensitive column and good outcome.
    target : column
        The labels.
    sensitive : column or list of columns
    good_outcome, regression, decision, directions, keep_directions, max_columns, reasons, estimator, bands
        As for :class:`ActiveLearner`.
    sensitive_at_prediction, proxy_label, person, weights, drop, use, roles, text_encoder, transformer, encoding
        The same. No person is among both the pool and the test rows.
    fairness : target, list of targets, name or None
        "auto" is metric fairness for regression, parity if there is a sensitive column, and otherwise none.
    question : Mean, Gap or Improvement
        Adds each answer's error, width and coverage. By default there is then no target, and only "auto" and "random".
    strategies : list or dict
        Names or objects; a dict gives each the name to show. By default, all that suit the table.
    budget, batch_size : int
        Labels a campaign, and a round.
    checkpoints : list of int
        The numbers of labels at which models are measured, besides the budget. By default a few, evenly spaced.
    trials : int
        Random splits. Every strategy gets the same ones.
    test_share : float
    max_pool_rows : int or None
        A larger pool is sampled down to this.
    random_state : int
    n_jobs : int
        Campaigns at a time, on joblib's active backend; -1 for one a core.
    out : path, optional
        A folder for ``results.csv`` and ``report.html``. Without it nothing is written.
    force : bool
        Replace files of those names that are not an earlier simulation's.
    progress : callable, optional
        Called with the jobs done and their total.

    Returns
    -------
    Simulation
        With every trial in ``results``, and means and intervals in ``summary()``.

    Examples
    --------
    >>> import fairpick as fp
    >>> found = fp.simulate(fp.datasets.load_german_credit(), strategies=["random"], budget=40, trials=2, n_jobs=1)
    >>> found.estimate("accuracy", "random").trials
    2
    """
    settings = {name: options.pop(name, None) for name in MODEL_SETTINGS}
    transformer, estimator = split_pipeline(transformer, estimator)
    table = LabelledTable.of(
        data, target=target, regression=regression, good_outcome=good_outcome, transformer=transformer, **options
    )
    if isinstance(fairness, str):
        grouping = table.whole.grouping
        usual = "none" if question else usual_target(table.task.regression, grouping is not None)
        fairness = make_target(usual if fairness == "auto" else fairness, grouping.columns if grouping else ())
    design = Design(
        strategies=strategies,
        fairness=fairness,
        question=question,
        **settings,
        estimator=estimator,
        budget=budget,
        batch_size=batch_size,
        checkpoints=checkpoints,
        trials=trials,
        test_share=test_share,
        max_pool_rows=max_pool_rows,
        seed=random_state,
    )
    if out is None:
        return replay(table, design, n_jobs=n_jobs, progress=progress)
    from fairpick.report.simulation import simulation_page

    with claim_folder(out, inputs=[data], force=force):
        simulation = replay(table, design, n_jobs=n_jobs, progress=progress)
        write_output(out, simulation.results, simulation_page(simulation))
    return simulation


def usual_target(regression: bool, has_groups: bool) -> str:
    """The name of the target that is simulated if the user names none."""
    return "metric" if regression else "parity" if has_groups else "none"
