"""Whether a new model may replace the one in use."""

from itertools import compress
from typing import Any

from taxotune.analysis.compare import compare_runs, is_worse_if_renamed
from taxotune.analysis.shared_rows import label_map_notes, read_by_each, shared_rows
from taxotune.analysis.training_texts import Sources, TrainingTexts, unseen_rows
from taxotune.datasets.formats.files import rereadable
from taxotune.datasets.label_map import LabelMap
from taxotune.datasets.reading import Source
from taxotune.datasets.rows import Row
from taxotune.errors import InputError, WorseModel
from taxotune.inference.abstaining import skip_reason
from taxotune.inference.model import Model
from taxotune.inference.model_run import ModelRun, run_model
from taxotune.inference.options import check_precision
from taxotune.inference.predictor import Predictor
from taxotune.metrics.scores import Metric
from taxotune.storage.folder import Folder, Location


def compare_models(
    model_a: Location,
    model_b: Location,
    data: Source,
    options: dict[str, Any],
    *,
    metric_name: str,
    precision: float | None,
    fail_if_worse: bool,
    trained_on: Sources,
    include_seen: bool,
) -> dict[str, Any]:
    """What `taxotune.compare` returns."""
    metric = Metric.parse(metric_name)
    check_precision(precision)
    places = {"a": model_a, "b": model_b}
    models = {name: Model(Predictor.load(Folder.at(place))) for name, place in places.items()}
    corpora = read_by_each(list(models.values()), rereadable(data), options)
    rows_of_each, notes = shared_rows(corpora)
    for name, model in models.items():
        notes += label_map_notes(name.upper(), model, corpora[0].label_map)

    training = {}
    for name, model in models.items():
        title = f"Model {name.upper()}"
        training[title] = TrainingTexts.of(places[name], model, trained_on)
        if note := skip_reason(model.predictor, precision):
            notes.append(f"{title}: {note}")
    unseen = unseen_rows(rows_of_each[0], training, include_seen=include_seen)

    a, b = (
        _timed_run(model, list(compress(rows, unseen.kept)), metric, precision, corpus.label_map)
        for model, rows, corpus in zip(models.values(), rows_of_each, corpora, strict=True)
    )
    depth = min(len(run.predictions.taxonomy.levels) for run in (a, b))
    if (metric.level or 0) > depth:
        raise InputError(
            f"--metric {metric_name} names a level that the labels lack: they have {depth}."
        )
    found = {"metric": metric_name, **compare_runs(a, b, metric, precision)}
    if found["labels_only_in"]["a"]:
        notes.append("B lacks labels that A has. If they were renamed or merged, give --label-map.")
    found["seen_in_training"] = unseen.seen
    found["notes"] = notes + unseen.notes
    found["megabytes"] = {
        name: sum(Folder.at(place).sizes().values()) / 1e6 for name, place in places.items()
    }

    if fail_if_worse and found["verdict"] == "worse":
        raise WorseModel(
            f"{Folder.at(model_b)} is worse than {Folder.at(model_a)}: {_loss(found)}.", found
        )
    if fail_if_worse and not options.get("label_map") and is_worse_if_renamed(a, b):
        raise InputError(
            "B lacks labels that A has, and the file has labels that only B knows. If those are "
            "new names for the old ones, B is worse. Say what became of them with --label-map."
        )
    return found


def _timed_run(
    model: Model, rows: list[Row], metric: Metric, precision: float | None, label_map: LabelMap
) -> ModelRun:
    # The first text pays for what a model prepares once.
    model.predictor.raw_scores(rows[:1])
    ranks = metric.k if metric.ranks else 0
    return run_model(
        model.predictor,
        rows,
        ranks=ranks,
        precision=precision,
        label_map=label_map,
        with_probabilities=metric.is_users,
    )


def _loss(found: dict[str, Any]) -> str:
    scopes = {"": found, " on the labels that both know": found["shared_labels"]}
    for where, part in scopes.items():
        if part and part["interval"][1] < 0:
            return f"by {-part['difference']:.4f} in {found['metric']}{where}"
    return "in what it accepts at that precision"
