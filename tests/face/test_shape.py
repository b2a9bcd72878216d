import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from vultus.face.average import NOSE_APEX, five_points, load_average_face
from vultus.face.geometry import moved, placing, warp
from vultus.face.mesh import LEFT_EYE, OUTLINE, RIGHT_EYE
from vultus.face.profiles import PROFILE_LANDMARKS, near_landmarks, settled_landmarks
from vultus.face.shape import Shot, build_shape, camera_for, projected, registered
from vultus.face.surface import facing, rasterise, turned

AVERAGE = load_average_face()


def seen_from(shape, yaw, *, mesh=None):
    """A shot whose places are exact, and whose depths are those of `mesh`."""
    places = shape @ turned(yaw) * 0.8 + 100
    if mesh is not None:
        places[:, 2] = (mesh @ turned(yaw) * 0.8)[:, 2]
    return Shot(np.zeros((8, 8, 3), np.uint8), five_points(places)[:, :2], places if abs(yaw) < 60 else None, yaw)


@given(st.floats(-70, 70), st.floats(-35, 35), st.floats(-180, 180), st.floats(0.2, 5))
def test_the_camera_is_recovered_from_two_dimensional_places(yaw, pitch, roll, scale):
    turn = Rotation.from_euler("yxz", (yaw, pitch, roll), degrees=True).as_matrix().T * scale
    places = AVERAGE.points @ turn + (30, -7, 0)
    camera = camera_for(AVERAGE.points, places[:, :2])
    assert camera[:3] == pytest.approx(turn, abs=1e-6)
    assert projected(AVERAGE.points, camera)[:, :2] == pytest.approx(places[:, :2], abs=1e-5)


@pytest.mark.parametrize(("yaws", "left"), [((-45, 45), 0.5), ((-90, 90), 0.9)])
def test_other_views_correct_a_depth_that_the_front_cannot_show(yaws, left):
    true = AVERAGE.points.copy()
    true[:, 2] -= 12 * np.exp(-((np.linalg.norm(true - true[NOSE_APEX], axis=1) / 25) ** 2) / 2)
    front = seen_from(true, 0, mesh=AVERAGE.points)

    def error(*shots):
        return np.linalg.norm(registered(build_shape(shots, AVERAGE), true)[NOSE_APEX] - true[NOSE_APEX])

    assert error(front, *(seen_from(true, yaw) for yaw in yaws)) < left * error(front)


def test_a_raster_interpolates_linear_values_exactly():
    points = AVERAGE.points + np.array([110, 90, 0])
    raster = rasterise(points, AVERAGE.triangles, (220, 260))
    places = np.indices((260, 220))[::-1].transpose(1, 2, 0)
    assert np.median(np.abs(raster.spread(points[:, :2]) - places)[raster.covered]) < 0.01
    assert raster.covered[90, 110]
    assert not raster.covered[0, 0]


def test_a_turn_hides_the_far_side():
    toward_right = facing(AVERAGE.points @ turned(80), AVERAGE.triangles)
    assert toward_right[RIGHT_EYE].mean() > 0.25
    assert toward_right[LEFT_EYE].max() == 0
    assert (facing(AVERAGE.points, AVERAGE.triangles) > 0).mean() > 0.9


def test_the_average_faces_mirror_pairs_its_sides():
    assert AVERAGE.mirror[RIGHT_EYE].tolist() == LEFT_EYE
    assert AVERAGE.mirror[OUTLINE[1:]].tolist() == OUTLINE[:0:-1]


@pytest.mark.parametrize("yaw", [-85, 85])
def test_a_profiles_rough_landmarks_are_settled(yaw):
    view = placing(np.zeros(2), (20, 30), scale=1.5, degrees=5)
    pixels = warp((128 + 4 * AVERAGE.profile).clip(0, 255).astype(np.uint8), view, (240, 280), border=1)
    true = moved(PROFILE_LANDMARKS, view)
    if yaw > 0:
        pixels, true[:, 0] = pixels[:, ::-1], 239 - true[:, 0]
    rough = np.zeros((5, 2))
    rough[near_landmarks(yaw)] = true + np.array([(4, -3), (3, 4), (-2, 4)])
    settled = settled_landmarks(np.dstack([pixels] * 3), rough, yaw, AVERAGE.profile)
    assert np.abs(settled[near_landmarks(yaw)] - true).max() < 1.5
    assert settled_landmarks(np.zeros((280, 240, 3), np.uint8), rough, yaw, AVERAGE.profile) is rough
