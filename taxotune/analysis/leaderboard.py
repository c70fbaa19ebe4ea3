"""The models that a sweep compares, each with what it predicted. Read from the store alone."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from taxotune.analysis.family_models import as_trained, ready_models
from taxotune.datasets.groups import row_groups
from taxotune.errors import InputError, unknown_name
from taxotune.inference.predictor import combine
from taxotune.inference.timing import seconds_together
from taxotune.metrics.bootstrap import Estimate
from taxotune.metrics.predictions import Predictions
from taxotune.metrics.ranking import REPORTED_RANKS, top_ends
from taxotune.metrics.scores import Metric
from taxotune.storage.folder import Folder, Location
from taxotune.storage.model_folder import Manifest, members_in, read_manifest
from taxotune.storage.records import ENSEMBLE, FinalizeRecord, Shipment, Trial
from taxotune.storage.sweep_folder import SweepFolder


@dataclass(frozen=True)
class RankedModel:
    name: str
    manifest: Manifest
    trials: list[Trial]
    """One for each member, and so are `finalize_records`, where they exist."""
    finalize_records: list[FinalizeRecord]
    validation: Predictions
    test: Predictions | None
    size: int
    metric: Metric

    @property
    def seconds_per_text(self) -> float:
        """0 where it was not measured."""
        seconds = [1 / record.texts_per_second for record in self.finalize_records]
        return seconds_together(self.manifest.members, seconds)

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


class Leaderboard:
    """Best first, the baseline and a shipped ensemble included."""

    def __init__(self, sweep: SweepFolder, trials: list[Trial]) -> None:
        self._sweep = sweep
        self._metric = Metric.parse(sweep.settings.metric)
        self._ranks = max(self._metric.k, *REPORTED_RANKS)
        records = sweep.finalize_records().values()
        self._timed = {record.trial: record for record in records if record.texts_per_second}
        self.shipment = sweep.shipment()
        self.by_name = {
            name: self._ranked_model(name, manifest, [trial], sweep.family_model(name))
            for name, (trial, manifest) in ready_models(sweep, trials).items()
        }
        self.shipped = None
        if self.shipment and _is_on_record(sweep, self.shipment, trials):
            # It is read from `model/`, which a kill can leave a trial behind its family's folder.
            manifest = as_trained(read_manifest(sweep.shipped_model), trials)
            by_number = {trial.trial: trial for trial in trials}
            members = [by_number[member.source_trial] for member in manifest.members]
            name = ENSEMBLE if len(members) > 1 else members[0].family
            self.shipped = self._ranked_model(name, manifest, members, sweep.shipped_model)
            first = {} if name in self.by_name else {name: self.shipped}
            self.by_name = first | self.by_name | {name: self.shipped}

    @classmethod
    def open(cls, run: Location) -> "Leaderboard":
        sweep = SweepFolder.open(run)
        return cls(sweep, sweep.trials())

    def on(self, rows: str) -> dict[str, Predictions]:
        """By model, those for the "validation" or the "test" rows."""
        if rows not in ("validation", "test"):
            raise unknown_name("kind of rows", rows, ["validation", "test"])
        if rows == "test" and not self._sweep.data.test_rows:
            raise InputError(
                f"The sweep {self._sweep.folder} has no test rows. Ask for rows='validation', or "
                "score a model with taxotune.evaluate."
            )
        return {name: found for name, one in self.by_name.items() if (found := getattr(one, rows))}

    def _ranked_model(
        self, name: str, manifest: Manifest, trials: list[Trial], folder: Folder
    ) -> RankedModel:
        records = [self._timed[trial.trial] for trial in trials if trial.trial in self._timed]
        if len(records) < len(trials):
            records = []
        is_tested = bool(records) and all(record.is_tested for record in records)
        sizes = [(folder / member.folder).sizes() for member in manifest.members]
        return RankedModel(
            name=name,
            manifest=manifest,
            trials=trials,
            finalize_records=records,
            validation=self._on_validation_rows(manifest),
            test=self._on_test_rows(manifest) if is_tested else None,
            size=sum(sum(files.values()) for files in sizes),
            metric=self._metric,
        )

    def _on_validation_rows(self, manifest: Manifest) -> Predictions:
        data = self._sweep.data
        task = data.validation_task
        members = manifest.members
        stored = [self._sweep.validation(member.source_trial) for member in members]
        scores = combine([scores for scores, _ in stored], members, task)
        labels = stored[0][1]
        top = probabilities = None
        if len(members) > 1:
            labels, top, probabilities = self._sweep.ensemble_answers()
        if top is None:
            rule = members[0].params["decoding"]
            found = Predictions.cross_fitted(
                scores,
                data.validation_gold,
                task,
                self._metric,
                rule,
                labels=labels,
                ranks=self._ranks,
            )
            top = found.top
            probabilities = found.probabilities
        rows = data.validation_rows
        return replace(
            Predictions.of(data.task, rows, labels, top, None, probabilities, task.groups),
            scores=scores,
        )

    @cached_property
    def _test_groups(self) -> NDArray[np.intp]:
        return row_groups(self._sweep.data.unseen_test_rows)

    def _on_test_rows(self, manifest: Manifest) -> Predictions | None:
        data = self._sweep.data
        if not data.unseen_test_places:
            return None
        stored = [self._sweep.test_scores(member.source_trial) for member in manifest.members]
        unseen = [scores[data.unseen_test_places] for scores in stored]
        raw = combine(unseen, manifest.members, data.task)
        probabilities = manifest.decoder.probabilities(raw, data.task)
        top, _ = top_ends(probabilities, data.task, self._ranks)
        labels = manifest.decoder.decode(raw, data.task)
        wanted = probabilities if self._metric.is_users else None
        found = Predictions.of(
            data.task, data.unseen_test_rows, labels, top, None, wanted, self._test_groups
        )
        return replace(found, scores=raw)
