"""The public face of a gallery. Each method is one workflow."""

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Self, TypedDict, Unpack

from vultus.arrays import Floats
from vultus.gallery.records import AuditRecord, Erased, State, Subject, SubjectPage
from vultus.gallery.store import Location, Store
from vultus.matching.calibration import Calibration, CalibrationChoice
from vultus.matching.strength import DEFAULT_FMR
from vultus.models.pack import Pack, PackChoice
from vultus.progress import Progress, silent
from vultus.workflows.enroll import EnrollOptions, EnrollResult, enroll
from vultus.workflows.search import SearchOptions, search_each, search_embeddings, search_one
from vultus.workflows.search_results import SearchResult
from vultus.workflows.session import Session
from vultus.workflows.sources import Source
from vultus.workflows.verify import Verification
from vultus.workflows.verify_subject import ClaimOptions, verify_subject

# Upkeep is imported when it is used, since some of it loads libraries that a search should not wait for.
if TYPE_CHECKING:
    from vultus.gallery.checking import Check
    from vultus.workflows.gallery_dedupe import Dedupe
    from vultus.workflows.gallery_export import Exported
    from vultus.workflows.gallery_import import Imported
    from vultus.workflows.gallery_rates import GalleryRates
    from vultus.workflows.gallery_upgrade import Upgraded
    from vultus.workflows.gallery_upkeep import ShownSubject


class Audited(TypedDict, total=False):
    """Whom the audit log names (by default the system's user), and for which case."""

    actor: str | None
    case: str | None


