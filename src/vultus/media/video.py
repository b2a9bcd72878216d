"""Clips to RGB frames, streamed and turned as a player shows them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from vultus.arrays import Pixels
from vultus.errors import Refused, Status
from vultus.media.containers import HEAD_BYTES, video_container
from vultus.media.source import open_media

MAX_FRAME_PIXELS = 36_000_000
MAX_HOURS = 24

# These state their length in a header, so a copy that was cut short can be told.
_STATE_THEIR_LENGTH = ("mov", "matroska", "avi", "flv", "asf")
# These have an index. In the others a jump can land anywhere, so they are read from the start.
_INDEXED = ("mov", "matroska")
_USUAL_RATE = 25
# From this many frames a second, those that no other frame depends on need not be decoded.
_RATE_TO_SPARE = 20
_MOST_THREADS = 4
_MOST_STRETCH = 4


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    """`time` is in seconds from the clip's start."""

    time: float
    pixels: Pixels = field(repr=False)


@dataclass(frozen=True, slots=True)
class Clip:
    """A video file, or its bytes."""

    media: str | os.PathLike[str] | bytes = field(repr=False)
    name: str

    def checked_duration(self) -> float:
        """Return the length in seconds. Without decoding, refuse a clip that is cut off or too long."""
        with self._opened() as (container, stream, kind):
            rate = _rate(stream)
            stated = (container.duration or 0) / av.time_base
            if kind == "avi":
                # FFmpeg shortens a cut-off AVI's duration to what is left, but not its count of frames.
                stated = float(stream.frames * (stream.time_base or 0))
            reached, first, last, count = 0.0, float("inf"), 0.0, 0
            for packet in container.demux():
                tick = packet.dts if packet.pts is None else packet.pts
                if packet.stream is stream and packet.size:
                    count += 1
                    if packet.is_corrupt and kind in _STATE_THEIR_LENGTH:
                        raise self._refusal(f"the video is cut off or damaged after {last:.1f} s")
                if tick is not None and packet.time_base:
                    end = float((tick + (packet.duration or 0)) * packet.time_base)
                    reached = max(reached, end)
                    if packet.stream is stream:
                        first, last = min(first, float(tick * packet.time_base)), max(last, end)
        if not count:
            raise self._refusal("the video is cut off or empty: it has no frames")
        duration = last - first if last > first else count / rate
        if kind in _STATE_THEIR_LENGTH and stated - reached > 0.1 + 2 * duration / count:
            raise self._refusal(f"the video is cut off: it ends after {reached:.1f} of {stated:.1f} s")
        if min(duration, count) > MAX_HOURS * 3600:
            raise Refused(Status.TOO_LARGE, f"{self.name}: longer than {MAX_HOURS} hours; split it")
        return duration

    def frames(self, *, interval: float = 0.0, start: float = 0.0) -> Iterator[Frame]:
        """Yield frames from `start` on, about `interval` seconds apart; every frame if that is 0."""
        with self._opened() as (container, stream, kind):
            if interval and _rate(stream) >= _RATE_TO_SPARE:
                stream.codec_context.skip_frame = "NONREF"
            if start > 1 and kind in _INDEXED and stream.time_base:
                container.seek(int((start - 1) / stream.time_base) + (stream.start_time or 0), stream=stream)
            display, due = None, start - 1e-4
            for time, frame in self._decoded(container, stream, restarts=kind not in _INDEXED):
                display = display or _Display(stream, frame)
                if time >= due:
                    due = max(due + interval, time + interval / 2)
                    yield Frame(time, display.pixels(frame))
            if display is None:
                raise self._refusal("the video is damaged: none of its frames can be decoded")

    def frame_at(self, time: float) -> Frame:
        """Return the first frame at or after `time`; for a face's time, the frame that it was found in."""
        for frame in self.frames(start=time):
            return frame
        raise self._refusal(f"the video ends before {time:.2f} s")

    def _decoded(
        self, container: InputContainer, stream: av.VideoStream, *, restarts: bool
    ) -> Iterator[tuple[float, av.VideoFrame]]:
        tick = stream.time_base or Fraction(1, av.time_base)
        origin, step = float((stream.start_time or 0) * tick), 1 / _rate(stream)
        latest: float | None = None
        for count, packet in enumerate(container.demux(stream)):
            if packet.pts is None and packet.size:
                # Bare streams, as recorders export them, carry no times.
                packet.pts = round(count * step / tick) if packet.dts is None else packet.dts
            try:
                frames = stream.decode(packet)
            except av.InvalidDataError:
                # A recording may begin between key frames.
                if latest is None:
                    continue
                raise self._refusal(f"the video is cut off or damaged after {latest:.1f} s") from None
            for frame in frames:
                if frame.pts is not None and not frame.is_corrupt:
                    stamp = float(frame.pts * tick)
                    if restarts and latest is not None and stamp - origin < latest - 1:
                        # Recordings that were joined end to end each start their clock again.
                        origin = stamp - latest - step
                    latest = round(max(stamp - origin, 0), 4)
                    yield latest, frame

    @contextmanager
    def _opened(self) -> Iterator[tuple[InputContainer, av.VideoStream, str]]:
        with open_media(self.media, self.name) as file:
            kind = video_container(file.read(HEAD_BYTES))
            if kind is None:
                raise self._refusal("not a video in a known format")
            file.seek(0)
            # With no protocol allowed, nothing but this open file can be read, whatever it refers to.
            limits = {"protocol_whitelist": "none", "max_pixels": str(2 * MAX_FRAME_PIXELS)}
            try:
                with av.open(file, "r", format=kind, options=limits, metadata_errors="replace") as container:
                    yield container, self._picture_stream(container), kind
            except (av.FFmpegError, OSError) as error:
                raise self._refusal(f"the video is cut off or damaged: {error.strerror}") from error

    def _picture_stream(self, container: InputContainer) -> av.VideoStream:
        cover_art = av.stream.Disposition.attached_pic
        streams = [stream for stream in container.streams.video if not stream.disposition & cover_art]
        if not streams:
            raise self._refusal("has sound only" if container.streams.audio else "the video is cut off or empty")
        decodable = [stream for stream in streams if stream.codec_context is not None]
        if not decodable:
            raise self._refusal("the video's codec is not one that can be decoded")
        stream = max(decodable, key=lambda stream: stream.width * stream.height)
        if stream.width * stream.height > MAX_FRAME_PIXELS:
            limit = MAX_FRAME_PIXELS // 10**6
            raise Refused(Status.TOO_LARGE, f"{self.name}: frames of more than {limit} megapixels")
        # A stream may change its size on the way.
        stream.codec_context.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
        stream.codec_context.thread_type = "AUTO"
        stream.codec_context.thread_count = min(os.cpu_count() or 1, _MOST_THREADS)
        return stream

    def _refusal(self, cause: str) -> Refused:
        return Refused(Status.UNREADABLE, f"{self.name}: {cause}")


