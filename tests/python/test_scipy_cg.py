"""rpcg.cg and rpcg.Solver, beside SciPy's cg and its direct solver."""

import inspect
import itertools
import pickle
import signal
import sys
import unittest
import warnings
import weakref
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from types import SimpleNamespace
from unittest import mock

import numpy as np
import rpcg
import scipy.sparse as sp
import scipy.sparse.linalg as sla
from numpy.linalg import norm
from petsc4py import PETSc
from support import main

SIDE = 16
ROWS = SIDE**2
RANDOM = np.random.default_rng(1)
LINE = sp.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(SIDE, SIDE))
POISSON = sp.csr_array(sp.kronsum(LINE, LINE))
SCALE = sp.diags(RANDOM.uniform(1, 3, ROWS))
A = sp.csr_array(SCALE @ POISSON @ SCALE)
B = RANDOM.standard_normal(ROWS)
EXACT = sla.spsolve(A, B)
JACOBI = sp.diags(1 / A.diagonal())
FLIPS = {"ksp_rpcg_inject_rate": 0.05, "ksp_rpcg_inject_at": "3:x:7:62"}
STRICT = {"ksp_rpcg_accept_rounding_floor": False}
INDEFINITE = sp.csr_array(POISSON - 0.3 * sp.identity(ROWS))  # four eigenvalues are negative


def scipy_cg(matrix, b, rtol=1e-5, atol=0.0, **arguments):
    name = "rtol" if "rtol" in inspect.signature(sla.cg).parameters else "tol"
    return sla.cg(matrix, b, atol=atol, **{name: rtol}, **arguments)


def iterates(solve, matrix, b, **arguments):
    seen = []
    x, info = solve(matrix, b, callback=lambda xk: seen.append(xk.copy()), **arguments)
    return x, info, seen


class Case(unittest.TestCase):
    def setUp(self):
        self.enterContext(warnings.catch_warnings())
        warnings.filterwarnings("error", "rpcg")

    def assert_exact(self, result, exact=EXACT):
        x, info = result
        self.assertEqual(info, 0)
        self.assertLess(norm(x - exact), 1e-8 * norm(exact))


