"""Rewriting a float32 graph so that it keeps its weights, and multiplies, in 8-bit integers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from taxotune.trainables.portable.graph import Graph

_LARGEST_STORED = 127
# Processors without VNNI add two products in 16 bits, which larger weights would overflow.
_LARGEST_MULTIPLIED = 63
_ORDINARY_CHANNELS = 0.9


def in_int8(content: bytes, sample: Mapping[str, NDArray]) -> bytes:
    """`sample` is any input. It shows which channels run large, and they do so for all texts."""
    model = onnx.load_from_string(content)
    writer = _Writer(model.graph)
    products = [node for node in model.graph.node if writer.multiplies_by_weights(node)]
    peaks = _peaks(content, sorted({node.input[0] for node in products}), sample)
    for node in model.graph.node:
        if writer.multiplies_by_weights(node):
            writer.product(node, peaks[node.input[0]])
        elif writer.looks_up_vectors(node):
            writer.look_up(node)
        else:
            writer.nodes.append(node)
    model.graph.CopyFrom(writer.finished())
    return model.SerializeToString()


def _peaks(content: bytes, names: list[str], sample: Mapping[str, NDArray]) -> dict[str, NDArray]:
    """The largest size that each channel of the named values reaches."""
    model = onnx.load_from_string(content)
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    values = Graph(model.SerializeToString()).run(sample)[-len(names) :]
    return {
        name: np.abs(value).reshape(-1, value.shape[-1]).max(axis=0)
        for name, value in zip(names, values, strict=False)
    }


def rounded(weights: NDArray, axis: int, largest: int = _LARGEST_STORED) -> tuple[NDArray, NDArray]:
    """Integers, and the scale of each line of them along `axis`."""
    scales = np.abs(weights).max(axis=axis, keepdims=True).clip(min=1e-12) / np.float32(largest)
    return np.rint(weights / scales).astype(np.int8), scales


class _Writer:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph
        self._constants = {one.name: numpy_helper.to_array(one) for one in graph.initializer}
        self._quantized: dict[str, list[str]] = {}
        self.nodes: list[onnx.NodeProto] = []

    def multiplies_by_weights(self, node: onnx.NodeProto) -> bool:
        return node.op_type == "MatMul" and self._is_matrix(node.input[1])

    def looks_up_vectors(self, node: onnx.NodeProto) -> bool:
        by_row = not any(attribute.i for attribute in node.attribute)
        return node.op_type == "Gather" and by_row and self._is_matrix(node.input[0])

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
        self._scale_back(sums, self._add("Mul", scale, self._constant(scales[0])), node)

    def look_up(self, node: onnx.NodeProto) -> None:
        table, rows = node.input
        integers, scales = (
            self._add("Gather", self._constant(part), rows)
            for part in rounded(self._constants[table], 1)
        )
        self._scale_back(integers, scales, node)

    def finished(self) -> onnx.GraphProto:
        graph, used = self._graph, {name for node in self.nodes for name in node.input}
        kept = [numpy_helper.from_array(a, n) for n, a in self._constants.items() if n in used]
        return helper.make_graph(self.nodes, graph.name, graph.input, graph.output, kept)

    def _is_matrix(self, name: str) -> bool:
        array = self._constants.get(name)
        return array is not None and array.ndim == 2 and array.dtype == np.float32

    def _scale_back(self, integers: str, scales: str, replaced: onnx.NodeProto) -> None:
        floats = self._add("Cast", integers, to=onnx.TensorProto.FLOAT)
        self.nodes.append(helper.make_node("Mul", [floats, scales], replaced.output))

    def _constant(self, array: NDArray) -> str:
        self._constants[name := f"int8/constant{len(self._constants)}"] = array
        return name

    def _add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"int8/{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output
