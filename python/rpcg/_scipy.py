"""scipy.sparse.linalg.cg's interface. Importing it starts neither PETSc nor MPI."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import numpy.typing as npt
from scipy.sparse.linalg import LinearOperator

from rpcg._arguments import (
    Callback,
    Guess,
    Operator,
    Vector,
    as_columns,
    as_goal,
    as_guesses,
    as_system,
    precision_of,
)
from rpcg._start import start_petsc

if TYPE_CHECKING:
    from petsc4py import PETSc


class Solver:
    """Solves A x = b for many b, and converts A and sets up M only once.

    A is symmetric positive definite: a sparse matrix, an array or a LinearOperator. A matrix is
    copied, so later changes to it are not seen. M is one of the same that approximates A's inverse,
    or the name of a PETSc preconditioner, such as "jacobi", "icc" or "gamg". `options` are PETSc's,
    such as {"ksp_rpcg_inject_rate": 0.01}.

    `ksp` is the petsc4py solver, for rpcg.report() and rpcg.totals().
    """

    _borrows = False

    def __init__(
        self,
        A: Operator,
        M: Operator | str | None = None,
        *,
        options: Mapping[str, object] | None = None,
    ) -> None:
        A, M = as_system(A, M)
        start_petsc()
        from rpcg._system import System

        self._rows: int = A.shape[0]
        self._dtype = np.dtype(A.dtype)
        self._system = System(
            A, M, options or {}, self._borrows and not isinstance(M, LinearOperator)
        )
        self._turn = threading.RLock()
        self._solving = False
        self.ksp: PETSc.KSP = self._system.ksp

    def solve(
        self,
        b: npt.ArrayLike,
        x0: Guess = None,
        *,
        rtol: float = 1e-5,
        atol: float = 0.0,
        maxiter: int | None = None,
        callback: Callback | None = None,
    ) -> tuple[Vector, int]:
        """Returns x and info; see rpcg.cg().

        A b of shape (n, k) is solved column by column, from one guess or from k. Unless k is 1, x
        then has that shape too. info is that of the first column that failed, or 0.
        """
        b = as_columns("b", b, self._rows)
        guesses = as_guesses(x0, b)
        goal = as_goal(rtol, atol, maxiter, self._rows)
        precision = precision_of(self._dtype, b.dtype)
        with self._turn:
            if self._solving:
                raise RuntimeError("a Solver cannot be used by its own operators or callback")
            try:
                self._solving = True
                results = [
                    self._system.solve(b[:, k], guess, precision, goal, callback)
                    for k, guess in enumerate(guesses)
                ]
            finally:
                self._solving = False
        if len(results) == 1:
            return results[0]
        x = np.empty(b.shape, precision, order="F")
        for k, (column, _) in enumerate(results):
            x[:, k] = column
        return x, next((info for _, info in results if info), 0)


class _Borrower(Solver):
    """For one solve, during which neither the caller's code nor an option can change A."""

    _borrows = True


def cg(
    A: Operator,
    b: npt.ArrayLike,
    x0: Guess = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Operator | str | None = None,
    callback: Callback | None = None,
    options: Mapping[str, object] | None = None,
    tol: float | None = None,
) -> tuple[Vector, int]:
    """Solves A x = b under protection from bit flips, in place of scipy.sparse.linalg.cg.

    Solver describes A, M and `options`. b and x0 have the shape (n,) or (n, 1), and x0="Mb" starts
    from M @ b. maxiter is 10 n unless given. callback(xk) is called after each iteration. `tol` is
    the name that rtol has in SciPy before 1.12.

    Returns x and info. x has the shape (n,), and is float32 if A and b both are, else float64.
    info is 0 only if the recomputed norm(b - A @ x) is at most max(rtol * norm(b), atol), or as
    small as rounding and A's own noise allow. It is the number of iterations if they did not get
    there, and PETSc's negative KSPConvergedReason after a breakdown. A RuntimeWarning explains
    every failure but maxiter's.
    """
    if np.shape(b)[1:] not in ((), (1,)):
        raise ValueError(f"b has the shape {np.shape(b)}: only Solver.solve takes several columns")
    solver = (Solver if callback is not None or options else _Borrower)(A, M, options=options)
    from rpcg._system import free_dropped_objects

    rtol = rtol if tol is None else tol
    result = solver.solve(b, x0, rtol=rtol, atol=atol, maxiter=maxiter, callback=callback)
    del solver
    free_dropped_objects()
    return result