class LikeSciPy(Case):
    def assert_like_scipy(self, matrix=A, b=B, **arguments):
        x, info, seen = iterates(rpcg.cg, matrix, b, **arguments)
        their_x, their_info, theirs = iterates(scipy_cg, matrix, b, **arguments)
        self.assertEqual((info, x.shape, x.dtype), (their_info, their_x.shape, their_x.dtype))
        self.assertIs(type(info), int)
        self.assertAlmostEqual(len(seen), len(theirs), delta=1)
        for ours, other in zip(seen[:20], theirs[:20], strict=False):
            self.assertLess(norm(ours - other), 1e-9 * norm(other))
        self.assertLessEqual(norm(x - their_x), 1e-3 * norm(their_x))
        if seen:
            np.testing.assert_array_equal(seen[-1], x)

    def test_tolerances_apply_to_the_unpreconditioned_residual_and_to_b(self):
        for arguments in (
            {},
            {"rtol": 1e-10},
            {"rtol": 0, "atol": 1e-4},
            {"rtol": 1e-12, "atol": 1e-4},
            {"M": JACOBI * 1e-6},
            {"x0": 1e3 * RANDOM.standard_normal(ROWS)},
            {"x0": 1e7 * RANDOM.standard_normal(ROWS)},
        ):
            with self.subTest(arguments):
                self.assert_like_scipy(**arguments)

    def test_preconditioners_of_each_kind(self):
        shell = sla.LinearOperator(A.shape, lambda r: r / A.diagonal())
        polynomial = 2 * JACOBI - 0.5 * JACOBI @ A @ JACOBI
        for M in (JACOBI, JACOBI.toarray(), shell, polynomial):
            with self.subTest(type(M)):
                self.assert_like_scipy(M=M)
        self.assert_like_scipy(M=JACOBI, x0="Mb")

    def test_the_iteration_limit_is_the_info(self):
        self.assert_like_scipy(maxiter=7)
        self.assertEqual(rpcg.cg(A, B, maxiter=np.int64(7))[1], 7)
        self.assertEqual(rpcg.cg(A, B, maxiter=10**12)[1], 0)

    def test_columns_lists_and_strided_vectors(self):
        self.assert_like_scipy(b=B[:, None], x0=np.ones((ROWS, 1)))
        self.assert_like_scipy(b=list(B))
        self.assert_like_scipy(b=B[::-1])

    def test_a_negative_definite_matrix(self):
        self.assert_like_scipy(-A)

    def test_tolerances_and_limits_in_any_form(self):
        expected = rpcg.cg(A, B, rtol=0, atol=1e-3)[0]
        for arguments in (
            {"rtol": -1, "atol": 1e-3},
            {"rtol": np.nan, "atol": np.array(1e-3)},
            {"tol": 1e-3 / norm(B)},
            {"rtol": 0, "atol": Fraction(1, 1000), "maxiter": 1e3},
            {"rtol": 0, "atol": 1e-3, "maxiter": np.inf, "callback": False},
        ):
            with self.subTest(arguments):
                x, info = rpcg.cg(A, B, **arguments)
                self.assertEqual(info, 0)
                np.testing.assert_array_equal(x, expected)

    def test_psolve_is_the_preconditioner_unless_there_is_an_m(self):
        duck = SimpleNamespace(shape=A.shape, matvec=A.dot)
        for matrix in (A.copy(), sla.aslinearoperator(A), duck):
            with self.subTest(type(matrix)):
                matrix.psolve = JACOBI.dot
                self.assert_like_scipy(matrix)
                self.assert_like_scipy(matrix, x0="Mb")
                self.assert_like_scipy(matrix, M=sp.identity(ROWS))

    def test_vectors_of_any_real_type(self):
        for dtype in (np.float16, np.longdouble, object, ">f8"):
            with self.subTest(dtype):
                self.assert_like_scipy(b=B.astype(dtype), x0=np.ones(ROWS, dtype))

    def test_nothing_to_do(self):
        for b, arguments, expected in (
            (0 * B, {"x0": B}, 0 * B),
            (B, {"x0": EXACT}, EXACT),
            (B, {"rtol": 2}, 0 * B),
            (B, {"rtol": np.inf, "x0": 1e9 * B}, 1e9 * B),
            (B, {"atol": np.inf, "x0": 1e9 * B}, 1e9 * B),
            (0 * B, {"rtol": np.inf}, 0 * B),
            (0 * B, {"x0": "Mb", "rtol": 0}, 0 * B),
        ):
            x, info, seen = iterates(rpcg.cg, A, b, **arguments)
            self.assertEqual((info, seen), (0, []))
            np.testing.assert_array_equal(x, expected)
            self.assertFalse(np.shares_memory(x, expected))
        for empty in (sp.csr_array((0, 0)), np.eye(0), sla.aslinearoperator(np.eye(0))):
            x, info = rpcg.cg(empty, [], M=empty)
            self.assertEqual((x.shape, info), ((0,), 0))

    def test_the_result_is_single_only_if_both_inputs_are(self):
        b = RANDOM.integers(1, 9, ROWS)
        for matrix_type in (np.int8, np.int64, np.float32, np.float64):
            for vector_type in (bool, np.int32, np.float32, np.float64):
                with self.subTest((matrix_type, vector_type)):
                    system = POISSON.astype(matrix_type), b.astype(vector_type)
                    x, info = rpcg.cg(*system, rtol=1e-4)
                    self.assertEqual((x.dtype, info), (scipy_cg(*system)[0].dtype, 0))
                    self.assertLess(norm(system[1] - POISSON @ x), 1e-4 * norm(system[1]))


