"""Panels that show estimates: learning curves, one measure against another, and intervals side by side."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fairpick.report.svg import COLOURS, INK, MUTED, inline_svg
from fairpick.simulation.results import Estimate

_MOST_BANDS = 4
_LONGEST_TICK = 24


@dataclass(frozen=True)
class Panel:
    title: str
    svg: Markup
    caption: str = ""


@dataclass(frozen=True)
class Curve:
    """An estimate at each ``x``. Among many curves, only those ``in_front`` show their intervals."""

    colour: str
    x: Sequence[float]
    y: Sequence[Estimate]
    dashed: bool = False
    in_front: bool = False


@dataclass(frozen=True)
class Point:
    colour: str
    x: Estimate
    y: Estimate
    hollow: bool = False
    marker: str = "o"


def colours(names: Sequence[str]) -> dict[str, str]:
    """A colour for each name, which is also what a template's legend takes."""
    return {name: COLOURS[i % len(COLOURS)] for i, name in enumerate(names)}


def curve_panel(
    title: str,
    curves: Sequence[Curve],
    *,
    levels: dict[str, float] | None = None,
    x_label: str = "Labels",
    caption: str = "",
    percent: str = "",
    **axes: Any,
) -> Panel:
    """Curves with their 95% intervals, and named ``levels`` for scale. ``axes`` go to ``Axes.set``.

    Here and in the other panels, ``percent`` names the axes that show shares as percentages: "x", "y" or "xy".
    """

    def draw(ax: Axes) -> None:
        for curve in curves:
            is_full = curve.in_front or len(curves) <= _MOST_BANDS
            style: dict[str, Any] = {"zorder": 3, "marker": "o" if len(curve.x) < 15 else ""}
            if not is_full:
                style = {"linewidth": 1.1, "alpha": 0.8, "marker": "o" if len(curve.x) == 1 else ""}
            means = [y.mean for y in curve.y]
            ax.plot(curve.x, means, "--" if curve.dashed else "-", color=curve.colour, markersize=3, **style)
            if is_full:
                lows, highs = [y.low for y in curve.y], [y.high for y in curve.y]
                ax.fill_between(curve.x, lows, highs, color=curve.colour, alpha=0.13, linewidth=0)
        if all(float(x).is_integer() for curve in curves for x in curve.x):
            ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        _draw_levels(ax, levels or {}, xlabel=x_label, **axes)
        _as_percent(ax, percent)

    return Panel(title, inline_svg(draw, f"{title}, against {x_label.lower()}"), caption)


def scatter_panel(
    title: str,
    points: Sequence[Point],
    x_label: str,
    y_label: str,
    *,
    limit: float | None = None,
    caption: str = "",
    percent: str = "",
) -> Panel:
    """Points with an interval each way. ``limit`` marks a target on the horizontal axis."""

    def draw(ax: Axes) -> None:
        for point in points:
            ax.plot([point.x.low, point.x.high], [point.y.mean] * 2, color=point.colour, linewidth=0.9, alpha=0.45)
            ax.plot([point.x.mean] * 2, [point.y.low, point.y.high], color=point.colour, linewidth=0.9, alpha=0.45)
            face = "white" if point.hollow else point.colour
            ax.plot(point.x.mean, point.y.mean, point.marker, color=point.colour, markerfacecolor=face, zorder=3)
        if limit is not None:
            ax.axvline(limit, color=INK, linewidth=0.9, linestyle=":")
            ax.text(limit, 1.01, "target", transform=ax.get_xaxis_transform(), ha="center", va="bottom", size=8)
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        ax.set(xlabel=x_label, ylabel=y_label)
        _as_percent(ax, percent)

    return Panel(title, inline_svg(draw, f"{y_label} against {x_label.lower()}"), caption)


def interval_panel(
    title: str,
    estimates: dict[str, Estimate],
    legend: dict[str, str],
    x_label: str,
    *,
    caption: str = "",
    percent: str = "",
) -> Panel:
    """A row for each named estimate, beside a line at zero."""

    def draw(ax: Axes) -> None:
        for place, (name, estimate) in enumerate(estimates.items()):
            ax.plot([estimate.low, estimate.high], [place] * 2, color=legend[name], linewidth=2, alpha=0.55)
            ax.plot(estimate.mean, place, "o", color=legend[name])
        ax.axvline(0, color=INK, linewidth=0.9)
        names = [name if len(name) <= _LONGEST_TICK else f"{name[: _LONGEST_TICK - 1]}…" for name in estimates]
        ax.set_yticks(range(len(names)), names)
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        ax.set(xlabel=x_label, ylim=(len(names) - 0.4, -0.6))
        _as_percent(ax, percent)

    return Panel(title, inline_svg(draw, f"{title}: {x_label}"), caption)


def _as_percent(ax: Axes, which: str) -> None:
    for name in which:
        axis = getattr(ax, f"{name}axis")
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(lambda value, _: f"{round(100 * value, 10):zg}%".replace("-", "−"))


def _draw_levels(ax: Axes, levels: dict[str, float], **axes: Any) -> None:
    """Dotted lines, named in the right margin, where the names are moved up until they do not touch."""
    shown = sorted((value, name) for name, value in levels.items() if math.isfinite(value))
    for value, _ in shown:
        ax.axhline(value, color=INK, linewidth=0.9, linestyle=":")
    ax.autoscale_view()
    ax.set(**axes)
    ax.get_ylim()  # settles the limits, which the names' places depend on
    height = -1.0
    for value, name in shown:
        height = max((ax.transScale + ax.transLimits).transform((1, value))[1], height + 0.07)
        ax.text(1.015, height, name, transform=ax.transAxes, va="center", size=8, color=MUTED)
