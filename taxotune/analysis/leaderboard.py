"""The models that a sweep compares, each with what it predicted. Read from the store alone."""

from dataclasses import dataclass
from functools import cached_property

from taxotune.experiment.shipping import as_trained, ready_models
from taxotune.inference.predictor import combine
from taxotune.metrics.bootstrap import Estimate
from taxotune.metrics.decoder_fit import cross_fitted_top
from taxotune.metrics.predictions import Predictions
from taxotune.metrics.ranking import REPORTED_RANKS, top_ends
from taxotune.metrics.scores import Metric
from taxotune.metrics.tree_scores import Scores
from taxotune.storage.folder import Folder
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
    validation_scores: Scores
    test: Predictions | None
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


class Leaderboard:
    """Best first, the baseline and a shipped ensemble included."""

    def __init__(self, sweep: SweepFolder, trials: list[Trial]) -> None:
        self._sweep, self._finals, self.shipment = sweep, sweep.finalize_records(), sweep.shipment()
        self.rows = [sweep.data.rows[row] for row in sweep.data.split.validation_rows()]
        self.by_name = {
            name: self._contender(name, manifest, [trial], sweep.family_model(name))
            for name, (trial, manifest) in ready_models(sweep, trials).items()
        }
        self.shipped = None
        if self.shipment and _is_on_record(sweep, self.shipment, trials):
            # It is read from `model/`, which a kill can leave a trial behind its family's folder.
            manifest = as_trained(read_manifest(sweep.shipped_model), trials)
            by_number = {trial.trial: trial for trial in trials}
            members = [by_number[member.trial or 0] for member in manifest.members]
            name = ENSEMBLE if len(members) > 1 else members[0].family
            self.shipped = self._contender(name, manifest, members, sweep.shipped_model)
            first = {} if name in self.by_name else {name: self.shipped}
            self.by_name = first | self.by_name | {name: self.shipped}

    def _contender(
        self, name: str, manifest: Manifest, trials: list[Trial], folder: Folder
    ) -> RankedModel:
        sweep, data, members = self._sweep, self._sweep.data, manifest.members
        scores, labels = zip(*(sweep.validation(trial.trial) for trial in trials), strict=True)
        chosen, top = sweep.ensemble_answers() if name == ENSEMBLE else (labels[0], None)
        measured = {final.trial: final for final in self._finals.values() if final.texts_per_second}
        finalize_records = [measured[trial.trial] for trial in trials if trial.trial in measured]
        metric, test = Metric.parse(sweep.settings["metric"]), None
        combined, k = combine(scores, members, data.validation_task), max(metric.k, *REPORTED_RANKS)
        gold, rule = data.task.targets(self.rows), members[0].params["decoding"]
        if top is None:
            top = cross_fitted_top(combined, gold, data.validation_task, rule, k)
        unseen = data.unseen_test_places
        if unseen and sum(final.is_tested for final in finalize_records) == len(trials):
            test_scores = [sweep.test_scores(trial.trial)[unseen] for trial in trials]
            raw = combine(test_scores, members, data.task)
            test_top = top_ends(manifest.decoder.probabilities(raw, data.task), data.task, k)[0]
            decoded = manifest.decoder.decode(raw, data.task)
            test = Predictions.of(data.task, data.unseen_test_rows, decoded, test_top)
        return RankedModel(
            name=name,
            manifest=manifest,
            trials=trials,
            finalize_records=finalize_records if len(finalize_records) == len(trials) else [],
            validation=Predictions.of(data.task, self.rows, chosen, top),
            validation_scores=combined,
            test=test,
            size=sum(size for m in members for size in (folder / m.folder).sizes().values()),
            metric=metric,
        )
