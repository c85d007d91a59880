import numpy as np
import pytest

import fairpick as fp


@pytest.mark.parametrize(("factor", "tone"), [(1, "good"), (10_000, "unsure")])
def test_a_mistyped_label_takes_the_green_from_a_met_target(tmp_path, factor, tone):
    rng = np.random.default_rng(0)
    pool = rng.normal(size=(600, 3))
    labels = 10 + pool[:, 0] + rng.normal(size=600)
    learner = fp.ActiveLearner(pool, regression=True, fairness=fp.MetricFairness(1, 1e6), strategy="random")
    rows = learner.ask(60)
    labels[rows[0]] *= factor
    learner.tell(rows, labels[rows])
    assert fp.write_report(learner, tmp_path / "report.html").audit.verdict == "met"
    assert f'class="callout {tone}"' in (tmp_path / "report.html").read_text(encoding="utf-8")
