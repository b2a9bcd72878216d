import cv2
import numpy as np
import pytest

from benchmarks.clips import loop_clip, write_clip
from vultus.errors import Status
from vultus.face.people import FACES_KEPT
from vultus.media.photo import read_photo
from vultus.media.video import Clip
from vultus.tables.entry import Entry
from vultus.workflows.acquire import Reader

RATE = 10


@pytest.fixture(scope="module")
def cast(orl):
    return [[read_photo(path, "").pixels for path in photos] for photos in list(orl.values())[:3]]


def scene(seconds, *placed):
    """Frames in which each (photo, left, zoom) drifts to the right."""
    for step in range(round(seconds * RATE)):
        frame = np.full((240, 400, 3), 40, np.uint8)
        for photo, left, zoom in placed:
            face = cv2.resize(photo, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
            frame[30 : 30 + face.shape[0], left + step : left + step + face.shape[1]] = face
        yield frame


def clip(folder, *scenes, name="clip.mp4"):
    return Entry(name, write_clip(folder / name, (frame for part in scenes for frame in part), rate=RATE))


def who(faces, cast, pack):
    """Return the members of the cast that the faces are closest to."""
    known = np.array([Reader(pack).read(Entry("", photos[0])).faces[0].embedding for photos in cast])
    known /= np.linalg.norm(known, axis=1, keepdims=True)
    return {int((known @ face.embedding).argmax()) for face in faces}


def test_a_clip_gives_its_best_and_varied_frames(tmp_path, cast, standard):
    blurred = cv2.GaussianBlur(cast[0][0], (0, 0), 2)
    entry = clip(tmp_path, *(scene(0.6, (photo, 100, 1)) for photo in (blurred, *cast[0][:3])))
    read = Reader(standard, crop=True).read(entry)
    assert read.status is Status.OK
    assert {1, 2, 3} <= {int((face.time + 0.01) / 0.6) for face in read.faces}
    assert read.faces[0].time >= 0.6
    assert read.faces[0].quality == max(face.quality for face in read.faces)
    assert all(face.kind == "video" and face.crop and face.aligned is None for face in read.faces)
    assert np.array_equal(read.picture().pixels, Clip(entry.media, "").frame_at(read.faces[0].time).pixels)
    assert Reader(standard, min_quality=99.9).read(entry).status is Status.LOW_QUALITY


@pytest.mark.parametrize("pack_name", ["standard", "classic"])
def test_a_cut_to_another_person_in_the_same_place_starts_another_track(tmp_path, cast, pack_name, request):
    pack = request.getfixturevalue(pack_name)
    entry = clip(tmp_path, *(scene(1, (cast[person][0], 100, 1)) for person in (0, 1, 0, 2)))
    refused = Reader(pack).read(entry)
    assert refused.status is Status.SEVERAL_FACES
    assert [(choice.start, choice.end) for choice in refused.choices] == [(0, 2.8), (1, 1.8), (3, 3.8)]
    assert [who(person.faces, cast, pack) for person in Reader(pack).read_everyone(entry)] == [{0}, {1}, {2}]


def test_people_in_view_together_are_numbered_from_the_left(tmp_path, cast, standard):
    entry = clip(tmp_path, scene(1, (cast[2][0], 0, 1), (cast[0][0], 130, 1), (cast[1][0], 250, 1.2)))
    for choice, person in ((1, 2), (3, 1), ("center", 0), ("largest", 1)):
        assert who(Reader(standard, choice).read(entry).faces, cast, standard) == {person}
    assert Reader(standard, 4).read(entry).message == "clip.mp4: has no person 4; 3 found"


def test_a_small_bystander_does_not_stop_the_subject_being_read(tmp_path, cast, standard):
    entry = clip(tmp_path, scene(1, (cast[0][0], 10, 0.5), (cast[1][0], 150, 1.6)))
    assert who(Reader(standard).read(entry).faces, cast, standard) == {1}
    assert len(Reader(standard).read_everyone(entry)) == 2


def test_someone_who_leaves_and_returns_in_a_loop_is_one_person(tmp_path, cast, standard):
    once = clip(tmp_path, scene(1, (cast[0][0], 20, 1)), scene(1), scene(1, (cast[0][0], 250, 1.3)))
    looped = Entry("looped", loop_clip(once.media, tmp_path / "looped.mp4", 12))
    (person,) = Reader(standard).read_everyone(looped)
    assert 1 <= len(person.faces) <= FACES_KEPT
    assert person.choices[0].seconds == pytest.approx(8, abs=1)


def test_a_clip_filmed_on_its_side_and_an_empty_one(tmp_path, cast, standard):
    sideways = (np.ascontiguousarray(np.rot90(frame)) for frame in scene(1, (cast[1][0], 100, 1.3)))
    assert who(Reader(standard).read(clip(tmp_path, sideways)).faces, cast, standard) == {1}
    assert Reader(standard).read(clip(tmp_path, scene(1))).status is Status.NO_FACE


def test_the_faces_command_lists_people_and_saves_thumbnails(tmp_path, cast, cli):
    entry = clip(tmp_path, scene(1, (cast[0][0], 100, 1)), scene(1, (cast[1][0], 100, 1)))
    people = cli("faces", entry.media, "--thumbnails", tmp_path / "heads", "--json").json["people"]
    assert [(person["number"], person["start"]) for person in people] == [(1, 0), (2, 1)]
    assert sorted(path.name for path in (tmp_path / "heads").iterdir()) == ["clip-1.jpg", "clip-2.jpg"]
    assert "00:01.8" in cli("faces", entry.media).out
    cv2.imwrite(tmp_path / "two.png", next(scene(1, (cast[0][0], 20, 1), (cast[1][0], 250, 1))))
    assert [person["box"][0] < 200 for person in cli("faces", tmp_path / "two.png", "--json").json["people"]] == [
        True,
        False,
    ]
    missing = cli("faces", tmp_path / "absent.mp4")
    assert (missing.code, missing.err.count("\n")) == (2, 1)


def test_the_skull_on_a_sweater_is_nobody(tmp_path, data, standard):
    frames = [frame.pixels for frame in Clip(data / "video" / "again.mkv", "").frames()]
    for zoom in (1, 0.25):
        sized = (cv2.resize(frame, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA) for frame in frames)
        (person,) = Reader(standard).read_everyone(Entry("", write_clip(tmp_path / "a.mp4", sized)))
        assert person.faces[0].box[1] < 100 * zoom
