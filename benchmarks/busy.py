"""How busy 16 workers with fake GPUs stay on real Ray, while two of them are killed and replaced.

Usage: python -m benchmarks.busy OUT
Each trial sleeps for 20 seconds. Only sleeps that ended count as work, from the moment at which
all workers are up until the last trial starts.
"""

import os
import signal
import sys
import time
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

import taxotune

WORKERS = 16
SECONDS = 20
ROUNDS = 6
OUT = Path(sys.argv[1]).absolute()


class Sleeper(taxotune.Classifier):
    space: ClassVar = {"x": {"low": 0.0, "high": 1.0}}
    uses_gpu = True

    def fit(self, texts, labels):
        self.width = labels.shape[1]
        if os.environ.get("CUDA_VISIBLE_DEVICES"):
            started = time.time()
            time.sleep(SECONDS)
            with open(OUT / "sleeps", "a") as file:
                print(os.getpid(), started, time.time(), file=file)

    def score(self, texts):
        return np.full((len(texts), self.width), self.params["x"])

    def save(self):
        return {"width": bytes([self.width])}

    def restore(self, files):
        (self.width,) = files["width"]


def sleeps():
    return pd.read_csv(OUT / "sleeps", sep=" ", names=["process", "start", "end"])


def main():
    OUT.mkdir()
    os.environ["RAY_OVERRIDE_RESOURCES"] = f'{{"GPU": {WORKERS}}}'
    killed = []

    def watch(status):
        if status.trials_done >= 2.5 * WORKERS and not killed:
            killed.extend(sleeps()["process"].unique()[:2].tolist())
            for process in killed:
                os.kill(process, signal.SIGKILL)

    texts = [f"{a} {b} {c}" for a in ("red", "blue") for b in "defghij" for c in ("cat", "horse")]
    rows = pd.DataFrame({"text": texts, "label": [text.split()[0] for text in texts]})
    settings = {"address": "auto", "gpus": WORKERS, "trials_per_gpu": 1, "ensemble": False}
    settings |= {"families": Sleeper, "trials": ROUNDS * WORKERS, "validation": rows[::3]}
    with taxotune.local_ray():
        taxotune.sweep(rows.drop(rows.index[::3]), OUT / "run", on_progress=watch, **settings)

    found = sleeps()
    first = found.groupby("process")["start"].min().nsmallest(WORKERS).max()
    last = found["start"].nsmallest(ROUNDS * WORKERS).max()
    worked = (found["end"].clip(first, last) - found["start"].clip(first, last)).sum()
    print(f"{worked / WORKERS / (last - first):.1%} busy over {last - first:.0f} s")
    print(f"{found['process'].nunique()} processes, of which {len(killed)} were killed")
    print(f"The whole sweep: {taxotune.status(OUT / 'run').gpu_use}")


if __name__ == "__main__":
    main()
