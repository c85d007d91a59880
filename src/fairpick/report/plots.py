"""The reports' plots, as inline SVG."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib import rcsetup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator
from scipy.optimize import isotonic_regression

from fairpick.simulation.results import Estimate

INK, MUTED, RULE, PAPER, GOOD_SIDE = "#1c2430", "#5b6675", "#e1e5ea", "#ffffff", "#e6f4ec"
_THEME = {INK: "ink", MUTED: "muted", RULE: "rule", PAPER: "paper", GOOD_SIDE: "good-wash"}  # the stylesheet's names
# After Paul Tol's colours, which stay apart for colour-blind readers. Each shows on a light page and a dark one.
COLOURS = ("#1f88d0", "#ee7733", "#009988", "#cc3311", "#aa4499", "#999933", "#33bbee", "#7766cc", "#ee3377", "#a07050")

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fairpick",
    "text.parse_math": False,  # a dollar sign in a class name is a dollar sign
    "font.size": 9,
    "text.color": INK,
    "axes.prop_cycle": rcsetup.cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": MUTED,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": RULE,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "lines.linewidth": 1.6,
    "legend.frameon": False,
}

_HALF_PAGE = (4.0, 2.8)  # inches, so that two stand side by side
_MOST_BANDS = 4  # a judgement: more bands hide each other
_LONGEST_TICK = 24  # characters; a judgement, so that names leave room for the plot


def inline_svg(draw: Callable[[Axes], Any], description: str) -> Markup:
    """One panel for a template: what ``draw`` draws on the axes, with a ``description`` for screen readers."""
    text = io.StringIO()
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        figure = Figure(figsize=_HALF_PAGE, layout="constrained")
        draw(ax := figure.add_subplot())
        for axis in (ax.xaxis, ax.yaxis):
            if isinstance(axis.get_major_formatter(), LogFormatter):  # its labels are math, which is switched off
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter(LogFormatter())
        figure.savefig(
            text, format="svg", transparent=True, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    view_box, body = re.split(r'<svg[^>]*viewBox="([^"]*)"[^>]*>', text.getvalue(), maxsplit=1)[1:]
    # Group ids would repeat from one figure to the next, and nothing refers to them.
    body = re.sub(r'<g id="[^"]*"', "<g", body)
    body = re.sub(r"<[^>]*>", _themed, body)
    return Markup('<svg viewBox="{}" role="img" aria-label="{}">').format(view_box, description) + Markup(body)


def _themed(tag: re.Match[str]) -> str:
    """A tag whose colours follow the page into dark mode."""
    return re.sub("|".join(_THEME), lambda colour: f"var(--{_THEME[colour[0]]})", tag[0])


@dataclass(frozen=True)
class Panel:
    title: str
    svg: Markup
    caption: str = ""


@dataclass(frozen=True)
class Curve:
    """An estimate at each ``x``. Among many or named curves, only those ``in_front`` show their intervals."""

    colour: str
    x: Sequence[float]
    y: Sequence[Estimate]
    dashed: bool = False
    in_front: bool = False
    name: str = ""


@dataclass(frozen=True)
class Point:
    colour: str
    x: Estimate
    y: Estimate
    hollow: bool = False


def colours(names: Sequence[str]) -> dict[str, str]:
    """A colour for each name, which is also what a template's legend takes."""
    return {name: COLOURS[i % len(COLOURS)] for i, name in enumerate(names)}


