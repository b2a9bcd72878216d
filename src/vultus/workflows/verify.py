"""Is this the same person?"""

from dataclasses import dataclass, replace

import numpy as np

from vultus.errors import Status
from vultus.face.choosing import parse_face_choice
from vultus.matching.calibration import Calibration, CalibrationChoice, load_calibration
from vultus.matching.strength import DEFAULT_FMR, UNCALIBRATED, checked_rate
from vultus.media.source import Media
from vultus.models.pack import PackChoice, load_pack
from vultus.tables.entry import Entry
from vultus.workflows.acquire import Reader, acquire
from vultus.workflows.probes import Piece, make_probe
from vultus.workflows.sources import single_entry


@dataclass(frozen=True, slots=True)
class Verification:
    """`match` is None when a file was refused (see `status`) or the matcher has no calibration.

    `fmr` is the share of pairs of different people that score at least as high, and is `extrapolated` when
    below what the calibration's data can show. `log10_lr` is the likelihood ratio against `population`.
    """

    status: Status
    match: bool | None = None
    score: float | None = None
    fmr: float | None = None
    extrapolated: bool | None = None
    threshold: float | None = None
    log10_lr: float | None = None
    population: str | None = None
    matcher: str = ""
    message: str = ""
    pieces: tuple[Piece, ...] = ()


def verify(
    reference: Media | Entry,
    probe: Media | Entry,
    *,
    fmr: float = DEFAULT_FMR,
    pack: PackChoice = None,
    calibration: CalibrationChoice = None,
    face: str | int | None = None,
    min_quality: float | None = None,
) -> Verification:
    """Compare two photos or clips, accepting at most `fmr` of the pairs of different people.

    Loading a pack takes longer than comparing: for many calls, pass one from `load_pack`.
    """
    checked_rate(fmr, "fmr")
    pack = load_pack(pack)
    calibration = load_calibration(pack, calibration)
    entries = [single_entry(reference, "image 1"), single_entry(probe, "image 2")]
    read = list(acquire(entries, Reader(pack, parse_face_choice(face), min_quality)))
    pieces = tuple(map(Piece.of, read))
    first, second = (make_probe([acquired], calibration).collection for acquired in read)
    if first is None or second is None:
        return refused(pieces)
    score = first.pooled(calibration).paired_with(second.pooled(calibration))[0]
    return replace(judged(float(score), calibration, fmr, pack.name), pieces=pieces)


def refused(pieces: tuple[Piece, ...]) -> Verification:
    unusable = [piece for piece in pieces if not piece.faces]
    return Verification(unusable[0].status, message="; ".join(piece.message for piece in unusable), pieces=pieces)


def judged(score: float, calibration: Calibration, fmr: float, pack_name: str) -> Verification:
    matcher = f"{pack_name}/{calibration.name}"
    if not calibration.calibrated:
        return Verification(Status.OK, score=score, matcher=matcher, message=UNCALIBRATED)
    threshold, rate = calibration.threshold(fmr), float(calibration.fmr(np.array([score]))[0])
    return Verification(
        Status.OK,
        match=bool(score >= threshold),
        score=score,
        fmr=rate,
        extrapolated=bool(calibration.extrapolated(rate)),
        threshold=threshold,
        log10_lr=float(calibration.log10_lr(np.array([score]))[0]),
        population=calibration.reference_population,
        matcher=matcher,
    )
