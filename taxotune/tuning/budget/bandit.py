"""What a family's next trial promises. `benchmarks.allocation` puts each rule to the test."""

import math
from collections.abc import Mapping

from taxotune.search_spaces.ranges import Params
from taxotune.tuning.budget.family_state import Arm

# What a trial tends to add to its family's best.
_HEADROOM = 0.03
_TRIALS_THAT_HALVE_IT = 10
_NEAR = 0.15
WORTH_A_TRIAL = 0.004


def leading_score(arms: Mapping[str, Arm]) -> float:
    return max((arm.best.score for arm in arms.values() if arm.best), default=0.0)


def scout_of(arm: Arm, arms: Mapping[str, Arm]) -> Arm | None:
    scout = arms.get(arm.family.scout or "")
    heeded = not (arm.entry.asked_for or arm.entry.inherited)
    return scout if heeded and scout and (scout.best or not scout.retired) else None


def promise(arm: Arm, params: Params, arms: Mapping[str, Arm]) -> float:
    """About what the trial is expected to add to the leading score."""
    if arm.best:
        score = arm.best.score
    elif (scout := scout_of(arm, arms)) and scout.best:
        score = scout.best.score + arm.edge
    else:
        return 1.0
    gap, headroom = leading_score(arms) - score, _HEADROOM
    if arm.best and params not in arm.starts:
        headroom /= 1 + arm.trials_without_gain / _TRIALS_THAT_HALVE_IT
    return max(0, -gap) + headroom * _chance(arm, gap, headroom)


def is_near(arm: Arm, arms: Mapping[str, Arm]) -> bool:
    """Whether its model may well be wanted, in the ensemble or on its own."""
    gap = leading_score(arms) - arm.best.score if arm.best else 0.0
    return _chance(arm, gap, _HEADROOM / max(1, len(arm.trials)) ** 0.5) >= _NEAR


def _chance(arm: Arm, gap: float, headroom: float) -> float:
    """1 in the lead, and towards 0 the further it is behind."""
    noise = arm.ground.noise(arm.best.score + gap if arm.best else 0.5)
    return math.exp(-min(50, max(0, gap) / (noise + headroom)))
