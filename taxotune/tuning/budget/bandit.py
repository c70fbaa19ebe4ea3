"""The bandit: what a family's next trial is expected to add to the leading score."""

import math

from taxotune.search_spaces.ranges import Params
from taxotune.tuning.budget.family_state import FamilyState

# What a trial tends to add to its family's best.
_HEADROOM = 0.03
_TRIALS_THAT_HALVE_IT = 10
_NEAR = 0.15
_HOPELESS = 1e-9
WORTH_A_TRIAL = 0.004


def expected_improvement(state: FamilyState, params: Params, leader: FamilyState) -> float:
    """A family that is yet to be scored is taken to be level with the leader."""
    if leader.may_ship and not state.experiment.predicts_every_label(state.name):
        return _HOPELESS
    headroom = _HEADROOM
    if state.best and params not in state.starts:
        headroom /= 1 + state.trials_without_gain / _TRIALS_THAT_HALVE_IT
    if state.best and state.is_too_large and len(state.trials) > 1:
        # Its cheapest variant has been tried by now, and was still too large.
        headroom *= (state.experiment.size_limit / state.best.size) ** 2
    if state.searched.is_system:
        return headroom
    return headroom * _chance(state, leader, headroom)


def is_near(state: FamilyState, leader: FamilyState) -> bool:
    """Whether its model may well be wanted, in the ensemble or on its own."""
    headroom = _HEADROOM / math.sqrt(max(1, len(state.trials)))
    return _chance(state, leader, headroom) >= _NEAR


def _chance(state: FamilyState, leader: FamilyState, headroom: float) -> float:
    """1 in the lead, and towards 0 the further it is behind."""
    if not (state.best and leader.best):
        return 1.0
    gap = max(0, leader.best.score - state.best.score)
    noise = state.context.noise(leader.best.score)
    return math.exp(-min(50, gap / (noise + headroom)))
