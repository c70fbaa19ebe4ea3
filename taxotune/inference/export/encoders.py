"""Putting an ONNX graph in the place of a sentence encoder that needs torch."""

from taxotune.classifiers.encoders.tokenizing import tokenizer_from
from taxotune.storage.files import Files


def with_onnx_encoder(files: Files, *, int8: bool) -> Files:
    """A member's files, with a graph in place of any encoder that needs torch."""
    if "encoder.safetensors" not in files:
        return files
    from taxotune.classifiers.encoders.torch_backend import TorchBackend
    from taxotune.classifiers.onnx.tracing import states_graph

    tokenizer = tokenizer_from(files["tokenizer.json"].decode())
    graph = states_graph(TorchBackend.restore(files).model, tokenizer, int8=int8)
    kept = {name: files[name] for name in files.keys() - {"encoder.json", "encoder.safetensors"}}
    return kept | {"encoder.onnx": graph}
