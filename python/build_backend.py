"""What pip calls to build rpcg (PEP 517): CMake builds the library, and this packs it as a wheel.

It needs no package from an index, so `pip install` also works on a cluster that cannot reach one.
"""

import base64
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
(VERSION,) = re.findall(
    r"project\(rpcg VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text("utf-8")
)
STEM = f"{PROJECT['name']}-{VERSION}"
TAG = "py3-none-" + re.sub(r"\W", "_", sysconfig.get_platform())
# All that the wheel's CMake build reads.
SOURCES = "CMakeLists.txt LICENSE cmake docs fortran include pyproject.toml python src"
NEEDS = """
rpcg needs petsc4py, SLEPc, a C compiler, CMake, make or Ninja, pkg-config, Jansson and xxHash.
  With conda:  conda install petsc4py slepc c-compiler cmake ninja pkg-config jansson xxhash
  On Debian:   apt install python3-petsc4py libslepc-real-dev gcc cmake ninja-build pkgconf \\
                           libjansson-dev libxxhash-dev"""


def petsc_of_this_python() -> dict[str, str]:
    """PETSC_DIR and PETSC_ARCH, from petsc4py."""
    # pip hides the installed packages from a build by way of PYTHONPATH, which -E ignores. If it
    # hides nothing, petsc4py may be on that path.
    program = "import json, petsc4py; print(json.dumps(petsc4py.get_config()))"
    for flags in ([], ["-E"]):
        command = [sys.executable, *flags, "-c", program]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode == 0:
            config: dict[str, str] = json.loads(result.stdout)
            return config
    sys.exit(
        f"{sys.executable} cannot import petsc4py. If that is on PYTHONPATH, which pip hides from "
        f"a build, add --no-build-isolation.{NEEDS}"
    )


def build(folder: Path) -> None:
    """Builds the library, and so completes the packages in the folder's python/."""
    # The environment's programs come first even if it has not been activated.
    path = os.pathsep.join([str(Path(sys.prefix, "bin")), *os.get_exec_path()])
    environment = {**os.environ, **petsc_of_this_python(), "PATH": path}
    if shutil.which("ninja", path=path):
        environment.setdefault("CMAKE_GENERATOR", "Ninja")
    environment.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(len(os.sched_getaffinity(0))))
    settings = [
        "-DRPCG_COMMAND=OFF",
        "-DRPCG_FORTRAN=OFF",
        f"-DCMAKE_PREFIX_PATH={sys.prefix}",
        "-DCMAKE_BUILD_WITH_INSTALL_RPATH=ON",
        "-DCMAKE_INSTALL_RPATH=$ORIGIN/../../..",  # from site-packages/rpcg to the prefix's lib
        *shlex.split(os.environ.get("CMAKE_ARGS", "")),
    ]
    try:
        subprocess.run(["cmake", "-S", ROOT, "-B", folder, *settings], env=environment, check=True)
    except (FileNotFoundError, subprocess.CalledProcessError):
        sys.exit(f"CMake is missing, or could not set the build up.{NEEDS}")
    subprocess.run(["cmake", "--build", folder, "--target", "rpcg"], env=environment, check=True)


def metadata() -> str:
    lines = [
        "Metadata-Version: 2.4",
        f"Name: {PROJECT['name']}",
        f"Version: {VERSION}",
        f"Summary: {PROJECT['description']}",
        f"Requires-Python: {PROJECT['requires-python']}",
        f"License-Expression: {PROJECT['license']}",
        *(f"License-File: {name}" for name in PROJECT["license-files"]),
    ]
    for extra, packages in PROJECT["optional-dependencies"].items():
        lines.append(f"Provides-Extra: {extra}")
        lines += [f'Requires-Dist: {package}; extra == "{extra}"' for package in packages]
    return "\n".join(lines) + "\n"


def dist_info() -> dict[str, bytes]:
    scripts = "".join(f"{name} = {target}\n" for name, target in PROJECT["scripts"].items())
    texts = {
        "METADATA": metadata(),
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: rpcg\nRoot-Is-Purelib: false\nTag: {TAG}\n",
        "entry_points.txt": f"[console_scripts]\n{scripts}",
        **{f"licenses/{name}": (ROOT / name).read_text() for name in PROJECT["license-files"]},
    }
    return {f"{STEM}.dist-info/{name}": text.encode() for name, text in texts.items()}


def record_line(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
    return f"{name},sha256={digest},{len(data)}\n"


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: object = None
) -> str:
    for name, data in dist_info().items():
        path = Path(metadata_directory, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return f"{STEM}.dist-info"


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    with tempfile.TemporaryDirectory() as folder:
        build(Path(folder))
        packages = Path(folder, "python")
        files = {
            str(path.relative_to(packages)): path.read_bytes()
            for path in sorted(packages.glob("rpcg*/*"))
        }
    files |= dist_info()
    record = f"{STEM}.dist-info/RECORD"
    files[record] = "".join([*map(record_line, files, files.values()), f"{record},,\n"]).encode()

    name = f"{STEM}-{TAG}.whl"
    with zipfile.ZipFile(Path(wheel_directory, name), "w", zipfile.ZIP_DEFLATED) as wheel:
        for path, data in files.items():
            wheel.writestr(path, data)
    return name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    name = f"{STEM}.tar.gz"
    with (
        tarfile.open(Path(sdist_directory, name), "w:gz") as archive,
        tempfile.TemporaryDirectory() as folder,
    ):
        Path(folder, "PKG-INFO").write_text(metadata(), "utf-8")
        archive.add(folder, STEM)
        for source in SOURCES.split():
            archive.add(
                ROOT / source,
                f"{STEM}/{source}",
                filter=lambda member: None if "__pycache__" in member.name else member,
            )
    return name
