"""One peer on one split, within so many seconds. It prints its test accuracy and its seconds.

Usage: python peers.py PEER TRAIN.jsonl TEST.jsonl ENCODER SECONDS

It runs in an environment of its own, with `setfit`, `autointent[sentence-transformers]`,
`flaml[automl]` and `optuna`, since some need older libraries than ours. Each peer trains, and
returns its way to predict. The seconds count its imports and its refit, and not the test.
"""

import json
import os
import sys
import tempfile
import time
import warnings
from pathlib import Path

CORES = len(os.sched_getaffinity(0))
STARTED = time.monotonic()
STEPS_TIMED = 8
SETFIT_PAIRS = 20


def setfit(texts, labels, encoder, seconds):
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
        started = time.monotonic()
        trainer.train_embeddings(texts, labels)
        return model, (time.monotonic() - started) / steps

    a_step = tuned(STEPS_TIMED)[1]
    # A step takes 32 texts forwards and backwards, and embedding one costs a third of its share.
    left = seconds - len(texts) * a_step / 96
    model, _ = tuned(max(1, min(int(left / a_step), 2 * SETFIT_PAIRS * len(texts) // 16)))
    model.fit(texts, labels, num_epochs=1)
    return lambda new: list(model.predict(new, as_numpy=True))


def autointent(texts, labels, encoder, seconds):
    """Its `classic-light` preset, refitted on all rows."""
    from autointent import Dataset, Pipeline
    from autointent.configs import HPOConfig, SentenceTransformerEmbeddingConfig

    pipeline = Pipeline.from_preset("classic-light")
    pipeline.set_config(SentenceTransformerEmbeddingConfig(model_name=encoder, use_cache=True))
    # It searches twice: for a scorer, and then for a rule of decision.
    pipeline.set_config(HPOConfig(n_trials=20, n_startup_trials=10, timeout=seconds / 2))
    rows = [{"utterance": text, "label": label} for text, label in zip(texts, labels, strict=True)]
    pipeline.fit(Dataset.from_dict({"train": rows}), refit_after=True)
    return pipeline.predict


def flaml(texts, labels, encoder, seconds):
    """Its default learners, on the encoder's sentence vectors."""
    import numpy as np
    from flaml import AutoML
    from sentence_transformers import SentenceTransformer

    embed = SentenceTransformer(encoder).encode
    vectors, model = embed(texts), AutoML()
    left = max(5, seconds - (time.monotonic() - STARTED))
    model.fit(vectors, np.array(labels), time_budget=left, metric="accuracy", seed=0, verbose=0)
    return lambda new: model.predict(embed(new))


def optuna(texts, labels, encoder, seconds):
    """TPE over linear models of scikit-learn, on TF-IDF and sentence vectors, by three folds."""
    import optuna
    from scipy.sparse import csr_array
    from sentence_transformers import SentenceTransformer
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import KFold, cross_val_score
    from sklearn.pipeline import FeatureUnion, make_pipeline
    from sklearn.preprocessing import FunctionTransformer
    from sklearn.svm import LinearSVC

    embed, known = SentenceTransformer(encoder).encode, {}

    def vectors(some):
        if new := [text for text in some if text not in known]:
            known.update(zip(new, embed(new), strict=True))
        return csr_array([known[text] for text in some])

    def pipeline(trial):
        longest = trial.suggest_int("word_ngrams", 1, 2)
        blocks = {
            "words": TfidfVectorizer(ngram_range=(1, longest), sublinear_tf=True),
            "characters": TfidfVectorizer(
                analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True
            ),
            "vectors": FunctionTransformer(vectors),
        }
        weights = {name: trial.suggest_float(name, 0.05, 2, log=True) for name in blocks}
        kind = trial.suggest_categorical("kind", ["svm", "logistic"])
        model = {"svm": LinearSVC, "logistic": LogisticRegression}[kind](
            C=trial.suggest_float("C", 0.05, 100, log=True),
            class_weight=trial.suggest_categorical("class_weight", [None, "balanced"]),
        )
        return make_pipeline(FeatureUnion(list(blocks.items()), transformer_weights=weights), model)

    def objective(trial):
        folds = KFold(3, shuffle=True, random_state=0)
        return cross_val_score(pipeline(trial), texts, labels, cv=folds).mean()

    vectors(texts)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(objective, timeout=max(5, seconds - (time.monotonic() - STARTED)), n_jobs=CORES)
    return pipeline(study.best_trial).fit(texts, labels).predict


def main(peer, train, test, encoder, seconds):
    rows, test_rows = ([*map(json.loads, Path(f).read_text().splitlines())] for f in (train, test))
    numbers = {label: n for n, label in enumerate(sorted({row["label"] for row in rows}))}
    texts, test_texts = ([row["text"] for row in part] for part in (rows, test_rows))
    labels = [numbers[row["label"]] for row in rows]
    learn = {one.__name__: one for one in (setfit, autointent, flaml, optuna)}[peer]
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        # Some write their runs into the working directory.
        os.chdir(scratch)
        predict = learn(texts, labels, encoder, float(seconds))
        taken = time.monotonic() - STARTED
        pairs = zip(predict(test_texts), test_rows, strict=True)
    right = sum(label == numbers.get(row["label"], -1) for label, row in pairs)
    print(json.dumps([right / len(test_rows), taken]))


if __name__ == "__main__":
    main(*sys.argv[1:])
