"""The fast path, on a GPU if there is one and else on a stand-in for its graphs.

With torch and transformers alone: python -m pytest --noconftest tests/classifiers/test_gpu_path.py
"""

import copy
import subprocess
import sys

import cpu_graphs
import numpy as np
import pytest
import torch
import transformers

from taxotune.classifiers.bert import freezing
from taxotune.classifiers.bert.loop import Loop, mixed_precision, plan_batches
from taxotune.classifiers.bert.poolers import MeanPooler, TextBatch
from taxotune.classifiers.devices import best_device
from taxotune.classifiers.encoders import transformer
from taxotune.classifiers.encoders.tokenizing import PADDING
from taxotune.classifiers.heads import HEADS
from taxotune.datasets.rows import Row
from taxotune.datasets.task import Task
from taxotune.errors import Note

DEVICE = best_device()
# A GPU trains in bf16.
TOLERANCE = {"atol": 0.1, "rtol": 0.05} if DEVICE.type == "cuda" else {"atol": 2e-3, "rtol": 0}
PATHS = [("a", "x"), ("a", "y"), ("b",)]
CLASSES = np.arange(96) % 3
LENGTHS = np.random.default_rng(0).integers(3, 15, len(CLASSES))
TOKENS = np.full((len(CLASSES), 14, 2), PADDING, dtype=np.int32)
for row, length, label in zip(TOKENS, LENGTHS, CLASSES, strict=True):
    row[:length, 0] = np.random.default_rng(length).integers(10, 30, length)
    row[1, 0] = 5 + label

every_stack = pytest.mark.parametrize("kind", list(transformer._PLAIN_STACKS))


@pytest.fixture(autouse=True)
def graphs(monkeypatch):
    monkeypatch.setenv("TAXOTUNE_CUDA_GRAPHS", "1")
    if DEVICE.type != "cuda":
        cpu_graphs.install(monkeypatch)


def tiny(kind):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 50}
    config = transformers.AutoConfig.for_model(kind, intermediate_size=16, hidden_dim=16, **sizes)
    for name in [name for name in config.to_dict() if "dropout" in name]:
        setattr(config, name, 0.0)
    return transformers.AutoModel.from_config(config)


def loop_of(model, head="flat", multi=False, *, replayable, in_step=lambda: None):
    paths = [(path,) for path in PATHS]
    if multi:
        paths[0] = (PATHS[0], PATHS[2])
    rows = [Row("", paths[label]) for label in CLASSES.tolist()]
    task = Task.of(rows)
    network = torch.nn.ModuleList([model, HEADS[head](16, task, weighted=True)]).to(DEVICE)
    tokens, truth = (torch.tensor(part, device=DEVICE) for part in (TOKENS, task.targets(rows)))

    def losses(rows, width):
        in_step()
        batch = tokens[rows, :width]
        pooled = MeanPooler(model)(TextBatch(transformer.Batch(batch)))
        return network[1].losses(pooled, truth[rows].float())

    groups = [{"params": [p for p in network.parameters() if p.requires_grad], "lr": 0.01}]
    groups[0]["weight_decay"] = 0.0
    return Loop(network, groups, losses, plan_batches(LENGTHS, 3, 8, 0), LENGTHS, True, replayable)


def curve_of(loop):
    curve = []
    for share in (1 / 3, 1.0):
        loop.run(share, after_update=lambda: curve.append(loop.loss.clone()))
    return torch.stack(curve).cpu()


@pytest.mark.parametrize(
    ("kind", "head", "multi"),
    [(kind, "flat", False) for kind in transformer._PLAIN_STACKS]
    + [("bert", "level", False), ("bert", "max", True)]
    + [("bert", "conditional", multi) for multi in (False, True)],
)
def test_replayed_updates_follow_the_loss_curve_of_plain_ones(kind, head, multi):
    calls = []
    curves = []
    for replayable in (False, True):
        calls.clear()
        model = tiny(kind)
        freezing.train_used_word_vectors_only(model, TOKENS)
        loop = loop_of(model, head, multi, replayable=replayable, in_step=lambda: calls.append(1))
        curves.append(curve_of(loop))
    # Two widths, each run once and recorded once.
    assert (len(loop.graphs.recorded), len(calls), len(curves[1])) == (2, 4, 36)
    torch.testing.assert_close(curves[1], curves[0], **TOLERANCE)
    assert curves[1][-6:].mean() < 0.95 * curves[1][:6].mean()


