"""Changing a gallery's pack: new embeddings are staged beside the old, then take over in one transaction."""

from collections.abc import Mapping

from sqlalchemy import Connection, exists, func, select

from vultus.errors import GalleryError
from vultus.face.record import Face
from vultus.gallery import audit, erasure, purging, queries, rows
from vultus.gallery.calibrating import drop_indexes, keep_calibration
from vultus.gallery.database import Database, among, insert_rows, last_id
from vultus.gallery.records import Event, StoredFace
from vultus.gallery.schema import crops, embeddings, faces, gallery, staged_embeddings
from vultus.models.identity import PackIdentity

_CROPPED = exists().where(crops.c.id == faces.c.id)


class Staging:
    """An upgrade in progress. Until `finish`, the gallery goes on working with its old pack."""

    def __init__(self, database: Database, pack: PackIdentity) -> None:
        self._database, self._pack = database, pack
        with database.writing() as connection:
            if connection.scalar(select(gallery.c.staged_fingerprint)) != pack.fingerprint:
                connection.execute(staged_embeddings.delete())
                connection.execute(gallery.update().values(staged_fingerprint=pack.fingerprint))

    def remaining(self) -> int:
        with self._database.reading() as connection:
            done = last_id(connection, staged_embeddings)
            return connection.execute(select(func.count()).where(faces.c.id > done, _CROPPED)).scalar_one()

    def next_faces(self, count: int) -> list[StoredFace]:
        """Return the first faces that have a crop and no new embedding yet."""
        with self._database.reading() as connection:
            ids = self._waiting(connection, count)
            return queries.stored_faces(connection, among(faces.c.id, ids), with_crops=True)

    def stage(self, renewed: Mapping[int, Face]) -> None:
        with self._database.writing() as connection:
            self._require_own(connection)
            # Some may have been erased meanwhile, or staged by another process.
            ids = [face_id for face_id in self._waiting(connection, len(renewed)) if face_id in renewed]
            insert_rows(connection, staged_embeddings, [rows.embedding_row(i, renewed[i]) for i in ids])

    def finish(self, calibration: bytes | None, *, erase_uncropped: bool, actor: str | None) -> int | None:
        """Switch packs and return how many faces were erased, or None if more faces have come meanwhile."""
        with purging.erasing(self._database) as connection:
            self._require_own(connection)
            if self._waiting(connection, 1):
                return None
            lost = uncropped(self._database.name, connection, allowed=erase_uncropped)
            owners = sorted(set(connection.scalars(select(faces.c.subject_id).where(among(faces.c.id, lost)))))
            erasure.remove_faces(connection, lost)
            last_face = last_id(connection, embeddings)
            connection.execute(embeddings.delete())
            in_order = select(staged_embeddings).order_by(staged_embeddings.c.id)
            connection.execute(embeddings.insert().from_select(embeddings.columns.keys(), in_order))
            if last_face > last_id(connection, embeddings):
                # The last row is what keeps an erased face's id from being used again.
                connection.execute(embeddings.insert().values(id=last_face))
            connection.execute(staged_embeddings.delete())
            connection.execute(gallery.update().values(staged_fingerprint=None, **rows.pack_columns(self._pack)))
            details = {"pack": self._pack.name, "fingerprint": self._pack.fingerprint, "erased_faces": lost}
            events = [Event("upgrade", owners, details), keep_calibration(connection, calibration)]
            audit.append_revision(connection, events, actor=actor, changed=lost)
        drop_indexes(self._database)
        return len(lost)

    def _waiting(self, connection: Connection, count: int) -> list[int]:
        later = select(faces.c.id).where(faces.c.id > last_id(connection, staged_embeddings), _CROPPED)
        return list(connection.scalars(later.order_by(faces.c.id).limit(count)))

    def _require_own(self, connection: Connection) -> None:
        if connection.scalar(select(gallery.c.staged_fingerprint)) != self._pack.fingerprint:
            raise GalleryError(f"{self._database.name}: another upgrade has taken over from this one")


def uncropped(gallery_name: str, connection: Connection, *, allowed: bool) -> list[int]:
    """Return the faces that cannot be embedded again; unless they are `allowed`, there must be none."""
    found = list(connection.scalars(select(faces.c.id).where(~_CROPPED)))
    if found and not allowed:
        raise GalleryError(
            f"{gallery_name}: {len(found):,} faces were imported without a crop and cannot be embedded again; "
            "--erase-uncropped upgrades without them"
        )
    return found
