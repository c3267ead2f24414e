"""The look that all pictures share."""

import textwrap

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

RATE_LABEL = "fault rate f, per iteration"
SEGMENT_LABEL = "segment M, in iterations"
# Of small and of large type, on average: how many letters of a line fit in an inch.
SMALL_LETTERS, LARGE_LETTERS = 15, 10.5


def use_style() -> None:
    matplotlib.style.use("tableau-colorblind10")
    matplotlib.rcParams["axes.grid"] = True
    matplotlib.rcParams["grid.alpha"] = 0.3
    matplotlib.rcParams["legend.fontsize"] = "small"
    matplotlib.rcParams["legend.title_fontsize"] = "small"
    matplotlib.rcParams["lines.markersize"] = 4
    matplotlib.rcParams["savefig.dpi"] = 110
    # Publishers refuse matplotlib's default, Type 3 fonts. 42 embeds them as TrueType.
    matplotlib.rcParams["pdf.fonttype"] = 42


def wrap(text: str, letters: float) -> str:
    lines = text.split("\n")
    return "\n".join(textwrap.fill(line, int(letters), break_on_hyphens=False) for line in lines)


def panels(
    title: str, count: int = 1, columns: int = 3, parameters: str = ""
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, in rows of up to `columns`, with `parameters` at its foot."""
    columns = min(columns, count)
    rows = -(-count // columns)
    width = max(7.5, 4.8 * columns)
    figure = Figure(figsize=(width, 3.9 * rows + 0.8), layout="constrained")
    figure.suptitle(wrap(title, LARGE_LETTERS * width))
    figure.supxlabel(wrap(parameters, SMALL_LETTERS * width), size="small", color="0.3")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def legend_beside(place: Axes, source: Axes, title: str | None = None) -> None:
    """Puts the legend of `source` to the right of `place`, where it hides no curve."""
    handles, labels = source.get_legend_handles_labels()
    place.legend(handles, labels, loc="center left", bbox_to_anchor=(1, 0.5), title=title)


def rate_text(rate: float | str) -> str:
    """A rate or a threshold as users type it, such as 1e-4, 2.5e-3 or 30."""
    if 0.1 <= float(rate) < 1000:
        return f"{float(rate):g}"
    digits, exponent = f"{float(rate):.5e}".split("e")
    return f"{float(digits):g}e{int(exponent)}"


def literal(text: str) -> str:
    """A user's text, such as a matrix's name, made safe from being read as a formula.

    Those bytes of a file's name that are not UTF-8 become U+FFFD, which a font can draw.
    """
    return text.encode(errors="surrogateescape").decode(errors="replace").replace("$", r"\$")


def plain_log_labels(axis: Axis, digits: tuple[float, ...]) -> None:
    """Labels a logarithmic axis with plain numbers: these digits times each power of ten."""
    axis.set_major_locator(LogLocator(subs=digits))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(NullFormatter())


def plain_log_scale(axes: Axes) -> None:
    """A logarithmic y axis labelled 1, 1.5, 2, 3, for values that span a decade or two."""
    axes.set_yscale("log")
    plain_log_labels(axes.yaxis, (1, 1.5, 2, 3, 5, 7))
