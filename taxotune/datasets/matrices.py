"""Texts x labels matrices, which are NumPy arrays or, for a wide task, CSR arrays.

Both kinds share `shape`, indexing by rows or columns, `sum`, `a * b` (and), `a > b` (and not) and
`a != b`. This is the rest.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, issparse, vstack

Matrix = Any
"""An `ndarray` or a `csr_array`."""


def cells(matrix: Matrix) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows and columns of the values that are not zero, row by row."""
    if issparse(matrix):
        return (matrix if matrix.has_sorted_indices else matrix.sorted_indices()).nonzero()
    return np.divmod(np.flatnonzero(matrix), matrix.shape[1])


def stored_rows(matrix: csr_array) -> NDArray[np.intp]:
    """The row of each value in `matrix.data`."""
    return np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))


def with_values(matrix: csr_array, values: NDArray) -> csr_array:
    return csr_array((values, matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)


def scaled_rows(matrix: csr_array, factors: NDArray) -> csr_array:
    return with_values(matrix, matrix.data * factors.astype(matrix.dtype)[stored_rows(matrix)])


def at(matrix: Matrix, rows: ArrayLike, columns: ArrayLike) -> NDArray:
    """`matrix[rows, columns]` as an array."""
    if not issparse(matrix):
        return matrix[rows, columns]
    rows, columns = np.broadcast_arrays(rows, columns)
    if not rows.size:
        return np.zeros(rows.shape, matrix.dtype)
    return matrix[rows.ravel(), columns.ravel()].reshape(rows.shape)


def marked(rows: NDArray, columns: NDArray, shape: tuple[int, ...], *, sparse: bool) -> Matrix:
    """True in these cells, which may repeat."""
    if not sparse:
        matrix = np.zeros(shape, dtype=bool)
        matrix[rows, columns] = True
        return matrix
    rows, columns = (part.ravel().astype(np.int32) for part in np.broadcast_arrays(rows, columns))
    return csr_array((np.ones(len(rows), dtype=bool), (rows, columns)), shape)


def dense(matrix: Matrix) -> NDArray:
    return matrix.toarray() if issparse(matrix) else matrix


def stack(matrices: Sequence[Matrix]) -> Matrix:
    return vstack(matrices, format="csr") if issparse(matrices[0]) else np.vstack(matrices)


def row_max(matrix: Matrix) -> NDArray:
    """Of values that are not negative."""
    if not issparse(matrix):
        return matrix.max(axis=1, initial=0)
    largest = np.zeros(matrix.shape[0], matrix.dtype)
    filled = np.diff(matrix.indptr) > 0
    largest[filled] = np.maximum.reduceat(matrix.data, matrix.indptr[:-1][filled])
    return largest


def side_by_side(matrix: Matrix) -> tuple[NDArray[np.intp], NDArray]:
    """The columns and the values that each row holds, as texts x places.

    A short row is filled up with column -1 and value 0. A dense matrix has one row of columns.
    """
    if not issparse(matrix):
        return np.arange(matrix.shape[1])[None], matrix
    lengths = np.diff(matrix.indptr)
    held = np.arange(lengths.max(initial=1)) < lengths[:, None]
    columns = np.full(held.shape, -1)
    values = np.zeros(held.shape, matrix.dtype)
    columns[held] = matrix.indices
    values[held] = matrix.data
    return columns, values


def keep_largest(matrix: csr_array, count: int) -> csr_array:
    """Each row's `count` largest values."""
    values = matrix.data.copy()
    starts = matrix.indptr
    for row in np.flatnonzero(np.diff(starts) > count).tolist():
        own = values[starts[row] : starts[row + 1]]
        own[own.argpartition(-count)[:-count]] = 0
    kept = np.flatnonzero(values)
    starts = np.searchsorted(kept, starts).astype(starts.dtype)
    return csr_array((values[kept], matrix.indices[kept], starts), matrix.shape)
