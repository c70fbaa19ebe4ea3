"""`label` beside the nearest label name, a replayed teacher, and `suggest`'s first batch.

Usage: python -m benchmarks.no_labels [SET ...]
A score is micro F1 on the ends of paths, which is accuracy where each text has one label.
"""

import csv
import sys
import time

import numpy as np

from benchmarks.common import data
from benchmarks.no_labels_sets import SETS, SEVERAL, rows_and_descriptions
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_inputs
from taxotune.datasets.spelling import match_key
from taxotune.labelling import zero_shot
from taxotune.labelling.active_learning import pick_central
from taxotune.labelling.prompts import ReplyReader
from taxotune.labelling.zero_shot import Labeller

FIRST_BATCH = 100
OFF_TOPIC_FOR = ("banking77", "atis", "snips", "covidq", "hint3")


def score(rows, found):
    pairs = [(set(row.labels), set(found[match_key(row.text)].labels)) for row in rows]
    return 2 * sum(len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs)


def nearest_name(labeller, rows):
    model = labeller._model
    columns = (model._texts.vectors @ model._names.vectors.T @ model._owners)[:, :-1].argmax(axis=1)
    labels = (zero_shot.Labelled((labeller.labels[column],), 0, "") for column in columns)
    return score(rows, dict(zip(labeller._rows, labels, strict=True)))


def taught(labeller, answers, count):
    questions = zip(range(count), labeller.questions(count), strict=False)
    return {match_key(one.text): answers[match_key(one.text)] for _, one in questions}


def measure(name):
    rows, descriptions = rows_and_descriptions(name)
    started = time.monotonic()
    labeller = Labeller(rows, [], descriptions, (), several=name in SEVERAL)
    found = labeller.labelled({})
    figures = {"nearest name": nearest_name(labeller, rows), "label": score(rows, found)}
    figures["seconds"] = time.monotonic() - started
    figures["none"] = np.mean([not one.labels for one in found.values()])
    gold = {match_key(row.text): row.labels for row in rows}
    keys = list(labeller._rows)
    batches = {
        "random batch": [np.random.default_rng(seed).permutation(len(keys)) for seed in range(3)],
        "central batch": [pick_central(labeller._texts, FIRST_BATCH)],
    }
    for title, orders in batches.items():
        known = [{keys[at]: gold[keys[at]] for at in order[:FIRST_BATCH]} for order in orders]
        figures[title] = np.mean([score(rows, labeller.labelled(own)) for own in known])
    figures["300 true answers"] = score(rows, labeller.labelled(taught(labeller, gold, 300)))
    figures["all true answers"] = score(rows, labeller.labelled(gold))
    if name in OFF_TOPIC_FOR:
        strange = read_inputs(data("banking77/out_of_scope.csv"), DataOptions()).rows
        strange = strange[: len(rows) // 15]
        found = Labeller(rows + strange, [], descriptions, (), several=False).labelled({})
        figures["off topic found"] = np.mean([not found[match_key(r.text)].labels for r in strange])
    if name == "banking77":
        reader = ReplyReader(labeller.labels)
        with open(data("banking77/teacher.csv"), newline="") as file:
            recorded = {
                match_key(r["text"]): reader.labels_in(r["teacher"]) for r in csv.DictReader(file)
            }
        for count in (300, 1000, len(rows)):
            found = labeller.labelled(taught(labeller, recorded, count))
            figures[f"{count} of the teacher"] = score(rows, found)
    print(
        name, *(f"{title} {value:.3f}" for title, value in figures.items()), sep=" | ", flush=True
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or SETS:
        measure(name)
