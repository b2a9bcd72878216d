"""Fit the `classic` pack's landmarker to the landmarks that the `standard` pack finds.

python -m scripts.fit_landmarks DATA/{lfw,cfp,utkface,pointing04}/manifest.csv
"""

import argparse
import cmath
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from sklearn.neural_network import MLPClassifier

from vultus.arrays import Floats, Pixels
from vultus.errors import Refused
from vultus.face.geometry import moved, placing, warp
from vultus.face.pose import five_point_yaw
from vultus.face.stills import subject_of
from vultus.models.cascade import LANDMARKER_FILE, Cascade, crop_starts
from vultus.models.landmarks import (
    Landmarker,
    Points,
    gradient_features,
    pyramid_of,
    stepped,
    usual_points,
    zoom_of,
)
from vultus.models.roles import Detection, Detector
from vultus.models.yunet import YuNet
from vultus.output import atomic_path
from vultus.workflows.sources import read_source

STAGES = 5
STARTS_A_FACE = 4
PHOTOS_A_SOURCE = 2000
SIDE = 160
TURNED_FROM, WIDEST_YAW = 32, 68
# Mean landmark errors in the landmarker's view, where the eyes are 20 pixels apart.
ON_A_FACE, OFF_A_FACE = 3.0, 6.0


@dataclass(frozen=True)
class Example:
    pyramid: list[Pixels]
    truth: Points
    everyone: list[Points]


def examples(sources: list[Path], teacher: Detector, random: np.random.Generator) -> Iterator[Example]:
    """Yield faces from each source's even rows, counted from 0; the odd rows stay unseen, for testing."""
    for source in sources:
        entries = read_source(source)
        for entry in entries[:: 2 * math.ceil(len(entries) / (2 * PHOTOS_A_SOURCE))]:
            try:
                photo, face = subject_of(entry.media, entry.name, teacher, choice="center")
            except Refused:
                continue
            yaw = abs(five_point_yaw(face.landmarks))
            # Turned faces are rare, so each is used several times.
            for _ in range(0 if yaw > WIDEST_YAW else 4 if yaw > TURNED_FROM else 1):
                yield varied(photo.pixels, face, teacher, random)


def varied(pixels: Pixels, face: Detection, teacher: Detector, random: np.random.Generator) -> Example:
    """Return a face at a random size: sometimes mirrored, worn like an old print, or cropped tightly."""
    size = random.uniform(32, 120)
    view = placing(face.centre, (SIDE / 2, SIDE / 2), scale=size / face.size)
    pixels, landmarks = warp(pixels, view, (SIDE, SIDE)), moved(face.landmarks, view)
    if random.random() < 0.5:
        pixels, landmarks = cv2.flip(pixels, 1), (landmarks * (-1, 1) + (SIDE - 1, 0))[[1, 0, 2, 4, 3]]
    everyone = [other.landmarks @ (1, 1j) for other in teacher.detect(pixels)]
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    if random.random() < 0.25:
        # Research sets have few dark faces on the bright wall of an ID photo.
        head = np.zeros(grey.shape, np.float32)
        cv2.ellipse(head, ((SIDE / 2, SIDE / 2 - size / 10), (size, 1.45 * size), 0), (1,), -1)
        head = np.asarray(cv2.GaussianBlur(head, (0, 0), 1))
        grey = (head * grey * random.uniform(0.2, 0.7) + (1 - head) * random.uniform(190, 250)).astype(np.uint8)
    if random.random() < 0.3:
        blurred = cv2.GaussianBlur(grey, (0, 0), random.uniform(0.005, 0.03) * size)
        faded = 255 * (blurred / 255) ** random.uniform(0.5, 2) * random.uniform(0.3, 1)
        grey = (faded + random.normal(0, random.uniform(0, 3), grey.shape)).clip(0, 255).astype(np.uint8)
    if random.random() < 0.25:
        left, top, right, bottom = np.maximum(SIDE / 2 - size * random.uniform(0.42, 0.65, 4), 0).astype(int)
        grey[:top], grey[SIDE - bottom :], grey[:, :left], grey[:, SIDE - right :] = 0, 0, 0, 0
    return Example(pyramid_of(grey), landmarks @ (1, 1j), everyone)


