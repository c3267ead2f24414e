"""scipy.sparse.linalg.cg's arguments and results, translated to and from a KSP of type rpcg."""

import math
import operator
import sys
import warnings
from collections.abc import Callable, Mapping
from typing import Literal

import numpy as np
import numpy.typing as npt
import scipy.sparse
from petsc4py import PETSc

from rpcg._convert import (
    LARGEST_INDEX,
    Operator,
    Vector,
    as_operator,
    as_vector,
    is_positive_diagonal,
    to_mat,
    to_vec,
)
from rpcg._ksp import report
from rpcg._options import PrivateOptions

Callback = Callable[[Vector], object]
Guess = npt.ArrayLike | Literal["Mb"] | None

# The arguments decide these, so that `info` means what it does in SciPy.
FIXED_OPTIONS = {
    "ksp_atol",
    "ksp_diagonal_scale",
    "ksp_max_it",
    "ksp_norm_type",
    "ksp_rtol",
    "ksp_type",
    "pc_type",
}
# The part of the tolerance that a solve in double precision may use, if x is then rounded.
SHARE_BEFORE_ROUNDING = 0.5


class Monitor:
    """Calls back once for each iteration number, however often a replay repeats it.

    With or without a callback, it gives Python the chance to act on Ctrl-C.
    """

    callback: Callback | None = None
    dtype: type[np.floating] = np.float64
    reached = 0

    def __call__(self, ksp: PETSc.KSP, iteration: int, _: float) -> None:
        if self.callback is not None and iteration > self.reached:
            self.reached = iteration
            iterate = ksp.buildSolution()
            xk = iterate.array_r.astype(self.dtype)
            iterate.destroy()
            self.callback(xk)


