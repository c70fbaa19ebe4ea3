"""The sampler: an Optuna study for each family, with a tree-structured Parzen estimator (TPE).

The sweep's own records are its only memory.
"""

import json
import random
from collections.abc import Sequence
from typing import Any

import optuna
from optuna import distributions
from optuna.storages.journal import BaseJournalBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from taxotune.search_spaces.ranges import Choice, Params, Range
from taxotune.search_spaces.space import Space
from taxotune.storage.records import Trial

_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED}
_DRAWS_TO_FIND_A_NEW_CONFIG = 10
_RANDOM_DRAWS_BEFORE_GIVING_UP = 200
# TPE's time grows with the trials that it knows, so past this many it is told half of them.
_MOST_TRIALS_TOLD = 160

optuna.logging.set_verbosity(optuna.logging.ERROR)


class Study:
    def __init__(
        self, space: Space, *, seed: int, random_trials: int, first: Sequence[Params] = ()
    ) -> None:
        self._space = space
        self._distributions = {name: _distribution(r) for name, r in space.ranges.items()}
        self.starts = [*first, *space.starts]
        """The starting configs that are yet to be proposed."""
        self._default = space.starts[0]
        self._taken: set[str] = set()
        self._chance = random.Random(seed)
        self._history: list[Trial] = []
        self._told = 0
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=random_trials)
        self._study = optuna.create_study(direction="maximize", sampler=sampler)
        self._blind = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))

    def propose(self) -> Params | None:
        """A config that no trial has had: the starting ones first. `None` when none is left."""
        while self.starts:
            start = self.starts.pop(0)
            if self.is_new(start):
                return start
        self._tell_tpe()
        # In a small space TPE keeps returning to its best configs, so chance finds the rest.
        tries = [self._study] * _DRAWS_TO_FIND_A_NEW_CONFIG
        for study in tries + [self._blind] * _RANDOM_DRAWS_BEFORE_GIVING_UP:
            draft = study.ask(self._distributions)
            # A draft may yet be cut down or dropped, and this is the one state that TPE ignores.
            # `record` adds what really ran, and only that reaches `studies_journal`.
            study.tell(draft, state=TrialState.FAIL)
            params = {name: draft.params[name] for name in self._distributions}
            if self.is_new(params):
                return params
        return None

    def is_new(self, params: Params) -> bool:
        return self._key(params) not in self._taken

    def take(self, params: Params) -> None:
        self._taken.add(self._key(params))

    def record(self, trial: Trial) -> None:
        self.take(trial.params)
        if trial.status in _STATES:
            self._history.append(trial)

    def _tell_tpe(self) -> None:
        if len(self._history) > _MOST_TRIALS_TOLD:
            ranked = sorted(self._history, key=lambda t: (t.status != "complete", -t.score))
            # TPE takes the best tenth for good, and would shun a further cluster of good ones.
            best = _MOST_TRIALS_TOLD // 20
            self._history = ranked[:best] + self._chance.sample(ranked[best:], 9 * best)
            self._study = optuna.create_study(direction="maximize", sampler=self._study.sampler)
            self._told = 0
        self._study.add_trials(_frozen(t, self._space) for t in self._history[self._told :])
        self._told = len(self._history)

    def _key(self, params: Params) -> str:
        # A trial from an earlier release lacks the parameters that came later.
        return json.dumps(self._default | params, sort_keys=True)


class _Journal(BaseJournalBackend):
    """In memory, since Optuna's own locks and syncs its file for each trial."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.lines[log_number_from:]]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self.lines += [f"{json.dumps(log)}\n" for log in logs]


def studies_journal(spaces: dict[str, Space], trials: list[Trial]) -> bytes:
    """Every family's study as one Optuna journal, which optuna-dashboard opens."""
    journal = _Journal()
    storage = JournalStorage(journal)
    for family, space in spaces.items():
        study = optuna.create_study(storage=storage, study_name=family, direction="maximize")
        ended = (t for t in trials if t.family == family and (t.counts or t.status == "failed"))
        study.add_trials(_frozen(trial, space) for trial in ended)
    return "".join(journal.lines).encode()


def _distribution(values: Range) -> distributions.BaseDistribution:
    if isinstance(values, Choice):
        return distributions.CategoricalDistribution(values.values)
    if values.whole:
        return distributions.IntDistribution(int(values.low), int(values.high), log=values.log)
    return distributions.FloatDistribution(values.low, values.high, log=values.log)


def _frozen(trial: Trial, space: Space) -> FrozenTrial:
    # After a resume on other hardware, a range may no longer hold an earlier value.
    params = {n: v for n, v in trial.params.items() if n in space.ranges and v in space.ranges[n]}
    return optuna.trial.create_trial(
        state=_STATES.get(trial.status, TrialState.FAIL),
        value=trial.score if trial.status in _STATES else None,
        params=params,
        distributions={name: _distribution(space.ranges[name]) for name in params},
        intermediate_values=dict(enumerate(trial.curve)),
        user_attrs={"trial": trial.trial, "seconds": trial.seconds},
    )
