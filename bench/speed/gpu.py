#!/usr/bin/env python3
"""Race rpcg against KSPCG on a GPU, on problems without constant coefficients.

The scenarios are those of simulation.py. Other options go to PETSc.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean

sys.path.append(str(Path(__file__).resolve().parents[1] / "common"))
from launch import BUILD, positive
from race import run_program
from race_tables import Heat, typical
from simulation_tables import against, cut, is_right, ratio
from tables import print_table

# Each with its time step, as in simulation.py. They have from 260,000 to 16 million rows.
PROBLEMS = {
    "diffusion3d:64": 260,
    "diffusion3d:128": 260,
    "diffusion3d:252": 260,
    "mesh3d:128": 4,
    "elasticity3d:64": 11,
}
SCENARIOS = {"steps": "Time steps", "later": "Later solves", "first": "First solve"}
# For those scenarios, and for the worst of the first two.
TARGETS = {
    "jacobi": (0.60, 0.50, 1.0, 0.85),
    "gamg": (0.60, 0.50, 1.15, 0.85),
    "bjacobi": (1.15, 1.10, 1.15, 1.3),
}


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--build", type=Path, default=BUILD, help="CMake's folder")
    add("--pcs", nargs="+", choices=TARGETS, default=list(TARGETS))
    add("--problems", nargs="+", default=list(PROBLEMS))
    add("--mat-type", default="aijcusparse")
    add(
        "--rivals", nargs="*", choices=["sellcuda", "pipecg"], default=["sellcuda"], help="Jacobi's"
    )
    add("--ranks", type=positive, default=1)
    add("--rounds", type=positive, default=3, help="turns of each solver, at least (3)")
    add("--seconds", type=float, default=1, help="time spent on each figure, at least (1)")
    add("--mpiexec", default="mpiexec", help="the launcher, with its options")
    return parser.parse_known_args()


def run_heat(arguments: argparse.Namespace, pc: str, problem: str, further: list[str]) -> Heat:
    options = ["-mat_type", arguments.mat_type, "-pc_type", pc, "-scenarios", ",".join(SCENARIOS)]
    options += ["-step", str(PROBLEMS.get(problem, 10)), *further]
    solvers = ["cg", "rpcg", *(arguments.rivals if pc == "jacobi" else [])]
    heat = run_program(arguments, problem, arguments.ranks, solvers, options)
    if not (is_right(heat, "cg") and is_right(heat, "rpcg")):
        raise ValueError(f"{problem} with {pc} missed the tolerance")
    return heat


def summary(pc: str, heats: list[Heat]) -> list[str]:
    ratios = [[ratio(cut(heat, scenario)) for heat in heats] for scenario in SCENARIOS]
    figures = [*map(geometric_mean, ratios), max(ratios[0] + ratios[1])]
    return [pc, *map(against, figures, TARGETS[pc])]


def details(pc: str, heat: Heat, rivals: list[str]) -> list[str]:
    later = cut(heat, "later")
    others = [f"{name} {typical(later, name) / typical(later, 'cg'):.2f}" for name in rivals]
    ratios = [f"{ratio(cut(heat, scenario)):.2f}" for scenario in SCENARIOS]
    return [f"`{heat['problem']}`", pc, *ratios, ", ".join(others)]


def main() -> int:
    arguments, further = parse_arguments()
    try:
        heats = {
            pc: [run_heat(arguments, pc, problem, further) for problem in arguments.problems]
            for pc in arguments.pcs
        }
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        print(f"gpu.py: {error}", file=sys.stderr)
        return 2
    print(f"rpcg's time over KSPCG's with {arguments.mat_type}, as geometric means\n")
    headings = list(SCENARIOS.values())
    print_table(["Preconditioner", *headings, "Worst"], [summary(*row) for row in heats.items()])
    rows = [
        details(pc, heat, arguments.rivals if pc == "jacobi" else [])
        for pc in heats
        for heat in heats[pc]
    ]
    print_table(["Problem", "Preconditioner", *headings, "Rivals' later solves"], rows)
    return 0


if __name__ == "__main__":
    sys.exit(main())
