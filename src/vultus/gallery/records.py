"""What goes into a gallery and what comes out of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from vultus.arrays import Floats, Integers
from vultus.face.record import Face
from vultus.models.identity import PackIdentity
from vultus.output import NOT_IN_JSON

# "absent": no faces were given, and the file is not enrolled.
Outcome: TypeAlias = Literal["added", "unchanged", "relabelled", "replaced", "absent"]


@dataclass(frozen=True, slots=True)
class State:
    """A gallery at one moment. `revision` rises whenever faces or their labels change."""

    pack: PackIdentity
    calibration_id: str | None
    subjects: int
    faces: int
    revision: int
    # The hash of the audit record that made this revision: a restored backup can reach the same number.
    revision_hash: str = field(repr=False, metadata=NOT_IN_JSON)
    last_face: int = field(repr=False, metadata=NOT_IN_JSON)


@dataclass(frozen=True, slots=True)
class Source:
    """The file that faces came from, with its labels. `key` is its absolute path, where it has one."""

    name: str
    sha256: str
    key: str | None = None
    age: float | None = None
    taken: date | None = None
    covariates: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Enrolment:
    """One file's faces of one subject. With `replace`, they take the place of those already stored for it."""

    subject: str
    source: Source
    faces: Sequence[Face]
    replace: bool = False


@dataclass(frozen=True, slots=True)
class Added:
    outcome: Outcome
    subject_id: int | None
    face_ids: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Subject:
    id: int
    name: str
    faces: int


@dataclass(frozen=True, slots=True)
class SubjectPage:
    """Some of the `total` subjects that fit a search."""

    total: int
    subjects: tuple[Subject, ...]


@dataclass(frozen=True, slots=True)
class StoredFace:
    id: int
    subject_id: int
    face: Face
    source: Source
    assessment: Any = None


@dataclass(frozen=True, slots=True, eq=False)
class FaceArrays:
    """Faces as columns, for scoring. `quality` is NaN where it is unknown."""

    face_ids: Integers
    subject_ids: Integers
    embeddings: Floats
    yaw: Floats
    quality: Floats
    kinds: NDArray[np.str_]


@dataclass(frozen=True, slots=True, eq=False)
class Hits:
    """Each query's best faces, a row a query, best first. Short rows end in id 0 and score -inf."""

    face_ids: Integers
    subject_ids: Integers
    scores: Floats


@dataclass(frozen=True, slots=True, eq=False)
class Labels:
    """One column's value, `values[codes[i]]`, for each face that has one. Values are stripped and casefolded."""

    subject_ids: Integers
    codes: Integers
    values: tuple[str, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Ages:
    """The age in years for each face that has one, and the day of its photo (NaT if unknown)."""

    subject_ids: Integers
    ages: Floats
    taken: NDArray[np.datetime64]


@dataclass(frozen=True, slots=True)
class Erased:
    subject_id: int
    faces: int
    subject_gone: bool


@dataclass(frozen=True, slots=True)
class Event:
    """Something to put in the audit log, which is never erased: `details` must hold no name or file name."""

    action: str
    subjects: Sequence[int] = ()
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class AuditRecord:
    sequence: int
    time: str
    actor: str
    case: str | None
    action: str
    subjects: tuple[int, ...]
    details: Mapping[str, Any]
    hash: str
