"""What a sweep writes down about itself."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Protocol

from taxotune.datasets.groups import row_groups
from taxotune.datasets.label_map import LabelMap
from taxotune.datasets.options import DataOptions
from taxotune.datasets.provenance import machine_made_notes
from taxotune.datasets.rows import Row
from taxotune.datasets.splits import Split
from taxotune.datasets.task import HeldOutTask, Task
from taxotune.datasets.taxonomy import LabelMatrix, LabelPath, Taxonomy

BASELINE = "baseline"
"""Stands in for a family name. The untuned baseline is trial 0, and counts as no trial."""
ENSEMBLE = "ensemble"
ROW_SHARE = "row_share"
"""No family's parameter. A sweep adds it to a trial that the budget allows only some rows."""

TrialStatus = Literal["running", "complete", "pruned", "failed", "interrupted"]


@dataclass(frozen=True, kw_only=True)
class Dataset:
    rows: list[Row]
    task: Task
    split: Split
    options: DataOptions
    hierarchy: Taxonomy | None = None
    label_map: LabelMap = field(default_factory=LabelMap)
    test_rows: list[Row] = field(default_factory=list)
    seen_test_rows: frozenset[int] = frozenset()
    """The places of those that repeat a text of `rows`. They count in no figure."""
    unlabelled: list[Row] = field(default_factory=list)
    descriptions: dict[LabelPath, str] = field(default_factory=dict)

    @cached_property
    def validation_rows(self) -> list[Row]:
        return [self.rows[row] for row in self.split.validation_rows()]

    @property
    def provenance_notes(self) -> list[str]:
        """Which figures are on labels that a model made."""
        parts = {"validation rows": self.validation_rows, "test rows": self.test_rows}
        return [note for name, rows in parts.items() for note in machine_made_notes(rows, name)]

    @cached_property
    def validation_gold(self) -> LabelMatrix:
        return self.task.targets(self.validation_rows)

    @cached_property
    def validation_task(self) -> HeldOutTask:
        """What calibrating and decoding take for scores of `validation_rows`."""
        groups = row_groups(self.validation_rows)
        return self.task.held_out(self.validation_gold, self.split.validation_folds(), groups)

    @cached_property
    def unseen_test_places(self) -> list[int]:
        return [place for place in range(len(self.test_rows)) if place not in self.seen_test_rows]

    @property
    def unseen_test_rows(self) -> list[Row]:
        return [self.test_rows[place] for place in self.unseen_test_places]


class Measured(Protocol):
    """What the limits on speed and size apply to."""

    @property
    def seconds_per_text(self) -> float: ...

    @property
    def size(self) -> int: ...


@dataclass(frozen=True, kw_only=True)
class Trial:
    trial: int
    family: str
    params: dict[str, Any]
    status: TrialStatus = "running"
    curve: list[float] = field(default_factory=list)
    """The validation score at each rung that it reached."""
    seconds: float = 0.0
    estimate: float = 0.0
    """What the family's cost function said of the work that it did."""
    seconds_short: float = 0.0
    """How much more time it needed, if it gave up for lack of it."""
    ended: float = 0.0
    """Seconds on the sweep's clock."""
    resumed: bool = False
    """Whether it went on from a checkpoint. `seconds` then counts from there."""
    gpu_share: float = 0.0
    """The most of its card's memory that it took."""
    seconds_per_text: float = 0.0
    size: int = 0
    """Its model's time to predict, and its bytes; 0 where they were not measured."""
    host: str = ""
    error: str = ""

    @property
    def score(self) -> float:
        """Only the scores of complete trials can be compared."""
        return self.curve[-1]

    @property
    def is_baseline(self) -> bool:
        return self.family == BASELINE

    @property
    def counts(self) -> bool:
        return self.status in ("complete", "pruned") and not self.is_baseline


@dataclass(frozen=True, kw_only=True)
class FinalizeRecord:
    """What was done with, and measured on, a family's best trial."""

    trial: int
    refitted: bool
    texts_per_second: float
    seconds: float = 0.0
    timed_on_gpu: bool = False
    seed_scores: list[float] = field(default_factory=list)
    highlights: dict[str, Any] | None = None
    learning_curve: dict[str, Any] | None = None
    skipped: dict[str, str] = field(default_factory=dict)
    """The steps that it went without, each with the words that say so."""

    @property
    def is_tested(self) -> bool:
        """Whether the scores of the sweep's test rows, if it has any, are stored."""
        return bool(self.texts_per_second) and "test" not in self.skipped


@dataclass(frozen=True, kw_only=True)
class Progress:
    state: Literal["running", "finished", "interrupted"] = "running"
    elapsed: float = 0.0
    """Seconds on the sweep's clock, which stands still between runs."""
    budget: float | None = None
    """Where the clock, and below the count of trials, ends the sweep."""
    trials: int | None = None
    notes: list[str] = field(default_factory=list)
    notes_on_data: int = 0
    """So many come first, and outlast a resume. The rest are about the latest run."""
    gpu_seconds: float = 0.0
    """Summed over the cards that were up for the sweep."""
    busy_gpu_seconds: float = 0.0
    """Those in which a job worked, each by its share of the card."""

    def extended(self, budget: float | None, trials: int | None, done: int) -> "Progress":
        """For a further run that adds `budget` and `trials`, after `done` trials."""
        seconds = self.budget
        count = self.trials
        if budget or trials:
            # A limit that has been reached would end the run at once, whatever the other gains.
            finished = self.state == "finished"
            seconds = None if finished or (seconds or 0) <= self.elapsed else seconds
            count = None if finished or (count or 0) <= done else count
            seconds = budget + (seconds or self.elapsed) if budget else seconds
            count = trials + (count or done) if trials else count
        notes = self.notes[: self.notes_on_data]
        return replace(self, state="running", budget=seconds, trials=count, notes=notes)


@dataclass(frozen=True, kw_only=True)
class Shipment:
    """What `DIR/model` is made of, and why."""

    families: list[str]
    """That of each member, in order. One family may give several."""
    reason: str
    score: float | None = None
    """An ensemble's, on the validation rows."""
    labels: str = ENSEMBLE
    """The file in `scores/` with an ensemble's cross-fitted labels."""
    too_slow: bool = False
    """Whether even this model misses `--max-predict-time` or `--max-size`."""


def best_trials(trials: list[Trial]) -> dict[str, Trial]:
    """Each family's best complete trial, best first. Of equals, the first to end stays."""
    complete = [trial for trial in trials if trial.status == "complete"]
    best: dict[str, Trial] = {}
    for trial in sorted(complete, key=lambda t: (-t.score, t.is_baseline, t.ended, t.trial)):
        best.setdefault(trial.family, trial)
    return best
