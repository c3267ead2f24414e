"""What rpcg validate measured, beside the model."""

from collections.abc import Iterator
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rpcg_plot.figures import (
    RATE_LABEL,
    SEGMENT_LABEL,
    legend_beside,
    literal,
    panels,
    plain_log_labels,
    plain_log_scale,
    rate_text,
)
from rpcg_plot.table import Row, column, describe, group, read, span

VERSION = 2
BAND = 5  # percent
MARKERS = "osD^vP"
SCHEDULERS = {
    "auto": "auto: a steady rate",
    "profiled": "profiled: with the measured profile",
    "jump": "jump: a rate that changes midway",
}


def percent_above(rows: list[Row], name: str, base: str) -> list[float]:
    return [100 * (a / b - 1) for a, b in zip(column(rows, name), column(rows, base), strict=True)]


def parameters(rows: list[Row]) -> str:
    lines = []
    for matrix, some in group(rows, "matrix").items():
        costs = {
            "checkpoint_cost": "C = {}",
            "recovery_cost": "R = {}",
            "verification_cost": "V = {}",
        }
        lines.append(f"{matrix}: {describe(some, iterations='{} iterations', **costs)}")
    counts = span(column(rows, "seeds"))
    return literal(". ".join([*lines, f"{counts} solves a point; bars are 95% intervals"]))


def series_title(rows: list[Row]) -> str:
    if rows[0]["mode"] == "replicate":
        return "replication"
    title = f"partial detection, {rows[0]['series'].replace('held_back', 'scaled held back')}"
    if len(group(rows, "matrix")) > 1:  # each has its own profile
        return literal(f"{title}\n{describe(rows, threshold='ε = {}')}".strip())
    profile = describe(rows, threshold="ε = {}", recall="θ = {}")
    if latencies := span(column(rows, "latency")):
        profile += f"; D = {latencies}"
    return literal(f"{title}\n{profile}".strip())


def sweep(matrix: str, rows: list[Row]) -> Figure:
    by_series = group(rows, "series")
    title = (
        f"Slowdown against the segment, on {literal(matrix)}\n"
        "Lines: model. Dots: solves, in counted costs. Crosses: in wall time"
    )
    figure, all_axes = panels(title, len(by_series), 2, parameters(rows))
    colours = {rate: f"C{index}" for index, rate in enumerate(group(rows, "error_rate"))}
    for axes, members in zip(all_axes, by_series.values(), strict=True):
        for rate, some in group(members, "error_rate").items():
            some.sort(key=lambda row: float(row["segment"]))
            segments, colour = column(some, "segment"), colours[rate]
            axes.plot([], [], c=colour, label=f"f = {rate_text(rate)}")
            for plans in group(some, "latency").values():  # a line joins plans of one D only
                axes.plot(
                    column(plans, "segment"), column(plans, "predicted"), "_-", c=colour, ms=12
                )
            axes.errorbar(
                segments, column(some, "measured"), column(some, "half_width"), fmt="o", c=colour
            )
            axes.plot(segments, column(some, "wall"), "x", c=colour)
        plain_log_scale(axes)
        axes.set_xscale("log")
        plain_log_labels(axes.xaxis, (1, 2, 5))
        axes.set(title=series_title(members), xlabel=SEGMENT_LABEL, ylabel="slowdown")
        axes.legend()
    return figure


def rates_of(row: Row) -> tuple[float, ...]:
    """One rate, or the two between which it jumps."""
    return tuple(dict.fromkeys((float(row["error_rate"]), float(row["later_error_rate"]))))


def columns_by_rate(axes: Axes, rows: list[Row], matrices: list[str], base: str) -> None:
    """The measured slowdown above `base`, in a ruled column for each rate.

    The matrices stand side by side in a column. On a numeric axis, that would misstate the rate.
    """
    cases = sorted({rates_of(row) for row in rows}, key=lambda rates: (len(rates), rates))
    for matrix, some in group(rows, "matrix").items():
        index = matrices.index(matrix)
        offset = 0.8 * ((index + 0.5) / len(matrices) - 0.5)
        widths = zip(column(some, "half_width"), column(some, base), strict=True)
        axes.errorbar(
            [cases.index(rates_of(row)) + offset for row in some],
            percent_above(some, "measured", base),
            [100 * width / value for width, value in widths],
            fmt=f"C{index % 10}{MARKERS[index % len(MARKERS)]}",
            elinewidth=0.6,
            label=literal(matrix),
        )
    axes.set_xticks(range(len(cases)), ["\nto ".join(map(rate_text, rates)) for rates in cases])
    axes.tick_params(axis="x", length=0)
    axes.grid(visible=False, axis="x")
    for edge in range(1, len(cases)):
        axes.axvline(edge - 0.5, color="0.5", linewidth=0.8)
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set(xlim=(-0.5, len(cases) - 0.5), xlabel=RATE_LABEL)


def agreement(rows: list[Row]) -> Figure:
    by_series, matrices = group(rows, "series"), list(group(rows, "matrix"))
    title = f"Slowdown of real solves above the model's, by fault rate (band: {BAND}%)"
    figure, all_axes = panels(title, len(by_series), 2, parameters(rows))
    for axes, members in zip(all_axes, by_series.values(), strict=True):
        axes.axhspan(-BAND, BAND, color="0.9")
        columns_by_rate(axes, members, matrices, "predicted")
        axes.set(title=series_title(members), ylabel="measured above predicted, %")
    legend_beside(all_axes[:2][-1], all_axes[0])
    return figure


def scheduler(rows: list[Row]) -> Figure:
    title = "Slowdown of the scheduler above the best fixed plan's, by fault rate"
    by_series, matrices = group(rows, "series"), list(group(rows, "matrix"))
    figure, all_axes = panels(title, len(by_series), parameters=parameters(rows))
    for axes, (series, members) in zip(all_axes, by_series.items(), strict=True):
        columns_by_rate(axes, members, matrices, "best_fixed")
        axes.set(title=SCHEDULERS[series], ylabel="measured above the best fixed plan, %")
    legend_beside(all_axes[-1], all_axes[0])
    return figure


def draw(path: Path) -> Iterator[tuple[str, Figure]]:
    rows = [{"latency": ""} | row for row in read(path, VERSION)]  # version 1 has no D
    if fixed := [row for row in rows if row["segment"] and row["series"] != "jump"]:
        yield "validation_agreement", agreement(fixed)
    for matrix, some in group(fixed, "matrix").items():
        yield f"validation_sweep_{matrix.replace('/', '_')}", sweep(matrix, some)
    if learnt := [row for row in rows if row["best_fixed"]]:
        yield "validation_scheduler", scheduler(learnt)