def rough_start(truth: Points, random: np.random.Generator) -> Points:
    """Return landmarks about as wrong as a cascade's window leaves them."""
    shape = usual_points(0, 88 * 64 / 112)
    zoom = zoom_of(truth) * cmath.exp(complex(*random.normal(0, (0.14, 0.17))))
    return truth.mean() + zoom * (shape - shape.mean() + complex(*random.normal(0, 4.5, 2)))


def error(points: Points, truth: Points) -> float:
    return float(np.abs(points - truth).mean() / abs(zoom_of(truth)))


def fit_steps(faces: list[Example], random: np.random.Generator) -> Floats:
    faces = faces * STARTS_A_FACE
    points = [rough_start(face.truth, random) for face in faces]
    steps = []
    for stage in range(STAGES):
        features = np.array([gradient_features(f.pyramid, p) for f, p in zip(faces, points, strict=True)])
        wanted = np.array([(f.truth - p) / zoom_of(p) for f, p in zip(faces, points, strict=True)]).view(float)
        errors = np.abs(wanted).mean(axis=1)
        # Starts that have gone astray would pull the later, finer stages off the rest.
        kept = errors <= np.quantile(errors, 1 - 0.02 * stage)
        scatter = (features[kept].T @ features[kept]).astype(float) + 2 * np.eye(features.shape[1])
        steps.append(np.linalg.solve(scatter, features[kept].T @ wanted[kept].astype(np.float32)))
        points = [stepped(p, offsets) for p, offsets in zip(points, features @ steps[-1], strict=True)]
        print(f"stage {stage + 1}: median error before it {np.median(errors):.2f}", flush=True)
    return np.array(steps, np.float32)


def outcomes(face: Example, settler: Landmarker, cascade: Cascade, turns: int) -> Iterator[tuple[Floats, bool]]:
    """Yield the features where each proposal settles, and whether that is on an upright face."""
    grey = np.ascontiguousarray(np.rot90(face.pyramid[0], turns))
    pyramid = pyramid_of(grey)
    for start in cascade.windows(grey) + crop_starts(grey.shape)[::3]:
        points = settler.settle(pyramid, start)
        nearest = np.inf if turns else min(error(points, truth) for truth in [face.truth, *face.everyone])
        if not ON_A_FACE < nearest < OFF_A_FACE:
            yield gradient_features(pyramid, points), nearest <= ON_A_FACE


def fit_landmarker(faces: list[Example], random: np.random.Generator) -> Landmarker:
    settler = Landmarker(fit_steps(faces, random), np.empty(0), np.empty(0))
    cascade = Cascade()
    seen = [
        outcome
        for face in faces
        for turns in (0, int(random.integers(1, 4)))
        for outcome in outcomes(face, settler, cascade, turns)
    ]
    features, on_a_face = map(np.array, zip(*seen, strict=True))
    mean = np.append(features[:, :-1].mean(axis=0), np.float32(0))
    judge = MLPClassifier((32,), alpha=0.05, learning_rate_init=0.003, early_stopping=True, random_state=0)
    judge.fit(features - mean, on_a_face)
    print(f"{on_a_face.sum()} faces, {(~on_a_face).sum()} others; {judge.best_validation_score_:.2%} right")
    hidden = judge.coefs_[0].copy()
    # The last feature is the constant 1.
    hidden[-1] += judge.intercepts_[0] - mean @ hidden
    return Landmarker(settler.steps, hidden, np.append(judge.coefs_[1], judge.intercepts_[1]))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.fit_landmarks", description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=LANDMARKER_FILE)
    options = parser.parse_args()
    random = np.random.default_rng(0)
    fitted = fit_landmarker(list(examples(options.sources, YuNet(), random)), random)
    with atomic_path(options.output) as scratch:
        np.savez_compressed(scratch, steps=fitted.steps, hidden=fitted.hidden, output=fitted.output)
        scratch.chmod(0o644)


if __name__ == "__main__":
    main()
