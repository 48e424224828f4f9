"""Line charts, as SVG in data URLs. No script runs in a picture, whatever its text."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's colours, which the colour-blind tell apart, after Inkseek's own blue.
COLOURS = ("#3846b8", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#22232f", "#8a8577")
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "inkseek",
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#b3aa98",
    "axes.labelcolor": "#635f58",
    "axes.grid": True,
    "grid.color": "#eae4d8",
    "xtick.color": "#635f58",
    "ytick.color": "#635f58",
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Line:
    name: str
    x: Sequence[float]
    y: Sequence[float]
    colour: str


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    url: str


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def draw(lines: Sequence[Line], across: str, shares: bool = True, mark: int | None = None) -> str:
    """With `shares`, y runs from 0 to 1. `mark` is an x to point out."""
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure((5.4, 3.2), layout="constrained")
        axes = figure.add_subplot(xlabel=across)
        for line in lines:
            marker = "o" if len(line.x) < 4 else ""
            axes.plot(line.x, line.y, color=line.colour, label=line.name, marker=marker, lw=1.8)
        if mark:
            axes.axvline(mark, color="#635f58", linestyle=":", label="kept")
        if all(isinstance(line.x, range) for line in lines):
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.set_ylim(0, 1.02 if shares else None)
        figure.legend(loc="outside upper center", ncols=4)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", transparent=True, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
