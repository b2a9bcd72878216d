"""The small network of the demographic re-ranking paper, trained with PyTorch."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from vultus.arrays import Floats, Integers
from vultus.face.asymmetry import SIDE, difference_half_face
from vultus.training.graphs import Graph

_HIDDEN = 1024
_FILTERS = (12, 24)
_FIRST_KERNEL, _FIRST_STRIDE = 7, 3
_POOLS = (2, 3)
_BATCH = 64
_LEARNING_RATE = 0.002
_WEIGHT_DECAY = 0.1
_DROPOUT = 0.3
# Faces are moved by up to this many pixels in training.
_JITTER = 3


@contextmanager
def one_thread_each() -> Iterator[None]:
    """Keep each training to one core, so that its result does not depend on how many there are."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class AttributeNetwork(nn.Module):
    """Two convolutions, each with batch norm and max pooling, a layer of 1,024 units, and one for the classes."""

    def __init__(self, classes: int, *, half: bool, seed: int) -> None:
        super().__init__()
        self._half = half
        # Networks train side by side, so none may draw on the shared random numbers.
        self._random = torch.Generator().manual_seed(seed)
        self.first = nn.Conv2d(1, _FILTERS[0], _FIRST_KERNEL, _FIRST_STRIDE, padding=_FIRST_KERNEL // 2)
        self.second = nn.Conv2d(*_FILTERS, kernel_size=3, padding=1)
        self.first_norm, self.second_norm = map(nn.BatchNorm2d, _FILTERS)
        cells = math.prod(math.ceil(side / _FIRST_STRIDE) // math.prod(_POOLS) for side in self._shape)
        self.hidden = nn.Linear(_FILTERS[1] * cells, _HIDDEN)
        self.last = nn.Linear(_HIDDEN, classes)
        for name, values in self.named_parameters():
            if name.endswith("bias"):
                nn.init.zeros_(values)
            elif values.ndim > 1:
                nn.init.kaiming_uniform_(values, a=math.sqrt(5), generator=self._random)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @property
    def _shape(self) -> tuple[int, int]:
        return SIDE, SIDE // 2 if self._half else SIDE

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        maps = functional.max_pool2d(self.first_norm(self.first(pictures)), _POOLS[0]).relu()
        maps = functional.max_pool2d(self.second_norm(self.second(maps)), _POOLS[1]).relu().flatten(1)
        if self.training:
            maps = maps * (torch.rand(maps.shape, generator=self._random) > _DROPOUT) / (1 - _DROPOUT)
        logits: torch.Tensor = self.last(self.hidden(maps).relu())
        return logits

    def learn(self, faces: Floats, rows: Integers, labels: Integers, epochs: int, tick: Callable[[], None]) -> None:
        """Train on some `rows` of levelled faces, whose classes are `labels`; `tick` is called after each epoch."""
        random = np.random.default_rng(self._random.initial_seed())
        batches = math.ceil(len(rows) / _BATCH)
        optimiser = torch.optim.AdamW(self.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
        steps = epochs * batches
        for epoch in range(epochs):
            for step, batch in enumerate(np.array_split(random.permutation(len(rows)), batches), epoch * batches):
                # The rate rises for the first fifth of training, and then falls to nothing.
                optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(5 * (step + 1), 1.25 * (steps - step)) / steps
                logits = self(self._pictures(self._varied(_widened(faces[rows[batch]]), random)))
                optimiser.zero_grad()
                functional.cross_entropy(logits, torch.from_numpy(labels[batch])).backward()
                optimiser.step()
            tick()
        self.eval()

    @torch.no_grad()
    def logits(self, faces: Floats, rows: Integers) -> Floats:
        batches = np.array_split(rows, math.ceil(len(rows) / _BATCH))
        return np.concatenate([self(self._pictures(_widened(faces[batch]))).numpy() for batch in batches])

    @torch.no_grad()
    def to_onnx(self) -> bytes:
        graph = Graph((1, 1, *self._shape))
        stages = ((self.first, self.first_norm), (self.second, self.second_norm))
        for (convolution, norm), pool in zip(stages, _POOLS, strict=True):
            folded = nn.utils.fuse_conv_bn_eval(convolution, norm)
            pads = [convolution.kernel_size[0] // 2] * 4
            graph.add("Conv", *_arrays(folded), strides=convolution.stride, pads=pads)
            graph.add("MaxPool", kernel_shape=[pool] * 2, strides=[pool] * 2)
            graph.add("Relu")
        graph.add("Flatten")
        graph.add("Gemm", *_arrays(self.hidden), transB=1)
        features = graph.add("Relu")
        return graph.finished(graph.add("Gemm", *_arrays(self.last), transB=1), features)

    def _varied(self, faces: Floats, random: np.random.Generator) -> Floats:
        down, across = random.integers(-_JITTER, _JITTER + 1, 2)
        # Sideways, a half-face's midline would be lost.
        faces = np.roll(faces, (down, 0 if self._half else across), axis=(1, 2))
        faces[::2] = faces[::2, :, ::-1]
        return faces

    def _pictures(self, faces: Floats) -> torch.Tensor:
        pictures = difference_half_face(faces) if self._half else faces
        return torch.from_numpy(pictures[..., None]).permute(0, 3, 1, 2)


def _widened(faces: Floats) -> Floats:
    """Return float16 faces as float32, which PyTorch does several times faster than NumPy."""
    return torch.from_numpy(faces).float().numpy()


def _arrays(layer: nn.Module) -> list[Floats]:
    return [values.detach().contiguous().numpy() for values in layer.parameters()]
