"""What rpcg validate measured, beside the model."""

from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure

from rpcg_plot.figures import RATE_LABEL, SEGMENT_LABEL, literal, panels, plain_log_scale
from rpcg_plot.table import Row, column, group, read

TITLES = {
    "scaled": "partial detection, scaled",
    "held_back": "partial detection, scaled held back",
    "chen": "partial detection, chen",
    "replicate": "replication",
}
SLOWDOWN_LABEL = "slowdown, in counted costs"
MARKERS = "osD^vP"


def percent_above(rows: list[Row], name: str, base: str) -> list[float]:
    return [100 * (a / b - 1) for a, b in zip(column(rows, name), column(rows, base), strict=True)]


def percent_width(rows: list[Row], base: str) -> list[float]:
    widths = column(rows, "half_width")
    return [100 * width / value for width, value in zip(widths, column(rows, base), strict=True)]


def sweep(matrix: str, rows: list[Row]) -> Figure:
    by_series = group(rows, "series")
    key = "lines: model; dots: solves, with 95% intervals; crosses: wall time"
    figure, all_axes = panels(f"{literal(matrix)}\n{key}", len(by_series), columns=2)
    colours = {rate: f"C{index}" for index, rate in enumerate(group(rows, "error_rate"))}
    for axes, (series, members) in zip(all_axes, by_series.items(), strict=True):
        for rate, some in group(members, "error_rate").items():
            some.sort(key=lambda row: float(row["segment"]))
            segments, colour = column(some, "segment"), colours[rate]
            label = f"f = {float(rate):g}"
            axes.plot(segments, column(some, "predicted"), "_-", c=colour, ms=12, label=label)
            axes.errorbar(
                segments, column(some, "measured"), column(some, "half_width"), fmt="o", c=colour
            )
            axes.plot(segments, column(some, "wall"), "x", c=colour)
        plain_log_scale(axes)
        axes.set(title=TITLES[series], xscale="log", xlabel=SEGMENT_LABEL, ylabel=SLOWDOWN_LABEL)
        axes.legend()
    return figure


def agreement(rows: list[Row]) -> Figure:
    by_series, matrices = group(rows, "series"), list(group(rows, "matrix"))
    figure, all_axes = panels("Real solves against the model (band: 5%)", len(by_series), columns=2)
    for axes, (series, members) in zip(all_axes, by_series.items(), strict=True):
        axes.axhspan(-5, 5, color="0.9")
        for matrix, some in group(members, "matrix").items():
            index = matrices.index(matrix)
            apart = 1.8 ** (index / len(matrices) - 0.4)
            axes.errorbar(
                [rate * apart for rate in column(some, "error_rate")],
                percent_above(some, "measured", "predicted"),
                percent_width(some, "predicted"),
                fmt=f"C{index % 10}{MARKERS[index % len(MARKERS)]}",
                elinewidth=0.6,
                label=literal(matrix),
            )
        axes.set(title=TITLES[series], xscale="log", xlabel=RATE_LABEL)
        axes.set_ylabel("measured above predicted, %")
    all_axes[0].legend()
    return figure


def scheduler(rows: list[Row]) -> Figure:
    figure, (axes,) = panels(
        "The scheduler, told nothing, against the best fixed plan of the sweep"
    )
    by_matrix = group(rows, "matrix")
    cases: dict[str, int] = {}
    for index, (matrix, some) in enumerate(by_matrix.items()):
        names = [
            " to ".join(dict.fromkeys((row["error_rate"], row["later_error_rate"]))) for row in some
        ]
        offset = 0.6 * ((index + 0.5) / len(by_matrix) - 0.5)
        axes.errorbar(
            [cases.setdefault(name, len(cases)) + offset for name in names],
            percent_above(some, "measured", "best_fixed"),
            percent_width(some, "best_fixed"),
            fmt=f"C{index % 10}{MARKERS[index % len(MARKERS)]}",
            label=literal(matrix),
        )
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set_xticks(range(len(cases)), list(cases))
    axes.set(xlabel=RATE_LABEL, ylabel="counted time above that plan's, %")
    axes.legend()
    return figure


def draw(path: Path) -> Iterator[tuple[str, Figure]]:
    rows = read(path, version=1)
    if fixed := [row for row in rows if row["series"] in TITLES]:
        yield "validation_agreement", agreement(fixed)
    for matrix, some in group(fixed, "matrix").items():
        yield f"validation_sweep_{matrix.replace('/', '_')}", sweep(matrix, some)
    if learnt := [row for row in rows if row["best_fixed"]]:
        yield "validation_scheduler", scheduler(learnt)
