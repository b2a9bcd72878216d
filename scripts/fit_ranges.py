"""Measure the ranges with which SFace's later layers run on integers: python -m scripts.fit_ranges DATA"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.people import seen_in_fit
from vultus.models.eight_bit import pointwise_convolutions
from vultus.models.files import SFACE
from vultus.models.pack import SFACE_RANGES, load_pack
from vultus.models.runtime import openvino
from vultus.workflows.acquire import Reader, acquire
from vultus.workflows.sources import read_source

PHOTOS_A_SET = 100
# The first layers gain little time and lose the most.
FIRST_LAYER = 4


def main():
    entries = []
    for name in ("lfw", "utkface", "cfp", "fgnet", "london", "cufs"):
        seen = [one for one in read_source(Path(sys.argv[1], name, "manifest.csv")) if seen_in_fit(name, one.subject)]
        entries += seen[:: max(1, len(seen) // PHOTOS_A_SET)]
    core = openvino.Core()
    model = core.read_model(SFACE.fetch())
    inputs = [layer.input_value(0) for layer in pointwise_convolutions(model)]
    extremes = (openvino.opset13.reduce_min, openvino.opset13.reduce_max)
    outputs = [extreme(values, [0, 2, 3]).output(0) for values in inputs for extreme in extremes]
    settings = {"INFERENCE_PRECISION_HINT": "f32", "NUM_STREAMS": "1"}
    network = core.compile_model(openvino.Model(outputs, model.get_parameters()[:1]), "CPU", settings)
    faces = (face for one in acquire(entries, Reader(load_pack(), "center", aligned=True)) for face in one.faces)
    seen = list(
        zip(*(network(face.aligned.transpose(2, 0, 1)[None].astype("f")).to_tuple() for face in faces), strict=True)
    )
    ranges = {
        str(layer): np.array(
            [np.quantile(seen[2 * layer], 0.005, axis=0), np.quantile(seen[2 * layer + 1], 0.995, axis=0)], np.float16
        )
        for layer in range(FIRST_LAYER, len(inputs))
    }
    np.savez(SFACE_RANGES, **ranges)


if __name__ == "__main__":
    main()
