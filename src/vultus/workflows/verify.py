"""Is this the same person?"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vultus.arrays import Floats, Integers
from vultus.errors import Status
from vultus.face.choosing import parse_face_choice
from vultus.matching.calibration import Calibration, CalibrationChoice, load_calibration
from vultus.matching.pair_classifier import ClassifierChoice, PairClassifier, load_classifier
from vultus.matching.strength import DEFAULT_FMR, UNCALIBRATED, checked_rate
from vultus.media.source import Media
from vultus.models.pack import PackChoice, load_pack
from vultus.tables.entry import Entry
from vultus.workflows.acquire import Acquired, Reader, acquire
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
    classifier: ClassifierChoice | None = None,
    face: str | int | None = None,
    min_quality: float | None = None,
) -> Verification:
    """Compare two photos or clips, accepting at most `fmr` of the pairs of different people.

    Loading a pack takes longer than comparing: for many calls, pass one from `load_pack`.
    """
    checked_rate(fmr, "fmr")
    pack = load_pack(pack)
    calibration = load_calibration(pack, calibration)
    trained = None if classifier is None else load_classifier(pack, classifier)
    entries = [single_entry(reference, "image 1"), single_entry(probe, "image 2")]
    read = list(acquire(entries, Reader(pack, parse_face_choice(face), min_quality, aligned=bool(trained))))
    pieces = tuple(map(Piece.of, read))
    first, second = (make_probe([acquired], calibration).collection for acquired in read)
    if first is None or second is None:
        return _refused(pieces)
    if trained:
        return replace(_classified(trained, read, fmr), pieces=pieces)
    score = first.pooled(calibration).paired_with(second.pooled(calibration))[0]
    return replace(judged(float(score), calibration, fmr, pack.name), pieces=pieces)


def classifier_scores(classifier: PairClassifier, read: Sequence[Acquired]) -> Callable[[Integers, Integers], Floats]:
    """Return what scores pairs of positions in `read`, by each entry's best face."""
    aligned = [one.faces[0].aligned if one.faces else None for one in read]
    return classifier.scorer(aligned, [one.entry.covariates for one in read])


def _classified(classifier: PairClassifier, read: Sequence[Acquired], fmr: float) -> Verification:
    scores = classifier_scores(classifier, read)(np.array([0]), np.array([1]))
    score, threshold = float(scores[0]), classifier.threshold(fmr)
    result = Verification(Status.OK, score=score, matcher=classifier.name, message=classifier.undecided(fmr))
    if math.isnan(score - threshold):
        return result
    rate = float(classifier.fmr(scores)[0])
    return replace(result, match=score >= threshold, fmr=rate, extrapolated=False, threshold=threshold)


def _refused(pieces: tuple[Piece, ...]) -> Verification:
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
