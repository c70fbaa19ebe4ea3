"""Putting an ONNX graph in the place of a sentence encoder that needs torch."""

from taxotune.classifiers.encoders.sentence_encoder import SentenceEncoder
from taxotune.classifiers.onnx.backend import OnnxBackend


def without_torch(encoder: SentenceEncoder, *, int8: bool) -> SentenceEncoder:
    parts = encoder.parts
    if not parts.backend.needs_torch:
        return encoder
    from taxotune.classifiers.encoders.torch_backend import TorchBackend
    from taxotune.classifiers.onnx.tracing import states_graph

    # A copy, since tracing moves the model to the CPU, and other learners may share this one.
    model = TorchBackend.restore(parts.backend.save()).model
    graph = states_graph(model, parts.windower.tokenizer, int8=int8)
    return SentenceEncoder.of(parts._replace(backend=OnnxBackend(graph)))
