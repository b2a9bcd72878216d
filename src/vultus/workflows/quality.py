"""vultus quality: will this photo match, is it fit for an ID document, and how should it be retaken?"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

from vultus.arrays import Pixels
from vultus.errors import InputError, Refused, Status
from vultus.face.choosing import parse_face_choice
from vultus.matching.calibration import CalibrationChoice
from vultus.matching.strength import DEFAULT_FMR
from vultus.models.pack import PackChoice, load_pack
from vultus.output import NOT_IN_JSON
from vultus.progress import Progress, silent
from vultus.quality.assessment import Assessment, Geometry, verdict
from vultus.quality.measures import Gauges
from vultus.quality.occlusion import OcclusionModel
from vultus.quality.profile import Profile, ProfileChoice, load_profile
from vultus.quality.summary import ReferenceSummary, summarise
from vultus.quality.utility import PredictorChoice, load_utility
from vultus.tables.entry import Entry
from vultus.workflows.acquire import Acquired, Reader
from vultus.workflows.parallel import map_in_order
from vultus.workflows.quality_reference import References
from vultus.workflows.sources import Source, read_source

if TYPE_CHECKING:
    import polars as pl

TableFormat = Literal["vultus", "ofiq"]
# Under this utility a photo gets advice, whatever the checks say.
_LOW_UTILITY = 25
_FACELESS_ADVICE = {
    Status.NO_FACE: ("Show the whole face to the camera, uncovered and well lit.",),
    Status.SEVERAL_FACES: ("Take the photo with nobody else in view.",),
}


@dataclass(frozen=True, slots=True, eq=False)
class Assessor:
    """Assesses one photo at a time with models that stay loaded. Threads may share it."""

    reader: Reader
    gauges: Gauges
    profile: Profile | None
    references: References | None = None

    @classmethod
    def create(
        cls,
        pack: PackChoice = None,
        *,
        profile: ProfileChoice | None = "passport",
        face: str | int | None = None,
        predictor: PredictorChoice = None,
    ) -> "Assessor":
        pack = load_pack(pack)
        limits = None if profile is None else load_profile(profile)
        reader = Reader(pack, parse_face_choice(face), aligned=True, predictor=load_utility(pack, predictor))
        occlusion = OcclusionModel(limits.occlusion_model) if limits else OcclusionModel()
        return cls(reader, Gauges(pack.detector, occlusion=occlusion), limits)

    def assess(self, entry: Entry) -> Assessment:
        """Assess a photo, a clip's best frame or a transaction's most frontal face. A bad file is an outcome."""
        return self.assess_acquired(self.reader.read(entry))

    def assess_acquired(self, acquired: Acquired) -> Assessment:
        """Assess what this assessor's `reader` has read."""
        if acquired.status is not Status.OK:
            return self._faceless(acquired.entry, acquired.status, acquired.message)
        position = _position(acquired)
        face = acquired.faces[position]
        try:
            portrait, measures = self.gauges.measure(acquired.picture(position).pixels, face)
        except Refused as refusal:
            return self._faceless(acquired.entry, refusal.status, refusal.message)
        checks = tuple(rule.apply(measures) for rule in self.profile.rules) if self.profile else ()
        advice = [check.advice for check in checks if check.advice]
        if not advice and self.reader.predictor and (face.quality or 0) < _LOW_UTILITY:
            advice.append(f"Retake the photo: {self.reader.predictor.reason(face)}.")
        assessment = Assessment(
            acquired.entry.name,
            Status.OK,
            acquired.message,
            utility=measures["utility"],
            yaw=measures["yaw"],
            pitch=measures["pitch"],
            roll=measures["roll"],
            view=replace(face, yaw=portrait.pose.yaw).view,
            time=face.time,
            passed=verdict(checks),
            advice=tuple(dict.fromkeys(advice)),
            measures=measures,
            checks=checks,
            geometry=Geometry.of(portrait),
        )
        return self.references.compared(assessment, face, acquired.entry) if self.references else assessment

    def _faceless(self, entry: Entry, status: Status, message: str) -> Assessment:
        passed = False if self.profile else None
        return Assessment(entry.name, status, message, passed=passed, advice=_FACELESS_ADVICE.get(status, ()))


