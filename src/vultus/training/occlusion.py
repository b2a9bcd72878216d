"""Training the network that says which parts of a face are hidden."""

import os
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from vultus.arrays import Pixels
from vultus.errors import MissingExtra
from vultus.output import atomic_path
from vultus.progress import Progress, silent
from vultus.quality.occlusion import INPUT_SIDE, OUTPUT_SIDE, network_input
from vultus.training.occluders import occluded

try:
    import torch
    from torch import nn

    from vultus.training.graphs import Graph
except ImportError as error:
    raise MissingExtra("Training the occlusion network", "train") from error

_BATCH = 32
# Channels out, stride and dilation. Together the layers see the whole face from each place.
_LAYERS = ((16, 2, 1), (32, 2, 1), (32, 1, 1), (32, 1, 2), (32, 1, 4), (24, 1, 1))


def train_occlusion_network(
    faces: Sequence[Pixels], target: str | os.PathLike[str], *, steps: int, seed: int, progress: Progress = silent
) -> None:
    """Fit the network to aligned faces with made-up things in front of them, and write it as ONNX."""
    random = np.random.default_rng(seed)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        network = _untrained()
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=steps)
    # Hair, collars and the background lie outside this oval, and are neither face nor occluder.
    oval = cv2.ellipse(np.zeros((OUTPUT_SIDE, OUTPUT_SIDE), np.float32), ((6.5, 8), (10, 12), 0), 1, cv2.FILLED)
    for step in range(steps):
        chosen = random.integers(len(faces), size=(_BATCH, 2))
        made = [occluded(faces[face], faces[scenery], random) for face, scenery in chosen]
        planes = np.array([network_input(picture) for picture, _ in made])
        masks = np.array([cv2.resize(mask, oval.shape, interpolation=cv2.INTER_AREA) for _, mask in made])
        logits = network(torch.from_numpy(planes).contiguous(memory_format=torch.channels_last))[:, 0]
        loss = nn.functional.binary_cross_entropy_with_logits(
            logits, torch.from_numpy(masks) / 255, torch.from_numpy(oval + 0.1)
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        progress("Training", step + 1, steps)
    with atomic_path(target) as scratch:
        scratch.write_bytes(_as_onnx(network.eval()))


def _untrained() -> nn.Sequential:
    layers: list[nn.Module] = []
    channels = 3
    for width, stride, dilation in _LAYERS:
        # An even kernel keeps a halved picture centred on the whole one.
        convolution = nn.Conv2d(channels, width, 2 + stride, stride, dilation, dilation, bias=False)
        layers += [convolution, nn.BatchNorm2d(width), nn.ReLU()]
        channels = width
    return nn.Sequential(*layers, nn.Conv2d(channels, 1, 1))


def _as_onnx(network: nn.Sequential) -> bytes:
    layers: list[Any] = list(network)
    fused = [nn.utils.fuse_conv_bn_eval(*pair) for pair in zip(layers[:-1:3], layers[1::3], strict=True)]
    graph = Graph((1, 3, INPUT_SIDE, INPUT_SIDE))
    for depth, layer in enumerate([*fused, layers[-1]]):
        if depth:
            graph.add("Relu")
        weights = layer.weight.detach().numpy(), layer.bias.detach().numpy()
        graph.add("Conv", *weights, strides=layer.stride, dilations=layer.dilation, pads=layer.padding * 2)
    return graph.finished(graph.add("Flatten"))
