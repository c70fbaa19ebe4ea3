"""Whether `--precision` keeps its promise on fresh rows, and how many foreign texts it refuses.

Usage: python -m benchmarks.abstaining OUT [--config "family: svm"]...
       python -m benchmarks.abstaining OUT --model DIR/model
       python -m benchmarks.abstaining OUT --held-out-labels [--config ...]

The first form uses training and validation files only, so it may guide a change. Texts of the
other sets are the foreign ones. The second scores a BANKING77 model on its test and out-of-scope
files. The third trains without a seventh of a set's labels, whose texts are then the foreign ones.
"""

import argparse
from pathlib import Path

import pandas as pd

import taxotune
from benchmarks.common import data

FRESH, FOREIGN = 800, 150


def shuffled(name):
    frame = pd.read_csv(data(name)).drop_duplicates("text").sample(frac=1, random_state=0)
    levels = frame.drop(columns="text")
    return pd.DataFrame({"text": frame["text"], "label": levels.agg(" > ".join, axis=1)})


def sets():
    """Training rows and fresh ones."""
    found = {"banking77": (shuffled("banking77/train_10.csv"), shuffled("banking77/valid.csv"))}
    for name, rows in {"atis": 800, "snips": 700, "trec": 1200, "goemotions": 1500}.items():
        frame = shuffled(f"{name}/train.csv")
        found[name] = frame[:rows], frame[rows:]
    return {name: (training, fresh[:FRESH]) for name, (training, fresh) in found.items()}


def figures(model, fresh, foreign, precision):
    scored = taxotune.evaluate(model, fresh, precision=precision, include_seen=True)
    answers = taxotune.predict(model, foreign, precision=precision)
    refused = sum(not row["accepted"] for row in answers) / len(answers)
    wanted = ("accuracy", "calibration_error", "coverage", "accepted_accuracy")
    found = {"asked": precision, **{name: scored[name] for name in wanted}, "refused": refused}
    return ", ".join(f"{name} {value or 0:.3f}" for name, value in found.items())


def on_held_out_labels(config, out, every):
    for name in ("banking77", "snips", "trec"):
        training, fresh = every[name]
        labels, accepted, foreign = sorted(set(training["label"])), 0, 0
        for turn in range(3):
            held_out = labels[turn::7]
            model = taxotune.train(
                config,
                out / f"{name}-{config.stem}-{turn}",
                data=training[~training["label"].isin(held_out)],
            )
            answers = model.predict(fresh[fresh["label"].isin(held_out)], precision=0.95)
            accepted += sum(row["accepted"] for row in answers)
            foreign += len(answers)
        print(
            f"{config.read_text()} {name}: accepted {accepted / foreign:.1%} of {foreign}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--config", action="append")
    parser.add_argument("--model")
    parser.add_argument("--held-out-labels", action="store_true")
    given = parser.parse_args()
    if given.model:
        files = data("banking77/test.csv"), data("banking77/out_of_scope.csv")
        print(figures(given.model, *files, 0.95))
        return
    given.out.mkdir(parents=True)
    every = sets()
    for number, config in enumerate(given.config or ["family: svm", "family: kernel"]):
        (file := given.out / f"{number}.yaml").write_text(f"{{{config}}}")
        if given.held_out_labels:
            on_held_out_labels(file, given.out, every)
            continue
        for name, (training, fresh) in every.items():
            taxotune.train(file, model := given.out / f"{name}-{number}", data=training)
            others = [rows[:FOREIGN] for other, (_, rows) in every.items() if other != name]
            # Few of GoEmotions' label sets can be told whole, by any model.
            precision = 0.6 if name == "goemotions" else 0.95
            found = figures(model, fresh, pd.concat(others)["text"], precision)
            print(config, name, found, flush=True)


if __name__ == "__main__":
    main()
