"""Runs programs for the tests of the installation and of the plug-in."""

import os
import re
import shlex
import shutil
from pathlib import Path

from support import BUILD, ROOT, CommandTest, launch

PLUGIN = ["-dll_append", BUILD / "lib/librpcg.so"]


def run(*command, status=0, **options):
    """Returns what the command wrote to either stream, and fails on another exit status."""
    result = launch(*command, timeout=500, **options)
    output = result.stdout + result.stderr
    if result.returncode != status:
        raise AssertionError(f"{' '.join(result.args)} gave {result.returncode}:\n{output}")
    return output


def compile_with(package, source, program, prefix=None, compiler=None):
    """Builds a program from what pkg-config says of a package, PETSc or one under the prefix."""
    folders = [f"{prefix}/lib/pkgconfig"] if prefix else []
    search = {"PKG_CONFIG_PATH": ":".join([*folders, os.environ["RPCG_PETSC_PKGCONFIG"]])}
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", package, env=search))
    rpath = [f"-Wl,-rpath,{prefix}/lib"] if prefix else []
    run(*(compiler or [os.environ["RPCG_MPICC"]]), source, *flags, *rpath, "-lm", "-o", program)


def snapshot(repository):
    """Makes a git repository of the working tree, which may hold changes or be no clone at all."""

    def generated(folder, names):
        caches = [name for name in names if Path(folder, name, "CMakeCache.txt").exists()]
        return ["build", ".git", ".mypy_cache", *caches]

    shutil.copytree(ROOT, repository, symlinks=True, ignore=generated)
    identity = "-c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false"
    for step in ("init --initial-branch main", "add .", "commit --message snapshot"):
        run("git", *identity.split(), *step.split(), cwd=repository)
    return repository


def printed(output):
    """The `name = number` lines that the examples print."""
    return {name: float(value) for name, value in re.findall(r"^(\w+) = (\S+)$", output, re.M)}


class ProgramTest(CommandTest):
    def assert_right_despite_faults(self, output):
        # The examples solve to 1e-11, at a condition number of 1.6e4.
        values = printed(output)
        self.assertGreater(values["faults"], 0)
        self.assertGreater(values["rollbacks"], 0)
        self.assertLess(values["error"], 1e-6)
