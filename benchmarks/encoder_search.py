"""Sixteen MiniLM trials in one space: `Trainer.hyperparameter_search` on Ray, then taxotune.

Usage: python -m benchmarks.encoder_search OUT

Both train on 600 TREC questions in 6 classes and validate on 300. Both use Optuna's TPE, a trial
on each core, and ASHA after the first of three epochs. Each time covers a whole process, with the
winner's refit on all 900 rows; taxotune's also has its baseline and its report.
"""

import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import yaml

from benchmarks.common import MINILM, data, timed_sweep

TRIALS, RATES, BATCHES, EPOCHS = 16, (2e-5, 5e-4), [16, 32], 3


def peer(out):
    import transformers
    from ray import tune
    from ray.tune.schedulers import ASHAScheduler
    from ray.tune.search.optuna import OptunaSearch

    from taxotune.tuning.executors.ray_start import running_ray

    tokenizer = transformers.AutoTokenizer.from_pretrained(MINILM)
    frames = [pd.read_csv(out / f"{name}.csv") for name in ("train", "validation", "test")]
    names = sorted(set(frames[0]["label"]))
    training, validation, test = (
        [{**tokenizer(row.text), "labels": names.index(row.label)} for row in frame.itertuples()]
        for frame in frames
    )

    def new_trainer(rows, **settings):
        return transformers.Trainer(
            model_init=lambda: transformers.AutoModelForSequenceClassification.from_pretrained(
                MINILM, num_labels=len(names)
            ),
            args=transformers.TrainingArguments(
                str(out / "peer"),
                num_train_epochs=EPOCHS,
                warmup_steps=0.1,
                weight_decay=0.01,
                save_strategy="no",
                disable_tqdm=True,
                per_device_eval_batch_size=64,
                **settings,
            ),
            data_collator=transformers.DataCollatorWithPadding(tokenizer),
            train_dataset=rows,
            eval_dataset=validation,
            compute_metrics=lambda p: {"accuracy": (p.predictions.argmax(1) == p.label_ids).mean()},
        )

    with running_ray(None):
        best = new_trainer(training, eval_strategy="epoch").hyperparameter_search(
            hp_space=lambda _: {
                "learning_rate": tune.loguniform(*RATES),
                "per_device_train_batch_size": tune.choice(BATCHES),
            },
            compute_objective=lambda metrics: metrics["eval_accuracy"],
            n_trials=TRIALS,
            direction="maximize",
            backend="ray",
            search_alg=OptunaSearch(metric="objective", mode="max", seed=0),
            scheduler=ASHAScheduler(metric="objective", mode="max", reduction_factor=3),
            max_concurrent_trials=2,
            reuse_actors=True,
            storage_path=str(out.absolute() / "peer"),
            verbose=0,
        )
    final = new_trainer(training + validation, **best.hyperparameters)
    final.train()
    (out / "peer.txt").write_text(f"{best.objective} {final.evaluate(test)['eval_accuracy']}")


def ours(out):
    space = {
        "learning_rate": {"low": RATES[0], "high": RATES[1]},
        "batch_size": BATCHES,
        "epochs": EPOCHS,
        "head_learning_rate": 3e-3,
        "trained_layers": 1.0,
        "train_word_vectors": True,
        "pooling": "cls",
        "rare_labels": "none",
        "dropout": 0.1,
    }
    files = {"data": "train.csv", "validation": "validation.csv", "test": "test.csv"}
    settings = {"families": "bert", "encoder": MINILM, "trials": TRIALS, "space": {"bert": space}}
    (out / "sweep.yaml").write_text(yaml.safe_dump(files | settings))
    seconds, _ = timed_sweep(out / "run", out / "sweep.yaml")
    best = pd.read_csv(out / "run/tables/leaderboard.csv").set_index("model").loc["bert"]
    return seconds, best["score"], best["test_score"]


def main(out):
    out.mkdir(parents=True)
    questions, test = (
        pd.read_csv(data(f"trec/{name}.csv")).rename(columns={"coarse": "label"})
        for name in ("train", "test")
    )
    sample = questions.drop_duplicates("text").sample(900, random_state=0)
    for name, frame in {"train": sample[:600], "validation": sample[600:], "test": test}.items():
        frame.to_csv(out / f"{name}.csv", index=False)
    started = time.monotonic()
    subprocess.run(
        [sys.executable, "-m", __spec__.name, out, "peer"], check=True, stdout=sys.stderr
    )
    theirs = (time.monotonic() - started, *map(float, (out / "peer.txt").read_text().split()))
    for name, (seconds, validation, tested) in {"Trainer": theirs, "taxotune": ours(out)}.items():
        print(
            f"{name}: {seconds:.0f} s, {theirs[0] / seconds:.2f} times the peer's speed; "
            f"accuracy {validation:.3f} on validation and {tested:.3f} on test"
        )


if __name__ == "__main__":
    (peer if sys.argv[2:] else main)(Path(sys.argv[1]))
