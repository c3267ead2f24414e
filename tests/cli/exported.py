"""Systems of the kinds that finite element codes export, with their direct solutions."""

import numpy as np
import scipy.sparse as sp
import support
from scipy.sparse.linalg import spsolve


class Grid:
    """Diffusion with varying coefficients on side**dimensions nodes, which are numbered at random.

    `free` has no boundary condition. `fixed` marks the nodes of two opposite faces, `values` holds
    their boundary values, and `solution` solves the problem with those and `load`.
    """

    def __init__(self, side, dimensions, scale=1.0, seed=1):
        random = np.random.default_rng(seed)
        self.size = side**dimensions
        nodes = random.permutation(self.size).reshape((side,) * dimensions)
        self.free = scale * self.laplacian(nodes, random)
        self.fixed = np.isin(np.arange(self.size), nodes[[0, -1]])
        self.values = np.where(self.fixed, 1 + random.random(self.size), 0)
        self.load = scale * random.random(self.size) / side**2
        self.keep = sp.diags(1.0 - self.fixed)
        self.identity = sp.diags(1.0 * self.fixed)
        # As well conditioned as a mass matrix on the two faces.
        self.mass = self.identity + abs(self.laplacian(nodes[[0, -1]], random)) / 20
        self.solution = direct(*self.with_unit_rows(scale))

    def laplacian(self, nodes, random):
        axes = [np.moveaxis(nodes, axis, 0) for axis in range(nodes.ndim)]
        ends = np.hstack([[along[:-1].ravel(), along[1:].ravel()] for along in axes])
        edges = np.tile(np.arange(ends.shape[1]), 2)
        signs = np.repeat([1, -1], ends.shape[1])
        gradient = sp.csr_matrix((signs, (edges, ends.ravel())), (ends.shape[1], self.size))
        return gradient.T @ sp.diags(1 + random.random(ends.shape[1])) @ gradient

    def with_unit_rows(self, diagonal=1.0, sign=1):
        matrix = sign * self.keep @ self.free + diagonal * self.identity
        return matrix, sign * self.keep @ self.load + diagonal * self.values

    def with_penalty(self, penalty, sign=1):
        return sign * self.free + penalty * self.identity, sign * self.load + penalty * self.values

    def with_boundary_integral(self, penalty):
        return self.free + penalty * self.mass, self.load + penalty * self.mass @ self.values

    def eliminated(self, diagonal=1.0):
        matrix = self.keep @ self.free @ self.keep + diagonal * self.identity
        return matrix, self.keep @ (self.load - self.free @ self.values) + diagonal * self.values

    def balanced_load(self):
        return self.load - self.load.mean()


def direct(matrix, rhs):
    """Scales the rows first, since pivoting by size is misled by penalties."""
    scale = sp.diags(1 / matrix.diagonal())
    return spsolve((scale @ matrix).tocsc(), scale @ rhs)


def least_norm(matrix, rhs, null):
    """The solution that is orthogonal to the columns of `null`, through Lagrange multipliers."""
    null = sp.csr_matrix(null * matrix.diagonal().mean())
    bordered = sp.bmat([[matrix, null], [null.T, None]], format="csc")
    return spsolve(bordered, np.concatenate([rhs, np.zeros(null.shape[1])]))[: len(rhs)]


def truss(side, seed=1):
    """A free cube of bars, with three unknowns a node, and its six rigid-body motions."""
    random = np.random.default_rng(seed)
    points = random.permutation(np.indices((side,) * 3).reshape(3, -1).T).astype(float)
    distances = np.abs(points[:, None] - points).max(axis=2)
    one, other = np.nonzero(np.triu(distances == 1))
    along = points[other] - points[one]
    columns = np.hstack([3 * one[:, None] + np.arange(3), 3 * other[:, None] + np.arange(3)])
    bars = np.repeat(np.arange(len(one)), 6)
    strain = sp.csr_matrix((np.hstack([-along, along]).ravel(), (bars, columns.ravel())))
    motions = [np.tile(axis, len(points)) for axis in np.eye(3)]
    motions += [np.cross(axis, points).ravel() for axis in np.eye(3)]
    return strain.T @ sp.diags(1 + random.random(len(one))) @ strain, np.transpose(motions)


def write_matrix(path, matrix, digits=17):
    entries = sp.coo_matrix(matrix)
    rows = matrix.shape[0]
    header = f"%%MatrixMarket matrix coordinate real general\n{rows} {rows} {entries.nnz}"
    table = np.column_stack([entries.row + 1, entries.col + 1, entries.data])
    np.savetxt(path, table, fmt=f"%d %d %.{digits}g", header=header, comments="")


def write_petsc(path, *objects, scalar=">f8"):
    with open(path, "wb") as stream:
        for item in objects:
            if sp.issparse(item):
                rows = sp.csr_matrix(item).sorted_indices()
                words = [[1211216, *rows.shape, rows.nnz], np.diff(rows.indptr), rows.indices]
                values = rows.data
            else:
                words, values = [[1211214, len(item)]], item
            stream.write(np.concatenate(words).astype(">i4").tobytes())
            stream.write(np.asarray(values).astype(scalar).tobytes())


class SolveTest(support.CommandTest):
    def files(self, matrix, rhs, digits=17):
        """Writes a system, and returns the arguments that name it."""
        write_matrix(self.folder / "a.mtx", matrix, digits)
        return [self.folder / "a.mtx", "-rhs", self.table("b.txt", rhs, digits)]

    def table(self, name, values, digits=17):
        np.savetxt(self.folder / name, values, fmt=f"%.{digits}g")
        return self.folder / name

    def solve(self, *arguments, status=0, **options):
        """Returns the solution, and the summary."""
        path = self.folder / "x.npy"
        path.unlink(missing_ok=True)
        result = support.rpcg("solve", *arguments, "-solution", path, **options)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        if status == 0:
            self.assertNotIn("ABOVE", result.stdout)
        return np.load(path), result.stdout

    def assert_solves(self, arguments, expected, error=1e-6, **options):
        x, summary = self.solve(*arguments, **options)
        expected = np.asarray(expected)
        self.assertEqual(x.shape, expected.shape)
        self.assertLessEqual(abs(x - expected).max(), error * abs(expected).max(), summary)
        return summary
