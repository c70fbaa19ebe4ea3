"""What a family's next trial promises. `benchmarks.allocation` puts each rule to the test."""

import math
from collections.abc import Mapping

from taxotune.search_spaces.ranges import Params
from taxotune.tuning.budget.family_state import FamilyState

# What a trial tends to add to its family's best.
_HEADROOM = 0.03
_TRIALS_THAT_HALVE_IT = 10
_NEAR = 0.15
WORTH_A_TRIAL = 0.004


def leading_score(states: Mapping[str, FamilyState]) -> float:
    return max((state.best.score for state in states.values() if state.best), default=0.0)


def scout_of(state: FamilyState, states: Mapping[str, FamilyState]) -> FamilyState | None:
    scout = states.get(state.family.scout or "")
    heeded = not (state.entry.asked_for or state.entry.inherited)
    return scout if heeded and scout and (scout.best or not scout.retired) else None


def expected_improvement(
    state: FamilyState, params: Params, states: Mapping[str, FamilyState]
) -> float:
    """About what the trial is expected to add to the leading score."""
    if state.best:
        score = state.best.score
    elif (scout := scout_of(state, states)) and scout.best:
        score = scout.best.score + state.edge
    else:
        return 1.0
    gap, headroom = leading_score(states) - score, _HEADROOM
    if state.best and params not in state.starts:
        headroom /= 1 + state.trials_without_gain / _TRIALS_THAT_HALVE_IT
    return max(0, -gap) + headroom * _chance(state, gap, headroom)


def is_near(state: FamilyState, states: Mapping[str, FamilyState]) -> bool:
    """Whether its model may well be wanted, in the ensemble or on its own."""
    gap = leading_score(states) - state.best.score if state.best else 0.0
    return _chance(state, gap, _HEADROOM / max(1, len(state.trials)) ** 0.5) >= _NEAR


def _chance(state: FamilyState, gap: float, headroom: float) -> float:
    """1 in the lead, and towards 0 the further it is behind."""
    noise = state.costs.noise(state.best.score + gap if state.best else 0.5)
    return math.exp(-min(50, max(0, gap) / (noise + headroom)))
