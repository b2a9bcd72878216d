"""One input to read faces from, with what its manifest row says of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal, TypeAlias

Kind: TypeAlias = Literal["photo", "video", "sketch"]
Point: TypeAlias = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Eyes:
    """The subject's own left and right eye, in pixels of the photo as a viewer shows it."""

    left: Point
    right: Point


@dataclass(frozen=True, slots=True)
class Entry:
    """A photo, clip or sketch and its labels.

    `name` is the path as the source gave it. `media` is a `Path`, the file's bytes, an RGB array or a
    Pillow image. `age` is in years when the photo was taken, stated or worked out from the dates.
    `covariates` holds the row's filled cells as text, but for path, subject and eyes; dates are ISO 8601.
    """

    name: str
    media: Any = field(repr=False)
    subject: str | None = None
    collection: str | None = None
    kind: Kind | None = None
    eyes: Eyes | None = None
    age: float | None = None
    taken: date | None = None
    covariates: Mapping[str, str] = field(default_factory=dict)
