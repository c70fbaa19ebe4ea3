"""Giving up early on work that cannot end in time."""

import time

_WARM_UP_STEPS = 2
_STEPS_TO_TRUST = 8
_SECONDS_TO_TRUST = 2.0
_SHARE_TO_TRUST = 0.05


class OutOfTime(Exception):
    def __init__(self, seconds_needed: float) -> None:
        super().__init__(f"needs about {seconds_needed:.0f} s more, which the budget lacks")
        self.seconds_needed = seconds_needed


class DeadlineGuard:
    """Measures a few steps, and raises `OutOfTime` when the rest would pass the deadline."""

    def __init__(self, work_left: float, deadline: float) -> None:
        self._work_left = work_left
        self._deadline = deadline
        self._steps = 0
        self._work_timed = 0.0
        self._since = time.monotonic()

    def step(self, work: float) -> None:
        now = time.monotonic()
        self._steps += 1
        self._work_left -= work
        if self._steps <= _WARM_UP_STEPS:
            self._since = now
            return
        self._work_timed += work
        needed = self._work_left * (now - self._since) / self._work_timed
        # A busy moment must not cost a trial, so the more time there is, the longer it is watched.
        enough = max(_SECONDS_TO_TRUST, _SHARE_TO_TRUST * (self._deadline - self._since))
        trusted = self._steps >= _STEPS_TO_TRUST and now - self._since >= enough
        if now + needed > self._deadline and (trusted or now > self._deadline):
            raise OutOfTime(needed)
