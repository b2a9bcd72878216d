"""The model files rewritten with plain float weights, which is the only form in which OpenCV reads both."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper


def write_plain_copy(source: Path, target: Path) -> Path:
    model = onnx.load(source)
    constants = {constant.name: numpy_helper.to_array(constant) for constant in model.graph.initializer}
    for node in [node for node in model.graph.node if node.op_type == "DequantizeLinear"]:
        quantised, scales, zeros = (constants[name].astype(np.float32) for name in node.input)
        block = next(attribute.i for attribute in node.attribute if attribute.name == "block_size")
        scales, zeros = (np.repeat(each, block, axis=-1)[..., : quantised.shape[-1]] for each in (scales, zeros))
        model.graph.initializer.append(numpy_helper.from_array((quantised - zeros) * scales, node.output[0]))
        model.graph.node.remove(node)
    del model.graph.input[1:]
    onnx.save(model, target)
    return target
