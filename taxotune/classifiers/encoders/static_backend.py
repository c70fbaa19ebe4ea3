"""An encoder's table of token vectors without its layers: a thousand times less work."""

import numpy as np
from numpy.typing import NDArray

from taxotune.storage.files import Files, pack_arrays, unpack_arrays


class StaticBackend:
    tokens_at_once = 8192
    needs_torch = False

    def __init__(self, table: NDArray[np.float16]) -> None:
        self.table = table

    @classmethod
    def restore(cls, files: Files) -> "StaticBackend":
        return cls(unpack_arrays(files["static.safetensors"])["table"])

    def states(
        self, ids: NDArray[np.int64], mask: NDArray[np.bool_], for_training: bool = False
    ) -> NDArray[np.float32]:
        return self.table[ids].astype(np.float32)

    def save(self) -> Files:
        return {"static.safetensors": pack_arrays({"table": self.table})}
