"""Which quicker arithmetic pays on this CPU. The planner asks too, so this needs no torch."""

from functools import cache
from pathlib import Path

# Below this, converting the numbers takes as long as the quicker products save.
_LEAST_WIDTH = 256


def gains_by_bfloat16(width: int) -> bool:
    """For an encoder of this width. Without the instructions, torch imitates them slowly."""
    return width >= _LEAST_WIDTH and "avx512_bf16" in _traits()


def gains_by_onednn(width: int) -> bool:
    """In float32. Intel's MKL, which torch uses otherwise, leaves AVX-512 unused on AMD."""
    return width >= _LEAST_WIDTH and {"AuthenticAMD", "avx512f"} <= _traits()


@cache
def _traits() -> set[str]:
    described = Path("/proc/cpuinfo")
    return set(described.read_text().split()) if described.exists() else set()
