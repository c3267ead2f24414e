"""Draws every result of rpcg that it finds in a folder, and prints the pictures' paths."""

import argparse
import csv
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from matplotlib.figure import Figure

from rpcg_plot import campaign, history, mlmc, paper, tune, validation
from rpcg_plot.figures import use_style

# A result's file name, and what draws it: each picture's name without an ending, and the picture.
# A drawer raises ValueError for a file that it cannot use.
KINDS: dict[str, Callable[[Path], Iterator[tuple[str, Figure]]]] = {
    "mlmc_deaths.csv": mlmc.draw_deaths,
    "mlmc_field.csv": mlmc.draw_field,
    "mlmc_saving.csv": mlmc.draw_saving,
    "paper.csv": paper.draw,
    "trials.csv": campaign.draw,
    "tune.csv": tune.draw,
    "validation.csv": validation.draw,
}


def complain(message: str) -> int:
    print(f"rpcg-plot: {message}", file=sys.stderr)
    return 2


def draw(result: Path, out: Path, ending: str) -> int:
    try:
        for name, figure in KINDS.get(result.name, history.draw)(result):
            out.mkdir(parents=True, exist_ok=True)
            figure.savefig(out / f"{name}.{ending}")
            sys.stdout.buffer.write(bytes(out / f"{name}.{ending}") + b"\n")
            sys.stdout.buffer.flush()
    except OSError as error:
        return complain(f"{error.filename or out}: {error.strerror}")
    except KeyError as error:
        return complain(f"{result}: {error} is missing")
    except (ValueError, csv.Error) as error:
        return complain(f"{result}: {error}")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="rpcg-plot",
        description=__doc__,
        epilog=f"It knows {', '.join(KINDS)}, and any .csv from -ksp_rpcg_trace.",
    )
    parser.add_argument("folder", type=Path, metavar="DIR", help="a command's -out folder")
    parser.add_argument("--out", type=Path, metavar="DIR", help="for the pictures (the same)")
    parser.add_argument("--format", choices=("png", "svg", "pdf"), default="png")
    arguments = parser.parse_args()

    folder: Path = arguments.folder
    if not folder.is_dir():
        return complain(f"{folder}: not a folder")
    results = [folder / name for name in KINDS if (folder / name).is_file()]
    results += [
        path
        for path in sorted(folder.glob("*.csv"))
        if path not in results and history.is_trace(path)
    ]
    if not results:
        return complain(f"{folder}: holds none of {', '.join(KINDS)}, and no solve's trace")
    use_style()
    return max(draw(result, arguments.out or folder, arguments.format) for result in results)
