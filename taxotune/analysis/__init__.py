"""What a sweep found, as DataFrames. These functions only read, also while the sweep runs."""

from typing import TYPE_CHECKING

from taxotune.lazy import exported_lazily

if TYPE_CHECKING:
    from taxotune.analysis.by_category import per_category
    from taxotune.analysis.by_level import per_level
    from taxotune.analysis.by_trial import expected_best, pareto_front, seeds, trials
    from taxotune.analysis.configs import best_configs
    from taxotune.analysis.percentile import attention_percentile

__all__ = [
    "attention_percentile", "best_configs", "expected_best", "pareto_front", "per_category",
    "per_level", "seeds", "trials",
]  # fmt: skip
__getattr__ = exported_lazily(
    __name__,
    {
        "by_category": ("per_category",),
        "by_level": ("per_level",),
        "by_trial": ("expected_best", "pareto_front", "seeds", "trials"),
        "configs": ("best_configs",),
        "percentile": ("attention_percentile",),
    },
)