def curve_panel(
    title: str,
    curves: Sequence[Curve],
    *,
    levels: dict[str, float] | None = None,
    good_side: tuple[float, float] | None = None,
    x_label: str = "Labels",
    caption: str = "",
    percent: bool = False,
    **axes: Any,
) -> Panel:
    """Curves with their 95% intervals, and named ``levels`` for scale. ``axes`` go to ``Axes.set``.

    Later curves lie on top. ``good_side`` is the range that meets a target. ``percent`` shows shares as such.
    """

    def draw(ax: Axes) -> None:
        drawn = [1.01 * good_side[0], 0.99 * good_side[1]] if good_side else []  # so that some of that side shows
        for curve in curves:
            is_full = curve.in_front or (len(curves) <= _MOST_BANDS and not any(each.name for each in curves))
            style: dict[str, Any] = {"zorder": 3, "marker": "o" if len(curve.x) < 15 else ""}
            if not is_full:
                style = {"linewidth": 1.1, "alpha": 0.8, "marker": "o" if len(curve.x) == 1 else ""}
            means = [y.mean for y in curve.y]
            ax.plot(curve.x, means, "--" if curve.dashed else "-", color=curve.colour, markersize=3, **style)
            drawn += means
            if is_full:
                lows, highs = [y.low for y in curve.y], [y.high for y in curve.y]
                ax.fill_between(curve.x, lows, highs, color=curve.colour, alpha=0.13, linewidth=0)
                drawn += [lows[-1], highs[-1]]  # the wide early intervals would squeeze the curves together
        if all(float(x).is_integer() for curve in curves for x in curve.x):
            ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        shown = {name: value for name, value in (levels or {}).items() if math.isfinite(value)}
        for value in shown.values():
            ax.axhline(value, color=INK, linewidth=0.9, linestyle=":")
        ax.set(xlabel=x_label, **axes)
        if percent:
            ax.yaxis.set_major_formatter(lambda value, _: f"{round(100 * value, 10):zg}%".replace("-", "−"))
        _end_on_ticks(ax, "y", [*shown.values(), *drawn])
        if good_side is not None:
            ax.axhspan(*np.clip(good_side, *ax.get_ylim()), color=GOOD_SIDE, zorder=0)
        names = [(value, textwrap.fill(name, _LONGEST_TICK // 2), MUTED) for name, value in shown.items()]
        _name_in_margin(ax, names + [(c.y[-1].mean, c.name, c.colour) for c in curves if c.name])

    return Panel(title, inline_svg(draw, f"{title}, against {x_label.lower()}"), caption)


def scatter_panel(title: str, points: Sequence[Point], x_label: str, y_label: str, *, caption: str = "") -> Panel:
    """Points with an interval each way. Later points lie on top."""

    def draw(ax: Axes) -> None:
        for point in points:
            ax.plot([point.x.low, point.x.high], [point.y.mean] * 2, color=point.colour, linewidth=0.9, alpha=0.45)
            ax.plot([point.x.mean] * 2, [point.y.low, point.y.high], color=point.colour, linewidth=0.9, alpha=0.45)
            face = PAPER if point.hollow else point.colour
            ax.plot(point.x.mean, point.y.mean, "o", color=point.colour, mfc=face, ms=5, zorder=3, clip_on=False)
        ax.set(xlabel=x_label, ylabel=y_label)
        _end_on_ticks(ax, "x", [end for p in points for end in (p.x.mean, p.x.low, p.x.high)])
        _end_on_ticks(ax, "y", [end for p in points for end in (p.y.mean, p.y.low, p.y.high)])

    return Panel(title, inline_svg(draw, f"{y_label} against {x_label.lower()}"), caption)


def shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_TICK else f"{name[: _LONGEST_TICK - 1]}…"


def _end_on_ticks(ax: Axes, which: str, values: list[float]) -> None:
    """Let a linear axis run from a tick to a tick, with no margin: a share's must not start below zero."""
    axis, known = getattr(ax, f"{which}axis"), [value for value in values if math.isfinite(value)]
    if set(known) == {0}:  # Matplotlib would centre the axis on zero
        known.append(1)
    if axis.get_scale() != "linear" or len(set(known)) < 2:
        return
    ticks = np.array(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(min(known), max(known)))
    slack = 1e-9 * (ticks[1] - ticks[0])
    low, high = ticks[ticks <= min(known) + slack].max(), ticks[ticks >= max(known) - slack].min()
    ax.set(**{f"{which}ticks": ticks, f"{which}lim": (low, high)})


def _name_in_margin(ax: Axes, names: list[tuple[float, str, str]]) -> None:
    """Each (value, name, colour) in the right margin, moved apart until the names do not touch."""
    ax.get_ylim()  # settles the limits, which the names' places depend on
    names = sorted(each for each in names if math.isfinite(each[0]))
    places = np.array([(ax.transScale + ax.transLimits).transform((1, value))[1] for value, _, _ in names])
    heights = np.array([0.07 * (name.count("\n") + 1) for _, name, _ in names])
    stacked = heights.cumsum() - heights / 2
    # The nearest places that keep their order and their distance are an isotonic regression.
    places = isotonic_regression(places - stacked).x + stacked if names else places
    for place, (_, name, colour) in zip(places, names, strict=True):
        weight = "normal" if colour == MUTED else "bold"
        ax.text(1.02, place, name, transform=ax.transAxes, va="center", color=colour, weight=weight)
