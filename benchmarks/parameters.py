"""Prints the table of parameters in docs/families.md, from the search spaces.

Usage: python -m benchmarks.parameters

Ranges depend on the data and the hardware. These are for 2,000 short texts under a hierarchy, with
MiniLM-L6 on a CPU. It needs no network.
"""

import numpy as np

from taxotune.classifiers.families import BUILT_IN
from taxotune.datasets.rows import Row
from taxotune.datasets.task import Task
from taxotune.search_spaces.encoders import Encoder
from taxotune.search_spaces.portfolio import with_portfolio
from taxotune.search_spaces.ranges import Interval
from taxotune.search_spaces.space import Profile

ROWS, TOKENS, CHARACTERS = 2000, 30, 120
MINILM = Encoder(
    "MiniLM-L6",
    revision=None,
    layers=6,
    width=384,
    layer_weights=12 * 384**2,
    word_weights=30_522 * 384,
    positions=512,
)
# The page gives these in its text.
LEFT_OUT = ("decoding", "metadata_weight", "encoder", "max_length")
# A family's row shows only where it differs from its relative's.
RELATIVES = {
    "ridge": "svm",
    "logistic": "svm",
    "knn": "ridge",
    "forest": "ridge",
    "static": "kernel",
    "prototype": "static",
    "bert-attention": "bert",
    "capsule": "cnn",
    "conv-seq2seq": "cnn",
}


class TypicalProfile(Profile):
    def tokens(self, encoder):
        """Counting them would need the encoder's tokenizer."""
        return np.array([TOKENS])


def typical_profile():
    paths = [(f"area {number % 5}", f"topic {number % 20}") for number in range(ROWS)]
    task = Task.of([Row("", (path,)) for path in paths])
    return TypicalProfile(
        task, ROWS, np.array([CHARACTERS]), has_metadata=False, encoders=(MINILM,)
    )


def shown(value):
    return f"{value:g}" if isinstance(value, float) else str(value).lower()


def described(values, start):
    """The range, with the starting value in bold."""
    if isinstance(values, Interval):
        points = sorted({values.low, start, values.high})
        separator = "…"
    else:
        points = values.values
        separator = "/"
    if len(points) == 1:
        return shown(start)
    return separator.join(f"**{shown(p)}**" if p == start else shown(p) for p in points)


def parameters_of(family, profile):
    space = with_portfolio(family, BUILT_IN[family].space(profile))
    start = space.starts[0]
    return {
        name: described(values, start[name])
        for name, values in space.ranges.items()
        if name not in LEFT_OUT
    }


def row_of(family, profile):
    own = parameters_of(family, profile)
    relative = RELATIVES.get(family)
    inherited = parameters_of(relative, profile) if relative else {}
    parts = []
    if relative:
        lacking = ", ".join(f"`{name}`" for name in inherited if name not in own)
        parts.append(f"As `{relative}` without {lacking}" if lacking else f"As `{relative}`")
    changed = [f"`{name}` {text}" for name, text in own.items() if inherited.get(name) != text]
    if changed:
        parts.append(", ".join(changed))
    return f"| `{family}` | {'; '.join(parts)} |"


def table():
    profile = typical_profile()
    rows = [row_of(family, profile) for family in BUILT_IN]
    return "\n".join(["| Family | Parameters |", "|---|---|", *rows])


if __name__ == "__main__":
    print(table())
