"""Runs one sweep, and says how it used the machine and what it scored.

Usage: python -m benchmarks.whole_sweep OUT SWEEP_ARGUMENTS...
"""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.common import command, read_csv
from taxotune.storage.sweep_folder import SweepFolder


def memory(root):
    """Proportional set size, which counts what processes share once."""
    total = 0
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total


def main(out, arguments):
    started, peak, driver = time.monotonic(), 0, []
    process = psutil.Popen(command("sweep", *arguments, "--out", out), stdout=sys.stderr)
    while process.poll() is None:
        peak = max(peak, memory(process))
        # From the first result until Ray stops, the sweep's own process only plans and records.
        if (out / "model/model.json").exists() and process.children():
            driver.append(sum(process.cpu_times()[:2]))
        with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
            process.wait(2)
    wall, sweep = time.monotonic() - started, SweepFolder.open(out)
    trials, offered = sweep.trials(), wall * psutil.cpu_count()
    in_trials = sum(trial.seconds for trial in trials) / offered
    in_finals = sum(final.seconds for final in sweep.finalize_records().values()) / offered
    results = sum(len(trial.curve) for trial in trials)
    print(f"{wall:.0f} s, {len(trials) - 1} trials, {peak / 1e9:.1f} GB at most")
    print(f"Workers spent {in_trials:.1%} of the time in trials, and {in_finals:.1%} in last fits")
    print(
        f"The driver took {(driver[-1] - driver[0]) / results:.3f} s for each of {results} results"
    )
    shipped = next(r for r in read_csv(out / "tables/leaderboard.csv") if r["shipped"] == "True")
    for row in read_csv(out / "tables/levels.csv"):
        if (row["model"], row["rows"]) == (shipped["model"], "test"):
            print(f"Test micro F1 at level {row['level']}: {float(row['micro_f1']):.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