def test_running_out_of_memory_while_recording_goes_on_without_graphs():
    calls = []

    def fail_once():
        calls.append(1)
        if len(calls) == 3:
            raise torch.OutOfMemoryError

    tight = loop_of(tiny("bert"), replayable=True, in_step=fail_once)
    expected = curve_of(loop_of(tiny("bert"), replayable=False))
    torch.testing.assert_close(curve_of(tight), expected, **TOLERANCE)
    assert (tight.graphs, tight.pieces) == (None, 1)


def test_another_failure_while_recording_goes_on_in_plain_steps_with_a_note():
    calls = []

    def fail_when_recorded():
        calls.append(1)
        if len(calls) == 3:
            raise RuntimeError("not permitted when stream is capturing")

    failing = loop_of(tiny("bert"), replayable=True, in_step=fail_when_recorded)
    with pytest.warns(Note, match=r"not permitted.*plain steps"):
        curve = curve_of(failing)
    expected = curve_of(loop_of(tiny("bert"), replayable=False))
    torch.testing.assert_close(curve, expected, **TOLERANCE)


@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
def test_a_card_runs_without_the_attention_that_plans_each_shape(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
    with mixed_precision(torch.device("cuda")):
        assert not torch.backends.cuda.cudnn_sdp_enabled()
        assert torch.backends.cuda.flash_sdp_enabled()
    assert torch.backends.cuda.cudnn_sdp_enabled()


@every_stack
def test_an_encoder_run_in_parts_gives_what_transformers_does(kind):
    model = tiny(kind).to(DEVICE).eval()
    tokens = torch.tensor(TOKENS, device=DEVICE)
    present = tokens[:, :, 0] != PADDING
    ids = tokens[:, :, 0].masked_fill(~present, model.config.pad_token_id).long()
    expected = model(input_ids=ids, attention_mask=present).last_hidden_state[present]
    torch.testing.assert_close(
        transformer.hidden_states(model, tokens)[present], expected, **TOLERANCE
    )
    read = freezing.reader_of(*freezing.states_below(model, TOKENS, 1, np.inf), DEVICE)
    below = read(torch.arange(len(tokens), device=DEVICE), tokens.shape[1])
    upper = transformer.hidden_states(model, tokens, slice(1, None), below)
    torch.testing.assert_close(upper[present], expected, **TOLERANCE)


def test_training_only_the_used_word_vectors_ends_with_the_same_encoder():
    whole = tiny("bert")
    reduced = copy.deepcopy(whole)
    freezing.train_used_word_vectors_only(reduced, TOKENS)
    for model in (whole, reduced):
        loop_of(model, replayable=False).run(1.0)
    freezing.put_word_vectors_back(reduced)
    assert reduced.state_dict().keys() == whole.state_dict().keys()
    before, expected, found = (
        m.get_input_embeddings().weight for m in (tiny("bert"), whole, reduced)
    )
    torch.testing.assert_close(found, expected, **TOLERANCE)
    assert (found.cpu() - before).abs().max() > 0.01


@pytest.mark.slow
def test_the_loop_and_its_benchmark_load_nothing_that_a_bare_gpu_machine_lacks(pytestconfig):
    lacking = ["ray", "optuna", "pydantic", "pyarrow", "chardet", "clevercsv"]
    lacking += ["rapidfuzz", "rensa", "platformdirs"]
    script = f"import sys; sys.modules.update(dict.fromkeys({lacking})); import benchmarks.epoch"
    assert subprocess.run([sys.executable, "-c", script], cwd=pytestconfig.rootpath).returncode == 0
