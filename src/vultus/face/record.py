"""A detected and embedded face."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from vultus.arrays import Floats, Pixels
from vultus.output import NOT_IN_JSON
from vultus.tables.entry import Kind

View: TypeAlias = Literal["frontal", "turned", "profile"]
# Left, top, width and height, in pixels of the photo as a viewer shows it.
Box: TypeAlias = tuple[float, float, float, float]

FRONTAL_WITHIN = 15.0
PROFILE_FROM = 60.0


@dataclass(frozen=True, slots=True, eq=False)
class Crop:
    """The whole head, upright, as a JPEG; `transform` (2, 3) takes the photo's pixels to the crop's."""

    jpeg: bytes = field(repr=False)
    transform: Floats


@dataclass(frozen=True, slots=True, eq=False)
class Face:
    """One face of a photo, sketch or video frame.

    `landmarks` (5, 2) are the subject's right eye, left eye, nose tip, and right and left mouth corner, in
    the photo's pixels. `embedding` is the recogniser's raw float32 output. `yaw` is in degrees, positive
    when the face points to the viewer's right. `eye_distance` is in pixels. `quality` is the utility,
    0-100, where the pack has a predictor. `time` is in seconds from a clip's start. `aligned` is the
    112 × 112 RGB picture that was embedded, and `traits` are the channel means of the recogniser's inner
    layers, from which the utility is predicted; neither is stored.
    """

    box: Box
    landmarks: Floats = field(repr=False)
    confidence: float
    embedding: Floats = field(repr=False, metadata=NOT_IN_JSON)
    yaw: float
    eye_distance: float
    quality: float | None = None
    kind: Kind = "photo"
    time: float | None = None
    crop: Crop | None = field(default=None, repr=False, metadata=NOT_IN_JSON)
    aligned: Pixels | None = field(default=None, repr=False, metadata=NOT_IN_JSON)
    traits: Floats | None = field(default=None, repr=False, metadata=NOT_IN_JSON)

    @property
    def view(self) -> View:
        """The kind of mugshot that this pose is."""
        if abs(self.yaw) <= FRONTAL_WITHIN:
            return "frontal"
        return "profile" if abs(self.yaw) >= PROFILE_FROM else "turned"
