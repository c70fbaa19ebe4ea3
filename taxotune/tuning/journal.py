"""`studies.log`: every family's study as one Optuna journal, which optuna-dashboard opens."""

import json
from collections.abc import Iterable
from typing import Any

import optuna
from optuna.storages.journal import BaseJournalBackend, JournalStorage

from taxotune.search_spaces.space import Space
from taxotune.storage.records import Trial
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.tuning.sampler import frozen_trial

_FILE = "studies.log"


class _Lines(BaseJournalBackend):
    """In memory, since Optuna's own locks and syncs its file for each trial."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.lines[log_number_from:]]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self.lines += [f"{json.dumps(log)}\n" for log in logs]


class Journal:
    """Within a run it only grows at its end, so that a dashboard that has it open can read on."""

    def __init__(self, sweep: SweepFolder, spaces: dict[str, Space]) -> None:
        self._sweep = sweep
        self._spaces = spaces
        self._backend = _Lines()
        storage = JournalStorage(self._backend)
        self._studies = {
            family: optuna.create_study(storage=storage, study_name=family, direction="maximize")
            for family in spaces
        }
        self._added: set[int] = set()
        self._lines_written = 0

    def write(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            has_ended = trial.counts or trial.status == "failed"
            if has_ended and trial.family in self._studies and trial.trial not in self._added:
                attributes = {"trial": trial.trial, "seconds": trial.seconds}
                if trial.size:
                    attributes["predict_ms"] = 1000 * trial.seconds_per_text
                    attributes["megabytes"] = trial.size / 1e6
                frozen = frozen_trial(trial, self._spaces[trial.family], user_attrs=attributes)
                self._studies[trial.family].add_trial(frozen)
                self._added.add(trial.trial)
        if len(self._backend.lines) > self._lines_written:
            self._sweep.put_results({_FILE: "".join(self._backend.lines).encode()})
            self._lines_written = len(self._backend.lines)
