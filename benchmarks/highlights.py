"""Word F1 of a model's highlights against people's marks, beside as many random words.

Usage: python -m benchmarks.highlights MODEL FILE.jsonl
The file has `text` and `rationale`. Words are split at white space.
"""

import json
import re
import sys
from pathlib import Path

import numpy as np

import taxotune


def touched(words, spans):
    return np.array([any(a < end and start < b for start, end in spans) for a, b in words])


model, file = sys.argv[1:]
rows, scores = map(json.loads, Path(file).read_text(encoding="utf-8").splitlines()), []
for row, record in zip(rows, taxotune.explain(model, file), strict=True):
    words = [match.span() for match in re.finditer(r"\S+", row["text"])]
    people = touched(words, row["rationale"])
    ours = touched(words, [(w["start"], w["end"]) for w in record["words"] if w["selected"]])
    hits_by_chance = ours.sum() * people.mean()
    scores.append(
        2 * np.array([(ours & people).sum(), hits_by_chance]) / (ours.sum() + people.sum())
    )
f1, chance = np.mean(scores, axis=0)
error = np.std(scores, axis=0)[0] / len(scores) ** 0.5
print(
    f"word F1 {f1:.3f} (standard error {error:.3f}); random {chance:.3f}; ratio {f1 / chance:.2f}"
)
