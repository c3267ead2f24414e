"""The residual history of a solve or a run, from the file that -ksp_rpcg_trace writes."""

import csv
import math
from collections.abc import Iterator
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rpcg_plot.figures import literal, panels
from rpcg_plot.table import Row, column, describe, select, span

COLUMNS = ["event", "iteration", "executed", "norm"]
MARKS = {
    "fault": ("X", "#C1121F"),
    "alarm": ("^", "#FF800E"),
    "false_alarm": ("v", "0.4"),
    "rollback": ("<", "#2E8B57"),
    "restart": ("s", "#8E4585"),
    "repair": ("P", "black"),
}
# A flipped exponent can throw the norm out by 300 orders; the picture shows this many.
ORDERS_BEYOND = 2


def is_trace(path: Path) -> bool:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as stream:
            return stream.readline(200).replace('"', "").startswith(",".join(COLUMNS))
    except OSError:
        return False


def norm_range(rows: list[Row]) -> tuple[float, float]:
    """Of the iterations that were kept: each one's last execution."""
    kept = {row["iteration"]: float(row["norm"]) for row in select(rows, event="iteration")}
    norms = [norm for norm in kept.values() if 0 < norm < math.inf] or [1.0]
    return min(norms) / 10, min(max(norms) * 10**ORDERS_BEYOND, 1e300)


def mark_events(axes: Axes, rows: list[Row], heights: list[float]) -> None:
    for event, (marker, colour) in MARKS.items():
        points = [
            (float(row["executed"]), height)
            for row, height in zip(rows, heights, strict=True)
            if row["event"] == event
        ]
        if points:
            label = f"{event.replace('_', ' ')} ({len(points)})"
            axes.plot(*zip(*points, strict=True), marker, color=colour, ms=6, label=label)


def lay_end_to_end(rows: list[Row]) -> None:
    """In the trace of a run each solve counts from 0. Lets it count on from the one before."""
    solve = ""
    last = start = {"iteration": 0.0, "executed": 0.0}
    for row in rows:
        if row["solve"] != solve:
            solve, start = row["solve"], last
        last = {name: start[name] + float(row[name]) for name in start}
        row.update({name: str(value) for name, value in last.items()})


def parameters(rows: list[Row]) -> str:
    """The plans that the trace names."""
    segments = span({int(row["segment"]) for row in rows if row.get("segment", "").isdigit()} - {0})
    solves = len({row["solve"] for row in rows}) if "solve" in rows[0] else 1
    parts = [f"{solves:,} solves" if solves > 1 else "", describe(rows, mode="mode {}")]
    return literal("; ".join(filter(None, [*parts, segments and f"M = {segments}"])))


def draw(path: Path) -> Iterator[tuple[str, Figure]]:
    with path.open(newline="", encoding="utf-8-sig") as stream:
        rows = list(csv.DictReader(stream, restval=""))
    if not select(rows, event="iteration"):
        raise ValueError("holds no iterations")
    if "solve" in rows[0]:
        lay_end_to_end(rows)
    low, high = norm_range(rows)
    norms = [high if math.isnan(x) else min(max(x, low), high) for x in column(rows, "norm")]

    figure, (residual, progress) = panels(
        f"The solve in {literal(path.name)}", 2, 1, parameters(rows)
    )
    figure.set_size_inches(10, 7)
    for axes, heights in ((residual, norms), (progress, column(rows, "iteration"))):
        axes.plot(column(rows, "executed"), heights, linewidth=1)
        mark_events(axes, rows, heights)
        axes.set_xlabel("iterations executed, replays included")
    for edge in (low, high):
        if edge in norms:
            residual.axhline(edge, color="0.4", linestyle=":")
            residual.text(
                0, edge, " cut off here", size="small", transform=residual.get_yaxis_transform()
            )
    residual.set(title="Residual against work", yscale="log", ylabel="residual norm")
    progress.set(title="Progress against work", ylabel="iterations kept")
    if progress.get_legend_handles_labels()[0]:
        progress.legend()
    yield f"{path.stem}_history", figure
