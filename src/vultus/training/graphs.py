"""A chain of layers as an ONNX graph that the ordinary runtime can run."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from vultus.arrays import Floats

_OPSET, _IR_VERSION = 17, 8


class Graph:
    def __init__(self, shape: Sequence[int]) -> None:
        self._input = helper.make_tensor_value_info("layer_0", onnx.TensorProto.FLOAT, shape)
        self._nodes: list[onnx.NodeProto] = []
        self._weights: list[onnx.TensorProto] = []

    def add(self, operator: str, *weights: Floats, **attributes: Any) -> str:
        """Apply an ONNX operator to the last layer's output, and return the name of its own."""
        before, after = f"layer_{len(self._nodes)}", f"layer_{len(self._nodes) + 1}"
        tensors = [numpy_helper.from_array(array.astype(np.float32), f"{after}_{i}") for i, array in enumerate(weights)]
        self._weights += tensors
        self._nodes.append(helper.make_node(operator, [before, *(one.name for one in tensors)], [after], **attributes))
        return after

    def finished(self, *outputs: str) -> bytes:
        described = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, (1, None)) for name in outputs]
        graph = helper.make_graph(self._nodes, "attributes", [self._input], described, self._weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION)
        return bytes(model.SerializeToString())
