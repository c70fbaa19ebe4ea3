"""What may be tried: each family's ranges, starting configs and cost.

A rule or a size that decides both how a learner trains and what that costs is kept here, and the
learner imports it, so that the estimate cannot drift from the work.
"""

from typing import TYPE_CHECKING

from taxotune.lazy import exported_lazily

if TYPE_CHECKING:
    from taxotune.search_spaces.ranges import Choice, Interval
    from taxotune.search_spaces.space import Space

__all__ = ["Choice", "Interval", "Space"]
__getattr__ = exported_lazily(__name__, {"ranges": ("Choice", "Interval"), "space": ("Space",)})
