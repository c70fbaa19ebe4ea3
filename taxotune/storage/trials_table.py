"""The trials as a table, which is `trials.csv`."""

import csv
import io
import json
from typing import Any

from taxotune.storage.records import Trial
from taxotune.storage.tables import csv_bytes

_FIELDS = (
    "trial",
    "family",
    "status",
    "score",
    "seconds",
    "host",
    "params",
    "rungs",
    "error",
    "predict_ms",
    "megabytes",
)


def trials_table(trials: list[Trial]) -> tuple[tuple[str, ...], list[list[Any]]]:
    return _FIELDS, [
        [
            trial.trial,
            trial.family,
            trial.status,
            trial.score if trial.counts else None,
            round(trial.seconds, 2),
            trial.host,
            json.dumps(trial.params),
            len(trial.curve),
            trial.error,
            float(f"{1000 * trial.seconds_per_text:.4g}") or None,
            trial.size / 1e6 or None,
        ]
        for trial in trials
        if trial.status != "running" and not trial.is_baseline
    ]


class TrialsFile:
    """It is written again and again, so each line is made only once."""

    def __init__(self) -> None:
        self._lines: dict[int, tuple[Trial, bytes]] = {}

    def content(self, trials: list[Trial]) -> bytes:
        for trial in trials:
            if self._lines.get(trial.trial, (None,))[0] is not trial:
                self._lines[trial.trial] = trial, csv_bytes(None, trials_table([trial])[1])
        return b"".join([csv_bytes(_FIELDS, []), *(self._lines[t.trial][1] for t in trials)])


def trials_in_table(content: bytes) -> list[Trial]:
    """They stand in for damaged records. The last score stands in for those of earlier rungs."""
    rows: list[dict[str, Any]] = list(csv.DictReader(io.StringIO(content.decode(), newline="")))
    return [
        Trial(
            **{name: row[name] for name in ("family", "status", "host", "error")},
            trial=int(row["trial"]),
            params=json.loads(row["params"]),
            curve=[float(row["score"])] * int(row["rungs"]) if row["score"] else [],
            seconds=float(row["seconds"]),
            seconds_per_text=float(row.get("predict_ms") or 0) / 1000,
            size=round(1e6 * float(row.get("megabytes") or 0)),
        )
        for row in rows
    ]
