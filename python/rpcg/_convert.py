"""SciPy's matrices, operators and vectors as PETSc's. The caller's data is never changed."""

import atexit
import ctypes

import numpy as np
import scipy.sparse
from petsc4py import PETSc
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from rpcg._arguments import Operator, Precision, Vector, as_real, rounded
from rpcg._library import check, petsc

LARGEST_INDEX = int(np.iinfo(PETSc.IntType).max)

_shell_handles: set[int] = set()


def is_positive_diagonal(operator: Operator) -> bool:
    return bool(
        scipy.sparse.issparse(operator)
        and operator.nnz == operator.shape[0]
        and (operator.diagonal() > 0).all()
    )


def to_vec(array: Vector) -> PETSc.Vec:
    vec = PETSc.Vec().createWithArray(array.astype(np.float64), comm=PETSc.COMM_SELF)
    vec.stateIncrease()  # in state 0, once PETSc has cached one norm it takes the others for 0
    return vec


class Shell:
    """The context of a PETSc matrix that applies a LinearOperator, to vectors of `precision`."""

    precision: Precision = np.float64

    def __init__(self, operator: Operator) -> None:
        self.operator = operator

    def create(self, mat: PETSc.Mat) -> None:
        _shell_handles.add(mat.handle)

    def destroy(self, mat: PETSc.Mat) -> None:
        _shell_handles.discard(mat.handle)

    def mult(self, _: PETSc.Mat, x: PETSc.Vec, y: PETSc.Vec) -> None:
        # The operator may keep its argument, or write to it.
        product = self.operator.matvec(rounded(x.array_r, self.precision))
        np.copyto(y.array_w, as_real("an operator's result", product))


@atexit.register
def keep_shells() -> None:
    """petsc4py 3.18 would destroy those that are left when Python has gone, and crash."""
    for handle in _shell_handles:
        check(petsc().PetscObjectReference(ctypes.c_void_p(handle)))


def is_shell(mat: PETSc.Mat) -> bool:
    return bool(mat.getType() == PETSc.Mat.Type.PYTHON)


def set_precision(mat: PETSc.Mat, precision: Precision) -> None:
    if is_shell(mat) and (shell := mat.getPythonContext()).precision != precision:
        shell.precision = precision
        mat.stateIncrease()  # what rpcg knows of the operator's noise no longer holds


def sparse_to_mat(matrix: Operator, borrow: bool) -> PETSc.Mat:
    if matrix.dtype != np.float64:
        # astype() would sum duplicates first, in the narrow type.
        entries = matrix.copy().tocoo()
        matrix = scipy.sparse.coo_array(
            (entries.data.astype(np.float64), (entries.row, entries.col)), shape=matrix.shape
        )
    csr = scipy.sparse.csr_array(matrix)
    csr.check_format()
    # A repair must be able to undo a flip.
    writable = csr.data.flags.writeable and csr.indices.flags.writeable
    if matrix.format == "csr" and borrow and writable and csr.has_canonical_format:
        csr.indptr = csr.indptr.copy()  # PETSc writes it again
    else:
        csr = csr.copy() if matrix.format == "csr" else csr
        csr.sum_duplicates()  # this also sorts each row, as PETSc requires
    indices = [part.astype(PETSc.IntType, copy=False) for part in (csr.indptr, csr.indices)]
    return PETSc.Mat().createAIJWithArrays(csr.shape, (*indices, csr.data), comm=PETSc.COMM_SELF)


def to_mat(operator: Operator, borrow: bool = False) -> PETSc.Mat:
    """Takes the result of as_operator(). A matrix is copied, unless it may and can be borrowed."""
    if not isinstance(operator, LinearOperator) and operator.size > LARGEST_INDEX:
        operator = aslinearoperator(operator.copy())  # PETSc could not count its entries
    if scipy.sparse.issparse(operator):
        mat = sparse_to_mat(operator, borrow)
    elif isinstance(operator, np.ndarray):
        values = np.array(operator, np.float64, order="F")
        mat = PETSc.Mat().createDense(operator.shape, array=values, comm=PETSc.COMM_SELF)
    else:
        mat = PETSc.Mat().createPython(operator.shape, Shell(operator), comm=PETSc.COMM_SELF)
        mat.setUp()
    mat.assemble()
    return mat
