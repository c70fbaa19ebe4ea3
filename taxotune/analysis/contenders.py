"""The models that a sweep compares, each with what it predicted. Read from the store alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from taxotune.analysis.shipping import ready_models
from taxotune.analysis.uncertainty import Estimate, estimate
from taxotune.corpus.matrices import cells, marked
from taxotune.corpus.rows import Row
from taxotune.corpus.splits import duplicate_groups
from taxotune.corpus.task import Task
from taxotune.corpus.taxonomy import LabelMatrix, Taxonomy
from taxotune.models.predictor import combine
from taxotune.scoring.decoder_fit import cross_fitted_top
from taxotune.scoring.metrics import Metric
from taxotune.scoring.ranking import REPORTED_RANKS, Top, top_ends
from taxotune.scoring.tree_scores import Scores
from taxotune.store.folder import Folder
from taxotune.store.model_folder import Manifest, members_in, read_manifest
from taxotune.store.records import ENSEMBLE, Final, Shipment, Trial
from taxotune.store.sweep_folder import SweepFolder


@dataclass(frozen=True)
class Judged:
    """Gold and predicted labels over one taxonomy."""

    taxonomy: Taxonomy
    gold: LabelMatrix
    predicted: LabelMatrix
    groups: NDArray[np.intp]
    """Rows of the same text share a number."""
    top: Top | None = None
    """What the metrics that rank need."""

    @classmethod
    def of(
        cls, task: Task, rows: list[Row], chosen: LabelMatrix, top: Top | None = None
    ) -> "Judged":
        """Labels that training never saw get columns of their own, and so count as missed."""
        taxonomy = task.taxonomy.extended(path for row in rows for path in row.labels)
        gold = taxonomy.encode([row.labels for row in rows], sparse=task.wide)
        predicted = marked(*cells(chosen[:, : len(task.taxonomy)]), gold.shape, sparse=task.wide)
        return cls(taxonomy, gold, predicted, duplicate_groups(rows), top)

    def estimate(self, metric: Metric) -> Estimate:
        return estimate(self.gold, self.predicted, self.taxonomy, metric, self.groups, self.top)


@dataclass(frozen=True)
class Contender:
    name: str
    manifest: Manifest
    trials: list[Trial]
    """One for each member, and so are `finals`, where they exist."""
    finals: list[Final]
    validation: Judged
    validation_scores: Scores
    test: Judged | None
    size: int
    metric: Metric

    @cached_property
    def score(self) -> Estimate:
        return self.validation.estimate(self.metric)

    @cached_property
    def test_score(self) -> Estimate | None:
        return self.test.estimate(self.metric) if self.test else None


def _is_on_record(sweep: SweepFolder, shipment: Shipment, trials: list[Trial]) -> bool:
    """Whether the trials and scores behind `model/` have escaped damage."""
    complete = {trial.trial for trial in trials if trial.status == "complete"}
    members = {member.trial for member in members_in(sweep.shipped_model)}
    return members <= complete and shipment.labels not in sweep.lost_scores()


class Contenders:
    """Best first, the baseline and a shipped ensemble included."""

    def __init__(self, sweep: SweepFolder, trials: list[Trial]) -> None:
        self._sweep, self._finals, self.shipment = sweep, sweep.finals(), sweep.shipment()
        self.rows = [sweep.data.rows[row] for row in sweep.data.split.validation_rows()]
        self.by_name = {
            name: self._contender(name, manifest, [trial], sweep.family_model(name))
            for name, (trial, manifest) in ready_models(sweep, trials).items()
        }
        self.shipped = None
        if self.shipment and _is_on_record(sweep, self.shipment, trials):
            # It is read from `model/`, which a kill can leave a trial behind its family's folder.
            manifest, by_number = read_manifest(sweep.shipped_model), {t.trial: t for t in trials}
            members = [by_number[member.trial or 0] for member in manifest.members]
            name = ENSEMBLE if len(members) > 1 else members[0].family
            self.shipped = self._contender(name, manifest, members, sweep.shipped_model)
            first = {} if name in self.by_name else {name: self.shipped}
            self.by_name = first | self.by_name | {name: self.shipped}

    def _contender(
        self, name: str, manifest: Manifest, trials: list[Trial], folder: Folder
    ) -> Contender:
        sweep, data, members = self._sweep, self._sweep.data, manifest.members
        scores, labels = zip(*(sweep.validation(trial.trial) for trial in trials), strict=True)
        chosen = sweep.ensemble_labels() if name == ENSEMBLE else labels[0]
        measured = {final.trial: final for final in self._finals.values() if final.texts_per_second}
        finals = [measured[trial.trial] for trial in trials if trial.trial in measured]
        metric, test = Metric.parse(sweep.settings["metric"]), None
        combined, k = combine(scores, members, data.validation_task), max(metric.k, *REPORTED_RANKS)
        gold, rule = data.task.targets(self.rows), members[0].params["decoding"]
        top = cross_fitted_top(combined, gold, data.validation_task, rule, k)
        if data.test_rows and sum(final.is_tested for final in finals) == len(trials):
            raw = combine([sweep.test_scores(trial.trial) for trial in trials], members, data.task)
            test_top = top_ends(manifest.decoder.probabilities(raw, data.task), data.task, k)[0]
            decoded = manifest.decoder.decode(raw, data.task)
            test = Judged.of(data.task, data.test_rows, decoded, test_top)
        return Contender(
            name=name,
            manifest=manifest,
            trials=trials,
            finals=finals if len(finals) == len(trials) else [],
            validation=Judged.of(data.task, self.rows, chosen, top),
            validation_scores=combined,
            test=test,
            size=sum(size for m in members for size in (folder / m.folder).sizes().values()),
            metric=metric,
        )
