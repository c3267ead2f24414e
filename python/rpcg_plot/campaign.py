"""What a fault campaign found, from its summary and its trials."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, takewhile
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rpcg_plot.figures import legend_beside, literal, panels, rate_text
from rpcg_plot.table import Row, group, read

Json = dict[str, Any]

TRIALS_VERSION, SUMMARY_VERSION = 2, 1
COLOURS = ("#006BA4", "#FF800E", "#2E8B57", "#8E4585", "#5F9ED1", "#C1121F", "#595959")
MANTISSA_BITS, BITS = 52, 64
FLIPS_A_POINT = 15  # neighbouring bits are pooled until they have about this many
NAMED_MATRICES = 6  # more are only counted


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def style(index: int) -> dict[str, Any]:
    """The first is drawn thick and the rest thin, so that it shows where they agree."""
    return {"color": colour(index), "linewidth": 1.3 if index else 3}


def is_harmful(row: Row) -> bool:
    return row["outcome"] in ("harmful", "wrong")


def pool_width(rows: list[Row]) -> int:
    """1, 2 or 4 bits, so that no pool holds bits of both the mantissa and the exponent."""
    flips_a_bit = len(rows) / max(len({row["bit"] for row in rows}), 1)
    return next((width for width in (1, 2) if width * flips_a_bit >= FLIPS_A_POINT), 4)


def percent_by_bit(rows: list[Row], hits: list[Row], width: int) -> tuple[list[float], list[float]]:
    cases = Counter(int(row["bit"]) // width for row in rows)
    counts = Counter(int(row["bit"]) // width for row in hits)
    pools = sorted(cases)
    middles = [width * pool + (width - 1) / 2 for pool in pools]
    return middles, [100 * counts[pool] / cases[pool] for pool in pools]


def bit_panel(axes: Axes, rows: list[Row], detectors: list[str]) -> None:
    harmful = [row for row in rows if is_harmful(row)]
    wrong = [row for row in rows if row["outcome"] == "wrong"]
    width = pool_width(rows)
    for some, shade, label in (harmful, "0.85", "harmful"), (wrong, "0.62", "wrong"):
        axes.bar(*percent_by_bit(rows, some, width), width=width, color=shade, label=label)
    for index, name in enumerate(detectors):
        detected = [row for row in rows if row[f"{name}.latency"]]
        axes.plot(
            *percent_by_bit(rows, detected, width),
            marker=".",
            ms=2,
            label=f"seen by {literal(name)}",
            **style(index),
        )
    axes.axvline(MANTISSA_BITS - 0.5, color="0.4", linestyle=":")
    bits = "bit" if width == 1 else f"bits, in pools of {width}"
    axes.set(xlim=(-1, BITS), ylim=(0, 102), ylabel="% of flips")
    axes.set_xlabel(f"{bits} (exponent from 52, sign 63)")


def setting(name: str, detector: Json) -> str:
    """A detector's name with its threshold, which summaries of release 0.1.0 do not give."""
    if "threshold" not in detector:
        return literal(name)
    own = detector["threshold"]
    return f"{literal(name)} ({'tunes itself' if own is None else f'ε = {rate_text(own)}'})"


def parameters(summary: Json) -> str:
    settings = summary["settings"]
    options = list(takewhile(lambda word: word != "-dll_append", settings["options"]))  # the last
    names = [name for name, matrix in summary["matrices"].items() if matrix["trials"]]
    matrices = ", ".join(names) if len(names) <= NAMED_MATRICES else f"{len(names)} matrices"
    return literal(
        f"{summary['trials']:,} flips in {matrices}; M = {settings['segment']}; "
        f"seed {settings['seed']}; {' '.join(options) or 'default solver options'}"
    )


def by_bit(summary: Json, rows: list[Row]) -> Figure:
    groups = {"all targets": rows, **dict(sorted(group(rows, "target").items()))}
    title = "Flips that do harm, and flips that are seen, by bit and target"
    thresholds = ", ".join(setting(*item) for item in summary["detectors"].items())
    foot = f"{parameters(summary)}\n{thresholds}"
    figure, all_axes = panels(title, len(groups), parameters=foot)
    for axes, (target, some) in zip(all_axes, groups.items(), strict=True):
        bit_panel(axes, some, list(summary["detectors"]))
        axes.set_title(literal(target))
    legend_beside(all_axes[:3][-1], all_axes[0])
    return figure


def trade(detector: Json, step: Json, kind: str) -> tuple[float, float]:
    """A step of the sweep, as false alarms in 1,000 verifications and misses in percent."""
    return (
        1000 * step["false_alarms"] / max(detector["verifications"], 1),
        100 * (detector[kind] - step[f"{kind}_detected"]) / max(detector[kind], 1),
    )


def fixed_steps(detector: Json) -> list[Json]:
    """Without the step at which a detector tunes itself, which lies on no curve."""
    return [step for step in detector["sweep"] if step.get("threshold", 0) is not None]


def trade_curve(axes: Axes, detector: Json, kind: str, label: str, index: int) -> None:
    points = [trade(detector, step, kind) for step in fixed_steps(detector)]
    xs, ys = [x for x, _ in points], [y for _, y in points]
    axes.plot(xs, ys, ".-", label=label, **style(index))
    (own,) = (step for step in detector["sweep"] if step["factor"] == 1)
    size = 8 if index else 12
    axes.plot(*trade(detector, own, kind), "o", color=colour(index), ms=size, clip_on=False)


