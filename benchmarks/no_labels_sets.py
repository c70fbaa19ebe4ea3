"""The sets on which `label` is measured: texts with hidden labels, and names or descriptions."""

import numpy as np

from benchmarks.common import data
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_corpus

# TREC's classes are abbreviations. These glosses are model-written.
_TREC = {
    "ABBR": "abbreviation", "abb": "abbreviation of", "exp": "what an abbreviation stands for",
    "DESC": "description", "def": "definition", "desc": "description", "ENTY": "entity",
    "cremat": "book, film or other creative work", "dismed": "disease or medicine",
    "instru": "musical instrument", "lang": "language", "techmeth": "technique or method",
    "termeq": "equivalent term", "veh": "vehicle", "HUM": "person", "gr": "group or organization",
    "ind": "who", "LOC": "location", "mount": "mountain", "NUM": "number", "dist": "distance",
    "ord": "rank", "perc": "percentage", "temp": "temperature", "volsize": "size or volume",
}  # fmt: skip
SETS = {
    "banking77": ("banking77/teacher.csv", {}, 4000),
    "atis": ("atis/train.csv", {}, 2000),
    "snips": ("snips/train.csv", {}, 2000),
    "covidq": ("covidq/test.csv", {}, 2000),
    "hint3": ("wild/hint3_powerplay11_train.csv", {"text": ("sentence",)}, 2000),
    "trec": ("trec/train.csv", {"levels": ("coarse", "fine")}, 2000),
    "goemotions": ("goemotions/test.csv", {"label": "labels"}, 2000),
    "netflix": ("wild/netflix_titles.csv", {"text": ("description",), "label": "genres"}, 1500),
    "germeval": ("germeval/train.txt", {}, 1500),
}
SEVERAL = ("goemotions", "netflix", "germeval")


def rows_and_descriptions(name):
    file, options, most = SETS[name]
    rows = read_corpus(data(file), DataOptions(**options)).rows
    rows = [row for row in rows if len(row.labels) == 1 or (row.labels and name in SEVERAL)]
    rows = [rows[at] for at in np.sort(np.random.default_rng(0).permutation(len(rows))[:most])]
    parents = {path[:end] for row in rows for path in row.labels for end in range(len(path))}
    rows = [row for row in rows if parents.isdisjoint(row.labels)]
    paths = sorted({path for row in rows for path in row.labels})
    if name == "trec":
        return rows, {path: ": ".join(_TREC.get(one, one) for one in path) for path in paths}
    return rows, {path: path[-1] for path in paths}
