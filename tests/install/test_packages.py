"""rpcg as pip builds it, and what can be checked of the conda recipe without building it."""

import os
import re
import shutil
import sys
import tarfile

from install.programs import ProgramTest, run, snapshot
from support import ROOT, main, rpcg

PIP = [sys.executable, "-m", "pip", "--isolated", "--disable-pip-version-check", "--no-cache-dir"]
SOLVE = """
import importlib.metadata, numpy, rpcg
x, info = rpcg.cg(numpy.diag([1.0, 2.0, 4.0]), [4, 4, 4], rtol=1e-12)
print(rpcg.__file__, x.round(9), info, importlib.metadata.version("rpcg") == rpcg.__version__)
"""


class Pip(ProgramTest):
    def test_the_wheel_of_a_git_url_solves_and_draws_without_the_sources(self):
        repository = snapshot(self.folder / "repository")
        run(*PIP, "wheel", "--no-index", f"git+{repository.as_uri()}", cwd=self.folder)
        shutil.rmtree(repository)
        (wheel,) = self.folder.glob("rpcg-*-py3-none-linux_*.whl")
        site = self.folder / "site"
        run(*PIP, "install", "--no-index", "--target", site, wheel)
        options = {"cwd": self.folder, "env": {"PYTHONPATH": str(site)}}
        output = run(sys.executable, "-c", SOLVE, **options)
        self.assertIn(f"{site}/rpcg/__init__.py [4. 2. 1.] 0 True", output)
        self.assertIn("usage: rpcg-plot", run(site / "bin/rpcg-plot", "--help", **options))

    def test_the_source_archive_has_all_that_cmake_reads(self):
        build = f"import build_backend; print(build_backend.build_sdist({str(self.folder)!r}))"
        name = run(sys.executable, "-B", "-c", build, cwd=ROOT / "python").strip()
        with tarfile.open(self.folder / name) as archive:
            self.assertIn(name.replace(".tar.gz", "/PKG-INFO"), archive.getnames())
        run("tar", "xf", name, "--strip-components=1", cwd=self.folder)
        settings = ["-DRPCG_COMMAND=OFF", "-DRPCG_FORTRAN=OFF"]
        run(os.environ["RPCG_CMAKE"], "-B", "build", *settings, cwd=self.folder)

    def test_a_python_without_petsc4py_is_told_what_to_install(self):
        run(sys.executable, "-m", "venv", "--without-pip", self.folder / "bare")
        build = "import build_backend; build_backend.build_wheel('.')"
        python = self.folder / "bare/bin/python"
        output = run(python, "-B", "-c", build, cwd=ROOT / "python", status=1)
        self.assertRegex(output, "(?s)cannot import petsc4py.*conda install.*apt install")


class Conda(ProgramTest):
    def test_the_recipe_has_the_projects_version(self):
        (version,) = re.findall(r"^  version: (.*)", (ROOT / "conda/recipe.yaml").read_text(), re.M)
        self.assertRegex(rpcg("--version").stdout, rf"^rpcg {re.escape(version)}\b")


if __name__ == "__main__":
    main()
