"""An exported model beside its original on BANKING77: one text, many texts, and a cold start.

Usage: python -m benchmarks.exporting MODEL OUT
Times are CPU times, so set OMP_NUM_THREADS=1 for the figures of one core. The two models take
turns, and the median counts.
"""

import os
import subprocess
import sys
import time
from statistics import median

import taxotune
from benchmarks.common import command, data, read_csv

TURNS, TEXTS_ALONE, TEXTS_IN_BULK = 3, 30, 300
# The kernel's own count of the peak would start from that of this process.
COLD_START = """
import sys, taxotune
taxotune.load(sys.argv[1]).predict(["My card has not come"])
print(next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
"""


def cpu_seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def cold_start(model):
    before = os.times()
    kilobytes = subprocess.check_output([sys.executable, "-c", COLD_START, model])
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4]), int(kilobytes) * 1024 / 1e6


def main(original, exported):
    if not os.path.exists(exported):
        check = data("banking77/test.csv")
        subprocess.run(command("export", original, "--out", exported, "--check", check), check=True)
    texts = [row["text"] for row in read_csv(data("banking77/unlabelled.csv"))]
    models = [taxotune.load(original), taxotune.load(exported)]
    ways = {
        "one text": (TEXTS_ALONE, lambda m: [m.predict([text]) for text in texts[:TEXTS_ALONE]]),
        "in bulk": (TEXTS_IN_BULK, lambda m: m.predict(texts[:TEXTS_IN_BULK])),
    }
    for name, (count, way) in ways.items():
        turns = [[cpu_seconds(lambda m=m, way=way: way(m)) for m in models] for _ in range(TURNS)]
        before, after = (1000 * median(own) / count for own in zip(*turns, strict=True))
        print(f"{name}: {before:.1f} ms, exported {after:.1f} ms, {before / after:.1f} times")
    for model in (original, exported):
        print("cold start of {}: {:.2f} s, {:.0f} MB".format(model, *cold_start(model)))


if __name__ == "__main__":
    main(*sys.argv[1:])
