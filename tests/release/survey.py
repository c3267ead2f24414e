"""Lists what a build shows to its users. pin.py stores the lists, and the tests make them anew."""

import csv
import json
import shutil
from pathlib import Path

from support import BUILD, launch, rpcg

RELEASES = sorted(path.parent for path in Path(__file__).resolve().parent.glob("*/runs.json"))
# Reports name the members of these objects after their data, so those names are not pinned.
NAMED_BY_DATA = ("bits", "detectors", "matrices", "targets")


def succeed(result):
    """The output of a program that has to exit with 0."""
    if result.returncode:
        words = " ".join(result.args)
        raise AssertionError(f"{words}: status {result.returncode}\n{result.stdout}{result.stderr}")
    return result.stdout


def symbols():
    listing = succeed(launch("nm", "-D", "--defined-only", BUILD / "lib" / "librpcg.so"))
    return sorted(line.split()[-1] for line in listing.splitlines())


def keys(value, path=""):
    """The path of every key in a JSON value, such as plans[].costs.recovery."""
    if isinstance(value, list):
        for item in value:
            yield from keys(item, path + "[]")
    elif isinstance(value, dict):
        for name, item in value.items():
            name = "*" if path.rpartition(".")[2] in NAMED_BY_DATA else name
            inner = f"{path}.{name}" if path else name
            yield inner
            yield from keys(item, inner)


def names_in(path):
    """The keys of a JSON file, or the columns of a CSV file in their order."""
    if path.suffix == ".json":
        return sorted(set(keys(json.loads(path.read_text()))))
    with path.open(newline="") as stream:
        return next(csv.reader(stream))


def read_rows(path):
    with path.open(newline="") as stream:
        return list(csv.DictReader(stream))


def enter(release, folder):
    """Fills a scratch folder with a release's stored files, which its command lines name."""
    shutil.copytree(release / "files", folder, dirs_exist_ok=True)


def run(line, folder):
    return rpcg(*line.split(), cwd=folder)


def plot(folder, out):
    """Draws a folder, and gives the names of the pictures."""
    succeed(launch(BUILD / "bin" / "rpcg-plot", folder, "--out", out, "--format", "svg"))
    return sorted(path.stem for path in out.iterdir())
