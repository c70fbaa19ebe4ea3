"""A family of an experiment as a Ray Tune trainable, or as an Optuna objective."""

from typing import TYPE_CHECKING

from taxotune.lazy import exported_lazily

if TYPE_CHECKING:
    from taxotune.trainables.family_trainable import trainable
    from taxotune.trainables.optuna_objective import objective

__all__ = ["objective", "trainable"]
__getattr__ = exported_lazily(
    __name__, {"family_trainable": ("trainable",), "optuna_objective": ("objective",)}
)
