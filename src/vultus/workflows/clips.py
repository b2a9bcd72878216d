"""A clip to the people in it."""

from collections.abc import Iterator

from vultus.arrays import Pixels
from vultus.face.people import Cast, Person
from vultus.face.tracks import LOOK_INTERVAL, Embed, follow
from vultus.matching.calibration import load_calibration
from vultus.matching.likeness import ClipLikeness
from vultus.media.video import Clip
from vultus.models.pack import Pack
from vultus.progress import Progress, silent


def people_in(clip: Clip, pack: Pack, embed: Embed, *, progress: Progress = silent) -> list[Person]:
    """Return a clip's people, numbered as `--face N` counts them."""
    seconds = max(round(clip.checked_duration()), 1)
    step = f"Seconds of {clip.name}"

    def frames() -> Iterator[tuple[float, Pixels]]:
        for frame in clip.frames(interval=LOOK_INTERVAL):
            progress(step, min(int(frame.time), seconds), seconds)
            yield frame.time, frame.pixels

    likeness = ClipLikeness(load_calibration(pack))
    cast = Cast(clip.name, likeness, sure_from=pack.detector.sure_from)
    for track in follow(frames(), pack.detector, embed, likeness):
        cast.add(track)
    progress(step, seconds, seconds)
    return cast.people()
