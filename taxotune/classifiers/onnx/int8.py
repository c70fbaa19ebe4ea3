"""Rewriting a float32 graph so that it multiplies by its weights in 8-bit integers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from taxotune.classifiers.memory import give_back_memory
from taxotune.classifiers.onnx.graph import Graph

_LARGEST_STORED = 127
# Processors without VNNI add two products in 16 bits, which larger weights would overflow.
_LARGEST_MULTIPLIED = 63
_ORDINARY_CHANNELS = 0.9


def in_int8(content: bytes, sample: Mapping[str, NDArray]) -> bytes:
    """`sample` is any input. It shows which channels run large, and they do so for all texts."""
    peaks = _peaks(content, sample)
    # The graph is parsed again, so that fewer copies of its weights are held at once.
    give_back_memory()
    model = onnx.load_from_string(content)
    writer = _Writer(model.graph)
    products = _products_by_weights(model.graph)
    for node in model.graph.node:
        if node.output[0] in products:
            writer.product(node, peaks[node.input[0]])
        else:
            writer.nodes.append(node)
    model.graph.CopyFrom(writer.finished())
    return model.SerializeToString()


def _products_by_weights(graph: onnx.GraphProto) -> dict[str, str]:
    """The name of each one's input, by that of its output."""
    matrices = {one.name for one in graph.initializer if len(one.dims) == 2}
    products = (n for n in graph.node if n.op_type == "MatMul" and n.input[1] in matrices)
    return {node.output[0]: node.input[0] for node in products}


def _peaks(content: bytes, sample: Mapping[str, NDArray]) -> dict[str, NDArray]:
    """The largest size that each channel reaches, of the values that weights multiply."""
    names = sorted(set(_products_by_weights(onnx.load_from_string(content).graph).values()))
    give_back_memory()
    outputs = onnx.GraphProto(output=map(helper.make_empty_tensor_value_info, names))
    # Protobuf merges messages that follow each other, which spares a copy of all the weights.
    watched = Graph(content + onnx.ModelProto(graph=outputs).SerializeToString())
    values = watched.run(sample)[-len(names) :]
    return {
        name: np.abs(value).reshape(-1, value.shape[-1]).max(axis=0)
        for name, value in zip(names, values, strict=False)
    }


def rounded_table(vectors: NDArray) -> tuple[NDArray, NDArray]:
    return rounded(vectors, 1, _LARGEST_STORED)


def rounded(weights: NDArray, axis: int, largest: int) -> tuple[NDArray, NDArray]:
    """Integers, and the scale of each line of them along `axis`."""
    scales = np.abs(weights).max(axis=axis, keepdims=True).clip(min=1e-12) / np.float32(largest)
    steps = weights / scales
    return np.rint(steps, out=steps).astype(np.int8), scales


class _Writer:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph
        self._constants = {one.name: numpy_helper.to_array(one) for one in graph.initializer}
        self._quantized: dict[str, list[str]] = {}
        self.nodes: list[onnx.NodeProto] = []

    def product(self, node: onnx.NodeProto, peaks: NDArray) -> None:
        """ONNX Runtime fuses these standard operators into one."""
        given, weights = node.input
        # A few channels are tens of times larger than the rest, and would leave those only a few
        # steps. Half of their excess moves into the weights (SmoothQuant, Xiao et al. 2023).
        excess = np.sqrt(peaks.clip(min=np.quantile(peaks, _ORDINARY_CHANNELS) + np.float32(1e-6)))
        if given not in self._quantized:
            evened = self._add("Mul", given, self._constant(1 / excess))
            self._quantized[given] = [f"{given}/{part}" for part in ("steps", "scale", "zero")]
            self.nodes.append(
                helper.make_node("DynamicQuantizeLinear", [evened], self._quantized[given])
            )
        steps, scale, zero = self._quantized[given]
        integers, scales = rounded(
            self._constants[weights] * excess[:, None], 0, _LARGEST_MULTIPLIED
        )
        no_offset = self._constant(np.zeros(integers.shape[1], np.int8))
        sums = self._add("MatMulInteger", steps, self._constant(integers), zero, no_offset)
        both_scales = self._add("Mul", scale, self._constant(scales[0]))
        floats = self._add("Cast", sums, to=onnx.TensorProto.FLOAT)
        self.nodes.append(helper.make_node("Mul", [floats, both_scales], node.output))

    def finished(self) -> onnx.GraphProto:
        graph = self._graph
        used = {name for node in self.nodes for name in node.input}
        kept = [numpy_helper.from_array(a, n) for n, a in self._constants.items() if n in used]
        return helper.make_graph(self.nodes, graph.name, graph.input, graph.output, kept)

    def _constant(self, array: NDArray) -> str:
        name = f"int8/constant{len(self._constants)}"
        self._constants[name] = array
        return name

    def _add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"int8/{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output
