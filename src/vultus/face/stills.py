"""A photo or sketch to its faces."""

import numpy as np

from vultus.errors import Refused, Status
from vultus.face.choosing import FaceChoice, choose_face, is_dominant
from vultus.face.describing import CROP_EYE_DISTANCE, from_eyes, frontal_eye_distance
from vultus.face.finding import close_up, find_faces, tilt
from vultus.media.photo import Photo, read_photo
from vultus.media.source import Media
from vultus.models.roles import Detection, Detector
from vultus.tables.entry import Eyes

# Large JPEGs decode several times faster at a fraction of their size, which serves any large face.
_FIRST_LOOK_SIDE = 720
_UPSIDE_DOWN = 135


def everyone_in(media: Media, name: str, detector: Detector) -> tuple[Photo, list[Detection]]:
    """Return the photo and all its faces from left to right, as `--face N` counts them."""
    photo = read_photo(media, name)
    return photo, _all_faces(photo, detector)


def subject_of(
    media: Media, name: str, detector: Detector, *, choice: FaceChoice = None, eyes: Eyes | None = None
) -> tuple[Photo, Detection]:
    """Return the photo and the face that is meant, or refuse it."""
    photo = read_photo(media, name, enough=None if eyes or isinstance(choice, int) else _FIRST_LOOK_SIDE)
    if eyes:
        return photo, _placed(photo, eyes, name, detector)
    face = _obvious_subject(photo, detector, choice)
    if face and (photo.reduction == 1 or frontal_eye_distance(face.landmarks) >= CROP_EYE_DISTANCE):
        return photo, face
    if photo.reduction > 1:
        reduction, photo = photo.reduction, read_photo(media, name)
        if face:
            zoom = face.zoom / reduction
            return photo, Detection(face.box * reduction, face.landmarks * reduction, face.confidence, zoom)
    faces = _all_faces(photo, detector)
    try:
        return photo, faces[choose_face(faces, choice, photo.pixels.shape, name)]
    except Refused as refusal:
        if refusal.status is Status.SEVERAL_FACES:
            raise SeveralFaces(refusal.message, photo, faces) from None
        raise


class SeveralFaces(Refused):
    """Carries the faces to choose from."""

    def __init__(self, message: str, photo: Photo, faces: list[Detection]) -> None:
        super().__init__(Status.SEVERAL_FACES, message)
        self.photo = photo
        self.faces = faces


def _placed(photo: Photo, eyes: Eyes, name: str, detector: Detector) -> Detection:
    face = from_eyes(eyes, photo.pixels.shape, name)
    if abs(tilt(face.landmarks)) > _UPSIDE_DOWN:
        # Far likelier than an upside-down photo: the viewer's left was given for the subject's.
        seen = close_up(photo.pixels, face, detector)
        if not seen or seen.confidence < detector.sure_from or abs(tilt(seen.landmarks)) < 90:
            advice = "the left eye is the subject's own, on the viewer's right"
            raise Refused(Status.NO_FACE, f"{name}: the placed eyes seem to be swapped; {advice}")
    return face


def _obvious_subject(photo: Photo, detector: Detector, choice: FaceChoice) -> Detection | None:
    """Return the face that is meant if a quick scan settles it."""
    faces = [] if isinstance(choice, int) else find_faces(photo.pixels, detector)
    if not faces or (choice is None and not is_dominant(faces)):
        return None
    face = faces[choose_face(faces, choice, photo.pixels.shape, "")]
    if choice == "center" and not face.covers(np.array(photo.pixels.shape[1::-1]) / 2):
        return None
    return close_up(photo.pixels, face, detector)


def _all_faces(photo: Photo, detector: Detector) -> list[Detection]:
    found = find_faces(photo.pixels, detector, small_too=True)
    return [face for rough in found if (face := close_up(photo.pixels, rough, detector))]
