"""A KSP of type rpcg that ends its solves as SciPy's cg does. PETSc must have started."""

import math
import sys
import warnings
from collections.abc import Mapping

import numpy as np
import scipy.sparse
from petsc4py import PETSc

from rpcg._arguments import Callback, Goal, Operator, Precision, Start, Vector, rounded
from rpcg._convert import (
    LARGEST_INDEX,
    is_positive_diagonal,
    is_shell,
    set_precision,
    to_mat,
    to_vec,
)
from rpcg._indefinite import is_at_rounding_floor, iterate, residual
from rpcg._ksp import handle, report
from rpcg._library import check, petsc
from rpcg._options import PrivateOptions

Reason = PETSc.KSP.ConvergedReason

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
# The part of the tolerance that a solve in double precision may use, to leave room for rounding x.
SHARE_BEFORE_ROUNDING = 0.5
# Iterations have helped if they took the true residual below this part of what it was.
PROGRESS = 0.5


class Monitor:
    """Calls back once for each iteration number, however often a replay repeats it.

    With or without a callback, it gives Python the chance to act on Ctrl-C.
    """

    callback: Callback | None = None
    precision: Precision = np.float64
    done = 0  # iterations before the running KSPSolve()
    shown = 0

    def __call__(self, ksp: PETSc.KSP, iteration: int, _: float) -> None:
        if self.callback and self.shown < self.done + iteration and iteration <= ksp.max_it:
            x = ksp.buildSolution()
            self.show(self.done + iteration, x)
            x.destroy()

    def show(self, iteration: int, x: PETSc.Vec) -> None:
        if self.callback and iteration > self.shown:
            self.shown = iteration
            self.callback(rounded(x.array_r, self.precision))