class SinglePrecision(Case):
    MATRIX, RHS = POISSON.astype(np.float32), B.astype(np.float32)

    def test_operators_and_the_callback_get_the_type_that_scipy_gives(self):
        seen = set()

        def noting(name, matrix):
            return lambda v: seen.add((name, v.dtype.name)) or matrix @ v

        for dtype in (np.float32, np.float64):
            shell = sla.LinearOperator(A.shape, noting("A", POISSON.astype(dtype)), dtype=dtype)
            M = sla.LinearOperator(A.shape, noting("M", sp.identity(ROWS)), dtype=float)
            solver = rpcg.Solver(shell, M)
            for b in (self.RHS, B, self.RHS):
                with self.subTest((dtype, b.dtype)):
                    arguments = {"x0": B, "rtol": 1e-3, "callback": noting("x", POISSON)}
                    x, info = solver.solve(b, **arguments)
                    ours = seen.copy()
                    seen.clear()
                    their_x, _ = scipy_cg(shell, b, M=M, **arguments)
                    self.assertEqual((info, x.dtype, ours), (0, their_x.dtype, seen))
                    self.assertLessEqual(norm(b - POISSON @ x), 1e-3 * norm(b))
                    seen.clear()

    def test_the_rounded_x_meets_any_tolerance_that_it_can(self):
        best = sla.spsolve(POISSON, self.RHS.astype(float)).astype(np.float32)
        floor = norm(self.RHS - POISSON @ best)
        for atol in floor * np.linspace(1.3, 4, 40):
            x, info = rpcg.cg(self.MATRIX, self.RHS, rtol=0, atol=atol, options=STRICT)
            self.assertEqual(info, 0)
            self.assertLessEqual(norm(self.RHS - POISSON @ x), atol)

    def test_it_needs_no_more_iterations_than_double_precision(self):
        count = len(iterates(rpcg.cg, POISSON, self.RHS, rtol=1e-3)[2])
        self.assertEqual(rpcg.cg(self.MATRIX, self.RHS, rtol=1e-3, maxiter=count)[1], 0)

    def test_a_tolerance_that_it_cannot_hold_gives_the_rounded_solution(self):
        x, info = rpcg.cg(self.MATRIX, self.RHS, rtol=1e-10)
        self.assertEqual(info, 0)
        np.testing.assert_allclose(x, sla.spsolve(POISSON, self.RHS.astype(float)), 1e-7, 1e-8)
        with self.assertWarnsRegex(RuntimeWarning, "float32"):
            self.assertGreater(rpcg.cg(self.MATRIX, self.RHS, rtol=1e-10, options=STRICT)[1], 0)

    def test_a_solution_beyond_its_range_is_no_success(self):
        with self.assertWarnsRegex(RuntimeWarning, "float32"), np.errstate(all="raise"):
            self.assertGreater(rpcg.cg(np.float32([[1e-30]]), np.float32([1e30]))[1], 0)


