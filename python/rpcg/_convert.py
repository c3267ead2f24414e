"""SciPy's matrices, operators and vectors as PETSc's. The caller's data is never written to."""

from typing import Any

import numpy as np
import numpy.typing as npt
import scipy.sparse
from petsc4py import PETSc
from scipy.sparse.linalg import aslinearoperator

# A sparse matrix or array of any format, a dense array, or whatever has `shape` and `matvec`.
Operator = Any
Vector = npt.NDArray[np.floating[Any]]

LARGEST_INDEX = int(np.iinfo(PETSc.IntType).max)


def require_real(name: str, dtype: np.dtype[Any]) -> None:
    if dtype.kind == "c":
        raise TypeError(f"{name} is complex, and rpcg solves only real systems")
    if dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, but its dtype is {dtype}")


def as_vector(name: str, values: npt.ArrayLike, rows: int) -> npt.NDArray[Any]:
    """Checks a vector, and gives it one dimension."""
    array = np.asarray(values)
    require_real(name, array.dtype)
    if array.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"{name} has the shape {array.shape}, but A has {rows} rows")
    return array.reshape(rows)


def as_operator(name: str, operator: Operator) -> Operator:
    """Checks an operator, and makes it a sparse matrix, an ndarray or a LinearOperator."""
    if not scipy.sparse.issparse(operator):
        if hasattr(operator, "matvec"):
            operator = aslinearoperator(operator)
        elif isinstance(operator, np.ndarray | list | tuple):
            operator = np.atleast_2d(np.asarray(operator))
        else:
            raise TypeError(
                f"{name} must be a sparse matrix, an array or a LinearOperator, "
                f"not {type(operator).__name__}"
            )
    require_real(name, np.dtype(operator.dtype))
    if len(operator.shape) != 2 or operator.shape[0] != operator.shape[1]:
        raise ValueError(f"{name} must be square, but its shape is {operator.shape}")
    return operator


def is_positive_diagonal(operator: Operator) -> bool:
    return bool(
        scipy.sparse.issparse(operator)
        and operator.nnz == operator.shape[0]
        and (operator.diagonal() > 0).all()
    )


def to_vec(array: npt.NDArray[Any]) -> PETSc.Vec:
    return PETSc.Vec().createWithArray(array.astype(np.float64), comm=PETSc.COMM_SELF)


class Shell:
    """The context of a PETSc matrix that applies a LinearOperator."""

    def __init__(self, operator: Operator) -> None:
        self.operator = operator

    def mult(self, _: PETSc.Mat, x: PETSc.Vec, y: PETSc.Vec) -> None:
        # The operator may keep its argument, or write to it.
        np.copyto(y.array_w, self.operator.matvec(x.array_r.copy()))


def sparse_to_mat(matrix: Operator) -> PETSc.Mat:
    if max(matrix.nnz, matrix.shape[0]) > LARGEST_INDEX:
        raise ValueError(f"a matrix of {matrix.nnz} nonzeros needs a PETSc with 64-bit indices")
    if matrix.dtype != np.float64:
        # astype() would sum duplicates first, in the narrow type.
        entries = matrix.copy().tocoo()
        matrix = scipy.sparse.coo_array(
            (entries.data.astype(np.float64), (entries.row, entries.col)), shape=matrix.shape
        )
    csr = scipy.sparse.csr_array(matrix, copy=matrix.format == "csr")
    csr.check_format()
    csr.sum_duplicates()  # this also sorts each row, as PETSc requires
    indices = [part.astype(PETSc.IntType, copy=False) for part in (csr.indptr, csr.indices)]
    return PETSc.Mat().createAIJWithArrays(csr.shape, (*indices, csr.data), comm=PETSc.COMM_SELF)


def to_mat(operator: Operator) -> PETSc.Mat:
    """Takes the result of as_operator(). A matrix is copied."""
    if scipy.sparse.issparse(operator):
        mat = sparse_to_mat(operator)
    elif isinstance(operator, np.ndarray):
        values = np.array(operator, np.float64, order="F")
        mat = PETSc.Mat().createDense(operator.shape, array=values, comm=PETSc.COMM_SELF)
    else:
        mat = PETSc.Mat().createPython(operator.shape, Shell(operator), comm=PETSc.COMM_SELF)
        mat.setUp()
    mat.assemble()
    return mat
