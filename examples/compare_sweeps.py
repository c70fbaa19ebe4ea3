"""Compare finished sweeps, and write each one's best config.

Usage: python examples/compare_sweeps.py OUT_FOLDER SWEEP [SWEEP ...]
Validation scores compare only between sweeps with the same data, split and metric.
"""

import sys
from pathlib import Path

import pandas as pd

import taxotune

out, sweeps = Path(sys.argv[1]), sys.argv[2:]
out.mkdir(parents=True, exist_ok=True)
boards = {sweep: taxotune.report(sweep).leaderboard.set_index("model") for sweep in sweeps}
print(pd.DataFrame({sweep: board["score"] for sweep, board in boards.items()}).round(3))
for number, sweep in enumerate(sweeps, start=1):
    config = out / f"{number}-{Path(sweep).name}.yaml"
    config.write_text(taxotune.best(sweep), encoding="utf-8")
    print(f"Wrote {config}")
