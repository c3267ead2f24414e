"""The evaluation of the paper behind the cost model, from what bench/paper computes."""

from collections.abc import Iterator
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.colors import TwoSlopeNorm
from matplotlib.figure import Figure

from rpcg_plot.figures import RATE_LABEL, SEGMENT_LABEL, panels, plain_log_scale
from rpcg_plot.table import Row, column, group, read, select

KEY = "lines: model; dots: simulation"
TIME_LABEL = "time / fault-free time"
CROSSING = 0.8  # the rule of thumb in docs/choosing.md: replicate above this f × D


def curve(axes: Axes, rows: list[Row], across: str, label: str) -> None:
    (line,) = axes.plot(column(rows, across), column(rows, "predicted"), label=label)
    axes.plot(column(rows, across), column(rows, "slowdown"), "o", color=line.get_color())


def rate_curves(axes: Axes, rows: list[Row], across: str) -> None:
    for rate, some in group(rows, "error_rate").items():
        curve(axes, some, across, f"f = {float(rate):g}")
    plain_log_scale(axes)
    axes.set_ylabel(TIME_LABEL)
    axes.legend()


def model_against_simulation(rows: list[Row]) -> Figure:
    figure, (time, error, plan) = panels(f"Partial detection at its best segment ({KEY})", 3)
    for latency, some in group(rows, "latency").items():
        rates, predicted = column(some, "error_rate"), column(some, "predicted")
        curve(time, some, "error_rate", f"D = {latency}")
        error.errorbar(
            rates,
            [100 * (s / p - 1) for s, p in zip(column(some, "slowdown"), predicted, strict=True)],
            [100 * h / p for h, p in zip(column(some, "half_width"), predicted, strict=True)],
            fmt="o",
        )
        (line,) = plan.plot(rates, column(some, "segment"), label=f"M, D = {latency}")
        plan.plot(
            rates, column(some, "checkpoints"), "--", c=line.get_color(), label=f"k, D = {latency}"
        )
    plain_log_scale(time)
    time.set(xscale="log", xlabel=RATE_LABEL, ylabel=TIME_LABEL)
    error.set(xscale="log", xlabel=RATE_LABEL, ylabel="simulation against model, % (95% interval)")
    plan.set(xscale="log", yscale="log", xlabel=RATE_LABEL, ylabel="best M, and checkpoints k")
    time.legend()
    plan.legend()
    return figure


def time_and_faults(rows: list[Row]) -> Figure:
    figure, (time, faults) = panels(f"Partial detection, D = {rows[0]['latency']} ({KEY})", 2)
    rate_curves(time, rows, "segment")
    for some in group(rows, "error_rate").values():
        faults.plot(column(some, "segment"), column(some, "faults"), "o")
    time.set(xscale="log", xlabel=SEGMENT_LABEL)
    faults.set(xscale="log", yscale="log", xlabel=SEGMENT_LABEL, ylabel="faults in a run")
    return figure


def effect_of_latency(rows: list[Row]) -> Figure:
    figure, (axes,) = panels(f"Partial detection at its best segment ({KEY})")
    rate_curves(axes, rows, "latency")
    axes.set(xscale="log", xlabel="latency bound D, in iterations")
    return figure


def replication(rows: list[Row]) -> Figure:
    figure, (time, best) = panels(f"Replication ({KEY})", 2)
    by_rate = group(rows, "error_rate")
    shown = list(by_rate.values())[::2]
    rate_curves(time, [row for some in shown for row in some], "segment")
    time.set(xscale="log", xlabel=SEGMENT_LABEL)
    for name, style in (("predicted", "C0-"), ("slowdown", "C0o")):
        segments = [
            min(zip(column(some, name), column(some, "segment"), strict=True))[1]
            for some in by_rate.values()
        ]
        best.plot([float(rate) for rate in by_rate], segments, style)
    plain_log_scale(best)
    best.set(xscale="log", xlabel=RATE_LABEL, ylabel="best M of those tried")
    return figure


def where_each_wins(rows: list[Row]) -> Figure:
    figure, (axes,) = panels("Where each mode wins, at its best segment (model)")
    partial, replicate = select(rows, mode="partial"), select(rows, mode="replicate")
    by_latency = group(partial, "latency")
    rates, latencies = column(replicate, "error_rate"), [float(key) for key in by_latency]
    ratios = [
        [r / p for r, p in zip(column(replicate, "predicted"), times, strict=True)]
        for times in (column(some, "predicted") for some in by_latency.values())
    ]
    levels = [step / 5 for step in range(12)]
    filled = axes.contourf(
        rates, latencies, ratios, levels, cmap="PuOr_r", norm=TwoSlopeNorm(1), extend="max"
    )
    axes.contour(rates, latencies, ratios, [1], colors="black")
    axes.autoscale(enable=False)
    rule = [CROSSING / latency for latency in latencies]
    axes.plot(rule, latencies, "--", color="0.3", label=f"f × D = {CROSSING}")
    axes.legend(loc="lower left")
    figure.colorbar(filled, label="time of replication / time of partial detection")
    for place, text in ((0.25, "partial detection"), (0.85, "replication")):
        axes.text(place, place, text, color="white", ha="center", transform=axes.transAxes)
    axes.set(xscale="log", yscale="log", xlabel=RATE_LABEL, ylabel="latency bound D")
    return figure


PICTURES = {
    "model": model_against_simulation,
    "segment": time_and_faults,
    "latency": effect_of_latency,
    "replication": replication,
    "map": where_each_wins,
}


def draw(path: Path) -> Iterator[tuple[str, Figure]]:
    for name, rows in group(read(path, version=1), "figure").items():
        yield f"paper_{name}", PICTURES[name](rows)
