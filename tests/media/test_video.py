import socket
from fractions import Fraction

import av
import numpy as np
import pytest

from benchmarks.clips import loop_clip, write_clip
from vultus.errors import Refused, Status
from vultus.media import video
from vultus.media.video import Clip

FORMS = [
    ("mp4", "libx264"),
    ("mov", "mjpeg"),
    ("matroska", "libx264"),
    ("webm", "libvpx"),
    ("avi", "mpeg4"),
    ("avi", "libx264"),
    ("flv", "flv"),
    ("asf", "wmv2"),
    ("mpegts", "libx264"),
    ("mpeg", "mpeg2video"),
    ("h264", "libx264"),
]


def counting(count, shape=(48, 64)):
    """Frames whose brightness is their number, with noise so that each takes room."""
    noise = np.random.default_rng(0).integers(-12, 13, (count, *shape, 1))
    return [(20 + 2 * number + noise[number]).repeat(3, axis=2).astype(np.uint8) for number in range(count)]


def refusal(media):
    clip = Clip(media, "clip")
    with pytest.raises(Refused) as caught:
        clip.checked_duration()
        list(clip.frames())
    return caught.value


@pytest.mark.parametrize(("container", "codec"), FORMS)
def test_each_container_is_read_by_content_and_a_time_finds_its_frame_again(tmp_path, container, codec):
    path = write_clip(tmp_path / "named.jpg", counting(100), rate=25, codec=codec, container=container)
    clip = Clip(path, "clip")
    assert clip.checked_duration() == pytest.approx(4, abs=0.15)
    assert len(list(clip.frames())) == 100
    sampled = list(Clip(path.read_bytes(), "clip").frames(interval=0.2))
    assert 18 <= len(sampled) <= 21
    for frame in sampled[::4]:
        assert (frame.pixels.mean() - 20) / 2 / 25 == pytest.approx(frame.time, abs=0.17)
        assert np.array_equal(clip.frame_at(frame.time).pixels, frame.pixels)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_phones_rotation_is_honoured(tmp_path, rotation, mirrored):
    stored = np.zeros((48, 64, 3), np.uint8)
    stored[:16, :32] = 255
    path = write_clip(tmp_path / "phone.mp4", [stored] * 2, rotation=rotation, mirrored=mirrored)
    shown = np.rot90(stored, rotation // 90)[:, :: -1 if mirrored else 1]
    assert np.array_equal(Clip(path, "clip").frame_at(0).pixels > 128, shown > 128)


def test_pixels_are_made_square(tmp_path):
    path = write_clip(tmp_path / "wide.mp4", counting(2), pixel_aspect=Fraction(3, 2))
    assert Clip(path, "clip").frame_at(0).pixels.shape == (48, 96, 3)


def test_time_goes_on_through_recordings_joined_end_to_end(tmp_path):
    part = write_clip(tmp_path / "part.ts", counting(75), rate=25).read_bytes()
    times = [frame.time for frame in Clip(part + part, "clip").frames(interval=0.2)]
    assert times == sorted(times)
    assert times[-1] > 5.5


@pytest.mark.parametrize("kept", [0.01, 0.3, 0.8])
@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mp4", None), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", None), ("a.avi", None), ("a.flv", None)],
)
def test_a_cut_off_clip_is_refused(tmp_path, name, options, kept):
    whole = write_clip(tmp_path / name, counting(90), options=options).read_bytes()
    refused = refusal(whole[: int(len(whole) * kept)])
    assert refused.status is Status.UNREADABLE
    assert "clip: the video is cut off" in refused.message


@pytest.mark.parametrize("name", ["sound.mp4", "sound.mkv"])
def test_sound_alone_is_refused(tmp_path, name):
    with av.open(tmp_path / name, "w") as output:
        stream = output.add_stream("aac", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), format="fltp", layout="mono")
        silence.sample_rate = 8000
        output.mux(stream.encode(silence) + stream.encode())
    assert refusal(tmp_path / name).message == "clip: has sound only"


def test_damage_anywhere_is_a_refusal_or_frames_and_never_another_error(tmp_path):
    random = np.random.default_rng(1)
    outcomes = set()
    for container, codec in FORMS:
        whole = write_clip(tmp_path / "a", counting(12), rate=25, codec=codec, container=container).read_bytes()
        for _ in range(12):
            damaged = np.frombuffer(whole, np.uint8).copy()
            damaged[random.integers(8, len(whole), 20)] = random.integers(0, 256, 20)
            clip = Clip(damaged.tobytes(), "clip")
            try:
                clip.checked_duration()
                outcomes.add(bool(list(clip.frames())))
            except Refused:
                outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_a_playlist_opens_neither_a_file_nor_a_url(tmp_path):
    other = write_clip(tmp_path / "other.ts", counting(10))
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        for target in (other.name, other, f"http://127.0.0.1:{server.getsockname()[1]}/other.ts"):
            hls = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{target}\n#EXT-X-ENDLIST\n".encode()
            concat = f"ffconcat version 1.0\nfile {target}\n".encode()
            for text in (hls, concat, b"RIFF\0\0\0\0AVI " + hls, b"\0\0\0\x08ftyp" + concat):
                for name in ("list.m3u8", "list.ffconcat", "list.mp4"):
                    (tmp_path / name).write_bytes(text)
                    assert refusal(tmp_path / name).status is Status.UNREADABLE
        with pytest.raises(BlockingIOError):
            server.accept()


def test_limits_are_refused_before_decoding(tmp_path, monkeypatch):
    long = loop_clip(write_clip(tmp_path / "a.mp4", counting(30)), tmp_path / "long.mp4", 60)
    monkeypatch.setattr(video, "MAX_HOURS", 0.01)
    assert refusal(long).status is Status.TOO_LARGE
    monkeypatch.setattr(video, "MAX_FRAME_PIXELS", 3000)
    assert refusal(tmp_path / "a.mp4").status is Status.TOO_LARGE
