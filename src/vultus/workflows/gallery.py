"""The public face of a gallery. Each method is one workflow."""

from collections.abc import Iterator, Sequence
from typing import Self, Unpack

from vultus.arrays import Floats
from vultus.gallery.store import Location, Store
from vultus.matching.calibration import Calibration, CalibrationChoice
from vultus.models.pack import Pack, PackChoice
from vultus.workflows.enroll import EnrollOptions, EnrollResult, enroll
from vultus.workflows.search import SearchOptions, search_each, search_embeddings, search_one
from vultus.workflows.search_results import SearchResult
from vultus.workflows.session import Session
from vultus.workflows.sources import Source
from vultus.workflows.verify import Verification
from vultus.workflows.verify_subject import ClaimOptions, verify_subject


class Gallery:
    """Enrolled people, in a file or a postgresql:// database. Threads may share one.

    Only `enroll` creates a gallery. It then remembers its pack, and refuses any other.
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