class Solver:
    """Solves A x = b for many b, and converts A and sets up M only once.

    A is symmetric positive definite: a sparse matrix, an array or a LinearOperator. A matrix is
    copied, so later changes to it are not seen. M is one of the same that approximates A's inverse,
    or the name of a PETSc preconditioner, such as "jacobi", "icc" or "gamg". `options` are PETSc's,
    such as {"ksp_rpcg_inject_rate": 0.01}.

    `ksp` is the petsc4py solver, for rpcg.report() and rpcg.totals().
    """

    def __init__(
        self,
        A: Operator,
        M: Operator | str | None = None,
        *,
        options: Mapping[str, object] | None = None,
    ) -> None:
        self._options = PrivateOptions(options or {})
        if fixed := FIXED_OPTIONS.intersection(self._options.names):
            raise ValueError(f"{', '.join(sorted(fixed))}: the arguments set this, not `options`")
        A = as_operator("A", A)
        self._rows: int = A.shape[0]
        self._dtype = np.dtype(A.dtype)
        self._monitor = Monitor()
        self._first_solve = True

        self.ksp: PETSc.KSP = PETSc.KSP().create(PETSc.COMM_SELF)
        self.ksp.setOptionsPrefix(self._options.prefix)
        self.ksp.setType("rpcg")
        self.ksp.setNormType(PETSc.KSP.NormType.UNPRECONDITIONED)
        self.ksp.setTolerances(divtol=sys.float_info.max)  # SciPy never gives up on a rise
        self.ksp.setMonitor(self._monitor)
        self._set_operators(A, M)
        self.ksp.setFromOptions()
        self.ksp.setUp()

    def _set_operators(self, A: Operator, M: Operator | str | None) -> None:
        if M is None:
            self.ksp.getPC().setType("none")
            self.ksp.setOperators(to_mat(A))
        elif isinstance(M, str):
            if hasattr(A, "matvec") and M != "none":
                raise ValueError(f"M={M!r} needs the entries of A, which a LinearOperator hides")
            if M == "eisenstat":
                raise ValueError("M='eisenstat' would test another system's residual: use 'sor'")
            try:
                self.ksp.getPC().setType(M)
            except PETSc.Error as error:
                raise ValueError(f"M={M!r} is not a preconditioner that this PETSc has") from error
            # Most of PETSc's preconditioners take only sparse matrices.
            dense = isinstance(A, np.ndarray)
            self.ksp.setOperators(to_mat(scipy.sparse.csr_array(A.astype(float)) if dense else A))
        else:
            given = as_operator("M", M)
            if given.shape != A.shape:
                raise ValueError(f"M has the shape {given.shape}, but A has {A.shape}")
            if is_positive_diagonal(given):  # rpcg fuses Jacobi into its passes over vectors
                self.ksp.getPC().setType("jacobi")
                given = scipy.sparse.diags(1 / given.diagonal().astype(np.float64))
            else:
                self.ksp.getPC().setType("mat")
            self.ksp.setOperators(to_mat(A), to_mat(given))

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
        """Returns x and info; see rpcg.cg()."""
        free_dropped_objects()
        b = as_vector("b", b, self._rows)
        single = self._dtype == b.dtype == np.float32
        rhs = to_vec(b)
        b_norm = rhs.norm()
        limit = self._set_limit(maxiter)
        self._set_tolerances(rtol, atol, b_norm, SHARE_BEFORE_ROUNDING if single else 1)
        solution = self._set_guess(x0, b)

        self._monitor.callback, self._monitor.reached = callback, 0
        self._monitor.dtype = np.float32 if single else np.float64
        try:
            self.ksp.solve(rhs, solution)
        except PETSc.Error as error:
            # petsc4py wraps what a callback or an operator raises, and Ctrl-C too.
            raise error.__cause__ or error from None
        x = solution.array_r.astype(self._monitor.dtype)
        self._warn_of_unused_options()

        reason: int = self.ksp.getConvergedReason()
        iterations: int = self.ksp.getIterationNumber()
        unconverged = max(iterations, 1)  # never 0, which would mean success
        if reason > 0:
            if single and not self._residual_norm(rhs, x) <= max(rtol * b_norm, atol):
                warn("rounded to float32, x misses the tolerance: pass b as float64")
                return x, unconverged
            return x, 0
        at_limit = reason == PETSc.KSP.ConvergedReason.DIVERGED_MAX_IT
        if not (at_limit and iterations >= limit):
            outcome = report(self.ksp)
            warn(f"{outcome['reason']} at iteration {iterations}. {outcome['cause']}".strip())
        return x, unconverged if at_limit else reason

    def _set_limit(self, maxiter: int | None) -> int:
        limit = 10 * self._rows if maxiter is None else operator.index(maxiter)
        if limit < 0:
            raise ValueError(f"maxiter must not be negative, but is {maxiter}")
        self.ksp.setTolerances(max_it=min(limit, LARGEST_INDEX))
        return limit

    def _set_tolerances(self, rtol: float, atol: float, b_norm: float, share: float) -> None:
        for name, value in (("rtol", rtol), ("atol", atol)):
            if value is None or not 0 <= value < math.inf:
                raise ValueError(f"{name} must be a finite number of at least 0, but is {value}")
        if rtol >= 1:  # which PETSc refuses
            rtol, atol = 0, max(atol, rtol * b_norm)
        self.ksp.setTolerances(rtol=share * rtol, atol=share * atol)

    def _set_guess(self, x0: Guess, b: Vector) -> PETSc.Vec:
        """Returns the vector to solve in."""
        from_preconditioner = isinstance(x0, str)
        if from_preconditioner and x0 != "Mb":
            raise ValueError(f"x0 must be a vector, None or 'Mb', not {x0!r}")
        guess = None if x0 is None or from_preconditioner else as_vector("x0", x0, self._rows)
        if guess is None or not b.any():  # for b = 0, SciPy ignores the guess
            guess = np.zeros(self._rows)
        solution = to_vec(guess)
        if from_preconditioner:
            self.ksp.getPC().apply(to_vec(b), solution)
        self.ksp.setInitialGuessNonzero(bool(solution.array_r.any()))
        return solution

    def _residual_norm(self, rhs: PETSc.Vec, x: Vector) -> float:
        product = rhs.duplicate()
        self.ksp.getOperators()[0].mult(to_vec(x), product)
        return float((rhs - product).norm())

    def _warn_of_unused_options(self) -> None:
        if self._first_solve and (unused := self._options.unused()):
            warn(f"nothing read these options: {', '.join(unused)}")
        self._first_solve = False


def free_dropped_objects() -> None:
    """petsc4py 3.18 only queues the objects that Python drops, even those of one process."""
    PETSc.garbage_cleanup(PETSc.COMM_SELF)


def warn(message: str) -> None:
    """Attributes the warning to the first caller outside this module."""
    level = 2
    while sys._getframe(level - 1).f_globals is globals():
        level += 1
    warnings.warn(f"rpcg: {message}", RuntimeWarning, stacklevel=level)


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
) -> tuple[Vector, int]:
    """Solves A x = b under protection from bit flips, in place of scipy.sparse.linalg.cg.

    Solver describes A, M and `options`. b and x0 have the shape (n,) or (n, 1), and x0="Mb" starts
    from M @ b. maxiter is 10 n unless given. callback(xk) is called after each iteration.

    Returns x and info. x has the shape (n,), and is float32 if A and b both are, else float64.
    info is 0 only if norm(b - A @ x) <= max(rtol * norm(b), atol), with that residual recomputed.
    It is the number of iterations if they did not get there, and PETSc's negative
    KSPConvergedReason after a breakdown. A RuntimeWarning explains every failure but maxiter's.
    """
    solver = Solver(A, M, options=options)
    result = solver.solve(b, x0, rtol=rtol, atol=atol, maxiter=maxiter, callback=callback)
    del solver
    free_dropped_objects()
    return result
