"""Solves under bit flips from Python, and reads the solver's report.

python3 with_petsc4py.py -dll_append PREFIX/lib/librpcg.so
"""

import json
import sys
import tempfile
from pathlib import Path

import petsc4py

petsc4py.init(sys.argv)  # loads the library, so it comes before the next import
from petsc4py import PETSc  # noqa: E402

POINTS = 200

A = PETSc.Mat().createAIJ([POINTS, POINTS], nnz=3)
for row in range(*A.getOwnershipRange()):
    for column in range(max(row - 1, 0), min(row + 2, POINTS)):
        A[row, column] = 2 if column == row else -1
A.assemble()
x, b = A.createVecs()
A.getRowSum(b)  # so that the answer is all ones

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "report.json")
    options = PETSc.Options()
    options["ksp_rpcg_inject_rate"] = 0.05
    options["ksp_rpcg_report"] = str(path)

    ksp = PETSc.KSP().create()
    ksp.setType("rpcg")
    ksp.getPC().setType("jacobi")
    ksp.setOperators(A)
    ksp.setTolerances(rtol=1e-11)
    ksp.setFromOptions()
    ksp.solve(b, x)

    error = (x - 1).norm(PETSc.NormType.INFINITY)
    if ksp.comm.rank == 0:
        report = json.loads(path.read_text())
        print(f"faults = {report['faults_injected']}")
        print(f"rollbacks = {report['rollbacks']}")
        print(f"error = {error:.1e}")
