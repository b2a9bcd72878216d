"""Recognisers that take a face aligned to the ArcFace points; SFace is one."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vultus.arrays import Floats, Pixels
from vultus.models.roles import ALIGNED_SIDE
from vultus.models.runtime import Network


@dataclass(frozen=True, slots=True)
class Preprocessing:
    """The network sees (pixel - mean) / std. With `mirror`, the face and its mirror image are averaged."""

    channels: str = "rgb"
    mean: float = 127.5
    std: float = 127.5
    mirror: bool = False


class ArcFaceRecogniser:
    def __init__(
        self,
        locate: Callable[[], Path],
        sha256: str,
        preprocessing: Preprocessing,
        *,
        bfloat16: bool = False,
        dimension: int | None = None,
        trait_layers: tuple[str, ...] = (),
        ranges: Path | None = None,
        hard_faces: Path | None = None,
    ) -> None:
        self._preprocessing = preprocessing
        self.gains_from_mirror = not preprocessing.mirror
        batch = 2 if preprocessing.mirror else 1
        self._network = Network(
            locate,
            shape=(batch, 3, ALIGNED_SIDE, ALIGNED_SIDE),
            bfloat16=bfloat16,
            averaged=trait_layers,
            ranges=ranges,
        )
        self._hard_faces = None
        if hard_faces:
            with np.load(hard_faces) as fitted:
                self._hard_faces = fitted["childhood"], float(fitted["child_from"]), float(fitted["shortest"])
        self._has_traits = bool(trait_layers)
        self.fingerprint = f"{sha256} {preprocessing}"
        self.dimension = dimension or len(self.embed(np.zeros((ALIGNED_SIDE, ALIGNED_SIDE, 3), np.uint8)))

    def load(self) -> None:
        self._network.load()

    def embed(self, aligned: Pixels) -> Floats:
        return self.embed_with_traits(aligned)[0]

    def finds_hard(self, embedding: Floats) -> bool:
        if self._hard_faces is None:
            return False
        childhood, child_from, shortest = self._hard_faces
        length = np.linalg.norm(embedding)
        return bool(length < shortest or embedding @ childhood > child_from * length)

    def embed_with_traits(self, aligned: Pixels) -> tuple[Floats, Floats | None]:
        steps = self._preprocessing
        planes = aligned.transpose(2, 0, 1)[:: -1 if steps.channels == "bgr" else 1]
        batch = np.array([planes, planes[..., ::-1]] if steps.mirror else [planes], np.float32)
        batch -= steps.mean
        batch /= steps.std
        embeddings, *layers = self._network(batch)
        traits = np.concatenate([layer[0] for layer in layers]) if self._has_traits else None
        return embeddings.reshape(len(batch), -1).mean(axis=0), traits
