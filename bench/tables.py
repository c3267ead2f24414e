"""Results as they are saved, and as the docs show them."""

import json
from pathlib import Path
from typing import Any


def load_saved(paths: list[Path], key: str, kind: str, version: int) -> list[Any]:
    """Joins the lists that the files hold under `key`."""
    items = []
    for path in paths:
        match json.loads(path.read_text()):
            case {"version": found, **rest} if found == version and isinstance(rest.get(key), list):
                items += rest[key]
            case _:
                raise ValueError(f"{path} is not a saved {kind} of version {version}")
    return items


def print_table(header: list[str], rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in [header, ["-" * width for width in widths], *rows]:
        print("| " + " | ".join(map(str.ljust, row, widths)) + " |")
    print()
