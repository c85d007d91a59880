"""How often `predict` refuses honest subsets of real tables, and how often it refuses a column in another unit."""

import warnings
from collections import defaultdict

import numpy as np
import polars as pl
from harness import arguments, publish, table

import fairpick as fp
from fairpick.data.inference.screening import Screening
from fairpick.data.pool import Pool
from fairpick.io.reading import read_table

TABLES = ["adult", "pension", "poor_health", "n_charges", "mortality", "churn", "mortgage", "compas", "n_wage"]
FACTORS = {"Times 12": 12, "Divided by 12": 1 / 12, "Times 100": 100}


def files(new):
    """Each kind of file, with one made of the rows in ``new``."""
    yield from (("Honest: a few rows", new.sample(size, seed=size)) for size in (1, 5, 20, 100))
    for column in new:
        if not column.dtype.is_numeric() or column.n_unique() <= 2:
            values = column.drop_nulls().unique(maintain_order=True).head(5)
            yield from (("Honest: one category", new.filter(column == value)) for value in values)
            continue
        ordered = new.drop_nulls(column.name).sort(column.name)
        yield from (("Honest: the highest values", ordered.tail(size)) for size in (10, 40, 300))
        yield "Honest: the lowest values", ordered.head(40)
        for kind, factor in FACTORS.items() if column.n_unique() > 50 else ():
            yield kind, new.head(300).with_columns(pl.col(column.name) * factor)


def is_refused(encoder, rows):
    screening = Screening(encoder)
    screening.encode(rows)
    try:
        screening.finish()
    except fp.FairpickError:
        return True
    return False


def main():
    options = arguments(__doc__, needs_data=True, seed=5)
    warnings.simplefilter("ignore", fp.FairpickNotice)
    refusals = defaultdict(list)
    for name in TABLES:
        rows = read_table(options.data_dir / "suite" / f"{name}.csv.gz").drop("y")
        rows = rows.sample(fraction=1, shuffle=True, seed=options.seed)
        for size in (300, min(3000, len(rows) // 2)):
            encoder = Pool.from_table(rows[:size], use=rows.columns, person=False).encoder
            for kind, new in files(rows[size : size + 4000]):
                refusals[kind].append(is_refused(encoder, new))
    lines = [[kind, len(each), f"{sum(each)} ({np.mean(each):.0%})"] for kind, each in sorted(refusals.items())]
    publish("screening", table(["New rows", "Files", "Refused"], lines))


if __name__ == "__main__":
    main()
