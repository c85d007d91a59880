"""Matplotlib figures in the reports' style, as inline SVG in which all text stays text."""

import io
import re
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib import rcsetup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

INK, MUTED, RULE = "#1c2430", "#5b6675", "#e1e5ea"
# Paul Tol's colours, which stay apart for colour-blind readers.
COLOURS = ("#0077bb", "#ee7733", "#009988", "#cc3311", "#aa4499", "#999933", "#33bbee", "#332288", "#ee3377", "#663333")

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


def inline_svg(draw: Callable[[Axes], Any], description: str, size: tuple[float, float] = (4.4, 3.0)) -> Markup:
    """One panel, ready for a template.

    Parameters
    ----------
    draw : callable
        Draws on the axes that it is given.
    description : str
        What a screen reader says in place of the picture.
    size : (width, height)
        In inches. The default fills half of a page's width or all of a phone's, and is legible in both.
    """
    text = io.StringIO()
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        figure = Figure(figsize=size, layout="constrained")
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
    return Markup('<svg viewBox="{}" role="img" aria-label="{}">').format(view_box, description) + Markup(body)
