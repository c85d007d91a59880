"""Example tables: two that come with fairpick, and those of the two papers."""

from fairpick.datasets.dataset import Dataset
from fairpick.datasets.examples import load_adult, load_german_credit
from fairpick.datasets.papers import load_compas, load_covid, load_insurance, load_life_expectancy

__all__ = [
    "Dataset",
    "load_adult",
    "load_compas",
    "load_covid",
    "load_german_credit",
    "load_insurance",
    "load_life_expectancy",
]
