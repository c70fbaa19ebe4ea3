"""The largest values of a sparse product, without holding all of it."""

from importlib.util import find_spec

from scipy.sparse import csr_array, csr_matrix, vstack

from taxotune.datasets.matrices import keep_largest

# It has no wheel for Linux on Arm, where it is therefore not installed.
_HAS_LIBRARY = find_spec("sparse_dot_topn") is not None
_ROWS_AT_ONCE = 64


def best_products(left: csr_array, right: csr_array, count: int, threads: int = 1) -> csr_array:
    """The `count` largest values in each row of `left @ right`."""
    # The library copies all of `right` for each call, which one row is not worth.
    if _HAS_LIBRARY and left.shape[0] > 1 and count < right.shape[1] and left.nnz and right.nnz:
        from sparse_dot_topn import _has_openmp_support, sp_matmul_topn

        threads = threads if _has_openmp_support else 1
        best = csr_array(
            sp_matmul_topn(csr_matrix(left), csr_matrix(right), count, n_threads=threads)
        )
    else:
        starts = range(0, left.shape[0] or 1, _ROWS_AT_ONCE)
        parts = [keep_largest(left[at : at + _ROWS_AT_ONCE] @ right, count) for at in starts]
        best = parts[0] if len(parts) == 1 else vstack(parts, format="csr")
    best.sort_indices()
    return best
