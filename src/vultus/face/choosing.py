"""Which of a picture's faces is meant. How well a face scores never decides it."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from vultus.errors import InputError, Refused, Status
from vultus.models.roles import Detection

# A number counts from the left, starting at 1.
FaceChoice: TypeAlias = Literal["center", "largest"] | int | None

# A face with this many times the area of every other is the subject; the rest are bystanders.
DOMINANT_AREA = 3.0


def parse_face_choice(text: str | int | None) -> FaceChoice:
    if text is None:
        return None
    word = str(text).strip().lower()
    if word in ("center", "centre"):
        return "center"
    if word == "largest":
        return "largest"
    if word.isdecimal() and int(word) >= 1:
        return int(word)
    raise InputError(f"--face must be center, largest or a number from 1, not {text!r}")


def choose_face(faces: Sequence[Detection], choice: FaceChoice, shape: tuple[int, ...], name: str) -> int:
    """Return the position of the face meant, among those of a picture of `shape` (height, width)."""
    if not faces:
        raise Refused(Status.NO_FACE, f"{name}: no face found")
    if isinstance(choice, int):
        if choice > len(faces):
            raise Refused(Status.NO_FACE, f"{name}: has no face {choice}; {len(faces)} found")
        return choice - 1
    if choice == "center":
        middle = np.array(shape[1::-1]) / 2
        return int(np.argmin([np.hypot(*(face.centre - middle)) for face in faces]))
    if choice is None and not is_dominant(faces):
        raise Refused(
            Status.SEVERAL_FACES,
            f"{name}: {len(faces)} faces and none dominant; choose with --face center, largest or 1-{len(faces)}",
        )
    return int(np.argmax([face.size for face in faces]))


def is_dominant(faces: Sequence[Detection]) -> bool:
    """Say whether the largest face is alone, or so much larger than the rest that they are bystanders."""
    largest, *others = sorted((face.size**2 for face in faces), reverse=True)
    return not others or largest >= DOMINANT_AREA * others[0]
