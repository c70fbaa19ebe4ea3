"""What passes between the sweep's own process and its workers."""

from dataclasses import dataclass, field
from typing import Self

from taxotune.experiment.experiment import Experiment
from taxotune.search_spaces.ranges import Params
from taxotune.storage.folder import Folder
from taxotune.storage.records import ENSEMBLE, FinalizeRecord, Trial, TrialStatus

REDUCTION = 3
"""ASHA lets one trial in this many pass a rung."""


@dataclass(frozen=True)
class Workload:
    """What all jobs of a sweep share. It travels through the object store."""

    folder: Folder
    experiment: Experiment
    deadline: float
    """The `time.time()` at which the workers stop."""
    own_code: bytes = b""
    """The user's families and metric, for a worker that cannot import them."""


class _Unchanging:
    def __deepcopy__(self, _: object) -> Self:
        """Tune copies each config and result several times."""
        return self


@dataclass(frozen=True, kw_only=True)
class Job(_Unchanging):
    family: str
    estimate: float = 0.0
    """The seconds that it should take."""
    on_gpu: bool = False

    @property
    def name(self) -> str:
        return self.family


@dataclass(frozen=True, kw_only=True)
class TrialJob(Job):
    """Cross-validates one config."""

    trial: int
    params: Params
    reserve_seconds: float = 0.0
    """It gives up rather than end later than so many seconds before the deadline."""
    to_beat: Trial | None = None
    """It saves its model only if it ranks before this one."""
    first: bool = False
    """A family's first trial is never stopped early: it is the figure before tuning."""
    uncached: frozenset[str] = frozenset()
    """The keys of the shared work that it has to do."""
    pooled: bool = False
    """Whether it shares out that work with the other workers that need it."""

    @property
    def name(self) -> str:
        return f"{self.family}-trial-{self.trial}"

    @property
    def member_folder(self) -> str:
        return f"{self.family}-{self.trial}"


@dataclass(frozen=True, kw_only=True)
class FinalizeJob(Job):
    """Takes a family's best trial through the steps of `experiment.finalize`."""

    trial: int
    params: Params
    steps: dict[str, float] = field(default_factory=dict)
    """With the seconds planned for each."""
    unaffordable: dict[str, float] = field(default_factory=dict)
    """The steps that it goes without, with the seconds that each would take."""
    slots: int = 1
    """Whose threads it may use: the last job of all takes those of the idle workers too."""

    @property
    def name(self) -> str:
        return f"{self.family}-final-{self.trial}"

    @property
    def member_folder(self) -> str:
        trained = f"{self.family}-{self.trial}"
        return f"{trained}-refit" if "refit" in self.steps else trained


@dataclass(frozen=True, kw_only=True)
class EnsembleJob(Job):
    """Chooses and ships the model, once no other job is under way."""

    family: str = ENSEMBLE


@dataclass(frozen=True, kw_only=True)
class JobResult(_Unchanging):
    """A job's state after a rung or a step. While it is "running", more results follow."""

    status: TrialStatus = "running"
    seconds: float = 0.0
    host: str = ""
    gpu_share: float = 0.0
    curve: list[float] = field(default_factory=list)
    resumed: bool = False
    seconds_per_text: float = 0.0
    size: int = 0
    record: FinalizeRecord | None = None
    member: str = ""
    """The folder, among the family's models, of one that it has just saved."""
    notes: tuple[str, ...] = ()
    error: str = ""
    seconds_short: float = 0.0
    storage_failed: bool = False

    @property
    def metrics(self) -> dict[str, float]:
        """What a scheduler judges a trial by, and what loggers show."""
        if not self.curve:
            return {}
        found = {"score": self.curve[-1], "rung": REDUCTION ** (len(self.curve) - 1)}
        if self.size:
            found |= {"predict_ms": 1000 * self.seconds_per_text, "megabytes": self.size / 1e6}
        return found
