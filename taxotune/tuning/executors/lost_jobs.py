"""Why Tune lost a job, and whether it runs again."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

_TRIES = 3
# Spot nodes go through no fault of the job, yet one that brings down every node must end too.
_TRIES_ON_LOST_NODES = 10
_SET_UP_FAILED = "raised in its creation task"
_SIGNS_OF_A_LOST_NODE = ("node has died", "node was terminated", "node where", "preempt")


@dataclass
class Losses:
    """Of one job."""

    count: int = 0
    blamed: int = 0
    cause: str = ""

    def add(self, trial: Any, *, had_started: bool) -> None:
        report = Path(trial.error_file).read_text().rpartition("Failure #")[2]
        lines = report.strip().splitlines()[1:]
        is_node_lost = any(sign in report.lower() for sign in _SIGNS_OF_A_LOST_NODE)
        is_set_up_failed = _SET_UP_FAILED in report
        if is_set_up_failed:
            self.cause = f"WorkerSetUp: {lines[-1]}. Install the same packages on every node."
        elif is_node_lost:
            self.cause = "NodeLost: the node that ran it was lost on every try"
        elif "died" in report or "killed" in report:
            self.cause = f"WorkerDied: its process ended on every try. {lines[-1][:300]}"
        else:
            self.cause = lines[-1][:500]
        self.count += 1
        # An actor that died while it was idle never began the job.
        self.blamed += is_set_up_failed or (had_started and not is_node_lost)

    @property
    def are_too_many(self) -> bool:
        return self.blamed >= _TRIES or self.count >= _TRIES_ON_LOST_NODES