def trade_axes(axes: Axes, missed: str) -> None:
    """Misses on a logarithmic scale, since good detectors differ only in the last percent."""
    axes.set_xscale("symlog", linthresh=1, linscale=0.5)
    axes.set_yscale("symlog", linthresh=0.1, linscale=0.5)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
    axes.set(xlim=(-0.15, 1500), ylim=(-0.03, 250), ylabel=f"{missed} missed, %")
    axes.set_xlabel("false alarms in 1,000 verifications")


def threshold_text(step: Json) -> str:
    if "threshold" in step:
        return rate_text(f"{step['threshold']:.2g}")
    return "×" + rate_text(f"{step['factor']:.2g}")  # of the threshold in force


def label_thresholds(axes: Axes, detector: Json) -> None:
    """Beside the harmful flips' curve, wherever there is room. Equal results share a label."""
    room = (0.3, 0.06)  # of a label, as shares of the panel
    to_panel = axes.transScale + axes.transLimits
    taken: list[tuple[float, float]] = []
    for point, steps in groupby(fixed_steps(detector), lambda s: trade(detector, s, "harmful")):
        x, y = to_panel.transform(point)
        if any(abs(x - other[0]) < room[0] and abs(y - other[1]) < room[1] for other in taken):
            continue
        taken.append((x, y))
        texts = [threshold_text(step) for step in steps]
        leftward = x > 1 - room[0]
        axes.annotate(
            " to ".join(dict.fromkeys((texts[0], texts[-1]))),
            point,
            xytext=(-7 if leftward else 7, 4),
            textcoords="offset points",
            ha="right" if leftward else "left",
            size="x-small",
            bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1},
        )


def threshold_sweep(summary: Json) -> Figure:
    detectors = summary["detectors"]
    figure, all_axes = panels(
        "Misses against false alarms, as each detector's threshold moves\n"
        "Labels: thresholds. Large dot: the campaign's own",
        len(detectors),
        parameters=parameters(summary),
    )
    for axes, (name, detector) in zip(all_axes, detectors.items(), strict=True):
        for index, kind in enumerate(("harmful", "wrong")):
            if detector[kind]:
                trade_curve(axes, detector, kind, f"of {detector[kind]:,} {kind} flips", index)
        trade_axes(axes, "flips")
        axes.set_title(setting(name, detector))
        if detector["harmful"]:
            label_thresholds(axes, detector)
            axes.legend()
    return figure


def overview(summary: Json, rows: list[Row]) -> Figure:
    figure, (bits, sweep) = panels("A fault campaign", 2, parameters=parameters(summary))
    bit_panel(bits, rows, list(summary["detectors"]))
    bits.set_title("Flips that do harm, and flips that are seen")
    bits.legend(handles=bits.containers, loc="upper left")
    for index, (name, detector) in enumerate(summary["detectors"].items()):
        trade_curve(sweep, detector, "harmful", setting(name, detector), index)
    trade_axes(sweep, "harmful flips")
    sweep.set_title("Misses against false alarms")
    legend_beside(sweep, sweep, "Large dot: this threshold\nLine: other thresholds")
    figure.set_figwidth(1.25 * figure.get_figwidth())
    return figure


def latency_panel(axes: Axes, detector: Json, shade: str) -> None:
    detected = remaining = detector["detected"]
    distances, survival = [0], [1.0]
    for latency, count in detector["latencies"]:
        remaining -= count
        distances.append(latency)
        survival.append(remaining / detected)
    floor, end = 0.5 / detected, max(distances[-1], 10)
    prompt_share = detector["profile"]["recall"]
    law = [d / 10 for d in range(10 * min(end, 100) + 1)]
    axes.step(distances, [max(s, floor / 10) for s in survival], where="post", color=shade)
    axes.plot(law, [max((1 - prompt_share) ** d, floor / 10) for d in law], "--", color="0.3")
    axes.set_xscale("symlog", linthresh=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlim=(0, 1.2 * end), yscale="log", ylim=(floor, 1.3))
    axes.legend(["measured", f"geometric, from the prompt share {prompt_share:.3f}"])


def latency(summary: Json) -> Figure:
    detectors = summary["detectors"]
    title = "Detected flips that are still hidden after d iterations"
    figure, all_axes = panels(title, len(detectors), parameters=parameters(summary))
    for index, (name, detector) in enumerate(detectors.items()):
        axes = all_axes[index]
        if detector["detected"]:
            latency_panel(axes, detector, colour(index))
        axes.set_title(f"{setting(name, detector)}: {detector['detected']:,} detections")
        axes.set(xlabel="iterations d", ylabel="share with a latency above d")
    return figure


def draw(path: Path) -> Iterator[tuple[str, Figure]]:
    rows = read(path, TRIALS_VERSION)
    summary_path = path.with_name("summary.json")
    summary = json.loads(summary_path.read_bytes()) if summary_path.exists() else {}
    if summary.get("version") != SUMMARY_VERSION or summary.get("trials") != len(rows):
        raise ValueError("summary.json does not sum up these trials: let the campaign finish")
    yield "campaign_overview", overview(summary, rows)
    yield "campaign_bits", by_bit(summary, rows)
    yield "campaign_thresholds", threshold_sweep(summary)
    yield "campaign_latency", latency(summary)
