"""Test accuracy against wall time: real sweeps, beside random search and outside peers.

Usage: python -m benchmarks.search OUT PYTHON [NAME...] [--minutes 10] [--methods A,B]

PYTHON is that of the environment that peers.py describes. Every run has MiniLM-L6, a new process
and the cores of this one. A point is one whole run, from its start to a refitted model. The runs
that OUT already holds are skipped, and OUT/search.png draws them all.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.common import MINILM, command, data
from benchmarks.sweeps import SWEEPS
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_corpus

NAMES = ("covidq", "banking-10", "trec")
# Only Python can give a sampler that keeps the portfolio and the bandit, and draws at random.
SAMPLERS = {
    "taxotune": "'tpe'",
    "random search": "'random'",
    "taxotune without TPE": "__import__('optuna').samplers.RandomSampler(0)",
}
SWEEP = "import sys, taxotune; taxotune.sweep(*sys.argv[1:3], budget={}, encoder={!r}, sampler={})"
PEERS = ("optuna", "flaml", "autointent", "setfit")


def files_of(name, out):
    """Flat, since no peer takes a hierarchy."""
    *files, _, options = SWEEPS[name]
    levels = tuple(options["levels"].split(",")) if "levels" in options else ()
    reading = DataOptions(label=options.get("label"), levels=levels)
    for file, part in zip(files, ("train", "test"), strict=True):
        rows = read_corpus(data(file), reading).rows
        records = ({"text": row.text, "label": "-".join(row.labels[0])} for row in rows)
        (path := out / f"{name}-{part}.jsonl").write_text("\n".join(map(json.dumps, records)))
        yield path


def output_of(*arguments):
    return subprocess.check_output(list(map(str, arguments)), text=True)


def accuracy_and_seconds(python, method, budget, train, test, folder):
    if method in PEERS:
        script = Path(__file__).with_name("peers.py")
        printed = output_of(python, script, method, train, test, MINILM, budget)
        return json.loads(printed.splitlines()[-1])
    started = time.monotonic()
    output_of(sys.executable, "-c", SWEEP.format(budget, MINILM, SAMPLERS[method]), train, folder)
    seconds = time.monotonic() - started
    scores = output_of(*command("evaluate", folder / "model", test, "--include-seen", "--json"))
    return json.loads(scores)["accuracy"], seconds


def draw(runs, path):
    figure = Figure(figsize=(3.6 * runs["set"].nunique(), 3.6), layout="constrained")
    panels = figure.subplots(1, runs["set"].nunique(), squeeze=False)[0]
    for panel, (name, own) in zip(panels, runs.groupby("set"), strict=True):
        for index, method in enumerate([*SAMPLERS, *PEERS]):
            points = own[own["method"] == method].sort_values("seconds")
            if len(points):
                style = f"C{index}{'os^vDPX'[index]}-"
                panel.plot(points["seconds"], points["accuracy"], style, label=method)
        panel.set(title=name, xlabel="Wall seconds", ylabel="Test accuracy", xlim=(0, None))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=7)
    figure.savefig(path, dpi=90)


def main(given):
    out, whole = given.out.resolve(), round(60 * given.minutes)
    out.mkdir(parents=True, exist_ok=True)
    for name in given.names or NAMES:
        train, test = files_of(name, out)
        for method in given.methods.split(","):
            for budget in sorted({60, whole // 3, whole}) if method == "taxotune" else [whole]:
                run = out / f"{name}, {method}, {budget}"
                if not (record := Path(f"{run}.json")).exists():
                    found = accuracy_and_seconds(given.python, method, budget, train, test, run)
                    record.write_text(json.dumps([name, method, budget, *found]))
    columns = ["set", "method", "budget", "accuracy", "seconds"]
    records = [json.loads(file.read_text()) for file in sorted(out.glob("*.json"))]
    runs = pd.DataFrame(records, columns=columns)
    print(runs.round(3).to_string(index=False))
    draw(runs, out / "search.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("python")
    parser.add_argument("names", nargs="*", help=f"Default: {', '.join(NAMES)}.")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--methods", default=",".join([*SAMPLERS, *PEERS[:3]]))
    main(parser.parse_args())
