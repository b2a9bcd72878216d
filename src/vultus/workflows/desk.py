"""The enrolment desk: is the photo good enough, and is its person enrolled already?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from vultus.casework.findings import Lead
from vultus.errors import Refused, Status
from vultus.quality.assessment import Assessment
from vultus.tables.entry import Entry
from vultus.workflows.enroll import EnrolledFile, enroll
from vultus.workflows.examining import Examination, examine, read_each
from vultus.workflows.quality import Assessor
from vultus.workflows.search import search_one
from vultus.workflows.session import Bound, Session
from vultus.workflows.verify_subject import verify_subject

_LOOKALIKES = 3


@dataclass(frozen=True, slots=True)
class Application:
    """A photo's checks and the search with it."""

    assessment: Assessment
    examination: Examination

    @property
    def matches(self) -> Sequence[Lead]:
        return [lead for lead in self.examination.findings.leads if lead.match]


@dataclass(frozen=True, slots=True)
class Admission:
    """Either the file as it was `enrolled`, or the `doubts` that held it back."""

    enrolled: EnrolledFile | None
    doubts: tuple[str, ...] = ()


def check_applicant(
    gallery: Bound, assessor: Assessor, entry: Entry, *, face: str | None = None, actor: str | None = None
) -> Application:
    """Assess a photo and search the gallery with it. Nothing of it is kept."""
    examination = examine(gallery, [entry], [face], top=_LOOKALIKES, actor=actor)
    return Application(assessor.assess(entry), examination)


def enrol_applicant(
    session: Session,
    assessor: Assessor,
    entry: Entry,
    subject: str,
    *,
    face: str | None = None,
    despite_doubts: bool = False,
    actor: str | None = None,
) -> Admission:
    """Enrol a photo with its quality results, unless it matches another name or does not match its own."""
    gallery, subject = session.bound(), subject.strip()
    (read,) = read_each(gallery, [entry], [face])
    if read.status is not Status.OK:
        raise Refused(read.status, read.message)
    if not despite_doubts:
        own = gallery.store.subject_ids([subject]).get(subject)
        found = search_one(gallery, read, top=_LOOKALIKES, actor=actor).candidates
        doubts = [f"This face matches {one.subject}." for one in found if one.match and one.subject_id != own]
        if own and verify_subject(gallery, read, subject, actor=actor).match is False:
            doubts.append(f"{subject} is enrolled already, and this face does not match theirs.")
        if doubts:
            return Admission(None, tuple(doubts))
    (enrolled,) = enroll(session, read, subject=subject, actor=actor).files
    for face_id in enrolled.face_ids[:1]:
        gallery.store.attach_assessment(face_id, replace(assessor.assess(entry), geometry=None))
    return Admission(enrolled)
