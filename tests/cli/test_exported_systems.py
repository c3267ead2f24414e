"""Larger systems of each exported kind, in random row order, against a direct solver's x."""

import json
import re

import numpy as np
import scipy.sparse as sp
import support
from exported import Grid, SolveTest, direct, least_norm, truss

PLANE, CUBE = Grid(40, 2), Grid(11, 3, scale=2e11)


class ExportedSystems(SolveTest):
    def check(self, system, *options, error=1e-6, ranks=1):
        arguments = [*self.files(*system), *options]
        return self.assert_solves(arguments, direct(*system), error, ranks=ranks)

    def test_penalties_of_any_size_fix_boundary_values(self):
        self.check(PLANE.with_penalty(1e8))
        self.check(PLANE.with_penalty(1e30), "-pc_type", "gamg", ranks=2)
        self.check(CUBE.with_penalty(1e200), "-ksp_rpcg_inject_rate", 0.05)

    def test_so_do_penalties_that_are_integrated_over_the_boundary(self):
        self.check(PLANE.with_boundary_integral(1e10), error=1e-5)
        self.check(Grid(100, 2).with_boundary_integral(1e30), error=1e-5)
        self.check(CUBE.with_boundary_integral(1e41), error=1e-5, ranks=2)

    def test_unit_rows_are_solved_whatever_the_scale_of_the_others(self):
        self.check(PLANE.with_unit_rows(), ranks=2)
        self.check(CUBE.with_unit_rows(), "-pc_type", "cholesky")
        self.check(Grid(30, 2, scale=1e-13).eliminated())
        self.check(CUBE.eliminated())

    def test_boundary_values_without_a_load_are_judged_by_the_forces_that_they_exert(self):
        summary = self.check((CUBE.with_unit_rows()[0], CUBE.values))
        self.assertRegex(summary, r"(?s)iterations \(.*with the boundary values moved into b")

    def test_a_negative_definite_matrix_may_have_positive_boundary_rows(self):
        matrix, rhs = CUBE.eliminated(2e11)
        self.check((-matrix, rhs))
        self.check(PLANE.with_unit_rows(sign=-1))
        self.check(PLANE.with_penalty(1e8, sign=-1), ranks=2)

    def test_a_nearly_symmetric_matrix_is_solved_as_it_is_given(self):
        matrix, rhs = PLANE.eliminated()
        noisy = sp.csr_matrix(matrix)
        noisy.data *= 1 + 1e-6 * np.random.default_rng(1).standard_normal(noisy.nnz)
        self.assertIn("symmetric only to", self.check((noisy, rhs), ranks=2))
        x = np.load(self.folder / "x.npy")
        self.assertLess(np.linalg.norm(rhs - noisy @ x), 1e-8 * np.linalg.norm(rhs))

    def test_one_triangle_is_not_taken_for_unit_rows(self):
        arrow = sp.tril(np.array([[4.0, 0, 1], [0, 4, 1], [1, 1, 4]]))
        self.assert_refused(support.rpcg("solve", *self.files(arrow, np.ones(3))), "-symmetric")

    def test_the_units_of_a_and_b_do_not_matter(self):
        matrix, rhs = PLANE.eliminated()
        for of_matrix, of_rhs in [(1, 1e-170), (1, 1e200), (1e-250, 1e-250), (1e180, 1)]:
            files = self.files(of_matrix * matrix, of_rhs * rhs)
            summary = self.assert_solves(files, of_rhs / of_matrix * PLANE.solution)
            self.assertRegex(summary, r"true residual  [1-9]\.\d+e-09")

    def test_a_guess_serves_in_each_kind_of_system_and_a_zero_b_gives_zero(self):
        for system in [PLANE.with_penalty(1e30), PLANE.with_unit_rows(sign=-1)]:
            guess = ["-guess", self.table("guess.txt", PLANE.solution)]
            self.assertIn("after 0 iterations", self.check(system, *guess))
        x, _ = self.solve(*self.files(PLANE.eliminated()[0], np.zeros(PLANE.size)), *guess)
        self.assertFalse(x.any())

    def test_several_right_hand_sides_are_solved_each_to_its_own_scale(self):
        matrix, rhs = PLANE.with_penalty(1e20)
        loads = np.transpose([rhs, 1e-30 * PLANE.load, 0 * rhs])
        x, _ = self.solve(*self.files(matrix, loads), ranks=2)
        for found, expected in zip(x.T, direct(matrix, loads).T, strict=True):
            self.assertLessEqual(abs(found - expected).max(), 1e-6 * abs(expected).max())

    def test_a_neumann_problem_has_the_solution_of_mean_zero(self):
        for grid, digits, options in [(PLANE, 17, []), (CUBE, 6, ["-ksp_constant_null_space"])]:
            load = grid.balanced_load()
            expected = least_norm(grid.free, load, np.ones((grid.size, 1)))
            files = self.files(grid.free, load, digits)
            self.assert_solves([*files, *options], expected, 1e-4 if options else 1e-6, ranks=2)

    def test_a_free_body_needs_its_motions_and_says_so(self):
        matrix, motions = truss(5)
        load = matrix @ np.cos(np.arange(len(motions)))
        null_space = ["-null_space", self.table("motions.txt", motions)]
        expected = least_norm(matrix, load, motions)
        self.assert_solves([*self.files(matrix, load), *null_space], expected, ranks=2)
        _, summary = self.solve(*self.files(matrix, load + motions[:, 4]), status=1)
        self.assertRegex(summary, "singular.*null space.*-null_space FILE")

    def test_rigid_body_motions_and_a_block_size_speed_multigrid_up(self):
        matrix, motions = truss(9)
        held = matrix + sp.diags(10.0 * np.repeat(motions[1::3, 5] == 0, 3))
        system = held, np.ones(len(motions))
        help = ["-mat_block_size", 3, "-near_null_space", self.table("motions.txt", motions)]
        summaries = [self.check(system, "-pc_type", "gamg", *more, ranks=2) for more in ([], help)]
        plain, helped = (int(re.search(r"after (\d+)", text)[1]) for text in summaries)
        self.assertLess(helped, 0.7 * plain)

    def test_the_report_has_the_residual_of_the_system_as_given(self):
        matrix, rhs = PLANE.with_unit_rows(1e-3)
        self.check((matrix, rhs), "-report", self.folder / "report.json")
        report = json.loads((self.folder / "report.json").read_text())
        residual = np.linalg.norm(rhs - matrix @ np.load(self.folder / "x.npy"))
        found = report["true_relative_residual"]
        np.testing.assert_allclose(found, residual / np.linalg.norm(rhs), rtol=1e-2)
        self.assertLess(found, 1e-8)


if __name__ == "__main__":
    support.main()
