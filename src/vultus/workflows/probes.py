"""Media to probes: the pieces of evidence on one person, read and checked against each other."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from vultus.errors import InputError, Status
from vultus.face.record import Face
from vultus.matching.calibration import Calibration
from vultus.matching.collections import Collection
from vultus.matching.consistency import outsiders, telling
from vultus.output import NOT_IN_JSON
from vultus.tables.entry import Entry
from vultus.workflows.acquire import Acquired, Choice
from vultus.workflows.sources import Source, is_listing, is_manifest, read_source, single_entry

MAX_PIECES = 1_000


@dataclass(frozen=True, slots=True)
class Piece:
    """One file of a probe. `other_person` marks one that does not look like the rest."""

    path: str
    status: Status
    message: str
    faces: tuple[Face, ...]
    choices: tuple[Choice, ...] = ()
    other_person: bool = False

    @classmethod
    def of(cls, acquired: Acquired) -> "Piece":
        return cls(acquired.entry.name, acquired.status, acquired.message, acquired.faces, acquired.choices)


@dataclass(frozen=True, slots=True)
class Probe:
    """`collection` holds the usable pieces, and is None unless the status is ok. `face` is as `--face N` counts."""

    pieces: tuple[Piece, ...]
    status: Status = Status.OK
    message: str = ""
    collection: Collection | None = field(default=None, metadata=NOT_IN_JSON)
    face: int | None = None

    @property
    def used(self) -> list[Piece]:
        return [piece for piece in self.pieces if piece.faces]


def group_entries(media: Source, sketches: Source = (), *, each: bool) -> list[list[Entry]]:
    """Return the entries of each probe, in input order.

    A manifest gives a probe for each row or `collection`. Other media form one probe together, unless `each`.
    """
    groups: dict[object, list[Entry]] = {}
    for position, source in enumerate(_listed(media)):
        by_row = is_manifest(source)
        entries = read_source(source) if is_listing(source) else [single_entry(source, f"image {position + 1}")]
        for row, entry in enumerate(entries):
            if each:
                key: object = (position, row)
            else:
                key = (position, entry.collection or row) if by_row else None
            groups.setdefault(key, []).append(entry)
    for row, entry in enumerate(entry for sketch in _listed(sketches) for entry in read_source(sketch)):
        groups.setdefault(("sketch", row) if each else None, []).append(replace(entry, kind="sketch"))
    if not groups:
        raise InputError("there is nothing to search with")
    if max(map(len, groups.values())) > MAX_PIECES:
        raise InputError(f"one probe can hold at most {MAX_PIECES:,} files; use --each to search with each file")
    return list(groups.values())


def one_group(media: Source, sketches: Source = ()) -> list[Entry]:
    """Return the entries of media that must be one probe."""
    first, *others = group_entries(media, sketches, each=False)
    if others:
        raise InputError(f"the manifest holds {len(others) + 1} probes; use search_each(…, each=False)")
    return first


def make_probe(
    read: Sequence[Acquired], calibration: Calibration, *, same_person: bool = False, face: int | None = None
) -> Probe:
    """Join what one probe's entries gave. A refused piece is reported, and the rest are used."""
    pieces = [Piece.of(acquired) for acquired in read]
    usable = [position for position, piece in enumerate(pieces) if piece.faces]
    refusals = "; ".join(piece.message for piece in pieces if not piece.faces)
    if not usable:
        return Probe(tuple(pieces), pieces[0].status, refusals)
    collection = Collection.of([pieces[position].faces for position in usable])
    odd = [usable[piece] for piece in _odd_pieces(collection, calibration)]
    for position in odd:
        pieces[position] = replace(pieces[position], other_person=True)
    if not odd:
        return Probe(tuple(pieces), message=refusals, collection=collection, face=face)
    doubt = f"{', '.join(pieces[position].path for position in odd[:5])}: seems to show another person than the rest"
    if same_person or all(acquired.entry.collection for acquired in read):
        return Probe(tuple(pieces), message="; ".join(filter(None, (refusals, doubt))), collection=collection)
    advice = "use --each to search with each file, or --same-person if they are one person"
    return Probe(tuple(pieces), Status.SEVERAL_PEOPLE, f"{doubt}; {advice}")


def _odd_pieces(collection: Collection, calibration: Calibration) -> list[int]:
    if len(collection) < 2:
        return []
    clear = telling(collection.mean_of_pieces(collection.faces.quality), collection.faces.sketch[collection.starts])
    return np.flatnonzero(outsiders(collection.pieces(calibration), clear, calibration)).tolist()


def _listed(source: Source) -> Sequence[Source]:
    return source if isinstance(source, list | tuple) else [source]