def _rate(stream: av.VideoStream) -> float:
    return float(stream.average_rate or stream.guessed_rate or _USUAL_RATE)


class _Display:
    """Does to a stored frame what a player does: square pixels, blended fields, the phone's turn."""

    def __init__(self, stream: av.VideoStream, first: av.VideoFrame) -> None:
        self._reformatter = VideoReformatter()
        stretch = float(stream.sample_aspect_ratio or 1)
        self._stretch = stretch if 1 / _MOST_STRETCH <= stretch <= _MOST_STRETCH else 1.0
        matrix: Any = first.side_data.get("DISPLAYMATRIX")
        # A stored point (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self._swap = abs(b) > abs(a)
        mirrored = (c < 0, b < 0) if self._swap else (a < 0, d < 0)
        self._flip = {(True, False): 1, (False, True): 0, (True, True): -1}.get(mirrored)

    def pixels(self, frame: av.VideoFrame) -> Pixels:
        width = max(round(frame.width * self._stretch), 1)
        pixels: Pixels = self._reformatter.reformat(frame, width=width, format="rgb24", threads=1).to_ndarray()
        if frame.interlaced_frame:
            pixels = cv2.GaussianBlur(pixels, (1, 3), 0)
        if self._swap:
            pixels = cv2.transpose(pixels)
        return np.ascontiguousarray(pixels) if self._flip is None else cv2.flip(pixels, self._flip)
