"""The audit's figures in plain words."""

import math

from fairpick.audit.intervals import Interval

TITLES = {
    "rmse": "RMSE",
    "plain_rmse": "RMSE without the target",
    "accuracy_cost": "Accuracy given up for the target",
    "true_positive_rate": "True-positive rate",
    "false_positive_rate": "False-positive rate",
    "demographic_parity_gap": "Parity gap",
    "demographic_parity_ratio": "Parity ratio",
    "equal_opportunity_gap": "Equal-opportunity gap",
    "equalized_odds_gap": "Equalized-odds gap",
    "predictive_parity_gap": "Precision gap",
    "unfair_share": "Unfair share of pairs",
    "unfair_share_of_close": "Unfair share of close pairs",
}


def title(name: str) -> str:
    return TITLES.get(name) or name[0].upper() + (name[1:] if " " in name else name[1:].replace("_", " "))


def number(name: str, value: float, scale: float | None = None) -> str:
    """A figure as people read it. ``scale`` is the size of the figures that it stands beside."""
    if not math.isfinite(value):
        return "unknown"
    if name.startswith("unfair_share"):
        return f"{100 * value:.3g}%" if value >= 1e-6 else f"{100 * value:.7f}".rstrip("0").rstrip(".") + "%"
    decimals = 3
    if "rmse" in name or name.startswith("mean_"):
        size = scale or abs(value) or 1
        if not 1e-6 <= size < 1e12:
            return f"{value:.3g}".replace("-", "−")
        decimals = max(0, 2 - math.floor(math.log10(size)))
    return f"{value:z,.{decimals}f}".replace("-", "−")


def parts(name: str, figure: Interval) -> tuple[str, str]:
    """The value, and the interval; the second is empty if nothing is known."""
    if not figure.known or (figure.low, figure.high) == (0, 1):
        return "unknown", ""
    scale = max(abs(end) for end in (figure.value, figure.low, figure.high) if math.isfinite(end))
    value, low, high = (number(name, end, scale) for end in (figure.value, figure.low, figure.high))
    return value, f"{low} to {high}" if math.isfinite(figure.high) else f"{low} or more"


def shown(name: str, figure: Interval) -> str:
    value, interval = parts(name, figure)
    return f"{value} ({interval})" if interval else value


def table(lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
