"""What passes between the sweep's own process and its workers."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

from taxotune.classifiers.learner import Context
from taxotune.search_spaces.ranges import Params
from taxotune.storage.folder import Folder
from taxotune.storage.records import Dataset, FinalizeRecord, TrialStatus

Kind = Literal["trial", "final", "ensemble"]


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
    """The `time.time()` at which the workers stop."""


class _Unchanging:
    def __deepcopy__(self, _: object) -> Self:
        """Tune copies each config and result several times, which is slow for a batch."""
        return self


@dataclass(frozen=True, kw_only=True)
class Job(_Unchanging):
    kind: Kind
    """A final job takes a family's best trial through the steps of `last_fit`."""
    trial: int
    family: str
    learner: str = ""
    """The family that trains it, where `family` names a system."""
    params: Params = field(default_factory=dict)
    on_gpu: bool = False
    estimate: float = 0.0
    reserve_seconds: float = 0.0
    """It gives up rather than end later than so many seconds before the deadline."""
    to_beat: float = -1.0
    """A trial saves its model only if it scores higher."""
    first: bool = False
    """A family's first trial is never stopped early: it is the figure before tuning."""
    steps: dict[str, float] = field(default_factory=dict)
    """A final job's steps, with the seconds planned for each."""
    unaffordable: dict[str, float] = field(default_factory=dict)
    """The steps that it goes without, with the seconds that each would take."""
    seconds_per_text: float = 0.0
    """A guess at its model's speed, until that is measured."""
    offers: tuple["Job", ...] = ()
    """For the ensemble: the final jobs of further trials, to be run if they are chosen."""
    slots: int = 1
    """Whose threads it may use: the last job of all takes those of the idle workers too."""
    uncached: frozenset[str] = frozenset()
    """The keys of the shared work that it has to do."""
    pooled: bool = False
    """Whether it shares out that work with the other workers that need it."""
    companions: tuple[Params, ...] = ()
    """They make it a batch: further trials, with the next numbers, and one report for all."""
    bars: tuple[float, ...] = ()
    """For a batch: the score at each rung below which ASHA would stop a trial."""
    in_batch: bool = False

    @property
    def trials(self) -> list["Job"]:
        if not self.companions:
            return [self]
        alone = replace(self, companions=(), in_batch=True)
        configs = enumerate([self.params, *self.companions], self.trial)
        return [replace(alone, trial=number, params=params) for number, params in configs]

    @property
    def member_folder(self) -> str:
        return self.member_folders[0]

    @property
    def member_folders(self) -> list[str]:
        """Where it, or each trial of its batch, may put a model."""
        numbers = range(self.trial, self.trial + 1 + len(self.companions))
        return [f"{self.family}-{n}{'-refit' * ('refit' in self.steps)}" for n in numbers]


@dataclass(frozen=True, kw_only=True)
class JobResult(_Unchanging):
    """A job's state after a rung or a step. While it is "running", more reports follow."""

    status: TrialStatus = "running"
    seconds: float = 0.0
    host: str = ""
    gpu_share: float = 0.0
    curve: list[float] = field(default_factory=list)
    resumed: bool = False
    final: FinalizeRecord | None = None
    member: str = ""
    """A folder among the family's models, which is to become the family's model."""
    notes: tuple[str, ...] = ()
    error: str = ""
    seconds_short: float = 0.0
    storage_failed: bool = False
    batch: tuple["JobResult", ...] = ()
    """The last report of each trial of a batch that came to an end, in their order."""
