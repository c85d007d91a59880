"""A made-up table with a column of every kind, and models of every kind trained on it."""

import datetime
import re
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import fairpick as fp

FEATURES = ["applicant", "income", "debt", "joined", "home", "insured", "branch", "sex"]
WORDS = [
    "paid",
    "late",
    "steady",
    "job",
    "loan",
    "early",
    "missed",
    "twice",
    "good",
    "poor",
    "bank",
    "card",
    "rent",
    "bill",
    "owes",
    "saves",
]


def applicants(rows=900, seed=0):
    rng = np.random.default_rng(seed)
    sex, home = rng.choice(["f", "m"], rows), rng.choice(["Owns", "Rents a Flat", "Élève d'État", ""], rows)
    wealth, debt, days = rng.normal(size=rows) + 0.6 * (sex == "m"), rng.random(rows), rng.integers(0, 3000, rows)
    insured, branch = rng.random(rows) < 0.4, rng.choice([0, 7, 10, 120], rows)
    notes = [" ".join(rng.choice(WORDS, 9)) for _ in range(rows)]
    score = 1.5 * wealth - 2 * debt + (home == "Owns") - days / 2000 + 0.5 * insured + 0.5 * (branch == 7) + 0.7
    score += rng.normal(scale=0.7, size=rows)
    return pl.DataFrame(
        {
            "applicant": [f"AP-{seed}{i:05}" for i in range(rows)],
            "income": pl.Series((30_000 * np.exp(wealth / 2)).round(2)).scatter(range(3, rows, 17), None),
            "debt": debt.round(3),
            "joined": pl.Series(np.datetime64("2015-01-01") + days).scatter(range(5, rows, 19), None),
            "home": pl.Series(home).replace("", None),
            "insured": insured,
            "branch": branch,
            "sex": sex,
            "note": notes,
            "repaid": np.where(score > 0, "yes", "no"),
            "crossed": np.where((wealth - 0.3) * (debt - 0.5) + rng.normal(scale=0.1, size=rows) > 0, "yes", "no"),
            "risk": np.select([score > 1, score > -1], ["low", "medium"], "high"),
            "limit": 5000 + 800 * score,
        }
    )


def fit(pool, labels, count=400, **options):
    learner = fp.ActiveLearner(pool, budget=count, strategy="random", **{"fairness": None} | options)
    rows = learner.ask(count)
    learner.tell(rows, np.asarray(labels)[rows])
    return learner.model()


@cache
def trained(kind):
    table = applicants()
    two = {"classes": ["no", "yes"], "good_outcome": "yes"}
    parity = two | {"fairness": fp.DemographicParity(max_gap=0.05)}
    label, options = {
        "plain": ("repaid", two),
        "reversed": ("repaid", {"classes": ["yes", "no"], "good_outcome": "no"}),
        "parity": ("repaid", parity),
        "group read": ("repaid", parity | {"sensitive_at_prediction": True}),
        "many": ("risk", {"classes": ["medium", "low", "high"], "good_outcome": "low"}),
        "number": ("limit", {"regression": True}),
        "pair": ("crossed", two),
        "words": ("repaid", two),
        "linear": ("repaid", parity | {"estimator": LogisticRegression(), "reasons": {"Means": ["income", "insured"]}}),
        "forest": ("repaid", two | {"estimator": RandomForestClassifier(15, random_state=0)}),
    }[kind]
    options = options if "estimator" in options else options | {"max_columns": "all"}
    roles = {"branch": "category"} | ({"note": "text"} if kind == "words" else {})
    return fit(
        table.select(*FEATURES, *["note"] * (kind == "words")), table[label], sensitive="sex", roles=roles, **options
    )


@cache
def with_specials():
    """The plain model, in which a debt of 0, of 999 or a blank one has points of its own."""
    fitted = trained("plain").fitted
    card = fitted.predictor.scorecard
    debt = next(term for term in card.terms if term.name == "debt")
    debt = replace(debt, values=np.vstack([debt.curve, [[-3], [-4], [-5]]]), specials=(0.0, np.nan, 999.0))
    card = type(card)(card.intercept, tuple(debt if term.name == "debt" else term for term in card.terms))
    return type(trained("plain"))(replace(fitted, predictor=replace(fitted.predictor, scorecard=card)))


def by_hand(card, row):
    """The score as the manual tells it."""

    def points(lines, cell):
        other = lines.get("(any other)", lines.get("(any other, or missing)"))
        if cell is None:
            return lines.get("(missing)", other)
        if other is not None:
            return lines.get(str(cell).lower() if isinstance(cell, bool) else str(cell), other)
        if isinstance(cell, datetime.date):
            place, cell = lambda text: np.datetime64(text, "ms").astype(float) / 86_400_000, str(cell)
        else:
            place = float
        knots, straight = {}, 0
        for text, value in reversed(lines.items()):
            if text.startswith("exactly "):
                if place(text.removeprefix("exactly ")) == place(cell):
                    return value + straight
            elif match := re.fullmatch("(?:plus, )?per (?:unit above|day after) (.*)", text):
                straight = value * (place(cell) - place(match[1]))
            elif text != "(missing)":
                knots[place(re.sub(" or .*", "", text))] = value
        return straight + (np.interp(place(cell), *zip(*sorted(knots.items()), strict=True)) if knots else 0)

    total = 0
    for (name,), part in card.group_by("column"):
        lines = {text: value for texts, value in part.select("value", "points").rows() for text in texts.split(" | ")}
        total += lines.pop("(every row)", 0)
        if name in ("(base)", "(bounds)", "(threshold)"):
            total += part["points"].item() * (name == "(base)")
        elif name.endswith(" (group)"):
            total += points(lines, row[name.removesuffix(" (group)")])
        elif " × " in name:
            factors = []
            for column in name.split(" × "):
                start = f"factor for {column}: "
                own = {text.removeprefix(start): value for text, value in lines.items() if text.startswith(start)}
                factors.append(points(own, row[column]))
            total += np.prod(factors)
        elif "(none of these words)" in lines:
            listed = [(re.fullmatch(r"(\w+) \(rarity (.*)\)", text), value) for text, value in lines.items()][:-1]
            weights = np.array([row[name].lower().split().count(m[1]) * float(m[2]) for m, _ in listed])
            total += weights @ [value for _, value in listed] / (np.linalg.norm(weights) or 1)
        else:
            total += points(lines, row[name])
    return total
