"""An encoder's ONNX graph gives the states that the encoder gives."""

import numpy as np
import pytest
import torch
import transformers

from taxotune.classifiers.encoders.tokenizing import padded
from taxotune.classifiers.encoders.torch_backend import TorchBackend
from taxotune.classifiers.encoders.transformer import pretrained_tokenizer
from taxotune.classifiers.onnx.backend import OnnxBackend
from taxotune.classifiers.onnx.graph import TracingError
from taxotune.classifiers.onnx.tracing import states_graph, traced

SIZES = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}


KINDS = ["bert", "mpnet", "roberta", "xlm-roberta", "distilbert", "modernbert"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_encoder_keeps_its_states(kind, encoder):
    tokenizer = pretrained_tokenizer(encoder, None)
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=tokenizer.get_vocab_size(), initializer_range=0.1, pad_token_id=1, **SIZES
    )
    model = transformers.AutoModel.from_config(config)
    ids, mask = padded([(2, 3), (2, 9, 20, 3), (2, *range(5, 95), 3)])
    expected = TorchBackend(model).states(ids, mask)[mask]
    for int8, tolerance in [(False, 1e-4), (True, 0.2)]:
        backend = OnnxBackend(states_graph(model, tokenizer, int8=int8))
        states = backend.states(ids, mask)
        assert states[mask] == pytest.approx(expected, abs=tolerance)
        assert np.array_equal(backend.states(ids[1:2], mask[1:2]), states[1:2])


def test_a_trace_that_holds_only_for_its_sample_is_refused():
    class Branching(torch.nn.Module):
        def forward(self, values):
            return values * 2 if len(values) == 1 else values * 3

    sample, other = ({"values": np.ones((rows, 2), np.float32)} for rows in (1, 2))
    with pytest.raises(TracingError):
        traced(Branching(), sample, other, ["doubled"])


def test_a_graph_that_answers_unlike_its_module_is_refused():
    class TwoFaced(torch.nn.Module):
        def forward(self, values):
            return values * (2 if torch.compiler.is_exporting() else 3)

    sample, other = ({"values": np.ones((rows, 2), np.float32)} for rows in (2, 3))
    with pytest.raises(TracingError, match="other answers"):
        traced(TwoFaced(), sample, other, ["multiplied"])
