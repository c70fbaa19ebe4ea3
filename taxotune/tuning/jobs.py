"""What the planner hands to a worker."""

from dataclasses import dataclass
from typing import Literal

from taxotune.search_spaces.ranges import Params
from taxotune.store.folder import Folder
from taxotune.store.records import Dataset
from taxotune.trainables.learner import Context


@dataclass(frozen=True, kw_only=True)
class Job:
    kind: Literal["trial", "final"]
    """A final job measures a family's best trial, and may refit it on all rows."""
    trial: int
    family: str
    learner: str
    """The family that trains it: the baseline is trained by `svm`."""
    params: Params
    on_gpu: bool = False
    estimate: float = 0.0
    to_beat: float = -1.0
    """A trial saves its model only if it scores higher."""
    first: bool = False
    """A family's first trial is never stopped early: it is the figure before tuning."""
    refit: bool = False
    seeds: int = 0
    slots: int = 1
    """Whose threads it may use: the last job of all takes those of the idle workers too."""
    highlight_seconds: float = 0.0

    @property
    def member_folder(self) -> str:
        return f"{self.family}-{self.trial}{'-refit' if self.refit else ''}"


@dataclass(frozen=True, kw_only=True)
class Workload:
    """What all jobs of a sweep share. It travels through the object store."""

    folder: Folder
    data: Dataset
    metric: str
    context: Context
    threads: int
    checkpoint_every: float
    trial_timeout: float | None
    deadline: float
    """The `time.time()` at which the search ends."""