@dataclass(frozen=True, slots=True, eq=False)
class QualityResult:
    """An assessment of each input, in order. `summary` is there when a reference was given."""

    photos: tuple[Assessment, ...]
    profile: Profile | None = field(metadata=NOT_IN_JSON, repr=False)
    summary: ReferenceSummary | None
    _read: Mapping[int, Acquired] = field(metadata=NOT_IN_JSON, repr=False)

    @property
    def refused(self) -> tuple[Assessment, ...]:
        return tuple(photo for photo in self.photos if photo.status is not Status.OK)

    def picture(self, index: int) -> Pixels | None:
        """Decode again the photo or frame that `photos[index]` describes; None if it had no face or is gone."""
        acquired = self._read.get(index)
        try:
            return acquired.picture(_position(acquired)).pixels if acquired else None
        except Refused:
            return None

    def table(self, format: TableFormat = "vultus") -> "pl.DataFrame":
        """Return a row for each input, with vultus's columns or OFIQ's."""
        from vultus.quality.table import ofiq_table, quality_table

        if format not in ("vultus", "ofiq"):
            raise InputError(f"the format must be vultus or ofiq, not {format!r}")
        return ofiq_table(self.photos) if format == "ofiq" else quality_table(self.photos, self.profile)

    def save(self, target: str | os.PathLike[str], *, format: TableFormat = "vultus") -> None:
        """Write the report (.html) or the table (.csv, .tsv or .parquet)."""
        if os.fspath(target).lower().endswith((".html", ".htm")):
            from vultus.reports.quality import save_quality_report

            save_quality_report(self.photos, self.profile, self.summary, self.picture, target)
        else:
            from vultus.tables.writer import write_table

            write_table(self.table(format), target, separator=";" if format == "ofiq" else None)


def assess_quality(
    source: Source,
    *,
    profile: ProfileChoice | None = None,
    reference: Source | None = None,
    pack: PackChoice = None,
    face: str | int | None = None,
    predictor: PredictorChoice = None,
    calibration: CalibrationChoice = None,
    fmr: float = DEFAULT_FMR,
    progress: Progress = silent,
) -> QualityResult:
    """Measure each photo's quality and, with a `profile`, pass or fail it.

    `reference` is the enrolled photo to measure against, or a folder or manifest with one for each subject.
    `calibration` and `fmr` decide its matches.
    """
    entries = read_source(source)
    assessor = Assessor.create(pack, profile=profile, face=face, predictor=predictor)
    if reference is not None:
        references = References.read(reference, assessor.reader, calibration, fmr=fmr, progress=progress)
        assessor = replace(assessor, references=references)

    def assessed(entry: Entry) -> tuple[Assessment, Acquired]:
        acquired = assessor.reader.read(entry)
        faces = tuple(replace(face, aligned=None, traits=None) for face in acquired.faces)
        return assessor.assess_acquired(acquired), replace(acquired, faces=faces)

    photos, read = [], {}
    for index, (assessment, acquired) in enumerate(map_in_order(assessed, entries)):
        photos.append(assessment)
        if assessment.status is Status.OK:
            read[index] = acquired
        progress("Assessing photos", index + 1, len(entries))
    summary = summarise(photos, assessor.reader.pack.name) if assessor.references else None
    return QualityResult(tuple(photos), assessor.profile, summary, read)


def _position(acquired: Acquired) -> int:
    """A clip's faces come best first; a transaction's come in its own order, profiles among them."""
    turns = [abs(face.yaw) for face in acquired.faces]
    return turns.index(min(turns)) if acquired.records else 0
