"""The fields of the requests that carry faces. They have the names of the command line's options."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, ClassVar

from pydantic import Field

from vultus.errors import InputError
from vultus.matching.collections import Fusion, Views, Within
from vultus.matching.strength import DEFAULT_FPIR
from vultus.server.forms import Fields, Name, Rate
from vultus.tables.entry import Entry, Eyes
from vultus.workflows.search import SearchOptions

_NUMBER = r"\d{1,6}(\.\d{1,9})?"
FaceField = Annotated[str, Field(pattern=r"^(auto|center|centre|largest|[1-9][0-9]{0,3})$")]
EyesField = Annotated[str, Field(pattern=rf"^(auto|{_NUMBER}(,{_NUMBER}){{3}})$")]


class FaceFields(Fields):
    files: ClassVar = {"file": "Photos or clips.", "sketch": "Sketches."}

    face: list[FaceField] = Field([], description="center, largest, a number or auto: once, or once for each file.")
    eyes: list[EyesField] = Field(
        [], description="left_x,left_y,right_x,right_y (the subject's left and right) or auto, for each file."
    )
    min_quality: float | None = Field(None, ge=0, le=100, description="Refuse faces whose utility is lower.")
    case: str | None = Field(None, max_length=100, description="A case reference for the audit log.")

    def chosen(self, entries: Sequence[Entry]) -> tuple[list[Entry], list[str | None]]:
        """Return the entries with their eyes, and each one's choice of face."""
        eyes = _for_each(self.eyes, len(entries), "eyes")
        placed = [replace(entry, eyes=_eyes(text)) for entry, text in zip(entries, eyes, strict=True)]
        return placed, _for_each(self.face * len(entries) if len(self.face) == 1 else self.face, len(entries), "face")


class SearchFields(FaceFields):
    top: int = Field(10, ge=1, le=1000, description="How many candidates to list.")
    fpir: Rate = Field(DEFAULT_FPIR, description="The share of searches for a stranger that may find a match.")
    where: list[Name] = Field([], description="A filter on recorded labels, such as sex=male.")
    same_person: bool = Field(False, description="Search even if the files seem to show different people.")
    fusion: Fusion | None = None
    within: Within | None = None
    views: Views | None = None
    save: bool = Field(False, description="Keep the search in `case`; the Location header then points to it.")

    def options(self, actor: str) -> SearchOptions:
        given = self.model_dump(exclude={"face", "eyes", "save"}, exclude_defaults=True)
        return SearchOptions(**given, actor=actor)  # type: ignore[typeddict-item, no-any-return]


def face_choice(text: str) -> str | None:
    return None if text == "auto" else text


def _for_each(values: Sequence[str], files: int, field: str) -> list[str | None]:
    if values and len(values) != files:
        raise InputError(
            f"{field} is given {len(values)} times for {files} files; write auto for a file that needs none"
        )
    return list(map(face_choice, values)) or [None] * files


def _eyes(text: str | None) -> Eyes | None:
    if text is None:
        return None
    left_x, left_y, right_x, right_y = map(float, text.split(","))
    return Eyes((left_x, left_y), (right_x, right_y))
