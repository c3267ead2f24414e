"""What a fault campaign found, from its summary and its trials."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rpcg_plot.figures import literal, panels
from rpcg_plot.table import Row, group, read

Json = dict[str, Any]

VERSION = 1
COLOURS = ("#006BA4", "#FF800E", "#2E8B57", "#8E4585", "#5F9ED1", "#C85200")
MANTISSA_BITS = 52


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def style(index: int) -> dict[str, Any]:
    """The first is drawn thick and the rest thin, so that it shows where they agree."""
    return {"color": colour(index), "linewidth": 1.3 if index else 3}


def is_harmful(row: Row) -> bool:
    return row["outcome"] in ("harmful", "wrong")


def percent_by_bit(rows: list[Row], hits: list[Row]) -> tuple[list[int], list[float]]:
    cases = Counter(int(row["bit"]) for row in rows)
    counts = Counter(int(row["bit"]) for row in hits)
    bits = sorted(cases)
    return bits, [100 * counts[bit] / cases[bit] for bit in bits]


def bit_panel(axes: Axes, rows: list[Row], detectors: list[str]) -> None:
    harmful = [row for row in rows if is_harmful(row)]
    wrong = [row for row in rows if row["outcome"] == "wrong"]
    axes.bar(*percent_by_bit(rows, harmful), width=1, color="0.85", label="harmful")
    axes.bar(*percent_by_bit(rows, wrong), width=1, color="0.62", label="wrong answer")
    for index, name in enumerate(detectors):
        detected = [row for row in rows if row[f"{name}.latency"]]
        axes.plot(
            *percent_by_bit(rows, detected),
            marker=".",
            ms=2,
            label=f"seen by {name}",
            **style(index),
        )
    axes.axvline(MANTISSA_BITS - 0.5, color="0.4", linestyle=":")
    axes.set(
        xlim=(-1, 64), ylim=(0, 102), xlabel="bit (exponent from 52, sign 63)", ylabel="% of flips"
    )


def recall_by_bit(summary: Json, rows: list[Row]) -> Figure:
    groups = {"all targets": rows, **dict(sorted(group(rows, "target").items()))}
    figure, all_axes = panels(f"Flips by bit and target: {scope(summary)}", len(groups))
    for axes, (target, some) in zip(all_axes, groups.items(), strict=True):
        bit_panel(axes, some, list(summary["detectors"]))
        axes.set_title(literal(target))
    all_axes[0].legend()
    return figure


def scope(summary: Json) -> str:
    count = sum(1 for matrix in summary["matrices"].values() if matrix["trials"])
    return f"{summary['trials']:,} flips in {count} {'matrix' if count == 1 else 'matrices'}"


def sweep_panel(axes: Axes, summary: Json, kind: str) -> None:
    """Misses on a logarithmic scale, since good detectors differ only in the last percent."""
    for index, (name, detector) in enumerate(summary["detectors"].items()):
        cases, sweep = max(detector[kind], 1), detector["sweep"]
        alarms = [1000 * step["false_alarms"] / detector["verifications"] for step in sweep]
        misses = [100 * (detector[kind] - step[f"{kind}_detected"]) / cases for step in sweep]
        own = [step["factor"] for step in sweep].index(1)
        axes.plot(alarms, misses, drawstyle="steps-pre", label=name, **style(index))
        axes.plot(
            alarms[own], misses[own], "o", color=colour(index), ms=8 if index else 12, clip_on=False
        )
    axes.set_xscale("symlog", linthresh=1, linscale=0.5)
    axes.set_yscale("symlog", linthresh=0.1, linscale=0.5)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
    axes.set(xlim=(-0.15, 1100), ylim=(-0.015, 110), ylabel=f"{kind} flips missed, %")
    axes.set_xlabel("false alarms in 1,000 verifications")


def threshold_sweep(summary: Json) -> Figure:
    figure, all_axes = panels(
        f"Recall against false alarms as the thresholds move (large dot: as they are)\n"
        f"{scope(summary)}",
        2,
    )
    for axes, kind in zip(all_axes, ("harmful", "wrong"), strict=True):
        sweep_panel(axes, summary, kind)
    all_axes[0].legend()
    return figure


def overview(summary: Json, rows: list[Row]) -> Figure:
    figure, (bits, sweep) = panels(scope(summary), 2)
    bit_panel(bits, rows, list(summary["detectors"]))
    bits.set_title("What a flip does, and who sees it")
    bits.legend()
    sweep_panel(sweep, summary, "harmful")
    sweep.set_title("As thresholds move (large dot: default)")
    sweep.legend()
    return figure


def latency_panel(axes: Axes, detector: Json, shade: str) -> None:
    detected = remaining = detector["detected"]
    distances, survival = [0], [1.0]
    for latency, count in detector["latencies"]:
        remaining -= count
        distances.append(latency)
        survival.append(remaining / detected)
    floor, end = 0.5 / detected, max(distances[-1], 10)
    theta = detector["profile"]["recall"]
    law = [d / 10 for d in range(10 * min(end, 100) + 1)]
    axes.step(distances, [max(s, floor / 10) for s in survival], where="post", color=shade)
    axes.plot(law, [max((1 - theta) ** d, floor / 10) for d in law], "--", color="0.3")
    axes.axvline(detector["profile"]["latency"], color="0.3", linestyle=":")
    axes.set_xscale("symlog", linthresh=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlim=(0, 1.2 * end), yscale="log", ylim=(floor, 1.3))
    axes.legend(
        ["measured", f"geometric, θ = {theta:.3f}", f"D = {detector['profile']['latency']}"]
    )


def latency(summary: Json) -> Figure:
    detectors = summary["detectors"]
    figure, all_axes = panels(f"Latency of the detected flips: {scope(summary)}", len(detectors))
    for index, (name, detector) in enumerate(detectors.items()):
        axes = all_axes[index]
        if detector["detected"]:
            latency_panel(axes, detector, colour(index))
        axes.set_title(f"{name}: {detector['never_detected']['share']:.0%} never detected")
        axes.set(xlabel="iterations d", ylabel="share with a latency above d")
    return figure


def draw(path: Path) -> Iterator[tuple[str, Figure]]:
    rows = read(path, VERSION)
    summary_path = path.with_name("summary.json")
    summary = json.loads(summary_path.read_bytes()) if summary_path.exists() else {}
    if summary.get("version") != VERSION or summary.get("trials") != len(rows):
        raise ValueError("summary.json does not sum up these trials: let the campaign finish")
    yield "campaign_overview", overview(summary, rows)
    yield "campaign_bits", recall_by_bit(summary, rows)
    yield "campaign_thresholds", threshold_sweep(summary)
    yield "campaign_latency", latency(summary)
