"""Running a network's 1 × 1 convolutions, which are most of its work, on 8-bit integers.

Each input channel has a range of its own, folded into the weights, which loses far less than one range a layer.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from vultus.arrays import Floats
from vultus.models.runtime import openvino

_ops = openvino.opset13
_WEIGHTED = ("Convolution", "GroupConvolution", "MatMul", "Add")


def pointwise_convolutions(model: Any) -> list[Any]:
    convolutions = (node for node in model.get_ordered_ops() if node.get_type_name() == "Convolution")
    return [node for node in convolutions if tuple(node.input_value(1).shape)[2:] == (1, 1)]


def quantise(model: Any, ranges: Mapping[str, Floats]) -> None:
    """Change a model in place. `ranges` maps a 1 × 1 convolution's position to its input's (2, channels) limits."""
    _fold_weights(model)
    layers = pointwise_convolutions(model)
    for position, limits in ranges.items():
        layer = layers[int(position)]
        low, high = limits.astype(np.float32).reshape(2, 1, -1, 1, 1)
        high = np.maximum(high, low + 1e-3)
        step = (high - low) / 255
        weights = layer.input_value(1).get_node().get_data() * step
        kernel, rounded = _eight_bit(weights)
        # The integers count from `low`, which the bias puts back.
        bias = (rounded * low / step).sum(axis=1).reshape(1, -1, 1, 1)
        limits_and_levels = (_ops.constant(np.float32(value)) for value in (low, high, 0, 255))
        inputs = _ops.fake_quantize(layer.input_value(0), *limits_and_levels, 256)
        product = _ops.convolution(inputs, kernel, layer.get_strides(), [0, 0], [0, 0], [1, 1])
        layer.output(0).replace(_ops.add(product, _ops.constant(bias)).output(0))
    # A dense layer spends its time fetching weights, so only those are narrowed.
    for layer in (node for node in model.get_ordered_ops() if node.get_type_name() == "MatMul"):
        layer.input(1).replace_source_output(_eight_bit(layer.input_value(1).get_node().get_data())[0].output(0))


def _eight_bit(weights: Floats) -> tuple[Any, Floats]:
    """Return the weights as a node of integers with a scale for each row, and the values that it stands for."""
    scale = np.abs(weights).max(axis=1, keepdims=True) / 127 + np.float32(1e-14)
    integers = np.rint(weights / scale)
    node = _ops.multiply(_ops.convert(_ops.constant(integers.astype(np.int8)), "f32"), _ops.constant(scale))
    return node, integers * scale


def _fold_weights(model: Any) -> None:
    """Work block-quantised weights out to plain constants: OpenVINO's integer passes fail on them."""
    ports = [node.input(1) for node in model.get_ordered_ops() if node.get_type_name() in _WEIGHTED]
    # A grouped kernel is reshaped by the input's shape last of all, so the step before that is taken.
    ports = [
        port.get_source_output().get_node().input(0) if port.get_node().get_type_name() == "GroupConvolution" else port
        for port in ports
    ]
    weights = openvino.Model([port.get_source_output() for port in ports], [])
    values = openvino.Core().compile_model(weights, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})({}).to_tuple()
    for port, value in zip(ports, values, strict=True):
        port.replace_source_output(_ops.constant(value).output(0))
