"""Reading one labelled file for two models, so that both have the same task."""

from typing import Any

from taxotune.datasets.formats.table import brief
from taxotune.datasets.label_map import LabelMap
from taxotune.datasets.reading import Corpus, Source
from taxotune.datasets.rows import Row
from taxotune.datasets.taxonomy import caseless, display
from taxotune.errors import InputError
from taxotune.inference.model import Model

_RULES_NAMED = 5


def read_by_each(models: list[Model], data: Source, options: dict[str, Any]) -> list[Corpus]:
    """With each model's own options, and one label map, so that neither has the easier task."""
    first, second = (model.predictor.manifest for model in models)
    remembered = second.label_map.after(first.label_map)
    if not (remembered or options.get("label_map")):
        return [model.reader.corpus(data, options) for model in models]
    known = first.task.taxonomy.extended(second.task.taxonomy.nodes)
    return [
        model.reader.corpus(data, options, label_map=remembered, known=known) for model in models
    ]


def label_map_notes(name: str, model: Model, applied: LabelMap) -> list[str]:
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
    listed = ", ".join(used[:_RULES_NAMED])
    if len(used) > _RULES_NAMED:
        listed += ", ..."
    return [f"Model {name} was trained with a label map, so both are judged with {listed}."]


def shared_rows(corpora: list[Corpus]) -> tuple[list[list[Row]], list[str]]:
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
