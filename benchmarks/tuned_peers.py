"""The models that a careful user would fit to a few hundred labels, each from the raw columns."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
from catboost import CatBoostClassifier
from interpret.glassbox import ExplainableBoostingClassifier
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, StandardScaler


def _logistic(seed):
    return LogisticRegressionCV(Cs=np.logspace(-3, 1, 9), cv=5, scoring="neg_log_loss", max_iter=1000)


def _lightgbm(seed):
    sampling = {"subsample": 0.8, "subsample_freq": 1, "colsample_bytree": 0.5, "random_state": seed}
    return LGBMClassifier(
        num_leaves=4, n_estimators=150, learning_rate=0.03, min_child_samples=10, verbose=-1, n_jobs=1, **sampling
    )


def _catboost(seed):
    quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
    return CatBoostClassifier(depth=4, iterations=300, learning_rate=0.02, border_count=32, random_seed=seed, **quiet)


def _ebm(seed):
    return ExplainableBoostingClassifier(interactions=0, outer_bags=8, n_jobs=1, random_state=seed)


PEERS = {"Logistic regression": _logistic, "LightGBM": _lightgbm, "CatBoost": _catboost, "EBM": _ebm}
DESCRIPTION = (
    "Logistic regression scales numbers by their rank in the pool, flags blanks, and picks its penalty by "
    "cross-validation. LightGBM has 150 trees of 4 leaves, CatBoost 300 of depth 4, and interpret's EBM 8 bags and no "
    "interactions."
)


def peer_scores(name, pool, rows, labels, test, seed):
    """A peer's scores for ``test``, from the ``labels`` of some ``rows`` of the ``pool``. Both are dicts of columns."""
    warnings.simplefilter("ignore")
    pool, test = pl.DataFrame(pool, strict=False), pl.DataFrame(test, strict=False)
    numbers = [column for column in pool.columns if pool[column].dtype.is_numeric()]
    categories = [column for column in pool.columns if column not in numbers]
    filled = (frame.with_columns(pl.col(categories).cast(pl.String).fill_null("(blank)")) for frame in (pool, test))
    pool, test = (pd.DataFrame({column.name: column.to_numpy() for column in frame}) for frame in filled)
    if name == "EBM":  # it bins raw columns itself
        return PEERS[name](seed).fit(pool.iloc[rows], labels).predict_proba(test)[:, 1]
    steps = [(OneHotEncoder(handle_unknown="ignore", min_frequency=0.01, sparse_output=False), categories)]
    if name == "Logistic regression":
        ranks = make_pipeline(QuantileTransformer(n_quantiles=200), StandardScaler(), SimpleImputer())
        steps += [(ranks, numbers), (make_pipeline(MissingIndicator(error_on_new=False)), numbers)]
    else:
        steps += [("passthrough", numbers)]
    encoder = make_column_transformer(*steps).fit(pool)  # the pool needs no labels, so peers may use it too
    model = PEERS[name](seed).fit(encoder.transform(pool.iloc[rows]), labels)
    return model.predict_proba(encoder.transform(test))[:, 1]
