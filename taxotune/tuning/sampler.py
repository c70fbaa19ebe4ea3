"""The sampler: an Optuna study for each family, by default a tree-structured Parzen estimator.

The sweep's own records are its only memory.
"""

import json
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import optuna
from optuna.samplers import BaseSampler, GridSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState

from taxotune.errors import InputError
from taxotune.search_spaces.adapters import optuna_distribution
from taxotune.search_spaces.ranges import Params
from taxotune.search_spaces.space import Space
from taxotune.storage.records import Trial

_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED}
_DRAWS_TO_FIND_A_NEW_CONFIG = 10
_RANDOM_DRAWS_BEFORE_GIVING_UP = 200
_FAILURES_THAT_DOOM_A_CHOICE = 3
# TPE's time grows with the trials that it knows, so past this many it is told half of them.
_MOST_TRIALS_TOLD = 160


def check_sampler(given: object) -> None:
    if not isinstance(given, BaseSampler):
        raise InputError(
            f"sampler is {given!r}, but must be tpe, random, grid or an Optuna sampler."
        )
    if isinstance(given, GridSampler):
        raise InputError("Optuna's GridSampler runs only in study.optimize. Give sampler='grid'.")


class Study:
    def __init__(
        self,
        space: Space,
        *,
        seed: int,
        random_trials: int,
        first: Sequence[Params] = (),
        sampler: str | BaseSampler = "tpe",
        excess: Callable[[Trial], float] = lambda _: 0.0,
    ) -> None:
        """`excess` says by how much a trial misses the limits, which makes it infeasible."""
        self._space = space
        self._distributions = {name: optuna_distribution(r) for name, r in space.ranges.items()}
        self.starts = [] if sampler == "random" else [*first, *space.starts]
        """The starting configs that are yet to be proposed. A grid consists of them."""
        self._is_a_grid = sampler == "grid"
        self._is_tpe = sampler == "tpe"
        self._excess = excess
        self._default = space.starts[0]
        self._taken: set[str] = set()
        self._chance = random.Random(seed)
        self._history: list[Trial] = []
        self._told = 0
        self._running: dict[str, Params] = {}
        self._told_as_running: dict[str, int] = {}
        """By config, its number in the study."""
        self._samplers_notes: dict[str, dict[str, Any]] = {}
        """By config, what a sampler of the user's wrote on its draft, such as a generation."""
        self._is_users = isinstance(sampler, BaseSampler)
        if isinstance(sampler, BaseSampler):
            sampler = deepcopy(sampler)
        elif sampler == "random":
            sampler = RandomSampler(seed)
        else:
            sampler = TPESampler(seed=seed, n_startup_trials=random_trials, constant_liar=True)
        self._study = optuna.create_study(direction="maximize", sampler=sampler)
        self._blind = optuna.create_study(sampler=RandomSampler(seed))

    def propose(self) -> Params | None:
        """A config that no trial has had: the starting ones first. `None` when none is left."""
        while self.starts:
            start = self.starts.pop(0)
            if self.is_new(start):
                return start
        if self._is_a_grid:
            return None
        self._tell_the_sampler()
        # In a small space TPE keeps returning to its best configs, so chance finds the rest.
        tries = [self._study] * _DRAWS_TO_FIND_A_NEW_CONFIG
        doomed = self._doomed_choices() if self._is_tpe else set()
        for study in tries + [self._blind] * _RANDOM_DRAWS_BEFORE_GIVING_UP:
            draft = study.ask(self._distributions)
            # A draft may yet be cut down or dropped, and this is the one state that TPE ignores.
            # `take` and `record` add what really runs.
            told = study.tell(draft, state=TrialState.FAIL)
            params = self._space.nearest(draft.params)
            if self.is_new(params) and doomed.isdisjoint(params.items()):
                if self._is_users:
                    self._samplers_notes[self._key(params)] = told.system_attrs
                return params
        return None

    def is_new(self, params: Params) -> bool:
        return self._key(params) not in self._taken

    def take(self, params: Params) -> None:
        """For a trial that starts. Until it ends, TPE counts it as bad and looks elsewhere."""
        self._taken.add(self._key(params))
        self._running[self._key(params)] = params

    def record(self, trial: Trial) -> None:
        key = self._key(trial.params)
        self._taken.add(key)
        self._running.pop(key, None)
        if key in self._told_as_running:
            self._study.tell(self._told_as_running.pop(key), state=TrialState.FAIL)
        if trial.status in (*_STATES, "failed"):
            self._history.append(trial)

    def _doomed_choices(self) -> set[tuple[str, Any]]:
        """Values that have only ever failed. TPE alone would still give them one trial in four."""
        worked = {
            pair
            for trial in self._history
            if trial.status != "failed"
            for pair in trial.params.items()
        }
        failed = [trial for trial in self._history if trial.status == "failed"]
        failures = Counter(pair for trial in failed for pair in trial.params.items())
        return {
            pair
            for pair, count in failures.items()
            if worked and count >= _FAILURES_THAT_DOOM_A_CHOICE and pair not in worked
        }

    def _tell_the_sampler(self) -> None:
        if len(self._history) > _MOST_TRIALS_TOLD and not self._is_users:
            ranked = sorted(self._history, key=self._rank)
            # TPE takes the best tenth for good, and would shun a further cluster of good ones.
            best = _MOST_TRIALS_TOLD // 20
            self._history = ranked[:best] + self._chance.sample(ranked[best:], 9 * best)
            self._study = optuna.create_study(direction="maximize", sampler=self._study.sampler)
            self._told = 0
            self._told_as_running.clear()
        self._study.add_trials(map(self._as_told, self._history[self._told :]))
        self._told = len(self._history)
        for key, params in self._running.items():
            if self._is_tpe and key not in self._told_as_running:
                self._told_as_running[key] = len(self._study.get_trials(deepcopy=False))
                running = Trial(trial=0, family="", params=params)
                self._study.add_trial(frozen_trial(running, self._space, state=TrialState.RUNNING))

    def _rank(self, trial: Trial) -> tuple[float, ...]:
        score = trial.score if trial.curve else 0.0
        return trial.status != "complete", self._excess(trial), -score

    def _as_told(self, trial: Trial) -> FrozenTrial:
        details: dict[str, Any] = {
            "system_attrs": self._samplers_notes.get(self._key(trial.params))
        }
        if trial.status == "failed":
            # Samplers ignore a failed trial, and would go on proposing what made it fail.
            worst = min([0.0, *(other.score for other in self._history if other.curve)])
            details |= {
                "state": TrialState.COMPLETE,
                "value": worst,
                "constraints": {"failed": 1.0},
            }
        elif self._excess(trial):
            # Less than a failure's, however far it misses.
            details["constraints"] = {"limits": self._excess(trial) / (1 + self._excess(trial))}
        return frozen_trial(trial, self._space, **details)

    def _key(self, params: Params) -> str:
        # A trial from an earlier release lacks the parameters that came later.
        return json.dumps(self._default | params, sort_keys=True)


def frozen_trial(trial: Trial, space: Space, **details: Any) -> FrozenTrial:
    # After a resume on other hardware, a range may no longer hold an earlier value.
    params = {n: v for n, v in trial.params.items() if n in space.ranges and v in space.ranges[n]}
    own: dict[str, Any] = {
        "state": _STATES.get(trial.status, TrialState.FAIL),
        "value": trial.score if trial.status in _STATES else None,
        "params": params,
        "distributions": {name: optuna_distribution(space.ranges[name]) for name in params},
        "intermediate_values": dict(enumerate(trial.curve)),
    }
    return optuna.trial.create_trial(**own | details)


@contextmanager
def quiet_optuna() -> Iterator[None]:
    """It would announce every study. The user's own studies keep their logs."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
