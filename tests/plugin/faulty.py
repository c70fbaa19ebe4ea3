"""A family that fails, dawdles or takes notes on request. Tests put this folder on the path."""

import json
import os
import threading
import time
from pathlib import Path
from typing import ClassVar

import numpy as np
import psutil

import taxotune


def outlast_the_timeout():
    """As if an hour had passed. A short timeout would end sound trials too on a slow machine."""
    for timer in threading.enumerate():
        if isinstance(timer, threading.Timer) and timer.interval == 3600:
            timer.function()


class Faulty(taxotune.Classifier):
    space: ClassVar = {"x": {"low": 0.0, "high": 1.0}, "seconds": {"low": 0.0, "high": 1e-9}}
    start: ClassVar = {"x": 0.5}

    def fit(self, texts, labels):
        self.width, self.ballast = labels.shape[1], np.ones(40_000_000, dtype=np.uint8)
        if notes := self.params.get("notes"):
            with open(Path(os.environ["XDG_STATE_HOME"], notes), "a") as file:
                print(os.getpid(), psutil.Process().memory_info().rss, file=file)
        if self.params.get("fault") == "memory":
            raise MemoryError("injected")
        if self.params.get("fault") == "crash":
            os._exit(1)
        if self.params.get("fault") == "hang":
            outlast_the_timeout()
        time.sleep(self.params["seconds"])

    def score(self, texts):
        scores = np.random.default_rng(int(1e6 * self.params["x"])).random((len(texts), self.width))
        return scores * (np.nan if self.params.get("fault") == "nan" else 1)

    def save(self):
        return {"width.json": json.dumps(self.width).encode()}

    def restore(self, files):
        self.width = json.loads(files["width.json"])


class Failing(Faulty):
    space: ClassVar = Faulty.space | {"fault": ["none", "memory", "nan", "hang", "crash"]}


class Noting(Faulty):
    space: ClassVar = Faulty.space | {"notes": ["pids", "late", "idle"]}


class OnACard(Noting):
    uses_gpu = True
