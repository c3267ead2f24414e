"""The CSV files that rpcg writes: a header, and a format version in every row."""

import csv
import math
from collections.abc import Iterable
from pathlib import Path

Row = dict[str, str]


def read(path: Path, version: int) -> list[Row]:
    with path.open(newline="", encoding="utf-8-sig") as stream:
        reader = csv.DictReader(stream)
        rows = []
        for row in reader:
            if "version" not in row:
                raise ValueError("expected columns separated by commas, one of them 'version'")
            if None in row or None in row.values():
                raise ValueError(f"line {reader.line_num} does not have the header's columns")
            if row["version"] != str(version):
                raise ValueError(f"version {row['version']}, and only {version} is known")
            rows.append(row)
    if not rows:
        raise ValueError("holds no results")
    return rows


def column(rows: Iterable[Row], name: str) -> list[float]:
    """An empty cell reads as NaN, which is not drawn."""
    return [float(row[name]) if row[name] else math.nan for row in rows]


def select(rows: Iterable[Row], **cells: str) -> list[Row]:
    return [row for row in rows if all(row[name] == value for name, value in cells.items())]


def group(rows: Iterable[Row], name: str) -> dict[str, list[Row]]:
    """By a column's values, in the order of their first appearance."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row[name], []).append(row)
    return groups
