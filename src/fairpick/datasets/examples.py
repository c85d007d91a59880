"""The tables that come with fairpick. `bundled/README.md` credits them and lists the changes."""

from importlib import resources

import polars as pl

from fairpick.datasets.dataset import Dataset

_FOLDER = resources.files("fairpick.datasets") / "bundled"


def load_adult(*, complete_rows: bool = True) -> Dataset:
    """Adult: whether a person in the 1994 US census earns more than $50,000 a year.

    Parameters
    ----------
    complete_rows : bool, default True
        Keep only the 45,222 rows with no missing value, as most papers do. Otherwise all 48,842.

    Returns
    -------
    Dataset
        Without the survey weight ``fnlwgt``. ``sex`` is sensitive; ``race`` is the other usual choice.
    """
    frame = pl.read_parquet((_FOLDER / "adult.parquet").read_bytes())
    return Dataset(
        name="Adult",
        frame=frame.drop_nulls() if complete_rows else frame,
        target="income",
        sensitive=["sex"],
        classes=["<=50K", ">50K"],
        good_outcome=">50K",
        credit="Becker and Kohavi (1996), Adult, UCI Machine Learning Repository, doi:10.24432/C5XW20. CC BY 4.0.",
    )


def load_german_credit() -> Dataset:
    """German credit: whether each of 1,000 loan applicants is a good risk.

    Returns
    -------
    Dataset
        ``sex`` is sensitive. It is derived from ``personal_status_sex``, which is therefore left out.
    """
    return Dataset(
        name="German credit",
        frame=pl.read_parquet((_FOLDER / "german_credit.parquet").read_bytes()),
        target="credit_risk",
        sensitive=["sex"],
        classes=["bad", "good"],
        good_outcome="good",
        credit="Hofmann (1994), Statlog (German Credit Data), UCI Machine Learning Repository. CC BY 4.0.",
    )