class Indefinite(Case):
    def test_what_scipy_solves_is_solved_in_as_many_iterations(self):
        signs = sp.diags(np.where(np.arange(ROWS) == 100, -1.0, 1.0))
        for matrix, arguments in (
            (INDEFINITE, {}),
            (INDEFINITE, {"x0": B, "M": JACOBI}),
            (sla.aslinearoperator(INDEFINITE), {}),
            (POISSON, {"M": signs}),
        ):
            with self.subTest((type(matrix), *arguments)):
                x, info, seen = iterates(rpcg.cg, matrix, B, rtol=1e-8, **arguments)
                _, their_info, theirs = iterates(scipy_cg, matrix, B, rtol=1e-8, **arguments)
                self.assertEqual((info, their_info), (0, 0))
                self.assertLessEqual(norm(B - matrix @ x), 1e-8 * norm(B))
                self.assertAlmostEqual(len(seen), len(theirs), delta=0.05 * len(theirs))
                np.testing.assert_array_equal(seen[-1], x)

    def test_the_limit_gives_the_same_iterate(self):
        x, info = rpcg.cg(INDEFINITE, B, maxiter=25)
        self.assertEqual(info, 25)
        self.assertLess(norm(x - scipy_cg(INDEFINITE, B, maxiter=25)[0]), 1e-6 * norm(x))

    def test_a_tolerance_below_rounding(self):
        self.assert_exact(rpcg.cg(INDEFINITE, B, rtol=1e-18), sla.spsolve(INDEFINITE, B))
        with self.assertWarnsRegex(RuntimeWarning, "stops falling"):
            self.assertGreater(rpcg.cg(INDEFINITE, B, rtol=1e-18, options=STRICT)[1], 0)

    def test_a_wrong_product_in_the_unprotected_iterations_is_made_good(self):
        seen, struck = [], []

        def product(v):
            y = INDEFINITE @ v
            if len(seen) == 40 and not struck:
                struck.append(y)
                y[7] += 1e-3 * norm(y)
            return y

        shell = sla.LinearOperator(A.shape, product, dtype=float)
        result = rpcg.cg(shell, B, rtol=1e-11, callback=seen.append)
        self.assertTrue(struck)
        self.assert_exact(result, sla.spsolve(INDEFINITE, B))


