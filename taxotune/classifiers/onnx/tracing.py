"""Making an ONNX graph by following a torch module through one call."""

import copy
import gc
import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from tokenizers import Tokenizer
from torch import Tensor, nn

from taxotune.classifiers.encoders.tokenizing import PADDING, Windower, named_inputs
from taxotune.classifiers.encoders.transformer import Batch, hidden_states
from taxotune.classifiers.memory import give_back_memory
from taxotune.classifiers.onnx.graph import Graph, TracingError
from taxotune.classifiers.onnx.int8 import in_int8, rounded_table

_OPSET = 20
_COMMON_TOKENS = 6000
# The keys of `named_inputs`.
TEXT_INPUTS = ["input_ids", "attention_mask", "special_tokens_mask"]


def states_graph(model: Any, tokenizer: Tokenizer, *, int8: bool) -> bytes:
    """From a transformers encoder to a graph that gives the state of every token."""
    return text_graph(_States(model), tokenizer, TEXT_INPUTS[:2], ["states"], int8=int8)


def text_graph(
    module: nn.Module, tokenizer: Tokenizer, inputs: list[str], outputs: list[str], *, int8: bool
) -> bytes:
    """From a module that takes a `Batch` to a graph that takes `inputs`, of `TEXT_INPUTS`."""
    sample = _sample(tokenizer, [14, 9, 12, 5, 14, 11], inputs)
    other = _sample(tokenizer, [2, 20], inputs)
    if not int8:
        return traced(_FromNamedInputs(module), sample, other, outputs)
    graph = traced(_FromNamedInputs(_with_rounded_words(module)), sample, other, outputs)
    return in_int8(graph, sample)


def _with_rounded_words(module: nn.Module) -> nn.Module:
    """A copy that shares the other weights. Tracing makes several copies of all that it meets."""
    tables = [part for part in module.modules() if type(part) is nn.Embedding]
    words = max(tables, key=lambda table: table.weight.numel())
    shared: dict[int, Any] = {id(weights): weights for weights in module.parameters()}
    return copy.deepcopy(module, shared | {id(words): _RoundedTable(words)})


def traced(
    module: nn.Module,
    sample: Mapping[str, NDArray],
    other: Mapping[str, NDArray],
    outputs: list[str],
) -> bytes:
    """`other` has another shape than `sample`. Axes in which they differ stay open."""
    module = module.cpu().eval()
    with torch.no_grad():
        given = module(*_tensors(other))
    expected = [one.numpy() for one in (given if isinstance(given, tuple) else [given])]
    open_axes = torch.export.ShapesCollection()
    arguments = _tensors(sample)
    for name, tensor in zip(sample, arguments, strict=True):
        pairs = enumerate(zip(tensor.shape, other[name].shape, strict=True))
        open_axes[tensor] = {axis: torch.export.Dim.DYNAMIC for axis, (a, b) in pairs if a != b}
    try:
        with _quietly(), torch.no_grad():
            program = torch.onnx.export(
                module,
                arguments,
                input_names=list(sample),
                output_names=outputs,
                dynamic_shapes=open_axes.dynamic_shapes(module, arguments),
                opset_version=_OPSET,
                verbose=False,
            )
        assert program is not None
        # They hold the stack of each call, with the paths of this machine.
        ClearMetadataAndDocStringPass()(program.model)
        graph = program.model_proto.SerializeToString()
        del program
        gc.collect()
        give_back_memory()
        found = Graph(graph).run(other)
    # torch and ONNX Runtime each raise errors of several unrelated classes.
    except Exception as error:
        raise TracingError(str(error.__cause__ or error).strip().partition("\n")[0]) from error
    # A graph silently keeps whatever the module decided from the sample's values.
    for own, wanted in zip(found, expected, strict=True):
        if not np.allclose(own, wanted, rtol=1e-2, atol=1e-3 * (1 + np.abs(wanted).max())):
            raise TracingError("its graph gives other answers than it does")
    return graph


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter names each operator of torchvision that it lacks."""
    log = logging.getLogger("torch.onnx")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        log.setLevel(level)


def _tensors(inputs: Mapping[str, NDArray]) -> tuple[Tensor, ...]:
    return tuple(map(torch.tensor, inputs.values()))


class _RoundedTable(nn.Module):
    def __init__(self, table: nn.Embedding) -> None:
        super().__init__()
        integers, scales = rounded_table(table.weight.detach().cpu().numpy())
        self.integers = nn.Buffer(torch.from_numpy(integers))
        self.scales = nn.Buffer(torch.from_numpy(scales))

    def forward(self, ids: Tensor) -> Tensor:
        return self.integers[ids].float() * self.scales[ids]


class _States(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: Batch) -> Tensor:
        return hidden_states(self.model, *batch)


class _FromNamedInputs(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, ids: Tensor, present: Tensor, special: Tensor | None = None) -> Tensor:
        is_text = present if special is None else 1 - special
        tokens = torch.stack([ids.masked_fill(present == 0, PADDING), is_text], dim=2)
        return self.module(Batch(tokens))


def _sample(tokenizer: Tokenizer, lengths: list[int], inputs: list[str]) -> dict[str, NDArray]:
    """The `inputs` for texts of random words."""
    random = np.random.default_rng(0)
    common = min(_COMMON_TOKENS, tokenizer.get_vocab_size())
    texts = [tokenizer.decode(random.integers(common // 4, common, n).tolist()) for n in lengths]
    arrays = named_inputs(Windower(tokenizer).cut(texts, max(lengths) + 2, 1).tokens)
    return {name: arrays[name] for name in inputs}
