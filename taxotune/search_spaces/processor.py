"""Where bfloat16 pays on a CPU. The planner asks too, so this needs no torch."""

from functools import cache
from pathlib import Path

# Below this, converting the numbers takes as long as the quicker products save.
_LEAST_WIDTH = 256


def gains_by_bfloat16(width: int) -> bool:
    """For an encoder of this width. Without the instructions, torch imitates them slowly."""
    return width >= _LEAST_WIDTH and _has_bfloat16()


@cache
def _has_bfloat16() -> bool:
    described = Path("/proc/cpuinfo")
    return described.exists() and "avx512_bf16" in described.read_text().split()
