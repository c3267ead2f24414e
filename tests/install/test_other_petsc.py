"""The library refuses a process that holds another PETSc than its own."""

import os
import re

from install.programs import PLUGIN, ProgramTest, run
from support import BUILD, launch, main

# All that the library asks of a PETSc that it finds. This one has 64-bit indices.
MOCK = """
int PetscGetVersionNumber(long *major, long *minor, long *subminor, long *release) {
  *major = 3, *minor = MINOR, *subminor = 7, *release = 1;
  return 0;
}
"""
OWN = run(
    "pkg-config",
    "--modversion",
    "PETSc",
    env={"PKG_CONFIG_PATH": os.environ["RPCG_PETSC_PKGCONFIG"]},
).strip()


class OtherPetsc(ProgramTest):
    def refusal(self, minor):
        source, library = self.folder / "mock.c", self.folder / "libpetsc_mock.so"
        source.write_text(MOCK)
        run(os.environ["RPCG_MPICC"], "-shared", "-fPIC", f"-DMINOR={minor}", source, "-o", library)
        result = launch(BUILD / "bin/unmodified", *PLUGIN, env={"LD_PRELOAD": str(library)})
        self.assertNotEqual(result.returncode, 0)
        (message,) = re.findall(r"^rpcg .*", result.stderr, re.M)
        self.assertIn(str(library), message)
        self.assertIn("Build rpcg again", message)
        return message

    def test_another_version(self):
        self.assertIn(f"built for PETSc {OWN}, but runs in PETSc 3.17.7", self.refusal(17))

    def test_another_build_of_the_same_version(self):
        self.assertIn("two builds of PETSc", self.refusal(OWN.split(".")[1]))


if __name__ == "__main__":
    main()
