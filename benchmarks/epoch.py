"""One epoch of fine-tuning every weight: taxotune's loop beside the transformers Trainer.

Usage: python -m benchmarks.epoch [--rows N]            MiniLM on GoEmotions
       python -m benchmarks.epoch --random [--rows N]   a random BERT-base on made-up short texts

The second form is meant for a GPU. It needs no network and no data, and of libraries only torch,
transformers and the Trainer's own accelerate.
On a GPU, run it again with TAXOTUNE_CUDA_GRAPHS=1 to see whether CUDA graphs pay.
"""

import argparse
import copy
import tempfile
import time

import numpy as np
import torch
import transformers
from torch import nn
from torch.nn import functional as F

from benchmarks.common import MINILM, data, read_csv
from taxotune.classifiers.bert import freezing
from taxotune.classifiers.bert.dropout import use_quick_dropout
from taxotune.classifiers.bert.loop import Loop, plan_batches
from taxotune.classifiers.devices import best_device
from taxotune.classifiers.encoders import transformer
from taxotune.classifiers.encoders.tokenizing import PADDING, Windower

BATCH = 16
LABELS = 28
DEVICE = best_device()


class Classifier(nn.Module):
    """The same network on both sides, so that the loss curves can be compared."""

    def __init__(self, model):
        super().__init__()
        self.model = model
        self.head = nn.Linear(model.config.hidden_size, LABELS)

    def losses(self, states, present, labels):
        pooled = (states * present[:, :, None]).sum(dim=1) / present.sum(dim=1, keepdim=True)
        return F.binary_cross_entropy_with_logits(self.head(pooled), labels, reduction="none").sum(
            1
        )

    def forward(self, input_ids, attention_mask, labels):
        states = self.model(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        return {"loss": self.losses(states, attention_mask, labels).mean()}


def goemotions(rows):
    every = read_csv(data("goemotions/train.csv"))
    emotions = [{path.split()[-1] for path in row["labels"].split("|")} for row in every]
    names = sorted(set().union(*emotions))
    labels = [[name in own for name in names] for own in emotions[:rows]]
    windower = Windower(transformer.pretrained_tokenizer(MINILM, None))
    texts = [row["text"] for row in every[:rows]]
    ids = [list(window) for window in windower.token_ids(texts, 128)]
    return transformer.pretrained_model(MINILM, None), ids, labels, 1e-4


def made_up(rows):
    """As long as GoEmotions' comments. Each text is mostly words that belong to its label."""
    random = np.random.default_rng(0)
    classes = random.integers(LABELS, size=rows)
    ids = [
        np.where(random.random(n) < 0.5, 1000 + label, random.integers(2000, 30_000, n)).tolist()
        for label, n in zip(classes, random.integers(4, 36, rows), strict=True)
    ]
    model = transformers.BertModel(transformers.BertConfig())
    return model, ids, np.eye(LABELS)[classes].tolist(), 5e-5


def ours(network, ids, labels, rate):
    lengths = np.array(list(map(len, ids)))
    matrix = np.full((len(ids), lengths.max(), 2), PADDING, dtype=np.int32)
    for row, own in zip(matrix, ids, strict=True):
        row[: len(own), 0] = own
    use_quick_dropout(network)
    freezing.train_used_word_vectors_only(network.model, matrix)
    tokens = torch.tensor(matrix, device=DEVICE)
    truth = torch.tensor(labels).to(DEVICE, torch.float)

    def losses(rows, width):
        batch = tokens[rows, :width]
        states = transformer.hidden_states(network.model, batch)
        return network.losses(states, batch[:, :, 0] != PADDING, truth[rows])

    trained = [weight for weight in network.to(DEVICE).parameters() if weight.requires_grad]
    groups = [{"params": trained, "lr": rate, "weight_decay": 0.0}]
    curve = []
    batches = plan_batches(lengths, 1, BATCH, 0)
    loop = Loop(network, groups, losses, batches, lengths, clip_gradients=True, replayable=True)
    loop.run(1.0, after_update=lambda: curve.append(loop.loss.clone()))
    return [float(quarter.mean()) for quarter in torch.stack(curve).tensor_split(4)]


def padded(examples):
    ids = nn.utils.rnn.pad_sequence([torch.tensor(e["input_ids"]) for e in examples], True)
    labels = torch.tensor([example["labels"] for example in examples], dtype=torch.float)
    return {"input_ids": ids, "attention_mask": ids != 0, "labels": labels}


def trainer(network, ids, labels, rate, **settings):
    with tempfile.TemporaryDirectory() as scratch:
        arguments = transformers.TrainingArguments(
            scratch,
            per_device_train_batch_size=BATCH,
            num_train_epochs=1,
            learning_rate=rate,
            warmup_steps=0.1,
            bf16=DEVICE.type == "cuda",
            logging_steps=0.25,
            save_strategy="no",
            disable_tqdm=True,
            dataloader_pin_memory=DEVICE.type == "cuda",
            **settings,
        )
        examples = [{"input_ids": i, "labels": own} for i, own in zip(ids, labels, strict=True)]
        peer = transformers.Trainer(network, arguments, padded, examples)
        peer.remove_callback(transformers.PrinterCallback)
        peer.train()
    return [entry["loss"] for entry in peer.state.log_history if "loss" in entry]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--random", action="store_true")
    parser.add_argument("--rows", type=int, default=43_410)
    given = parser.parse_args()
    torch.manual_seed(0)
    model, ids, labels, rate = (made_up if given.random else goemotions)(given.rows)
    network = Classifier(model)
    speeds = {}
    for name, train, settings in [
        ("taxotune", ours, {}),
        ("Trainer", trainer, {}),
        ("Trainer, grouped by length", trainer, {"train_sampling_strategy": "group_by_length"}),
    ]:
        # Imports and first calls are paid before the clock starts.
        train(copy.deepcopy(network), ids[: 4 * BATCH], labels[: 4 * BATCH], rate, **settings)
        fresh = copy.deepcopy(network)
        started = time.perf_counter()
        curve = train(fresh, ids, labels, rate, **settings)
        speeds[name] = len(ids) / (time.perf_counter() - started)
        print(
            f"{name}: {speeds[name]:.1f} examples a second on {DEVICE}; taxotune is "
            f"{speeds['taxotune'] / speeds[name]:.2f} times as fast; "
            f"loss by quarter {' '.join(f'{loss:.2f}' for loss in curve)}"
        )


if __name__ == "__main__":
    main()
