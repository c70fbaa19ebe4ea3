"""Hides each tweet among TREC's questions, in a text of 50 to 100 words, with its marks moved.

Usage: python -m benchmarks.long_tweets OUT_FOLDER
"""

import json
import random
import sys
from pathlib import Path

from benchmarks.common import data, read_csv


def padded(tweet, questions, chance):
    before, after = [], []
    words, wanted = len(tweet["text"].split()), chance.randint(50, 90)
    while words < wanted:
        question = chance.choice(questions)
        if words + len(question.split()) <= 100:
            chance.choice([before, after]).append(question)
            words += len(question.split())
    shift = sum(len(question) + 1 for question in before)
    return tweet | {
        "text": " ".join([*before, tweet["text"], *after]),
        "rationale": [[start + shift, end + shift] for start, end in tweet["rationale"]],
    }


(out := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
for part in ("train", "test"):
    questions, chance = (
        [row["text"] for row in read_csv(data(f"trec/{part}.csv"))],
        random.Random(0),
    )
    lines = data(f"tweets/{part}.jsonl").read_text(encoding="utf-8").splitlines()
    texts = [json.dumps(padded(json.loads(line), questions, chance)) for line in lines]
    (out / f"{part}.jsonl").write_text("\n".join(texts) + "\n")
