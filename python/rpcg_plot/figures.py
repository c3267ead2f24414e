"""The look that all pictures share."""

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

RATE_LABEL = "fault rate f, per iteration"
SEGMENT_LABEL = "segment M, in iterations"


def use_style() -> None:
    matplotlib.style.use("tableau-colorblind10")
    matplotlib.rcParams["axes.grid"] = True
    matplotlib.rcParams["grid.alpha"] = 0.3
    matplotlib.rcParams["legend.fontsize"] = "small"
    matplotlib.rcParams["lines.markersize"] = 4
    matplotlib.rcParams["savefig.dpi"] = 110


def panels(title: str, count: int = 1, columns: int = 3) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, in rows of up to `columns`."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(max(7.5, 4.8 * columns), 3.9 * rows + 0.5), layout="constrained")
    figure.suptitle(title)
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def literal(text: str) -> str:
    """A user's text, such as a matrix's name, made safe from being read as a formula.

    Those bytes of a file's name that are not UTF-8 become U+FFFD, which a font can draw.
    """
    return text.encode(errors="surrogateescape").decode(errors="replace").replace("$", r"\$")


def plain_log_scale(axes: Axes) -> None:
    """A logarithmic y axis labelled 1, 1.5, 2, 3, for values that span a decade or two."""
    axes.set_yscale("log")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7)))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
