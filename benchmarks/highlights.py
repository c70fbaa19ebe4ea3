"""Word F1 of bert-attention's highlights against people's marks, beside as many random words.

Usage: python -m benchmarks.highlights SWEEP FILE.jsonl...
Each file has `text` and `rationale`. Words are split at white space.
"""

import json
import re
import sys
from pathlib import Path

import numpy as np

import taxotune


def touched(words, spans):
    return np.array([any(a < end and start < b for start, end in spans) for a, b in words])


def report(model, file, rule, **options):
    rows, scores = map(json.loads, Path(file).read_text(encoding="utf-8").splitlines()), []
    for row, record in zip(rows, taxotune.explain(model, file, **options), strict=True):
        words = [match.span() for match in re.finditer(r"\S+", row["text"])]
        people = touched(words, row["rationale"])
        ours = touched(words, [(w["start"], w["end"]) for w in record["words"] if w["selected"]])
        hits = np.array([(ours & people).sum(), ours.sum() * people.mean()])
        scores.append(2 * hits / (ours.sum() + people.sum()))
    f1, chance = np.mean(scores, axis=0)
    error = np.std(scores, axis=0)[0] / len(scores) ** 0.5
    print(f"{file} by {rule}: word F1 {f1:.3f} (standard error {error:.3f}); random {chance:.3f}")


run, *files = sys.argv[1:]
chosen = taxotune.percentile(run)
for file in files:
    model = Path(run, "models/bert-attention")
    report(model, file, f"a cut of {chosen['cut']}")
    report(model, file, f"n = {chosen['n']}", percentile=chosen["n"])
