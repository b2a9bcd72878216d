"""The errors that vultus raises on purpose. Anything else is a bug."""

from enum import StrEnum


class Status(StrEnum):
    """What became of one input."""

    OK = "ok"
    NO_FACE = "no_face"
    SEVERAL_FACES = "several_faces"
    SEVERAL_PEOPLE = "several_people"
    UNREADABLE = "unreadable"
    TOO_LARGE = "too_large"
    LOW_QUALITY = "low_quality"


class Error(Exception):
    """Base of every error; its text is one line that names the file and the cause."""


class InputError(Error):
    """A wrong call, or a file that cannot be used."""


class Refused(InputError):
    """One photo or clip gave no usable face. A batch records it and goes on."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(status, message)
        self.status = status
        self.message = message

    def __str__(self) -> str:
        return self.message


class GalleryError(Error):
    """A gallery cannot be opened, read or written."""


class MissingModel(Error):
    """A model file is absent or damaged; the text says how to get it."""


class MissingExtra(Error):
    """A feature needs an optional part of vultus that is not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(feature, extra)

    def __str__(self) -> str:
        feature, extra = self.args
        return f'{feature} needs the "{extra}" extra: in the vultus folder, run pip install ".[{extra}]"'
