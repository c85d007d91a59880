"""Regression tables with curved responses and outliers: some on which `auto` was tuned, and others to judge it."""

import numpy as np
import polars as pl
from sklearn import datasets as sk

from fairpick import datasets
from fairpick.simulation.oracle import LabelledTable

ROWS = 3000


def _of_arrays(features, labels):
    frame = pl.DataFrame(features, schema=[f"x{i}" for i in range(features.shape[1])]).with_columns(y=labels)
    return LabelledTable.of(frame, target="y", regression=True)


def _of_frame(frame, target, sensitive=None, drop=()):
    return LabelledTable.of(frame, target=target, sensitive=sensitive, drop=drop, regression=True)


def tuning_tables(data_dir):
    rng = np.random.default_rng(1)
    normal, skewed = rng.normal(size=(ROWS, 6)), rng.lognormal(size=(ROWS, 8))
    a, b, c, d, *_ = normal.T
    noise = rng.normal(size=ROWS)
    flags = (rng.random((ROWS, 4)) < [0.03, 0.05, 0.1, 0.2]).astype(float)
    flagged = np.column_stack([normal[:, :3], flags])
    return {
        "Rare flags": _of_arrays(flagged, a + flags @ [6, -4, 3, 0] + 2 * flags[:, 2] * b + noise),
        "Friedman 1": _of_arrays(*sk.make_friedman1(ROWS, noise=1, random_state=1)),
        "Parabola and wave": _of_arrays(normal, a + 0.5 * b**2 + np.sin(2 * c) + 0.5 * a * d + 0.3 * noise),
        "Logarithms of skewed columns": _of_arrays(skewed, np.log(skewed[:, :4]) @ [1, 1, 0.5, -0.5] + 0.5 * noise),
        "Straight, with noise": _of_arrays(normal, a + 0.5 * b - 0.5 * c + noise),
        "Diabetes": _of_arrays(*sk.load_diabetes(return_X_y=True)),
        "German credit: amount": _of_frame(datasets.load_german_credit().frame, "credit_amount", "sex"),
        "Insurance, raw": LabelledTable.of(datasets.load_insurance(data_dir)),
    }


def judging_tables(data_dir):
    rng = np.random.default_rng(2)
    heavy, normal = rng.standard_t(3, size=(ROWS, 8)), rng.normal(size=(ROWS, 10))
    noise, is_wild = rng.normal(size=ROWS), rng.random(ROWS) < 0.02
    straight = normal[:, :5] @ [1, -1, 0.5, 0.5, 0.25] + 0.5 * noise
    mistyped = normal * np.where(rng.random(normal.shape) < 0.003, 20, 1)
    coded = np.where(rng.random(normal.shape) < [0.02, 0, 0.005, 0, 0, 0.01, 0, 0, 0, 0], -99, normal)
    rescaled = (normal + 3) * np.where(rng.random((ROWS, 1)) < 0.01, [10, 1, 1, 10, 1, 10, 1, 1, 1, 1], 1)
    law = pl.read_csv(data_dir / "law_school.csv.gz")
    return {
        "Friedman 2": _of_arrays(*sk.make_friedman2(ROWS, noise=50, random_state=2)),
        "Friedman 3": _of_arrays(*sk.make_friedman3(ROWS, noise=0.1, random_state=2)),
        "Saturating, heavy-tailed columns": _of_arrays(heavy, np.tanh(heavy[:, :4]).sum(axis=1) + 0.3 * noise),
        "Exponential": _of_arrays(normal, np.exp(straight / 3)),
        "2% wild labels": _of_arrays(normal, straight + is_wild * rng.normal(size=ROWS) * 10),
        "3% of rows with a wild cell (tuned on)": _of_arrays(mistyped, straight),
        "Missing numbers typed as −99": _of_arrays(coded, straight),
        "1% of rows in other units": _of_arrays(rescaled, straight + np.abs(normal[:, 5])),
        "COVID counties": LabelledTable.of(datasets.load_covid(data_dir)),
        "Adult: hours a week": _of_frame(datasets.load_adult().frame.head(5000), "hours-per-week", "sex"),
        "Law school: first-year grade": _of_frame(
            law.head(5000), "zfygpa", "race", ["decile1b", "decile3", "zgpa", "pass_bar"]
        ),
    }
