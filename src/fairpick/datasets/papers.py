"""The tables of "Fair Active Learning" and "Active Approximately Metric-Fair Learning".

Their licences do not allow bundling, so each is read from `data_dir` or downloaded once into the user's cache.
"""

import polars as pl

from fairpick.datasets.dataset import Dataset
from fairpick.datasets.sources import DataDir, Source

_GITHUB = "https://raw.githubusercontent.com"
COMPAS = Source(
    ("RecidivismData_Normalized.csv",),
    f"{_GITHUB}/anahideh/FAL--Fair-Active-Learning/c57af265ca8057dee2629115ee545c0c07b6f64d"
    "/FAL/RecidivismData_Normalized.csv",
    "b3213123fc964a7f03dfd0eb8af58b26a66ef541dcc2cb86855b54b851b1f155",
)
INSURANCE = Source(
    ("insurance.csv",),
    f"{_GITHUB}/stedy/Machine-Learning-with-R-datasets/ff933238d9c30da179b7e3ad4b6ca938d67efc53/insurance.csv",
    "505c1cbc2e63d0363bac59501563df2530aadf4cdb9cfee226f4ef32f5468281",
)
LIFE_EXPECTANCY = Source(
    ("life_expectancy.csv", "Life Expectancy Data.csv"),
    f"{_GITHUB}/SmartPracticeschool/llSPS-INT-1541-Predicting-Life-Expectancy-using-Machine-Learning"
    "/6644146d0d48e5d39f752fd108b3d937c8c962cf/Life%20Expectancy%20Data.csv",
    "ea2092484ce03004538675b341df7b2e5017f277f01d0937166f44e14e5c788e",
)
COVID = Source(("covid_us_counties.csv",))

_COMPAS_FEATURES = [
    *["MarriageStatus", "age", "juv_fel_count", "juv_misd_count", "juv_other_count", "priors_count"],
    *["days_b_screening_arrest", "c_days_from_compas", "c_charge_degree"],
]
_LIFE_FEATURES = [
    *["Year", "Status", "Adult Mortality", "infant deaths", "Alcohol", "percentage expenditure", "Hepatitis B"],
    *["Measles", "BMI", "under-five deaths", "Polio", "Total expenditure", "Diphtheria", "HIV/AIDS", "GDP"],
    *["Population", "thinness 1-19 years", "thinness 5-9 years", "Income composition of resources", "Schooling"],
]
_COVID_FEATURES = [
    *["population_density_per_km2", "obesity_pct", "smoking_pct", "diabetes_pct", "age_65_plus_pct"],
    "fully_vaccinated_pct",
]


def load_compas(data_dir: DataDir = None) -> Dataset:
    """COMPAS as in "Fair Active Learning": 5,875 Black and White defendants, and the authors' nine features.

    Parameters
    ----------
    data_dir : path, optional
        A folder that holds ``RecidivismData_Normalized.csv``. Without it, the file is downloaded.

    Returns
    -------
    Dataset
        ``race`` is sensitive. The good outcome is 0: no new offence within two years.
    """
    frame = COMPAS.read(data_dir, [*_COMPAS_FEATURES, "race", "two_year_recid"])
    race = pl.col("race").replace_strict({2: "Black", 3: "White"}, default=None)
    return Dataset(
        name="COMPAS",
        frame=frame.with_columns(race).drop_nulls("race"),
        target="two_year_recid",
        sensitive=["race"],
        classes=[0, 1],
        good_outcome=0,
        credit='ProPublica, "Machine Bias" (2016), as prepared by Anahideh, Asudeh and Thirumuruganathan.',
    )


def load_insurance(data_dir: DataDir = None) -> Dataset:
    """Insurance: the medical costs, in dollars, of 1,338 simulated people.

    Parameters
    ----------
    data_dir : path, optional
        A folder that holds ``insurance.csv``. Without it, the file is downloaded.

    Returns
    -------
    Dataset
        For regression. ``sex`` is sensitive.
    """
    return Dataset(
        name="Insurance",
        frame=INSURANCE.read(data_dir, ["age", "sex", "bmi", "children", "smoker", "region", "charges"]),
        target="charges",
        sensitive=["sex"],
        credit="Brett Lantz, Machine Learning with R.",
    )


def load_life_expectancy(data_dir: DataDir = None) -> Dataset:
    """Life expectancy, in years, of countries from 2000 to 2015: the 2,928 rows in which it is known.

    Parameters
    ----------
    data_dir : path, optional
        A folder that holds ``life_expectancy.csv`` or ``Life Expectancy Data.csv``. Without it, the file is downloaded.

    Returns
    -------
    Dataset
        For regression, without ``Country``. ``Status`` is sensitive. Many features have missing values.
    """
    target = "Life expectancy"
    return Dataset(
        name="Life expectancy",
        frame=LIFE_EXPECTANCY.read(data_dir, [*_LIFE_FEATURES, target]).drop_nulls(target),
        target=target,
        sensitive=["Status"],
        credit="WHO and UN figures, compiled by Kumar Rajarshi.",
    )


def load_covid(data_dir: DataDir) -> Dataset:
    """COVID-19 deaths a head in US counties, with the six features that the metric-fair paper names.

    Parameters
    ----------
    data_dir : path
        A folder that holds ``covid_us_counties.csv``. The paper's own file is not public, so there is no download.

    Returns
    -------
    Dataset
        For regression, with no sensitive column.
    """
    target = "covid_death_rate"
    return Dataset(
        name="COVID",
        frame=COVID.read(data_dir, [*_COVID_FEATURES, target]).drop_nulls(target),
        target=target,
        sensitive=[],
        credit="USAFacts, CDC, US Census Bureau and County Health Rankings & Roadmaps.",
    )
