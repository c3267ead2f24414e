"""What rpcg.h offers for a petsc4py KSP, beyond the options."""

from __future__ import annotations

import ctypes
import json
from typing import TYPE_CHECKING, Any

from rpcg._library import check, library, petsc

if TYPE_CHECKING:
    from petsc4py import PETSc

# The function behind the macro PetscFree(): the memory, and the caller's line, function and file.
Free = ctypes.PYFUNCTYPE(
    ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_char_p, ctypes.c_char_p
)


def handle(ksp: PETSc.KSP) -> ctypes.c_void_p:
    """The C object. An optimised PETSc would not check it, and crash on a wrong one."""
    from petsc4py import PETSc

    if not isinstance(ksp, PETSc.KSP):
        raise TypeError(f"expected a petsc4py KSP, not {type(ksp).__name__}")
    if not ksp:
        raise ValueError("the KSP has not been created, or has been destroyed")
    if ksp.getType() != "rpcg":
        raise ValueError(f"the KSP is of type {ksp.getType()}, not rpcg")
    return ctypes.c_void_p(ksp.handle)


def report(ksp: PETSc.KSP) -> dict[str, Any]:
    """The report on the KSP's last solve, with the keys that -ksp_rpcg_report writes.

    Collective. Call it while that solve's b and x are unchanged.
    """
    text = ctypes.c_char_p()
    check(library().KSPRpcgGetReport(handle(ksp), ctypes.byref(text)))
    result: dict[str, Any] = json.loads(ctypes.string_at(text))
    free = Free(ctypes.c_void_p.in_dll(petsc(), "PetscTrFree").value or 0)
    check(free(text, 0, b"report", b"rpcg"))
    return result


def totals(ksp: PETSc.KSP) -> dict[str, Any]:
    """The counts over all the KSP's solves, which the report has under "totals". Collective."""
    result: dict[str, Any] = report(ksp)["totals"]
    return result


def interrupt() -> None:
    """Asks the running solve with a restart file, or the next, to save its state and end."""
    library().RpcgInterrupt()