class Inputs(Case):
    def assert_solves_and_leaves_alone(self, matrix, exact=EXACT, **arguments):
        b, x0 = B.copy(), np.ones(ROWS)
        before = pickle.dumps((matrix, b, x0))
        self.assert_exact(rpcg.cg(matrix, b, x0, rtol=1e-11, **arguments), exact)
        self.assertEqual(pickle.dumps((matrix, b, x0)), before)

    def test_every_sparse_format_and_arrays(self):
        formats = ("bsr", "coo", "csc", "csr", "dia", "dok", "lil")
        sparse = [getattr(sp, f"{f}_{kind}")(A) for f in formats for kind in ("matrix", "array")]
        dense = [A.toarray(), A.toarray(order="F"), sp.csr_matrix(A).todense()]
        for matrix in (*sparse, A.tobsr((2, 2)), *dense):
            for M in (None, "icc"):
                with self.subTest((type(matrix), M)):
                    self.assert_solves_and_leaves_alone(matrix, M=M)

    def test_duplicates_unsorted_and_wide_indices(self):
        # Each row backwards, and twice over: in int8, the sums of 4 * 30 would overflow.
        rows = np.split(np.arange(POISSON.nnz), POISSON.indptr[1:-1])
        order = np.concatenate([np.tile(row[::-1], 2) for row in rows])
        exact = sla.spsolve(60 * POISSON, B)
        for dtype in (np.float64, np.int8):
            data = (30 * POISSON.data[order]).astype(dtype)
            parts = data, POISSON.indices[order], 2 * POISSON.indptr
            wide = sp.csr_array(parts, copy=True)
            wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
            for matrix in (sp.csr_array(parts), sp.csc_array(parts), wide.tocoo(), wide):
                with self.subTest((dtype, matrix.format)):
                    self.assert_solves_and_leaves_alone(matrix, exact, M="icc")

    def test_an_operator_may_write_to_its_argument(self):
        def in_place(v):
            v[:] = A @ v
            return v

        self.assert_exact(rpcg.cg(sla.LinearOperator(A.shape, in_place), B, rtol=1e-11))

    def test_an_operator_may_return_its_argument_or_one_buffer(self):
        buffer, dense = np.empty(ROWS), A.toarray()
        shell = sla.LinearOperator(A.shape, lambda v: np.dot(dense, v, out=buffer), dtype=float)
        for precondition in (lambda r: r, lambda r: np.divide(r, A.diagonal(), out=buffer)):
            M = sla.LinearOperator(A.shape, precondition, dtype=float)
            self.assert_exact(rpcg.cg(shell, B, M=M, rtol=1e-11))

    def test_an_operator_may_solve_a_system_of_its_own(self):
        inverse = sla.LinearOperator(A.shape, lambda v: rpcg.cg(A, v, rtol=1e-13)[0], dtype=float)
        self.assert_exact(rpcg.cg(inverse, EXACT, rtol=1e-10, M=A), B)

    def test_a_matrix_with_more_entries_than_petsc_can_count(self):
        with mock.patch("rpcg._convert.LARGEST_INDEX", 2 * ROWS):
            for matrix in (A, A.toarray()):
                self.assertEqual(rpcg.Solver(matrix).ksp.getOperators()[0].getType(), "python")
                self.assert_solves_and_leaves_alone(matrix)

    def test_named_preconditioners_save_iterations(self):
        counts = [
            len(iterates(rpcg.cg, A, B, M=name)[2]) for name in (None, "jacobi", "icc", "cholesky")
        ]
        self.assertEqual(counts, sorted(set(counts), reverse=True))
        self.assertAlmostEqual(counts[1], len(iterates(scipy_cg, A, B, M=JACOBI)[2]), delta=1)
        self.assert_exact(rpcg.cg(A, B, M="gamg", rtol=1e-11))

    def test_bad_input_is_named(self):
        outside = A.copy()
        outside.indices[-1] = ROWS
        for error, phrase, arguments in (
            (TypeError, "A is complex", {"A": A * 1j}),
            (TypeError, "A is complex", {"A": sla.aslinearoperator(A * 1j)}),
            (TypeError, "b is complex", {"b": B + 0j}),
            (TypeError, "x0 is complex", {"x0": B + 0j}),
            (TypeError, "M is complex", {"M": JACOBI * 1j}),
            (TypeError, "complex", {"A": sla.LinearOperator(A.shape, lambda v: 1j * v, dtype="d")}),
            (TypeError, "b must hold real numbers", {"b": ["one"] * ROWS}),
            (TypeError, "M must be a sparse matrix", {"M": lambda r: r}),
            (ValueError, r"A must be square.*\(256, 255\)", {"A": A[:, 1:]}),
            (ValueError, "A must be square", {"A": np.ones((2, 2, 2))}),
            (ValueError, "< 256", {"A": outside}),
            (ValueError, r"b has the shape \(255,\)", {"b": B[1:]}),
            (ValueError, r"b has the shape \(256, 2\)", {"b": np.ones((ROWS, 2))}),
            (ValueError, "x0 has the shape", {"x0": B[1:]}),
            (ValueError, "x0 must be", {"x0": "zero"}),
            (ValueError, "M has the shape", {"M": np.eye(2)}),
            (ValueError, "'jacoby' is not a preconditioner", {"M": "jacoby"}),
            (ValueError, "another system's residual", {"M": "eisenstat"}),
            (ValueError, "needs the entries", {"A": sla.aslinearoperator(A), "M": "icc"}),
            (ValueError, "atol must be", {"atol": -1}),
            (ValueError, "atol must be", {"atol": np.nan}),
            (ValueError, "maxiter must not", {"maxiter": -1}),
            (ValueError, "ksp_rtol: the arguments", {"options": {"-ksp_rtol": 0.1}}),
            (PETSc.Error, "inject_rate", {"options": {"ksp_rpcg_inject_rate": "often"}}),
        ):
            with self.subTest(phrase), self.assertRaisesRegex(error, phrase):
                rpcg.cg(**{"A": A, "b": B, **arguments})


