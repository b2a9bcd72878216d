import cv2
import numpy as np
import pytest
import skimage.data
from scipy.spatial.transform import Rotation

from vultus.face.mesh import LEFT_EYE, NOSE_TIP, RIGHT_EYE, Mesh, fit_mesh, head_pose
from vultus.face.stills import subject_of
from vultus.models.mesh import MeshModel

PHOTO = skimage.data.astronaut()[:256, 100:356]


@pytest.fixture(scope="module")
def fitted(standard):
    model = MeshModel()

    def fit(pixels):
        photo, found = subject_of(pixels, "photo", standard.detector)
        return fit_mesh(photo.pixels, found.landmarks, model), found.landmarks

    return fit


def test_the_mesh_lies_on_the_detectors_landmarks(fitted):
    mesh, landmarks = fitted(PHOTO)
    points = [mesh.points[RIGHT_EYE].mean(axis=0), mesh.points[LEFT_EYE].mean(axis=0), mesh.points[NOSE_TIP]]
    assert np.array(points)[:, :2] == pytest.approx(landmarks[:3], abs=6)
    assert points[2][2] < points[0][2] - 10
    assert mesh.presence > 0.99


def test_a_blank_picture_has_no_presence(fitted):
    assert fit_mesh(np.full_like(PHOTO, 128), fitted(PHOTO)[1], MeshModel()).presence < 0.1


@pytest.mark.parametrize("degrees", [-20, 90])
def test_turning_the_photo_changes_only_the_roll(fitted, degrees):
    before = head_pose(*fitted(PHOTO))
    after = head_pose(*fitted(cv2.warpAffine(PHOTO, cv2.getRotationMatrix2D((128, 128), -degrees, 1), (256, 256))))
    assert (after.yaw, after.pitch, after.roll) == pytest.approx(
        (before.yaw, before.pitch, before.roll + degrees), abs=4
    )


def test_yaw_is_toward_the_right_and_pitch_upward(fitted):
    mesh, landmarks = fitted(PHOTO)
    frontal = (mesh.points - mesh.points.mean(axis=0)) @ mesh.rotation
    turned = Rotation.from_euler("xy", (-10, -20), degrees=True).apply(frontal)
    right, down, _ = turned[NOSE_TIP] - frontal[NOSE_TIP]
    assert right > 0 > down
    pose = head_pose(Mesh(turned, 1), landmarks)
    assert (pose.pitch, pose.roll) == pytest.approx((10, 0), abs=0.01)
    assert 20 <= pose.yaw < 25
