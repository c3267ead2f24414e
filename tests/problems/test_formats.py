"""Public files in the forms that users bring, each solved or refused for its own cause."""

import tarfile

import numpy as np
import scipy.io
import scipy.linalg
import support
from support import data_file, rpcg

REFUSED = {
    "can___24.mtx": "no values",
    "complex_hermitian.mtx": "complex",
    "complex_general_eye3.mtx": "complex",
    "skew.mtx": "not symmetric",
    "lp_afiro.mtx": "not square",
    "west0067.mtx": "not symmetric",
    "crlf_freeformat.mtx": "not symmetric: A(1,4) = 6 but A(4,1) = 0",
    "tumorAntiAngiogenesis_2.mtx": "diagonal is not positive",
    "bcsstm13.mtx": "is zero",
    "duplicates.mtx": "is zero",
    "upper_triangle_symmetric.mtx": "not SPD",
    "zero_based.mtx": "zero_based.mtx:9: row index 0 is out of range",
    "bcsstk01.rsa": "Harwell-Boeing or Rutherford-Boeing format",
    "bcsstk01.rb": "Matrix Market download",
    "west0067_rb.tar.gz": "Rutherford-Boeing",
    "spd-real-int64-float64": "64-bit indices",
}
READ_BY_SCIPY = ["pts5ldd03.mtx", "ani1.mtx", "Trefethen_20.mtx", "bcsstk01.mtx", "bfwb62.mtx"]
IDENTITIES = ["array_general_eye3.mtx", "cr_only_eye3.mtx", "one_percent_banner_eye3.mtx"]


def read_petsc_matrix(path):
    _, rows, _, count = np.fromfile(path, ">i4", 4)
    lengths, columns = np.split(np.fromfile(path, ">i4", rows + count, offset=16), [rows])
    matrix = np.zeros((rows, rows))
    values = np.fromfile(path, ">f8", count, offset=4 * (4 + rows + count))
    matrix[np.repeat(np.arange(rows), lengths), columns] = values
    return matrix


class Formats(support.CommandTest):
    def solve(self, *arguments, **options):
        path = self.folder / "x.mtx"
        report = self.report("solve", *arguments, "-solution", path, **options)
        return report, scipy.io.mmread(path).ravel()

    def column(self, values):
        np.savetxt(self.folder / "b.txt", values)
        return self.folder / "b.txt"

    def test_unfit_files_are_refused_for_their_cause(self):
        results = support.rpcg_each([("solve", data_file(name)) for name in REFUSED])
        for (name, cause), result in zip(REFUSED.items(), results, strict=True):
            with self.subTest(name):
                self.assert_refused(result, name, cause)

    def test_fit_files_give_the_solution_of_their_matrix(self):
        matrices = {name: scipy.io.mmread(data_file(name)) for name in READ_BY_SCIPY}
        matrices |= {name: np.eye(3) for name in IDENTITIES}
        matrices["spd-real-int32-float64"] = read_petsc_matrix(data_file("spd-real-int32-float64"))
        with tarfile.open(data_file("1138_bus.tar.gz")) as archive:
            member = archive.extractfile("1138_bus/1138_bus.mtx").read()
        (self.folder / "member.mtx").write_bytes(member)
        matrices["1138_bus.tar.gz"] = scipy.io.mmread(self.folder / "member.mtx")
        for name, matrix in matrices.items():
            with self.subTest(name):
                b = matrix @ np.cos(np.arange(matrix.shape[0]))
                _, x = self.solve(data_file(name), "-rhs", self.column(b))
                self.assertLess(np.linalg.norm(b - matrix @ x), 1.01e-8 * np.linalg.norm(b))

    def test_indefinite_matrices_are_reported_as_not_spd(self):
        for name in ["array_symmetric_indefinite.mtx", "bcsstm10.mtx"]:
            with self.subTest(name):
                result = rpcg("solve", data_file(name))
                self.assertEqual(result.returncode, 1, result.stderr)
                self.assertIn("DIVERGED_INDEFINITE_MAT", result.stdout)
                self.assertIn("not SPD", result.stdout)

    def test_a_singular_system_converges_only_if_it_is_consistent(self):
        path = data_file("n1024-l6.mtx")
        self.assertLess(self.report("solve", path)["true_relative_residual"], 1e-8)
        outside_range = self.column(np.eye(1024)[0])
        self.assertFalse(self.report("solve", path, "-rhs", outside_range, status=1)["converged"])

    def test_a_zero_right_hand_side_gives_zero_at_once(self):
        report, x = self.solve(data_file("nasa2146"), "-rhs", data_file("nasa2146_b.mtx"))
        self.assertEqual((report["iterations"], report["true_relative_residual"]), (0, 0))
        self.assertFalse(x.any())

    def test_a_right_hand_side_fits_its_own_matrix_only(self):
        rhs = data_file("nasa4704_b.mtx")
        _, x = self.solve(data_file("nasa4704"), "-rhs", rhs, "-pc_type", "cholesky")
        self.assertAlmostEqual(np.linalg.norm(x), 3.2016215721, places=6)  # of a direct solve
        self.assert_refused(rpcg("solve", data_file("nasa2146"), "-rhs", rhs), "4704", "2146 rows")

    def test_the_vector_object_is_a_right_hand_side(self):
        matrix = support.ROOT / "matrices/samples/hilbert4.mtx"
        _, x = self.solve(matrix, "-rhs", data_file("vector_array.mtx"))
        np.testing.assert_allclose(420 * scipy.linalg.hilbert(4) @ x, [101, 202, 0, 404], atol=1e-5)


if __name__ == "__main__":
    support.main()