class RealOperators(Case):
    def assert_healthy_and_cheap(self, product, precondition=None, b=B, rtol=1e-5):
        """`product` applies A, give or take its noise."""
        calls = Counter()

        def counted(name, apply):
            def matvec(v):
                calls[name] += 1
                return apply(v)

            return apply and sla.LinearOperator(A.shape, matvec, dtype=b.dtype)

        shell, M = counted("A", product), counted("M", precondition)
        their_x, their_info = scipy_cg(shell, b, rtol, M=M)
        theirs = calls.copy()
        calls.clear()
        solver = rpcg.Solver(shell, M)
        x, info = solver.solve(b, rtol=rtol)
        self.assertEqual((info, their_info, rpcg.totals(solver.ksp)["alarms"]), (0, 0, 0))
        self.assertLess(norm(b - A @ x), 2 * max(norm(b - A @ their_x), rtol * norm(b)))
        for name, count in calls.items():
            self.assertLessEqual(count, 1.1 * theirs[name] + 4, name)

    def test_a_preconditioner_that_is_not_symmetric(self):
        self.assert_healthy_and_cheap(A.dot, sla.spilu(A.tocsc()).solve)

    def test_a_finite_difference(self):
        self.assert_healthy_and_cheap(lambda v: (A @ (B + 1e-3 * v) - A @ B) / 1e-3)

    def test_single_precision(self):
        single = A.astype(np.float32)
        self.assert_healthy_and_cheap(single.dot, b=B.astype(np.float32), rtol=1e-4)
        self.assert_healthy_and_cheap(A.dot, lambda r: (JACOBI @ r).astype(np.float32), rtol=1e-9)

    def test_a_warm_started_inner_solve(self):
        inverse, last = np.linalg.inv(A.toarray()), np.zeros(ROWS)

        def product(v):
            last[:] = rpcg.cg(inverse, v, last, rtol=1e-9)[0]
            return last

        self.assert_healthy_and_cheap(product, JACOBI.dot)

    def test_a_tolerance_below_rounding_or_noise_converges(self):
        self.assert_exact(rpcg.cg(A, B, rtol=1e-18))
        shell = sla.aslinearoperator(A.astype(np.float32))
        x, info = rpcg.cg(shell, B.astype(np.float32), rtol=1e-10)
        self.assertEqual(info, 0)
        self.assertLess(norm(x - EXACT), 1e-5 * norm(EXACT))

    def test_penalty_rows_do_not_hide_the_others(self):
        penalty = np.where(np.arange(ROWS) < SIDE, 1e12, 0)
        matrix, b = sp.csr_array(A + sp.diags(penalty)), B + penalty
        exact = sla.spsolve(matrix, b)
        for M in (None, "jacobi", "icc", sp.diags(1 / matrix.diagonal())):
            with self.subTest(type(M)):
                x, info = rpcg.cg(matrix, b, M=M)
                self.assertEqual(info, 0)
                self.assertLess(norm(x - exact), 1e-2 * norm(exact))


