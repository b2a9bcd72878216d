"""vultus train occlusion: fit the network behind the ID-photo checks for a covered face."""

import os
from dataclasses import dataclass

from vultus.errors import InputError, Status
from vultus.face.choosing import parse_face_choice
from vultus.face.record import Face
from vultus.models.pack import load_pack
from vultus.progress import Progress, silent
from vultus.quality.cues import aligned_of
from vultus.quality.occlusion import eye_light
from vultus.workflows.acquire import Reader, acquire
from vultus.workflows.probes import Piece
from vultus.workflows.sources import Source, read_source

_WIDEST_YAW = 55
# A face that the picture's edge cuts off would teach that black is not an occluder.
_LEAST_IN_PICTURE = 0.97
# Darker eyes may be behind real sunglasses, which would teach the same of those.
_LEAST_EYE_LIGHT = 0.68
_FEWEST_FACES = 10


@dataclass(frozen=True, slots=True)
class OcclusionTraining:
    """`faces` counts those that were whole and not in profile; only they were used."""

    faces: int
    refused: tuple[Piece, ...]


def train_occlusion(
    source: Source,
    output: str | os.PathLike[str],
    *,
    face: str | int | None = None,
    steps: int = 4000,
    seed: int = 0,
    progress: Progress = silent,
) -> OcclusionTraining:
    """Write an ONNX file for a profile's `occlusion_model`, from a few thousand photos of uncovered faces."""
    from vultus.training.occlusion import train_occlusion_network

    if steps < 10:
        raise InputError(f"--steps must be at least 10, not {steps}")
    reader = Reader(load_pack(), face=parse_face_choice(face), aligned=True)
    pictures, refused = [], []
    for acquired in acquire(read_source(source), reader, progress=progress):
        if acquired.status is not Status.OK:
            refused.append(Piece.of(acquired))
        pictures += [aligned_of(found) for found in acquired.faces if _is_whole(found)]
    if len(pictures) < _FEWEST_FACES:
        raise InputError(f"only {len(pictures)} whole faces were found; training needs at least {_FEWEST_FACES}")
    train_occlusion_network(pictures, output, steps=steps, seed=seed, progress=progress)
    return OcclusionTraining(len(pictures), tuple(refused))


def _is_whole(face: Face) -> bool:
    aligned = aligned_of(face)
    in_picture = aligned[30:106, 26:86].any(axis=2).mean()
    return bool(
        abs(face.yaw) < _WIDEST_YAW and in_picture > _LEAST_IN_PICTURE and eye_light(aligned) > _LEAST_EYE_LIGHT
    )
