"""Plots of rpcg's results: one module a kind of result, and one row in command.KINDS.

This package stands beside `rpcg`, and not in it, so that drawing needs neither PETSc nor MPI.
"""

import sys
from importlib.util import find_spec


def main() -> int:
    """Runs the command rpcg-plot, and returns its exit status."""
    if find_spec("matplotlib") is None:
        print(
            f"rpcg-plot: drawing needs matplotlib, which is not installed for {sys.executable}",
            file=sys.stderr,
        )
        return 2
    from rpcg_plot import command

    return command.main()