class Failures(Case):
    def test_no_iteration_is_no_success(self):
        x, info, seen = iterates(rpcg.cg, A, B, x0=B, maxiter=0)
        self.assertEqual((info, seen), (1, []))
        np.testing.assert_array_equal(x, B)

    def test_a_tolerance_below_rounding_is_explained_at_the_callers_line(self):
        with self.assertWarnsRegex(RuntimeWarning, "rounding") as caught:
            x, info = rpcg.cg(A, B, rtol=1e-18, options=STRICT)
        self.assertEqual(caught.filename, __file__)
        self.assertGreater(info, 0)
        self.assertLess(norm(x - EXACT), 1e-12 * norm(EXACT))

    def test_a_csr_matrix_is_left_as_it_was_however_it_is_stored(self):
        for kind in "canonical", "unsorted", "read-only":
            with self.subTest(kind):
                matrix = sp.csr_array(A, copy=True)
                arrays = matrix.data, matrix.indices, matrix.indptr
                if kind == "unsorted":
                    for array in arrays[:2]:
                        array[:2] = array[1::-1]
                for array in arrays:
                    array.flags.writeable = kind != "read-only"
                before = [array.copy() for array in arrays]
                self.assert_exact(rpcg.cg(matrix, B, rtol=1e-11, M="icc"))
                self.assertIs(matrix.indptr, arrays[2])
                for array, old in zip(arrays, before, strict=True):
                    np.testing.assert_array_equal(array, old)

    def test_a_callbacks_change_to_the_matrix_is_neither_seen_nor_undone(self):
        matrix = sp.csr_array(A, copy=True)

        def edit(_):
            matrix.data[1] = 7

        self.assert_exact(rpcg.cg(matrix, B, rtol=1e-11, callback=edit))
        self.assertEqual(matrix.data[1], 7)

    def test_a_breakdown_is_negative(self):
        flat = np.diag([1.0, -1.0])  # along b
        for matrix, b, phrase in ((flat, [1, 1], "INDEFINITE"), (A, B * np.nan, "NAN")):
            with self.subTest(phrase), self.assertWarnsRegex(RuntimeWarning, phrase):
                self.assertLess(rpcg.cg(matrix, b)[1], 0)

    def test_a_misspelt_option_is_reported(self):
        options = {"ksp_rpcg_inject_rat": 0.1, "ksp_rpcg_mode": "partial"}
        with self.assertWarnsRegex(RuntimeWarning, "options: ksp_rpcg_inject_rat$"):
            rpcg.cg(A, B, options=options)

    def test_an_exception_reaches_the_caller_as_it_was_and_spoils_nothing(self):
        plan = SimpleNamespace(place=None)

        def raising(place, matrix):
            def apply(v):
                if place == plan.place and next(plan.calls) == plan.call:
                    raise plan.error from plan.cause
                return matrix @ v

            return apply

        shells = (sla.LinearOperator(A.shape, raising(*of)) for of in (("A", A), ("M", JACOBI)))
        solver = rpcg.Solver(*shells)
        kinds = (ZeroDivisionError, StopIteration, KeyboardInterrupt, SystemExit)
        for kind, plan.place, plan.call in itertools.product(kinds, "AMx", (0, 1, 2, 30)):
            with self.subTest((kind, plan.place, plan.call)):
                plan.error, plan.cause, plan.calls = kind(), KeyError(), itertools.count()
                with self.assertRaises(kind) as caught:
                    solver.solve(B, "Mb", callback=raising("x", A))
                self.assertIs(caught.exception, plan.error)
                self.assertIs(caught.exception.__cause__, plan.cause)
                self.assert_exact(solver.solve(B, rtol=1e-11))

    def test_a_solver_refuses_to_be_used_inside_its_own_solve(self):
        solver = rpcg.Solver(A)
        with self.assertRaisesRegex(RuntimeError, "its own operators or callback"):
            solver.solve(B, callback=solver.solve)
        self.assert_exact(solver.solve(B, rtol=1e-11))

    def test_ctrl_c_ends_a_long_solve(self):
        rows = 200_000
        solver = rpcg.Solver(sp.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(rows, rows)))
        signal.signal(signal.SIGVTALRM, signal.default_int_handler)
        with self.assertRaises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
            solver.solve(np.ones(rows), maxiter=20_000)
        self.assertLess(solver.ksp.getIterationNumber(), 20_000)


class Protection(Case):
    def test_flips_spoil_only_an_unprotected_solve(self):
        shells = sla.aslinearoperator(A), sla.aslinearoperator(JACOBI)
        for matrix, M in ((A, None), (A, JACOBI), (A.toarray(), None), shells):
            with self.subTest(type(matrix)):
                solver = rpcg.Solver(matrix, M, options=FLIPS)
                seen = []
                self.assert_exact(solver.solve(B, rtol=1e-11, callback=seen.append))
                report = rpcg.report(solver.ksp)
                self.assertGreater(report["rollbacks"], 0)
                self.assertLess(len(seen), report["executed_iterations"])
                self.assertGreaterEqual(len(seen), report["iterations"])
        options = {"ksp_rpcg_inject_at": "3:x:7:62", "ksp_rpcg_mode": "none"}
        x, _ = rpcg.cg(A, B, rtol=1e-11, options=options)
        self.assertFalse(abs(x - EXACT).max() < 1e-8)


