"""Files in memory, and arrays as bytes that run no code when read."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy
from scipy.sparse import csr_array, issparse

Files = dict[str, bytes]
"""Contents by relative path."""

_SPARSE_PARTS = ("data", "indices", "indptr", "shape")


def checksum(content: bytes) -> int:
    return zlib.crc32(content)


def pack_arrays(arrays: Mapping[str, Any]) -> bytes:
    """Dense arrays and CSR matrices as one safetensors file."""
    flat = flatten_arrays(arrays)
    return safetensors.numpy.save({n: np.ascontiguousarray(array) for n, array in flat.items()})


def unpack_arrays(content: bytes) -> dict[str, Any]:
    return unflatten_arrays(safetensors.numpy.load(content))


def flatten_arrays(arrays: Mapping[str, Any]) -> dict[str, Any]:
    """With each CSR matrix taken apart into dense arrays."""
    flat: dict[str, Any] = {}
    for name, array in arrays.items():
        if issparse(array):
            flat |= {f"{name}/{part}": getattr(array, part) for part in _SPARSE_PARTS}
        else:
            flat[name] = array
    return flat


def unflatten_arrays(arrays: dict[str, Any]) -> dict[str, Any]:
    for name in [name.removesuffix("/indptr") for name in arrays if name.endswith("/indptr")]:
        data, indices, indptr, shape = (arrays.pop(f"{name}/{part}") for part in _SPARSE_PARTS)
        arrays[name] = csr_array((data, indices, indptr), tuple(shape))
    return arrays
