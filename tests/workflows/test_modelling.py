import json
import struct
from dataclasses import replace

import numpy as np
import pytest
import simplejpeg
from skimage.data import astronaut
from sklearn.metrics.pairwise import additive_chi2_kernel

from vultus.face.average import NOSE_APEX
from vultus.face.mesh import CHIN, FOREHEAD
from vultus.face.rendering import render
from vultus.face.shape import build_shape
from vultus.matching.calibration import load_calibration
from vultus.matching.parts import chi_square
from vultus.tables.entry import Entry
from vultus.workflows.acquire import Reader
from vultus.workflows.modelling import Modeller
from vultus.workflows.reconstruct import reconstruct, reconstruct_faces


@pytest.fixture(scope="module")
def modeller(standard):
    return Modeller(standard)


@pytest.fixture(scope="module")
def read(standard):
    reader = Reader(standard, crop=True)
    return lambda media: reader.read(Entry("", media)).faces[0]


@pytest.fixture(scope="module")
def fronts(orl, read):
    return [min(map(read, photos[:4]), key=lambda face: abs(face.yaw)) for photos in list(orl.values())[:8]]


def turned_away(face, yaw, modeller, read):
    shot = modeller.shot(face)
    return read(render(build_shape([shot], modeller.average), [shot], modeller.average, yaw=yaw).pixels)


@pytest.mark.parametrize("yaw", [-45, 45])
def test_a_turned_face_is_corrected_to_the_front_and_its_hidden_side_mirrored(modeller, read, yaw):
    front = read(astronaut())
    probe = turned_away(front, yaw, modeller, read)
    corrected = modeller.corrected(probe)
    assert modeller.shot(probe).yaw * np.sign(yaw) > 25
    assert abs(modeller.shot(read(corrected.pixels)).yaw) < 12
    assert corrected.mirrored > 0.15 > modeller.corrected(front).mirrored
    pictures = reconstruct_faces([("probe", probe)], modeller).pictures
    tinted = (pictures["front-mirrored"] != pictures["front"]).any(axis=2)
    assert (np.nonzero(tinted)[1].mean() - 144) * np.sign(yaw) > 20


def test_each_of_a_pairs_four_scores_finds_the_person(fronts, modeller, read, standard):
    probes = [turned_away(face, 30, modeller, read) for face in fronts[:4]]
    scores = modeller.pair_scores(probes, fronts, load_calibration(standard))
    assert scores.shape == (2, 2, 4, 8)
    assert (scores.argmax(axis=3) == range(4)).all()


def test_ssim_falls_with_damage(modeller, read):
    pixels = astronaut()
    noisy = (pixels + np.random.default_rng(0).normal(0, 25, pixels.shape)).clip(0, 255).astype(np.uint8)
    assert 0 < modeller.corrected(read(noisy)).ssim < modeller.corrected(read(pixels)).ssim - 0.05


def test_a_face_without_a_crop_keeps_its_own_score_alone(fronts, modeller, standard):
    bare = replace(fronts[0], crop=None)
    scores = modeller.pair_scores(fronts[:1], [bare], load_calibration(standard))[..., 0, 0]
    assert np.isnan(scores).tolist() == [[False, True], [False, True]]
    ranking = modeller.rank_by_parts(fronts[0], [modeller.enrol_parts([face]) for face in (bare, fronts[1])])
    assert np.isnan(ranking.scores).tolist() == [True, False]


def test_parts_find_a_turned_face(fronts, modeller, read):
    enrolled = [modeller.enrol_parts([face]) for face in fronts]
    for person, yaw in enumerate((35, -35, 20, -20)):
        ranking = modeller.rank_by_parts(turned_away(fronts[person], yaw, modeller, read), enrolled)
        assert (ranking.scores.argmax(), ranking.believed) == (person, "frontal")


def test_chi_square_agrees_with_scikit_learn():
    own, other = np.random.default_rng(0).integers(0, 12, (2, 1, 25))
    counts = [np.bincount(codes[0], minlength=12) for codes in (own, other)]
    expected = -additive_chi2_kernel(counts[0][None] / 25, counts[1][None] / 25).item()
    assert chi_square(counts[0][own], counts[1][own]) == pytest.approx(expected)


def test_the_confidence_rule_on_mugshots(data, modeller, read):
    def photos(view):
        return [read(path) for path in sorted((data / "london" / view).iterdir())[:6]]

    enrolled = [
        modeller.enrol_parts(faces)
        for faces in zip(*map(photos, ("neutral_front", "neutral_left_profile")), strict=True)
    ]
    for view, believed in (("smiling_front", "frontal"), ("smiling_left_profile", "profile")):
        rankings = [modeller.rank_by_parts(probe, enrolled) for probe in photos(view)]
        assert {ranking.believed for ranking in rankings} == {believed}
        assert sum(ranking.scores.argmax() == person for person, ranking in enumerate(rankings)) >= 5
    assert modeller.corrected(photos("neutral_left_profile")[0]) is None


def test_reconstruct_writes_a_gltf_file_that_faces_the_viewer(orl, tmp_path, cli):
    (tmp_path / "empty.jpg").touch()
    ran = cli("reconstruct", *next(iter(orl.values()))[:3], tmp_path / "empty.jpg", "-o", tmp_path / "out", "--json")
    assert (ran.code, len(ran.json["views"]), len(ran.json["refused"])) == (3, 3, 1)
    assert {"shape.glb", "front.png", "corrected-3.png"} <= {path.name for path in (tmp_path / "out").iterdir()}
    file = (tmp_path / "out" / "shape.glb").read_bytes()
    magic, version, length, text_length = struct.unpack_from("<4sIII", file)
    assert (magic, version, length, text_length % 4) == (b"glTF", 2, len(file), 0)
    views = json.loads(file[20 : 20 + text_length])["bufferViews"]
    parts = [file[28 + text_length + view["byteOffset"] :][: view["byteLength"]] for view in views]
    points = np.frombuffer(parts[0], "<f4").reshape(468, 3)
    first, second, third = points[np.frombuffer(parts[3], "<u2").reshape(-1, 3)].transpose(1, 0, 2)
    assert (np.cross(second - first, third - first)[:, 2] > 0).mean() > 0.9
    assert 0.13 < points[FOREHEAD, 1] - points[CHIN, 1] < 0.2
    assert points[NOSE_APEX, 2] == pytest.approx(points[:, 2].max(), abs=0.002)
    assert simplejpeg.decode_jpeg(parts[4]).std() > 10


def test_an_obj_file_has_its_material_and_the_texture_upright(orl, tmp_path, standard):
    built = reconstruct(next(iter(orl.values()))[0], tmp_path, format="obj", pack=standard)
    lines = [line.split() for line in (tmp_path / "shape.obj").read_text().splitlines()]
    places = np.array([line[1:] for line in lines if line[0] == "vt"], float)
    assert places[FOREHEAD, 1] > 0.9 > 0.1 > places[CHIN, 1]
    assert sum(line[0] == "f" for line in lines) == len(built.solid.triangles)
    assert (tmp_path / (tmp_path / lines[0][1]).read_text().split()[-1]).is_file()


def test_two_people_are_neither_blended_nor_put_in_one_folder(orl, tmp_path, cli):
    one, other = (photos[0] for photos in list(orl.values())[:2])
    mixed = cli("reconstruct", one, other, "-o", tmp_path / "out")
    assert (mixed.code, (tmp_path / "out").exists()) == (2, False)
    assert "another person" in mixed.err
    assert cli("reconstruct", one, "-o", tmp_path / "out").code == 0
    assert "already holds" in cli("reconstruct", other, "-o", tmp_path / "out").err
