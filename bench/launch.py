"""How the benchmarks start the command on this machine."""

import os
from pathlib import Path

BUILD = Path(os.environ.get("RPCG_BUILD", "build")).resolve()


def command(ranks: int, ulfm: bool) -> list[str]:
    """The words up to and including `rpcg`."""
    words = [os.environ.get("RPCG_MPIEXEC", "mpiexec"), "--oversubscribe", "-n", str(ranks)]
    if ranks > len(os.sched_getaffinity(0)):  # else the waiting ranks hold up the working ones
        words += ["--bind-to", "none", "--mca", "mpi_yield_when_idle", "1"]
    if ulfm:
        words += ["--with-ft", "ulfm"]
    return [*words, str(BUILD / "bin" / "rpcg")]
