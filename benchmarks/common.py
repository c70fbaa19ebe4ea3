"""What the benchmarks share. It needs the standard library alone."""

import csv
import os
import subprocess
import sys
import time
from pathlib import Path

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"


def data(name):
    return Path(os.environ["TAXOTUNE_DATA"], name)


def command(*arguments):
    return [sys.executable, "-m", "taxotune", *map(str, arguments)]


def timed_sweep(out, *arguments):
    """The wall seconds of a whole `taxotune sweep` command, and its trials."""
    started = time.monotonic()
    subprocess.run(command("sweep", *arguments, "--out", out), check=True, stdout=sys.stderr)
    return time.monotonic() - started, read_csv(Path(out, "trials.csv"))


def read_csv(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))
