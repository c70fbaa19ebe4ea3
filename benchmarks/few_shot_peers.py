"""One peer on one split, on one thread, within so many CPU-seconds. few_shot.py calls this.

Usage: python few_shot_peers.py setfit|autointent TRAIN.jsonl TEST.jsonl ENCODER SECONDS
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

os.environ |= {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
STEPS_TIMED = 8
SETFIT_PAIRS = 20


def setfit(texts, labels, test_texts, encoder, seconds):
    """Its usual 20 pairs a text, or as many steps of them as the time allows."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    def tuned(steps):
        model = SetFitModel.from_pretrained(encoder)
        arguments = TrainingArguments(
            num_iterations=SETFIT_PAIRS, max_steps=steps, save_strategy="no", report_to="none"
        )
        rows = Dataset.from_dict({"text": texts, "label": labels})
        trainer = Trainer(model=model, args=arguments, train_dataset=rows)
        started = time.process_time()
        trainer.train_embeddings(texts, labels)
        return model, (time.process_time() - started) / steps

    a_step = tuned(STEPS_TIMED)[1]
    # A step takes 32 texts forwards and backwards, and embedding one costs a third of its share.
    left = seconds - (len(texts) + len(test_texts)) * a_step / 96
    model, _ = tuned(max(1, min(int(left / a_step), 2 * SETFIT_PAIRS * len(texts) // 16)))
    model.fit(texts, labels, num_epochs=1)
    return list(model.predict(test_texts, as_numpy=True))


def autointent(texts, labels, test_texts, encoder, seconds):
    """Its `classic-light` preset, refitted on all rows."""
    from autointent import Dataset, Pipeline
    from autointent.configs import HPOConfig, SentenceTransformerEmbeddingConfig

    pipeline = Pipeline.from_preset("classic-light")
    pipeline.set_config(SentenceTransformerEmbeddingConfig(model_name=encoder, use_cache=True))
    # It searches twice: for a scorer, and then for a rule of decision.
    pipeline.set_config(HPOConfig(n_trials=20, n_startup_trials=10, timeout=seconds / 2))
    rows = [{"utterance": text, "label": label} for text, label in zip(texts, labels, strict=True)]
    pipeline.fit(Dataset.from_dict({"train": rows}), refit_after=True)
    return pipeline.predict(test_texts)


def main(peer, train, test, encoder, seconds):
    rows, test_rows = ([*map(json.loads, Path(f).read_text().splitlines())] for f in (train, test))
    numbers = {label: n for n, label in enumerate(sorted({row["label"] for row in rows}))}
    texts, test_texts = ([row["text"] for row in part] for part in (rows, test_rows))
    labels = [numbers[row["label"]] for row in rows]
    with tempfile.TemporaryDirectory() as scratch:
        # Both write their runs into the working directory.
        os.chdir(scratch)
        learn = {"setfit": setfit, "autointent": autointent}[peer]
        predicted = learn(texts, labels, test_texts, encoder, float(seconds))
    pairs = zip(predicted, test_rows, strict=True)
    right = sum(label == numbers.get(row["label"], -1) for label, row in pairs)
    print(f"{right / len(test_rows):.3f} in {time.process_time():.0f} CPU-s")


if __name__ == "__main__":
    main(*sys.argv[1:])
