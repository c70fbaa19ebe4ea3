"""Judging a model on labelled rows."""

from dataclasses import replace
from itertools import compress
from typing import Any

from taxotune.analysis.training_texts import Sources, TrainingTexts, Unseen, unseen_rows
from taxotune.datasets.label_map import LabelMap
from taxotune.datasets.reading import Corpus, Source
from taxotune.datasets.rows import Row
from taxotune.inference.abstaining import skip_reason
from taxotune.inference.model import Model
from taxotune.inference.model_run import run_model
from taxotune.inference.options import check_precision
from taxotune.inference.predictor import Predictor
from taxotune.metrics.confidence import calibration_error
from taxotune.metrics.ranking import REPORTED_RANKS, summarise_ranking
from taxotune.metrics.scores import summarise
from taxotune.storage.folder import Folder, Location


def evaluate_model(
    place: Location,
    data: Source,
    options: dict[str, Any],
    *,
    precision: float | None,
    trained_on: Sources,
    include_seen: bool,
) -> dict[str, Any]:
    """What `taxotune.evaluate` returns."""
    model = Model(Predictor.load(Folder.at(place)))
    check_precision(precision)
    note = skip_reason(model.predictor, precision)
    corpus, unseen = unseen_corpus(
        place, model, data, options, trained_on, include_seen=include_seen
    )
    notes = corpus.notes + unseen.notes
    if note:
        notes.append(note)
    return _figures(model.predictor, corpus.rows, precision, corpus.label_map) | {
        "skipped": corpus.skipped,
        "seen_in_training": unseen.seen,
        "notes": notes,
    }


def unseen_corpus(
    place: Location,
    model: Model,
    data: Source,
    options: dict[str, Any],
    trained_on: Sources,
    *,
    include_seen: bool,
) -> tuple[Corpus, Unseen]:
    """With only the rows to score."""
    corpus = model.reader.corpus(data, options)
    training = {"The model": TrainingTexts.of(place, model, trained_on)}
    unseen = unseen_rows(corpus.rows, training, include_seen=include_seen)
    return replace(corpus, rows=list(compress(corpus.rows, unseen.kept))), unseen


def _figures(
    predictor: Predictor, rows: list[Row], precision: float | None, label_map: LabelMap
) -> dict[str, Any]:
    run = run_model(
        predictor,
        rows,
        ranks=max(REPORTED_RANKS),
        precision=precision,
        label_map=label_map,
        with_confidence=True,
    )
    found = run.predictions
    figures = summarise(found.gold, found.predicted, found.taxonomy)
    assert found.top is not None
    if not predictor.task.wide:
        figures |= {name: found.score(name) for name in ("mcc", "balanced_accuracy")}
    figures |= summarise_ranking(found.top, found.gold, found.taxonomy)
    figures["calibration_error"] = calibration_error(run.confidence, found.right)
    if precision:
        kept = found.right[run.accepted]
        figures["coverage"] = len(kept) / len(rows)
        figures["accepted_accuracy"] = float(kept.mean()) if len(kept) else None
    unseen = found.taxonomy.nodes[len(run.known_labels) :]
    return figures | {"unseen_labels": [list(node) for node in unseen]}
