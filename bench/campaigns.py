#!/usr/bin/env python3
"""Run the campaigns behind docs/detectors.md and docs/campaign.md, and print their figures.

recall DIR  every detector on the catalogue's matrices, with three preconditioners
ex5 DIR     how far the chaotic ex5 moves that recall; after `recall`, with the same DIR
cost        the time of a campaign over that of one solve

The matrices are found on RPCG_MATRIX_PATH. An interrupted run goes on from DIR.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import launch
from tables import print_table

Json = dict[str, Any]

CATALOGUE = Path(__file__).resolve().parent.parent / "matrices" / "catalogue.csv"
SEED = 101  # played no part in tuning the detectors
SLOW = ("nasa4704", "s3rmt3m3", "bcsstk18", "bcsstk25")
FEWER = dict.fromkeys(SLOW, 0) | {"bcsstk14": 20}
# The options, the trials of a matrix, and those of the matrices that take too long for so many.
PRECONDITIONERS = {
    "jacobi": ("", 900, dict.fromkeys(SLOW, 100)),
    "icc": ("-pc_type bjacobi -sub_pc_type icc", 200, FEWER),
    "gamg": ("-pc_type gamg", 200, FEWER),
}
EX5_SEEDS = range(SEED, SEED + 20)
AIM = 0.995  # of the harmful flips, for the default detector


def rpcg(options: str, *paths: str | Path) -> Json:
    """The report of one rank. Its progress goes to standard error."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.json")
        words = [*launch.command(1, ulfm=False), *options.split(), *paths, "-report", path]
        subprocess.run(words, stdout=subprocess.DEVNULL, check=True)
        report: Json = json.loads(path.read_text())
    return report


def study(preconditioner: str, folder: Path) -> Json:
    options, usual, exceptions = PRECONDITIONERS[preconditioner]
    with CATALOGUE.open(newline="") as stream:
        trials = {row["name"]: exceptions.get(row["name"], usual) for row in csv.DictReader(stream)}
    for count in sorted(set(trials.values())):
        names = " ".join(name for name in trials if trials[name] == count)
        command = f"campaign {names} {options} -trials {count} -seed {SEED}"
        summary = rpcg(command, "-out", folder / preconditioner)
    return summary


def harmful(group: Json) -> int:
    return int(group["detectors"]["scaled"]["harmful"])


def misses(group: Json) -> int:
    return harmful(group) - int(group["detectors"]["scaled"]["harmful_detected"])


def recall_cells(counts: Json) -> list[str]:
    every, harm, wrong = (counts["recall"][kind] for kind in ("all", "harmful", "wrong"))
    return [
        f"{every['share']:.1%}",
        f"{harm['share']:.2%} ({100 * harm['low']:.1f}–{100 * harm['high']:.1f})",
        f"{wrong['share']:.1%}",
        f"{counts['verification_cost']:.1f}",
    ]


def print_profiles(summary: Json) -> None:
    rows = []
    for name, counts in summary["detectors"].items():
        profile = counts["profile"]
        covered = sum(n for latency, n in counts["latencies"] if latency <= profile["latency"])
        latency = f"{profile['latency']} ({covered:,} of {counts['detected']:,})"
        shares = [f"{profile[key]:.2f}" for key in ("recall", "detected_share", "masked_share")]
        rows.append([name, shares[0], latency, *shares[1:]])
    print_table(["Detector", "θ", "D (covers)", "Share detected", "Share masked"], rows)


def recall(arguments: argparse.Namespace) -> None:
    summaries = {name: study(name, arguments.folder) for name in PRECONDITIONERS}
    recalls, alarms = [], []
    for name, summary in summaries.items():
        detectors = summary["detectors"]
        flips = "{trials:,} ({harmful:,}, {wrong:,})".format_map(detectors["scaled"])
        recalls += [[name, flips, key, *recall_cells(counts)] for key, counts in detectors.items()]
        false = [str(counts["false_alarms"]) for counts in detectors.values()]
        alarms.append([name, f"{detectors['scaled']['verifications']:,}", *false])
        for matrix, facts in summary["matrices"].items():
            if "skipped" in facts:
                print(f"{name}: {matrix} is left out: {facts['skipped']}")
            if misses(facts):
                print(f"{name}: scaled missed {misses(facts)} harmful flips in {matrix}")
    print()
    kinds = ["All flips", "Harmful (95% interval)", "Wrong", "Cost, in iterations"]
    print_table(["Preconditioner", "Flips (harmful, wrong)", "Detector", *kinds], recalls)
    print_table(["Preconditioner", "Verifications", *detectors], alarms)
    print_profiles(summaries["jacobi"])


def ex5(arguments: argparse.Namespace) -> None:
    """Each seed's trials take the place of ex5's own in the campaign with Jacobi."""
    whole = json.loads((arguments.folder / "jacobi" / "summary.json").read_text())
    own = whole["matrices"]["ex5"]
    command = f"campaign ex5 -trials {own['trials']}"
    with tempfile.TemporaryDirectory() as folder:
        last = rpcg(f"{command} -seed 2 -ksp_rpcg_inject_bits 0-0", "-out", Path(folder, "last"))
        runs = [rpcg(f"{command} -seed {s}", "-out", Path(folder, str(s))) for s in EX5_SEEDS]
    print(f"{harmful(last)} of {last['trials']} flips of the last bit are harmful")
    missed = [misses(run) for run in runs]
    print(f"{len(runs)} seeds gave {min(missed)} to {max(missed)} misses, median {median(missed)}")
    other_misses, other_harmful = misses(whole) - misses(own), harmful(whole) - harmful(own)
    pooled = [1 - (other_misses + misses(run)) / (other_harmful + harmful(run)) for run in runs]
    low = sum(share < AIM for share in pooled)
    print(f"pooled recall {min(pooled):.2%} to {max(pooled):.2%}, below {AIM:.1%} for {low} seeds")


def cost(_: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        begun = time.perf_counter()
        rpcg(f"campaign bcsstk14 -trials 1000 -seed {SEED}", "-out", folder)
        seconds = time.perf_counter() - begun
        rhs = Path(folder, "bcsstk14_b.mtx")
        solves = [rpcg("solve bcsstk14 -ksp_rpcg_mode none", "-rhs", rhs) for _ in range(9)]
    one = median(solve["solve_seconds"] for solve in solves)
    print(f"1,000 trials take {seconds:.1f} s from start to exit: {seconds / one:,.0f} times")
    print(f"the unprotected fault-free solve, whose median in nine runs is {1000 * one:.1f} ms")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True, metavar="MEASUREMENT")
    for measure in recall, ex5, cost:
        command = commands.add_parser(measure.__name__)
        command.set_defaults(measure=measure)
        if measure is not cost:
            command.add_argument("folder", type=Path, metavar="DIR")
    arguments = parser.parse_args()
    try:
        arguments.measure(arguments)
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"campaigns.py: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