class ManySolves(Case):
    def test_a_solver_sets_up_once_and_keeps_its_own_matrix(self):
        PETSc.Log.begin()
        set_up = PETSc.Log.Event("PCSetUp")
        matrix = A.copy()
        solver = rpcg.Solver(matrix, "icc")
        matrix.data[:] = 0
        before = set_up.getPerfInfo()["count"]
        results = [solver.solve(k * B, x0, rtol=1e-11) for k, x0 in ((1, None), (2, B), (3, None))]
        for k, result in enumerate(results, 1):
            self.assert_exact(result, k * EXACT)
        self.assertGreater(before, 0)
        self.assertEqual(set_up.getPerfInfo()["count"], before)

    def test_several_columns(self):
        solver, weights = rpcg.Solver(A, JACOBI), np.array([1.0, 0.0, -3.0])
        loads, exact = np.outer(B, weights), np.outer(EXACT, weights)
        for x0 in (None, "Mb", B, loads):
            self.assert_exact(solver.solve(loads, x0, rtol=1e-11), exact)
        self.assert_exact(solver.solve(loads, exact, maxiter=0), exact)
        self.assertEqual(solver.solve(loads, exact * [0, 1, 1], maxiter=4)[1], 4)
        shapes = [solver.solve(loads[:, :k])[0].shape for k in range(3)]
        self.assertEqual(shapes, [(ROWS, 0), (ROWS,), (ROWS, 2)])
        with self.assertRaisesRegex(ValueError, r"x0 has the shape \(256, 2\)"):
            solver.solve(loads, loads[:, :2])

    def test_threads_take_turns_within_operators_and_callbacks(self):
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1e-5)
        shell = sla.aslinearoperator(A)
        shared = rpcg.Solver(shell, JACOBI)

        def work(k):
            arguments = {"rtol": 1e-11, "callback": len}
            if k % 3 == 0:
                return shared.solve(k * B, **arguments)
            matrix, M = (shell, None) if k % 3 == 1 else (A, "icc")
            return rpcg.cg(matrix, k * B, M=M, options=FLIPS, **arguments)

        with ThreadPoolExecutor(4) as pool:
            for k, result in enumerate(pool.map(work, range(1, 40)), 1):
                self.assert_exact(result, k * EXACT)

    def test_an_operator_may_wait_for_a_solve_in_another_thread(self):
        with ThreadPoolExecutor(1) as pool:

            def inverse(v):
                return pool.submit(rpcg.cg, A, v, rtol=1e-13).result(timeout=60)[0]

            M = sla.LinearOperator(A.shape, inverse, dtype=float)
            self.assert_exact(rpcg.cg(A, B, M=M, rtol=1e-11))

    def test_faults_run_on_from_solve_to_solve(self):
        solver = rpcg.Solver(A, "icc", options={"ksp_rpcg_inject_rate": 0.02})
        faults = []
        for _ in range(20):
            self.assert_exact(solver.solve(B, rtol=1e-11))
            faults.append(rpcg.report(solver.ksp)["faults_injected"])
        self.assertGreater(len(set(faults)), 1)
        self.assertEqual(rpcg.totals(solver.ksp)["faults_injected"], sum(faults))

    def test_options_belong_to_one_solver_and_leave_with_it(self):
        before = PETSc.Options().getAll()
        struck, spared = rpcg.Solver(A, options=FLIPS), rpcg.Solver(A)
        for solver in (struck, spared):
            solver.solve(B)
        self.assertGreater(rpcg.report(struck.ksp)["faults_injected"], 0)
        self.assertEqual(rpcg.report(spared.ksp)["faults_injected"], 0)
        del struck
        self.assertEqual(PETSc.Options().getAll(), before)

    def test_cg_keeps_nothing(self):
        operator = sla.LinearOperator(A.shape, A.dot)
        alive = weakref.ref(operator)
        rpcg.cg(operator, B)
        del operator
        self.assertIsNone(alive())


if __name__ == "__main__":
    main()
