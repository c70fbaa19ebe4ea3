"""Whether a new model may replace the one in use."""

from itertools import compress
from typing import Any

from taxotune.analysis.compare import compare_runs, is_worse_if_renamed
from taxotune.analysis.training_texts import Sources, TrainingTexts, unseen_rows
from taxotune.api.predicting import load
from taxotune.datasets.formats.files import rereadable
from taxotune.datasets.formats.table import brief
from taxotune.datasets.label_map import LabelMap
from taxotune.datasets.reading import Corpus, Source
from taxotune.datasets.rows import Row
from taxotune.datasets.taxonomy import caseless, display
from taxotune.errors import InputError
from taxotune.inference.abstaining import skip_reason
from taxotune.inference.model import Model
from taxotune.inference.model_run import run_model
from taxotune.inference.options import check_precision
from taxotune.metrics.scores import Metric
from taxotune.storage.folder import Folder, Location

_RULES_NAMED = 5


def compare(
    model_a: Location,
    model_b: Location,
    data: Source,
    *,
    metric: str | None = None,
    precision: float | None = None,
    fail_if_worse: bool = False,
    trained_on: Sources = None,
    include_seen: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Two models on one labelled file. `difference` is b's score less a's, with its `interval`.

    The `verdict` is "worse" after a loss beyond noise on all rows, on those whose labels both
    models know or, with `precision`, in what they accept. With `fail_if_worse` that raises
    `AssertionError`. Training texts are left out, as by `evaluate`.
    """
    metric = (metric or "micro_f1").casefold()
    parsed = Metric.parse(metric)
    check_precision(precision)
    places, models = {"a": model_a, "b": model_b}, {"a": load(model_a), "b": load(model_b)}
    corpora = _read_by_each(list(models.values()), rereadable(data), options)
    read, notes = _same_rows(corpora)
    for name, model in models.items():
        notes += _remembered_rules(name.upper(), model, corpora[0].label_map)
    training = {}
    for name, model in models.items():
        training[f"Model {name.upper()}"] = TrainingTexts.of(places[name], model, trained_on)
        if note := skip_reason(model.predictor, precision):
            notes.append(f"Model {name.upper()}: {note}")
    unseen = unseen_rows(read[0], training, include_seen=include_seen)
    runs = []
    for model, rows, corpus in zip(models.values(), read, corpora, strict=True):
        kept = list(compress(rows, unseen.kept))
        # The first text pays for what a model prepares once.
        model.predictor.raw_scores(kept[:1])
        ranks = parsed.k if parsed.ranks else 0
        runs.append(
            run_model(
                model.predictor, kept, ranks=ranks, precision=precision, label_map=corpus.label_map
            )
        )
    a, b = runs
    depth = min(len(run.predictions.taxonomy.levels) for run in runs)
    if (parsed.level or 0) > depth:
        raise InputError(
            f"--metric {metric} names a level that the labels lack: they have {depth}."
        )
    found = {"metric": metric, **compare_runs(a, b, parsed, precision)}
    if found["labels_only_in"]["a"]:
        notes.append("B lacks labels that A has. If they were renamed or merged, give --label-map.")
    found |= {"seen_in_training": unseen.seen, "notes": notes + unseen.notes}
    found["megabytes"] = {
        name: sum(Folder.at(place).sizes().values()) / 1e6 for name, place in places.items()
    }
    may_hide_a_loss = fail_if_worse and found["verdict"] != "worse" and not options.get("label_map")
    if may_hide_a_loss and is_worse_if_renamed(a, b):
        raise InputError(
            "B lacks labels that A has, and the file has labels that only B knows. If those are "
            "new names for the old ones, B is worse. Say what became of them with --label-map."
        )
    if fail_if_worse and found["verdict"] == "worse":
        raise AssertionError(
            f"{Folder.at(model_b)} is worse than {Folder.at(model_a)}: {_loss(found)}."
        )
    return found


def _read_by_each(models: list[Model], data: Source, options: dict[str, Any]) -> list[Corpus]:
    """With each model's own options, and one label map, so that neither has the easier task."""
    first, second = (model.predictor.manifest for model in models)
    remembered = second.label_map.after(first.label_map)
    if not (remembered or options.get("label_map")):
        return [model.reader.corpus(data, options) for model in models]
    known = first.task.taxonomy.extended(second.task.taxonomy.nodes)
    return [
        model.reader.corpus(data, options, label_map=remembered, known=known) for model in models
    ]


def _remembered_rules(name: str, model: Model, applied: LabelMap) -> list[str]:
    """A model's own map changes the task for both, which the command line does not show."""
    rules = model.predictor.manifest.label_map.rules
    for old, new in rules:
        if caseless(applied(old)) not in (caseless(applied(new)), caseless(old)):
            raise InputError(
                f"Model {name} was trained with {brief(display(old))} as {brief(display(new))}, "
                f"which is {brief(display(applied(old)))} to the other or to --label-map. "
                "Give both one name with --label-map."
            )
    used = [f"{display(old)} as {display(applied(old))}" for old, _ in rules if applied(old) != old]
    if not used:
        return []
    listed = ", ".join(used[:_RULES_NAMED]) + (", ..." if len(used) > _RULES_NAMED else "")
    return [f"Model {name} was trained with a label map, so both are judged with {listed}."]


def _same_rows(corpora: list[Corpus]) -> tuple[list[list[Row]], list[str]]:
    shared = set.intersection(*({row.position for row in corpus.rows} for corpus in corpora))
    if not shared:
        raise InputError("No row has a text and a label for both models. Set --text and --label.")
    first, second = ([row for row in one.rows if row.position in shared] for one in corpora)
    notes = [note for corpus in corpora for note in corpus.remarks()]
    if any(
        set(map(caseless, a.labels)) != set(map(caseless, b.labels))
        for a, b in zip(first, second, strict=True)
    ):
        notes.append(
            "The models read different labels from the file, so each is judged by its own. "
            "To judge both by the same, give --label or --levels."
        )
    return [first, second], list(dict.fromkeys(notes))


def _loss(found: dict[str, Any]) -> str:
    scopes = {"": found, " on the labels that both know": found["shared_labels"]}
    for where, part in scopes.items():
        if part and part["interval"][1] < 0:
            return f"by {-part['difference']:.4f} in {found['metric']}{where}"
    return "in what it accepts at that precision"
