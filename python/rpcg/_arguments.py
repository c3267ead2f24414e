"""Checks what SciPy's cg takes, and brings it to a few forms. Nothing here needs PETSc."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import numpy.typing as npt
import scipy.sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

# A sparse matrix or array of any format, a dense array, or whatever aslinearoperator() takes.
Operator = Any
Vector = npt.NDArray[np.floating[Any]]
Precision = type[np.floating[Any]]
Callback = Callable[[Vector], object]
Guess = npt.ArrayLike | Literal["Mb"] | None
Start = Vector | Literal["Mb"] | None  # the guess for one column


def require_real(name: str, dtype: np.dtype[Any]) -> None:
    if dtype.kind == "c":
        raise TypeError(f"{name} is complex, and rpcg solves only real systems")


def as_real(name: str, values: npt.ArrayLike) -> Vector:
    """Gives an array of float32 if it is one, and else of float64."""
    array = np.asarray(values)
    require_real(name, array.dtype)
    try:
        return array.astype(precision_of(array.dtype), copy=False)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must hold real numbers: {error}") from None


def as_columns(name: str, values: npt.ArrayLike, rows: int) -> Vector:
    """Checks one vector or several, and gives them the shape (rows, k)."""
    array = as_real(name, values)
    if array.ndim not in (1, 2) or len(array) != rows:
        raise ValueError(f"{name} has the shape {array.shape}, but A has {rows} rows")
    return array if array.ndim == 2 else array[:, None]


def as_operator(name: str, operator: Operator) -> Operator:
    """Checks an operator, and makes it a SciPy sparse matrix, an ndarray or a LinearOperator."""
    pydata_sparse: Any = getattr(sys.modules.get("sparse"), "SparseArray", ())
    if isinstance(operator, pydata_sparse):
        operator = operator.asformat("coo").to_scipy_sparse()
    elif isinstance(operator, np.ndarray | list | tuple):
        operator = np.atleast_2d(as_real(name, operator))
    elif not scipy.sparse.issparse(operator):
        try:
            operator = aslinearoperator(operator)
        except TypeError as error:
            raise TypeError(
                f"{name} must be a sparse matrix, an array or a LinearOperator, "
                f"not {type(operator).__name__}"
            ) from error
    require_real(name, np.dtype(operator.dtype))
    if len(operator.shape) != 2 or operator.shape[0] != operator.shape[1]:
        raise ValueError(f"{name} must be square, but its shape is {operator.shape}")
    return operator


def as_system(A: Operator, M: Operator | str | None) -> tuple[Operator, Operator | str | None]:
    """Checks both operators. Without an M, A's own method `psolve` is the preconditioner."""
    matrix = as_operator("A", A)
    if M is None and hasattr(A, "psolve"):
        M = LinearOperator(matrix.shape, A.psolve, dtype=matrix.dtype)
    if M is None or isinstance(M, str):
        return matrix, M
    inverse = as_operator("M", M)
    if inverse.shape != matrix.shape:
        raise ValueError(f"M has the shape {inverse.shape}, but A has {matrix.shape}")
    return matrix, inverse


def as_guesses(x0: Guess, b: Vector) -> list[Start]:
    """One guess for each column of b."""
    rows, columns = b.shape
    if x0 is None:
        return [None] * columns
    if isinstance(x0, str):
        if x0 != "Mb":
            raise ValueError(f"x0 must be a vector, None or 'Mb', not {x0!r}")
        return ["Mb"] * columns
    guesses = as_columns("x0", x0, rows)
    if guesses.shape[1] not in (1, columns):
        raise ValueError(f"x0 has the shape {guesses.shape}, but b has {b.shape}")
    return list(np.broadcast_to(guesses, b.shape).T)


def precision_of(*dtypes: np.dtype[Any]) -> Precision:
    """SciPy works in single precision only if A and b both are."""
    return np.float32 if all(dtype.char == "f" for dtype in dtypes) else np.float64


def rounded(array: Vector, precision: Precision) -> Vector:
    """A copy. Its range is no concern of the caller's, whatever they told np.seterr()."""
    with np.errstate(all="ignore"):
        return array.astype(precision)


@dataclass
class Goal:
    """When a solve ends."""

    rtol: float
    atol: float
    maxiter: int

    def tolerance(self, b_norm: float) -> float:
        """On the residual's norm. It is finite, as PETSc requires."""
        return min(max(self.atol, self.rtol * b_norm), sys.float_info.max)


def as_goal(rtol: float, atol: float, maxiter: float | None, rows: int) -> Goal:
    if atol is None or isinstance(atol, str) or not atol >= 0:
        raise ValueError(f"atol must be a number of at least 0, but is {atol!r}")
    if maxiter is None:
        maxiter = 10 * rows
    if not maxiter >= 0:
        raise ValueError(f"maxiter must not be negative, but is {maxiter}")
    limit = sys.maxsize if maxiter == math.inf else int(maxiter)
    return Goal(max(0.0, float(rtol)), float(atol), limit)
