"""All that a sweep found, worked out from its folder when first asked for."""

from functools import cached_property
from typing import Any

import pandas as pd

from taxotune.analysis import by_category, by_level, search_review, tables
from taxotune.analysis.advice import on_encoders, on_more_labels, on_time
from taxotune.analysis.by_trial import seed_table
from taxotune.analysis.confusions import confusions
from taxotune.analysis.error_analysis import ErrorAnalysis
from taxotune.analysis.family_models import ready_models
from taxotune.analysis.leaderboard import Leaderboard
from taxotune.analysis.systems import Comparison
from taxotune.analysis.unlabelled import unlabelled_verdict
from taxotune.metrics.predictions import Predictions
from taxotune.storage.audit_folder import AuditFolder
from taxotune.storage.model_card import sharing_notes
from taxotune.storage.records import BASELINE, ENSEMBLE, Progress, best_trials
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.storage.trials_table import trials_table

_FEW_EXAMPLES = 10


class Results:
    def __init__(self, sweep: SweepFolder, progress: Progress | None = None) -> None:
        self.sweep = sweep
        self.metric = sweep.settings.metric
        self.progress = progress or sweep.progress()
        self.trials = sweep.trials()
        self.leaderboard = Leaderboard(sweep, self.trials)
        self.shipped = self.leaderboard.shipped

    @cached_property
    def highlights(self) -> dict[str, Any] | None:
        best = {trial.trial for trial, _ in ready_models(self.sweep, self.trials).values()}
        finalize_records = self.sweep.finalize_records().values()
        return next(
            (f.highlights for f in finalize_records if f.highlights and f.trial in best), None
        )

    @cached_property
    def learning_curve(self) -> dict[str, Any] | None:
        """That of the best family that has one."""
        finalize_records = self.sweep.finalize_records()
        for family in best_trials(self.trials):
            if family in finalize_records and (curve := finalize_records[family].learning_curve):
                return curve | {"family": family}
        return None

    @property
    def forecast(self) -> str:
        return on_more_labels(self.learning_curve, self.metric) if self.learning_curve else ""

    @cached_property
    def errors(self) -> dict[str, ErrorAnalysis]:
        """The shipped model's on the "validation" and "test" rows, and an audit's on "all"."""
        assert self.shipped is not None
        data = self.sweep.data
        decoder = self.shipped.manifest.decoder
        labels = len(data.task.taxonomy)
        found = {}
        for name, predictions, rows, task in [
            ("validation", self.shipped.validation, data.validation_rows, data.validation_task),
            ("test", self.shipped.test, data.unseen_test_rows, data.task),
        ]:
            if predictions is not None:
                probabilities = decoder.probabilities(predictions.scores, task)[:, :labels]
                found[name] = ErrorAnalysis(predictions, rows, probabilities)
        audit = AuditFolder(self.sweep)
        if (audited := audit.labels()) is not None:
            predictions = Predictions.of(data.task, data.rows, audited)
            found["all"] = ErrorAnalysis(predictions, data.rows, audit.probabilities())
        return found

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        header, rows = trials_table(self.trials)
        found = {"trials": pd.DataFrame(rows, columns=header)}
        found["leaderboard"] = tables.leaderboard_table(self.leaderboard)
        found["importances"] = search_review.importances(self.trials)
        if self.shipped:
            task = self.sweep.data.validation_task
            found["categories"] = by_category.categories(self.leaderboard, task)
            found["levels"] = by_level.levels(self.leaderboard)
            if task.wide or self.shipped.metric.ranks:
                found["ranking"] = tables.ranking(self.leaderboard)
                found["frequencies"] = by_category.frequencies(self.shipped, task)
            found["branches"] = by_category.branches(self.leaderboard, task.taxonomy)
            widest = self.errors.get("all", self.errors["validation"])
            found["confusions"] = confusions(widest.predictions, widest.rows)
            found["errors"] = pd.concat(
                [one.table().assign(rows=name) for name, one in self.errors.items()],
                ignore_index=True,
            )
        if self.sweep.settings.systems and self.leaderboard.by_name.keys() - {BASELINE, ENSEMBLE}:
            comparison = Comparison(self.leaderboard, self.trials)
            found["systems"] = comparison.overall()
            found["systems_by_category"] = comparison.by_category()
        if self.sweep.settings.seeds:
            found["seeds"] = seed_table(self.sweep)
        if self.highlights:
            found["percentile"] = pd.DataFrame(self.highlights["curve"])
            found["top_words"] = pd.DataFrame(self.highlights["m_curve"])
            found["methods"] = pd.DataFrame(self.highlights["methods"])
            if "cut_curve" in self.highlights:
                found["cut"] = pd.DataFrame(self.highlights["cut_curve"])
        return found

    @property
    def winner(self) -> str:
        assert self.shipped is not None
        names = []
        for trial, member in zip(self.shipped.trials, self.shipped.manifest.members, strict=True):
            encoder = str(member.params.get("encoder") or "").rpartition("/")[2]
            name = f"{trial.family} on {encoder}" if encoder else trial.family
            if self.shipped.name != ENSEMBLE:
                return name
            names.append(f"{name} ({member.weight:.0%})")
        return f"an ensemble of {', '.join(names)}"

    @property
    def baseline_method(self) -> str:
        return f"TF-IDF and {'nearest neighbours' if self.sweep.data.task.wide else 'a linear SVM'}"

    def shortfalls(self) -> list[str]:
        """The steps of finalizing that the shipped model went without."""
        assert self.shipped is not None
        records = {record.trial: record for record in self.sweep.finalize_records().values()}
        lines = []
        for trial, member in zip(self.shipped.trials, self.shipped.manifest.members, strict=True):
            lacks = []
            if trial.trial in records:
                lacks = list(records[trial.trial].skipped.values())
            elif self.progress.state != "running":
                if not member.is_refitted:
                    lacks.append("it was not refitted on all rows")
                if self.sweep.data.test_rows:
                    lacks.append("it has no test score")
                lacks.append("the sweep ended before it was finalized")
            if lacks:
                lines.append(f"Skipped for {trial.family}: {'; '.join(lacks)}.")
        return lines

    def verdict(self) -> list[str]:
        """How good the shipped model is, and how sure that is."""
        shipped = self.shipped
        baseline = self.leaderboard.by_name.get(BASELINE)
        if shipped is None and any(trial.counts for trial in self.trials):
            return ["The figures of the best model are not all there. Run taxotune resume."]
        if shipped is None or self.leaderboard.shipment is None:
            return ["No trial has run to its end yet."]
        low, high = shipped.score.interval
        lines = [
            f"Validation {self.metric}: {shipped.score.value:.3f} (95% interval {low:.3f} "
            f"to {high:.3f}, {len(self.sweep.data.validation_rows):,} rows). These rows chose the "
            "winner, so the figure is optimistic."
        ]
        if baseline and baseline is not shipped:
            gain = shipped.score.minus(baseline.score)
            low, high = gain.interval
            lines.append(
                f"Against the untuned baseline ({self.baseline_method}, "
                f"{baseline.score.value:.3f}): {100 * gain.value:+.1f} points ({100 * low:+.1f} to "
                f"{100 * high:+.1f}){', a tie' if shipped.score.ties_with(baseline.score) else ''}."
            )
        if test := shipped.test_score:
            low, high = test.interval
            other = baseline and baseline is not shipped and baseline.test_score
            lines.append(
                f"Test {self.metric}: {test.value:.3f} ({low:.3f} to {high:.3f}, "
                f"{len(self.sweep.data.unseen_test_places):,} rows)"
                + (f"; the baseline has {other.value:.3f}." if other else ".")
            )
        return (
            lines
            + self.sweep.data.provenance_notes
            + self.remarks(self.leaderboard.shipment.reason)
        )

    def remarks(self, reason: str = "") -> list[str]:
        """What to know of the shipped model beside its scores."""
        shipped = self.shipped
        assert shipped is not None
        lines = []
        if seen := len(self.sweep.data.seen_test_rows):
            lines.append(f"Test rows that repeat a training text are not scored: {seen:,}.")
        if any(record.timed_on_gpu for record in shipped.finalize_records):
            lines.append("Its time to predict was measured on a GPU. A CPU takes longer.")
        lines += sharing_notes(shipped.manifest)
        lines += unlabelled_verdict(self.sweep, self.trials, shipped.trials)
        return lines + [reason] * bool(reason) + self.shortfalls()

    def advice(self) -> list[str]:
        """What to try next."""
        if self.shipped is None:
            return []
        data = self.sweep.data
        shipped = self.shipped
        encoders = self.sweep.encoders
        families = [trial.family for trial in shipped.trials]
        leader = max(shipped.trials, key=lambda trial: trial.score)
        sizes = {one["name"]: one["layers"] * one["layer_weights"] for one in encoders}
        advice = on_time(self.trials, self.progress, leader)
        advice += on_encoders(self.trials, self.sweep.ranges(), sizes, leader)
        advice += [self.forecast] if self.forecast else []
        advice += search_review.edge_hints(self.trials, self.sweep.ranges(), families)
        board = self.tables["leaderboard"]
        ties = board[(board.against_leader == "tie") & (board.megabytes < shipped.size / 3e6)]
        if len(ties) and (small := ties.iloc[0]).model != BASELINE:
            advice.append(
                f"{small.model} ties with the leader at {small.megabytes:.0f} MB, against "
                f"{shipped.size / 1e6:.0f} MB. It is in models/{small.model}."
            )
        rare = sum(count < _FEW_EXAMPLES for count in data.task.counts[: len(data.task.taxonomy)])
        if rare:
            advice.append(
                f"{rare:,} of {len(data.task.taxonomy):,} labels have under {_FEW_EXAMPLES} "
                "examples. Label more texts for them, or merge them."
            )
        if not data.test_rows:
            advice.append(
                "For an unbiased figure, run taxotune evaluate on texts that took no part."
            )
        return advice
