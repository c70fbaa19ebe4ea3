"""Small made-up corpora in which a few cue words decide each label."""

import csv
import io
import os
import subprocess
import sys
import time
import warnings
from contextlib import redirect_stderr, redirect_stdout
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import psutil
import pytest

from taxotune.cli import main
from taxotune.datasets.options import DataOptions
from taxotune.datasets.rows import Row
from taxotune.datasets.splits import split_rows
from taxotune.datasets.task import Task
from taxotune.experiment.experiment import Experiment
from taxotune.search_spaces.encoders import find_encoder
from taxotune.storage.records import Dataset
from taxotune.storage.settings import SweepSettings

CUES = {
    ("billing", "refund"): ["refund", "money", "repay"],
    ("billing", "other"): ["invoice", "receipt", "tax"],
    ("tech", "crash"): ["crash", "freeze", "bug"],
    ("tech", "other"): ["cable", "screen", "driver"],
    ("tech",): ["computer", "device", "gadget"],
    ("greeting",): ["hello", "morning", "thanks"],
}
LEAF_CUES = {path: cues for path, cues in CUES.items() if path != ("tech",)}
FILLER = [
    "the",
    "a",
    "my",
    "is",
    "was",
    "please",
    "about",
    "today",
    "again",
    "very",
    "with",
    "and",
    "why",
    "how",
    "could",
    "you",
    "it",
    "not",
]
MAIN_FAMILIES = [
    *("svm", "ridge", "logistic", "knn", "forest", "kernel", "prototype", "static", "mlp"),
    *("embedding", "bert", "bert-attention"),
]
VOCABULARY = FILLER + [word for words in CUES.values() for word in words]


def rows(count=120, *, multi=False, noise=0.0, seed=0, length=6):
    random, paths, made = np.random.default_rng(seed), list(CUES), []
    for index in range(count):
        # Skewed, so that weighting rare labels has something to do.
        own = {paths[index % 6 if index % 3 else (index // 3) % 6 if index % 2 else 0]}
        if multi and random.random() < 0.4:
            own.add(paths[random.integers(4)])
        words = [*random.choice(FILLER, length)]
        words += [word for path in sorted(own) for word in random.choice(CUES[path], 2)]
        if random.random() < noise:
            own = {paths[random.integers(6)]}
        ends = sorted(path for path in own if not any(other[:-1] == path for other in own))
        made.append(Row(" ".join(random.permutation(words)), tuple(ends)))
    return made


def leaf_rows(count=120, **keywords):
    return [row for row in rows(count, **keywords) if set(row.labels) <= set(LEAF_CUES)]


def descriptions():
    """Each names one of its label's cues. The others have to be learnt from the texts."""
    return {" > ".join(path): cues[0] for path, cues in LEAF_CUES.items()}


def dataset(made, folds=3):
    split = split_rows(made, folds=folds, seed=0)
    return Dataset(rows=made, task=Task.of(made), split=split, options=DataOptions())


def experiment(data, encoder=None, **settings):
    return Experiment.of(
        SweepSettings(**settings), data, [find_encoder(encoder)] if encoder else []
    )


def write_csv(path, made):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label"])
        writer.writerows([row.text, "|".join(map(" > ".join, row.labels))] for row in made)
    return path


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def command(*arguments):
    return [sys.executable, "-m", "taxotune", *map(str, arguments)]


def run(*arguments, expect=0, env=None, **keywords):
    done = subprocess.run(
        command(*arguments),
        capture_output=True,
        text=True,
        timeout=900,
        env=os.environ | (env or {}),
        **keywords,
    )
    assert done.returncode == expect, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def save_encoder(folder, kind="wordpiece"):
    """A tiny random BERT, with a tokenizer of the given kind."""
    import tokenizers
    import torch
    import transformers
    from tokenizers import models, normalizers, pre_tokenizers, processors, trainers

    special, texts = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"], [" ".join(VOCABULARY)] * 5
    if kind == "wordpiece":
        letters = [
            f"{mark}{letter}" for letter in "abcdefghijklmnopqrstuvwxyz" for mark in ("", "##")
        ]
        words = dict.fromkeys([*special, *VOCABULARY, *letters, *"?!.,"])
        vocabulary = {word: index for index, word in enumerate(words)}
        tokenizer = tokenizers.Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
        tokenizer.normalizer = normalizers.BertNormalizer()
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        tokenizer.add_special_tokens(special)
    elif kind == "bpe":
        tokenizer = tokenizers.Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(special_tokens=special, initial_alphabet=alphabet)
        tokenizer.train_from_iterator(texts, trainer)
    else:
        tokenizer = tokenizers.Tokenizer(models.Unigram())
        tokenizer.normalizer, tokenizer.pre_tokenizer = (
            normalizers.NFKC(),
            pre_tokenizers.Metaspace(),
        )
        trainer = trainers.UnigramTrainer(special_tokens=special, unk_token="[UNK]")
        tokenizer.train_from_iterator(texts, trainer)
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=tokenizer.get_vocab_size(),
        hidden_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
        max_position_embeddings=128,
    )
    transformers.BertModel(config).half().save_pretrained(folder)
    return str(folder)


def call(*arguments, expect=0):
    """As `run`, in this process: that saves seconds of imports, and lets sweeps share a Ray."""
    out, err = io.StringIO(), io.StringIO()
    with (
        patch.object(sys, "argv", ["taxotune", *map(str, arguments)]),
        redirect_stdout(out),
        redirect_stderr(err),
        warnings.catch_warnings(action="default"),
        pytest.raises(SystemExit) as stopped,
    ):
        main.run()
    assert stopped.value.code == expect, out.getvalue() + err.getvalue()
    return SimpleNamespace(stdout=out.getvalue(), stderr=err.getvalue())
