"""Writing clips from frames, for benchmarks and tests."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import cv2

from vultus.arrays import Pixels
from vultus.media.video import Clip


def write_clip(
    path: Path,
    frames: Iterable[Pixels],
    *,
    rate: float = 30,
    codec: str = "libx264",
    container: str | None = None,
    options: dict[str, str] | None = None,
    rotation: int = 0,
    mirrored: bool = False,
    pixel_aspect: Fraction | None = None,
) -> Path:
    """Encode RGB frames. A player turns them counter-clockwise by `rotation`, then mirrors them."""
    with av.open(path, "w", format=container, container_options=options) as output:
        settings = {"preset": "veryfast"} if codec == "libx264" else {}
        stream = output.add_stream(codec, Fraction(rate), settings)
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        if pixel_aspect:
            stream.codec_context.sample_aspect_ratio = pixel_aspect
        for number, pixels in enumerate(frames):
            if not number:
                stream.height, stream.width = pixels.shape[:2]
            output.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        output.mux(stream.encode())
    return path


def loop_clip(source: Path, path: Path, seconds: float) -> Path:
    """Repeat a clip, without encoding it again, until it lasts `seconds`."""
    with av.open(source) as clip, av.open(path, "w") as output:
        video = clip.streams.video[0]
        stream = output.add_stream_from_template(video)
        for offset in range(0, round(seconds / video.time_base), video.duration):
            clip.seek(0)
            for packet in clip.demux(video):
                if packet.size:
                    packet.pts, packet.dts, packet.stream = packet.pts + offset, packet.dts + offset, stream
                    output.mux(packet)
    return path


def signers_720p(data: Path, folder: Path) -> Path:
    """Join the sample clips, of three people, into 14 seconds of H.264 at 1280 × 720 and 30 frames a second."""
    frames = (frame for path in sorted((data / "video").glob("*.mkv")) for frame in Clip(path, path.name).frames())
    return write_clip(folder / "signers.mp4", (cv2.resize(frame.pixels, (1280, 720)) for frame in frames))
