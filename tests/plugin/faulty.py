"""A family that fails, dawdles or takes notes on request. Tests put this folder on the path."""

import os
import time

import numpy as np
import psutil

from taxotune.search_spaces.ranges import Choice, Interval
from taxotune.search_spaces.space import Cost, Space
from taxotune.trainables.families import Family
from taxotune.trainables.learner import OneShotLearner

FAULTS = ("none", "memory", "nan", "hang", "crash")


class Faulty(OneShotLearner):
    def fit(self, texts, targets):
        self.ballast = np.ones(40_000_000, dtype=np.uint8)
        if notes := os.environ.get("FAULTY_NOTES"):
            with open(notes, "a") as file:
                print(os.getpid(), psutil.Process().memory_info().rss, file=file)
        if self.params["fault"] == "memory":
            raise MemoryError("injected")
        if self.params["fault"] == "crash":
            os._exit(1)
        time.sleep(600 if self.params["fault"] == "hang" else self.params["seconds"])

    def score(self, texts):
        scores = np.random.default_rng(int(1e6 * self.params["x"])).random(
            (len(texts), len(self.task.tree))
        )
        return (scores * (np.nan if self.params["fault"] == "nan" else 1)).astype(np.float32)

    def save(self):
        return {"nothing.json": b"{}"}

    def restore(self, files):
        self.files = files


RANGES = {
    "decoding": Choice(("level",)),
    "x": Interval(0, 1),
    "fault": Choice(("none",), FAULTS),
    "seconds": Choice((0,), Interval(0, 1)),
}
DEFAULT = {"decoding": "level", "x": 0.5, "fault": "none", "seconds": 0}
FAMILY = Family(
    "faulty:Faulty",
    lambda _: Space(RANGES, DEFAULT, [{"fault": fault} for fault in FAULTS]),
    lambda *_: Cost(0.1),
    searched_by_default=False,
)
