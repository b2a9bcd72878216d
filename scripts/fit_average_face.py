"""Make the shipped average face: python -m scripts.fit_average_face DATA

It is the mean of the frontal and profile London photos of the people kept for fitting, and of their mirror images.
"""

import sys
from dataclasses import asdict, replace
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import Delaunay, distance

from benchmarks.people import seen_in_fit
from vultus.arrays import Floats, Integers, Pixels
from vultus.face.average import EYE_DISTANCE, FILE, AverageFace, five_points, unrolled
from vultus.face.mesh import OUTLINE, Mesh, fit_mesh
from vultus.face.profiles import profile_edges, settled_landmarks
from vultus.face.rendering import inner_face, render
from vultus.face.shape import Shot, head_of, registered
from vultus.models.mesh import MeshModel
from vultus.models.pack import load_pack
from vultus.workflows.acquire import Reader, acquire
from vultus.workflows.sources import read_source

FLIP = np.array([-1, 1, 1])


def main(data: Path) -> None:
    listed = read_source(data / "london" / "manifest.csv")
    entries = [entry for entry in listed if seen_in_fit("london", entry.subject or "")]
    model, reader = MeshModel(), Reader(load_pack(), crop=True)
    shots, profiles = [], []
    for read in acquire(entries, reader):
        face, view = read.faces[0], read.entry.covariates["view"]
        pixels, landmarks = head_of(face)
        if view == "front":
            shots.append(Shot(pixels, landmarks, fit_mesh(pixels, landmarks, model).points, 0))
        elif "profile" in view:
            profiles.append((pixels, landmarks, face.yaw))
    meshes = [shot.mesh for shot in shots if shot.mesh is not None]
    points = upright(np.mean([registered(mesh, upright(meshes[0])) for mesh in meshes], axis=0))
    mirror = linear_sum_assignment(distance.cdist(points, points * FLIP, "sqeuclidean"))[1]
    if not np.array_equal(mirror[mirror], np.arange(len(mirror))):
        raise SystemExit("the mean shape is too lopsided to pair its points")
    points = (points + points[mirror] * FLIP) / 2
    average = AverageFace(points, triangles_of(points), mirror, np.empty(0), mean_profile(profiles))
    views = [render(registered(shot.places(points), points), [shot], average) for shot in shots]
    picture = np.mean([inner_face(view) for view in views], axis=0)
    average = replace(average, picture=np.rint((picture + picture[:, ::-1]) / 2).astype(np.uint8))
    np.savez_compressed(FILE, **asdict(average))
    people = len({entry.subject for entry in entries})
    print(f"{FILE.name}: {len(shots)} fronts and {len(profiles)} profiles of {people} people")


def mean_profile(profiles: list[tuple[Pixels, Floats, float]]) -> Floats:
    """Align the profiles to their mean a few times over; each round makes it sharper."""
    mean = np.mean([profile_edges(*profile)[0] for profile in profiles], axis=0)
    for _ in range(3):
        settled = [(pixels, settled_landmarks(pixels, rough, yaw, mean), yaw) for pixels, rough, yaw in profiles]
        mean = np.mean([profile_edges(*profile)[0] for profile in settled], axis=0)
    return mean


def upright(points: Floats) -> Floats:
    points = points @ Mesh(points, 1).rotation
    right, left = five_points(points)[:2]
    return (points - (right + left) / 2) * EYE_DISTANCE / np.linalg.norm(left - right)


def triangles_of(points: Floats) -> Integers:
    """Return the triangles inside the outline, counter-clockwise as seen from in front."""
    flat = unrolled(points).astype(np.float32)
    triangles = Delaunay(flat).simplices
    inside = [
        cv2.pointPolygonTest(flat[OUTLINE], middle, False) > 0 for middle in flat[triangles].mean(axis=1).tolist()
    ]
    # Delaunay's order is counter-clockwise with y upward, and here y runs down.
    return triangles[inside, ::-1].astype(np.int16)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
