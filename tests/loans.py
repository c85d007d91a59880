"""A small made-up table of loans, in which income differs by group, so that a plain model is unfair."""

import numpy as np
import polars as pl

ROLES = {"target": "repaid", "sensitive": "group", "good_outcome": "yes", "drop": ["amount"]}


def loans(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    group = rng.choice(["a", "b"], rows)
    income, debt = rng.normal(size=rows) + (group == "a"), rng.normal(size=rows)
    score = income - debt + rng.normal(scale=0.7, size=rows)
    return pl.DataFrame(
        {
            "income": income.round(4),
            "debt": debt.round(4),
            "area": rng.choice(["north", "south", "west"], rows),
            "group": group,
            "repaid": np.where(score > 0.8, "yes", "no"),
            "amount": (1000 + 100 * score).round(2),
        }
    )