class Gallery:
    """Enrolled people, in a file or a postgresql:// database. Threads may share one.

    Only `enroll` and `import_faces` create a gallery. It then remembers its pack, and refuses any other.
    """

    def __init__(self, location: Location, *, pack: PackChoice = None, calibration: CalibrationChoice = None) -> None:
        self.session = Session(location, pack, calibration)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.session.close()

    @property
    def store(self) -> Store:
        return self.session.store()

    @property
    def pack(self) -> Pack:
        return self.session.bound().pack

    @property
    def calibration(self) -> Calibration:
        return self.session.bound().calibration

    def enroll(self, source: Source, **options: Unpack[EnrollOptions]) -> EnrollResult:
        """Enrol a folder of subjects' folders, a manifest or table, or media with `subject=`."""
        return enroll(self.session, source, **options)

    def search(self, media: Source, **options: Unpack[SearchOptions]) -> SearchResult:
        """Search with media that all show one person."""
        return search_one(self.session.bound(), media, **options)

    def search_each(
        self, media: Source, *, each: bool = True, all_faces: bool = False, **options: Unpack[SearchOptions]
    ) -> Iterator[SearchResult]:
        """Yield a result for each file, or with `each=False` for each of a manifest's rows and collections."""
        return search_each(self.session.bound(), media, each=each, all_faces=all_faces, **options)

    def search_embeddings(self, embeddings: Floats, **options: Unpack[SearchOptions]) -> Sequence[SearchResult]:
        """Search with each row of (n, d) raw embeddings made by this gallery's pack."""
        return search_embeddings(self.session.bound(), embeddings, **options)

    def verify(self, media: Source, subject: str, **options: Unpack[ClaimOptions]) -> Verification:
        """Say whether media of one person show the enrolled `subject`."""
        return verify_subject(self.session.bound(), media, subject, **options)

    def search_and_save(self, media: Source, **options: Unpack[SearchOptions]) -> SearchResult:
        """Search as `search` does, and keep the probes' heads, their hashes and the candidates in the `case`."""
        from vultus.workflows.case_search import search_and_save

        return search_and_save(self.session.bound(), media, **options)

    def case_report(self, case: str, output: str | os.PathLike[str] | None = None) -> str:
        """Return a case as one HTML page, and write it to `output` if that is given."""
        from vultus.workflows.cases import case_report

        return case_report(self.store, case, output=output)

    def subjects(self, search: str = "", *, offset: int = 0, limit: int | None = None) -> SubjectPage:
        """List the subjects whose name contains `search`."""
        return self.store.subjects(search, offset, limit)

    def show(self, subject: str) -> "ShownSubject":
        """Return what is recorded of a subject."""
        from vultus.workflows.gallery_upkeep import show_subject

        return show_subject(self.store, subject)

    def erase(self, subject: str, **audited: Unpack[Audited]) -> Erased:
        """Remove every byte of a subject. This cannot be undone."""
        return self.store.erase_subject(subject, **audited)

    def erase_face(self, face_id: int, **audited: Unpack[Audited]) -> Erased:
        """Remove one face, and its subject too if it was their last."""
        return self.store.erase_face(face_id, **audited)

    def merge(self, keep: str, absorb: str, **audited: Unpack[Audited]) -> Subject:
        """Give the faces of `absorb` to `keep`, and erase the name `absorb`."""
        return self.store.merge(keep, absorb, **audited)

    def audit(
        self,
        *,
        subject: str | None = None,
        case: str | None = None,
        action: str | None = None,
        offset: int = 0,
        limit: int | None = None,
    ) -> list[AuditRecord]:
        """Read the audit log, oldest first."""
        subject_id = None if subject is None else self.store.subject(subject).id
        return self.store.audit(subject_id, case, action, offset, limit)

    def check(self, *, progress: Progress = silent) -> "Check":
        """Check the stored data and the audit log's chain."""
        from vultus.workflows.gallery_upkeep import check_gallery

        return check_gallery(self.store, progress=progress)

    def backup(self, target: Location, *, actor: str | None = None, progress: Progress = silent) -> State:
        """Copy the gallery as it is at one moment, even while it is in use."""
        from vultus.workflows.gallery_upkeep import back_up

        return back_up(self.store, target, actor=actor, progress=progress)

    def dedupe(
        self,
        *,
        fmr: float = DEFAULT_FMR,
        top: int = 5000,
        scheduler: str | None = None,
        progress: Progress = silent,
        **audited: Unpack[Audited],
    ) -> "Dedupe":
        """Find one person under two names, and two people under one."""
        from vultus.workflows.gallery_dedupe import find_duplicates

        return find_duplicates(
            self.session.bound(), fmr=fmr, top=top, scheduler=scheduler, progress=progress, **audited
        )

    def rates(
        self, *, scheduler: str | None = None, actor: str | None = None, progress: Progress = silent
    ) -> "GalleryRates":
        """Measure error rates over all pairs of enrolled faces."""
        from vultus.workflows.gallery_rates import error_rates

        return error_rates(self.session.bound(), scheduler=scheduler, actor=actor, progress=progress)

    def export(
        self,
        folder: str | os.PathLike[str],
        *,
        crops: bool = True,
        progress: Progress = silent,
        **audited: Unpack[Audited],
    ) -> "Exported":
        """Write the faces as Parquet, with their crops."""
        from vultus.workflows.gallery_export import export_gallery

        return export_gallery(self.store, folder, crops=crops, progress=progress, **audited)

    def import_faces(
        self, source: str | os.PathLike[str], *, progress: Progress = silent, **audited: Unpack[Audited]
    ) -> "Imported":
        """Add an export, or a table of embeddings made by the same pack."""
        from vultus.workflows.gallery_import import import_faces

        return import_faces(self.session.location, source, pack=self.session.asked_pack, progress=progress, **audited)

    def upgrade(
        self,
        pack: PackChoice,
        *,
        calibration: CalibrationChoice = None,
        erase_uncropped: bool = False,
        actor: str | None = None,
        progress: Progress = silent,
    ) -> "Upgraded":
        """Move to another pack by embedding the stored crops again."""
        from vultus.workflows.gallery_upgrade import upgrade

        return upgrade(
            self.store, pack, calibration=calibration, erase_uncropped=erase_uncropped, actor=actor, progress=progress
        )

    def calibrate(
        self, calibration: CalibrationChoice, *, actor: str | None = None, progress: Progress = silent
    ) -> "Upgraded":
        """Make a calibration the gallery's own, or with None go back to its pack's."""
        from vultus.workflows.gallery_upgrade import recalibrate

        return recalibrate(self.session.bound(), calibration, actor=actor, progress=progress)