class System:
    """Takes the results of as_system(). It may `borrow` A's arrays if nothing will change them."""

    def __init__(
        self, A: Operator, M: Operator | str | None, options: Mapping[str, object], borrow: bool
    ):
        self._options = PrivateOptions(options)
        if fixed := FIXED_OPTIONS.intersection(self._options.names):
            raise ValueError(f"{', '.join(sorted(fixed))}: the arguments set this, not `options`")
        self._monitor = Monitor()
        self._first_solve = True

        self.ksp: PETSc.KSP = PETSc.KSP().create(PETSc.COMM_SELF)
        self.ksp.setOptionsPrefix(self._options.prefix)
        self.ksp.setType("rpcg")
        self.ksp.setNormType(PETSc.KSP.NormType.UNPRECONDITIONED)
        self.ksp.setTolerances(divtol=sys.float_info.max)  # SciPy never gives up on a rise
        self.ksp.setMonitor(self._monitor)
        self._set_operators(A, M, borrow)
        self.ksp.setFromOptions()
        # The set-up may apply an operator, whose precision is not known before b is.
        if not any(map(is_shell, self.ksp.getOperators())):
            self.ksp.setUp()

    def _set_operators(self, A: Operator, M: Operator | str | None, borrow: bool) -> None:
        if M is None:
            self.ksp.getPC().setType("none")
            self.ksp.setOperators(to_mat(A, borrow))
        elif isinstance(M, str):
            if M == "eisenstat":
                raise ValueError("M='eisenstat' would test another system's residual: use 'sor'")
            try:
                self.ksp.getPC().setType(M)
            except PETSc.Error as error:
                raise ValueError(f"M={M!r} is not a preconditioner that this PETSc has") from error
            # Most of PETSc's preconditioners take only sparse matrices.
            matrix = to_mat(scipy.sparse.csr_array(A) if isinstance(A, np.ndarray) else A, borrow)
            if is_shell(matrix) and M != "none":
                raise ValueError(
                    f"M={M!r} needs the entries of A: it cannot be a LinearOperator, or have "
                    f"more than {LARGEST_INDEX} of them"
                )
            self.ksp.setOperators(matrix)
        else:
            if is_positive_diagonal(M):  # rpcg fuses Jacobi into its passes over vectors
                self.ksp.getPC().setType("jacobi")
                M = scipy.sparse.diags(1 / M.diagonal().astype(np.float64))
            else:
                self.ksp.getPC().setType("mat")
            self.ksp.setOperators(to_mat(A, borrow), to_mat(M))

    def solve(
        self,
        b: Vector,
        x0: Start,
        precision: Precision,
        goal: Goal,
        callback: Callback | None,
    ) -> tuple[Vector, int]:
        """Returns x and info for one right-hand side."""
        free_dropped_objects()
        for mat in self.ksp.getOperators():
            set_precision(mat, precision)
        monitor = self._monitor
        monitor.callback, monitor.precision = callback, precision
        monitor.done = monitor.shown = 0
        try:
            rhs = to_vec(b)
            x = self._guess(rhs, x0)
            info = self._solve(rhs, x, x0, goal)
            if info == 0 and precision == np.float32:
                x, info = self._leave_room_for_rounding(rhs, x, goal)
        except PETSc.Error as error:
            failure = error.__cause__ or error  # petsc4py wraps what Python code raises
        else:
            self._warn_of_unused_options()
            return rounded(x.array_r, precision), info
        finally:
            monitor.callback = None
        raise failure  # out here, so that it keeps its own cause and context

    def _guess(self, b: PETSc.Vec, x0: Start) -> PETSc.Vec:
        if x0 is None or not b.array_r.any():  # SciPy then ignores the guess
            return b.duplicate()
        if not isinstance(x0, str):
            return to_vec(x0)
        x = b.duplicate()
        self.ksp.getPC().apply(b, x)
        return x

    def _run(self, b: PETSc.Vec, x: PETSc.Vec, goal: Goal) -> int:
        """One KSPSolve() from x, with what is left of the iterations. Returns its reason."""
        rtol = goal.rtol if goal.rtol < 1 else 0  # PETSc refuses more
        atol = goal.tolerance(0 if goal.rtol < 1 else b.norm())
        left = goal.maxiter - self._monitor.done
        self.ksp.setTolerances(rtol=rtol, atol=atol, max_it=min(left, LARGEST_INDEX))
        self.ksp.setInitialGuessNonzero(bool(x.array_r.any()))
        try:
            # With a limit of 0, a KSP still takes one iteration from an x that fails its test.
            self.ksp.solve(b, x if left else x.copy())
        except BaseException:
            self._recover()
            raise
        if not left and self.ksp.getIterationNumber():
            return int(Reason.DIVERGED_MAX_IT)
        self._monitor.done += self.ksp.getIterationNumber()
        return int(self.ksp.getConvergedReason())

    def _recover(self) -> None:
        """PETSc unwinds nothing after an error. It would take the next solve for a nested one, and
        a vector that a shell was reading would stay locked."""
        check(petsc().PCPostSolve(handle(self.ksp.getPC(), "PC"), handle(self.ksp, "KSP")))
        operators = self.ksp.getOperators()
        if any(map(is_shell, operators)):
            self.ksp.reset()
            self.ksp.setOperators(*operators)

    def _solve(self, b: PETSc.Vec, x: PETSc.Vec, x0: Start, goal: Goal) -> int:
        """Returns info."""
        reason = self._run(b, x, goal)
        if reason > 0:
            return 0
        if reason == Reason.DIVERGED_MAX_IT and self._monitor.done >= goal.maxiter:
            return self._unconverged()
        outcome = report(self.ksp)
        if reason in (Reason.DIVERGED_INDEFINITE_MAT, Reason.DIVERGED_INDEFINITE_PC):
            again = self._guess(b, x0)
            if (info := self._solve_indefinite(b, again, goal)) is not None:
                again.copy(x)
                return info
        warn(f"{outcome['reason']} at iteration {outcome['iterations']}. {outcome['cause']}")
        return self._unconverged() if reason == Reason.DIVERGED_MAX_IT else reason

    def _solve_indefinite(self, b: PETSc.Vec, x: PETSc.Vec, goal: Goal) -> int | None:
        """Returns info, or None after a true breakdown. A restart at the change of sign would lose
        the Krylov space, and often never converge, so x is the guess again."""
        A, monitor = self.ksp.getOperators()[0], self._monitor
        tolerance, true_norm = goal.tolerance(b.norm()), math.inf
        epsilon = float(np.finfo(monitor.precision).eps)
        monitor.done = 0
        while True:
            for norm in iterate(A, self.ksp.getPC(), b, x):
                monitor.done += 1
                monitor.show(monitor.done, x)
                if norm <= tolerance or monitor.done >= goal.maxiter:
                    break
            else:
                norm = math.nan
            if self._run(b, x, Goal(goal.rtol, goal.atol, maxiter=monitor.done)) > 0:
                return 0
            before, true_norm = true_norm, residual(A, b, x).norm()
            if (
                norm <= tolerance < true_norm
                and self._accepts_rounding_floor()
                and is_at_rounding_floor(A, b, x, epsilon)
            ):
                return 0
            if monitor.done >= goal.maxiter:
                return self._unconverged()
            if math.isnan(norm):
                return None
            if not true_norm < PROGRESS * before:
                warn(f"A or M is indefinite, and the residual stops falling at {true_norm:.2e}")
                return self._unconverged()

    def _leave_room_for_rounding(
        self, b: PETSc.Vec, x: PETSc.Vec, goal: Goal
    ) -> tuple[PETSc.Vec, int]:
        """Takes a converged x further if its rounding to float32 would miss the tolerance."""
        A = self.ksp.getOperators()[0]
        tolerance = goal.tolerance(b.norm())

        def rounded_norm(x: PETSc.Vec) -> float:
            return float(residual(A, b, to_vec(rounded(x.array_r, np.float32))).norm())

        # A shell is only ever given x rounded, so that is the x that was checked.
        if is_shell(A) or (norm := rounded_norm(x)) <= tolerance:
            return x, 0
        further = x.copy()
        if self._run(b, further, Goal(0, SHARE_BEFORE_ROUNDING * tolerance, goal.maxiter)) > 0:
            x, norm = further, rounded_norm(further)
        if norm <= tolerance or (math.isfinite(norm) and self._accepts_rounding_floor()):
            return x, 0
        warn("rounded to float32, x misses the tolerance: pass b as float64")
        return x, self._unconverged()

    def _accepts_rounding_floor(self) -> bool:
        return self._options.flag("ksp_rpcg_accept_rounding_floor", default=True)

    def _unconverged(self) -> int:
        return max(self._monitor.done, 1)  # never 0, which would mean success

    def _warn_of_unused_options(self) -> None:
        if self._first_solve and (unused := self._options.unused()):
            warn(f"nothing read these options: {', '.join(unused)}")
        self._first_solve = False


def free_dropped_objects() -> None:
    """petsc4py 3.18 only queues the objects that Python drops, even those of one process."""
    PETSc.garbage_cleanup(PETSc.COMM_SELF)


def warn(message: str) -> None:
    """Attributes the warning to the first caller outside this package."""
    level = 2
    while sys._getframe(level - 1).f_globals.get("__name__", "").startswith("rpcg."):
        level += 1
    warnings.warn(f"rpcg: {message.strip()}", RuntimeWarning, stacklevel=level)
