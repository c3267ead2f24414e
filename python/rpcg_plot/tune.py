"""What rpcg tune measured: how a detector's threshold trades coverage, latency and false alarms."""

from collections.abc import Iterator
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rpcg_plot.figures import literal, panels, plain_log_labels, rate_text
from rpcg_plot.table import Row, column, describe, read, select, span

VERSION = 1


def swept(rows: list[Row]) -> list[Row]:
    """The points that have a place on the axis of thresholds, in its order."""
    some = [row for row in select(rows, mode="partial") if float(row["threshold"]) > 0]
    return sorted(some, key=lambda row: float(row["threshold"]))


def curve(axes: Axes, rows: list[Row], name: str, style: str, label: str, scale: float = 1) -> None:
    """A column against the threshold. The detector's own threshold is a dotted level."""
    points = swept(rows)
    values = [scale * value for value in column(points, name)]
    (line,) = axes.plot(column(points, "threshold"), values, style, label=label)
    for value in column(select(rows, threshold="0"), name):
        axes.axhline(scale * value, color=line.get_color(), linestyle=":")


def slowdown(axes: Axes, rows: list[Row]) -> None:
    points = swept(rows)
    curve(axes, rows, "predicted", "C0_-", "model")
    curve(axes, rows, "measured", "C1o", "real solves")
    thresholds, measured = column(points, "threshold"), column(points, "measured")
    axes.errorbar(thresholds, measured, column(points, "half_width"), fmt="none", ecolor="C1")
    for value in column(select(rows, mode="replicate"), "measured"):
        axes.axhline(value, color="0.3", linestyle="--", label="replication, real solves")
    axes.set(title="Slowdown with the best plan", ylabel="slowdown, in counted costs")


def advice(best: Row) -> str:
    if best["mode"] == "replicate":
        return f"replication with M = {best['segment']}"
    own = float(best["threshold"]) == 0
    threshold = "its own threshold" if own else f"ε = {rate_text(best['threshold'])}"
    return f"{threshold}, M = {best['segment']}, D = {best['latency']}"


def parameters(rows: list[Row]) -> str:
    costs = describe(
        rows, checkpoint_cost="C = {}", recovery_cost="R = {}", verification_cost="V = {}"
    )
    solves = span(column(rows, "solves"))
    effort = describe(rows, trials="{} trials a threshold", seed="seed {}")
    parts = [
        f"{rows[0]['matrices']}: {costs}",
        f"{solves} solves a point; {effort}",
        "Bars are 95% intervals, and a grey band marks the best threshold",
    ]
    if select(rows, threshold="0"):
        parts.append("Dotted levels are those at the detector's own threshold")
    return literal(". ".join(parts))


def draw(path: Path) -> Iterator[tuple[str, Figure]]:
    rows = read(path, VERSION)
    if len(marked := select(rows, best="1")) != 1:
        raise ValueError("expected just one row whose 'best' is 1")
    best = marked[0]
    title = f"{best['detector']} at f = {rate_text(best['error_rate'])}. Best: {advice(best)}"
    figure, all_axes = panels(literal(title), 4, 2, parameters(rows))
    shares, latencies, alarms, slowdowns = all_axes

    curve(shares, rows, "detected_share", "o-", "detected, of all flips", 100)
    curve(shares, rows, "prompt_share", "s-", "with latency 1, of those detected", 100)
    shares.set(title="Coverage", ylabel="share, %", ylim=(0, 102))
    curve(latencies, rows, "longest_latency", "o-", "longest latency")
    curve(latencies, rows, "mean_latency", "s-", "mean latency")
    curve(latencies, rows, "segment", "^--", "chosen M")
    curve(latencies, rows, "latency", "v--", "chosen D")
    latencies.set(title="Latency, and the plan", ylabel="iterations", yscale="log")
    plain_log_labels(latencies.yaxis, (1, 3))
    curve(alarms, rows, "false_alarm_rate", "o-", "without faults", 1000)
    alarms.set(title="False alarms", ylabel="false alarms in 1,000 iterations")
    highest = max(alarms.get_ylim()[1], 1)
    alarms.set_ylim(-0.03 * highest, highest)
    slowdown(slowdowns, rows)

    thresholds = column(swept(rows), "threshold")
    for axes in all_axes:
        axes.set(xlabel="threshold ε", xscale="log")
        if thresholds:
            axes.set_xticks(thresholds, [rate_text(value) for value in thresholds], size="small")
            axes.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
        if best in swept(rows):
            axes.axvline(float(best["threshold"]), color="0.5", linewidth=6, alpha=0.3)
        axes.legend()
    yield "tune", figure
