"""The enrolled photos that `vultus quality --reference` measures against, and three matchers' scores."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vultus.errors import InputError
from vultus.face.record import Face
from vultus.matching.baselines import BASELINES, Baseline
from vultus.matching.calibration import Calibration, CalibrationChoice, load_calibration
from vultus.matching.strength import checked_rate
from vultus.progress import Progress
from vultus.quality import reference as faceivqa
from vultus.quality.assessment import Assessment, MatcherScore
from vultus.quality.cues import aligned_of
from vultus.tables.entry import Entry
from vultus.workflows.acquire import Reader, acquire
from vultus.workflows.sources import Source, read_source
from vultus.workflows.verify import judged

# One reference is too few to fit PCA or LDA to, so they come fitted.
SHIPPED_BASELINES = Path(faceivqa.__file__).with_name("baselines.npz")


@dataclass(frozen=True, slots=True, eq=False)
class References:
    """`faces` has each subject's reference, or under None the one that serves every probe."""

    faces: Mapping[str | None, Face]
    pack_name: str
    calibration: Calibration
    fmr: float
    baselines: tuple[Baseline, ...]

    @classmethod
    def read(
        cls, source: Source, reader: Reader, calibration: CalibrationChoice, *, fmr: float, progress: Progress
    ) -> "References":
        """Take each subject's first usable photo."""
        checked_rate(fmr, "fmr")
        entries = read_source(source)
        unnamed = [entry.name for entry in entries if entry.subject is None]
        if len(entries) > 1 and unnamed:
            raise InputError(f"{unnamed[0]}: has no subject; give one reference, or several with a subject for each")
        faces: dict[str | None, Face] = {}
        refusals = []
        for acquired in acquire(entries, reader, progress=progress):
            if acquired.faces:
                faces.setdefault(acquired.entry.subject if len(entries) > 1 else None, acquired.faces[0])
            else:
                refusals.append(acquired.message)
        if not faces:
            raise InputError(f"the reference cannot be used: {refusals[0]}")
        with np.load(SHIPPED_BASELINES) as arrays:
            baselines = tuple(Baseline(name, arrays["mean"], arrays[name].astype(np.float32)) for name in BASELINES)
        return cls(faces, reader.pack.name, load_calibration(reader.pack, calibration), fmr, baselines)

    def compared(self, assessment: Assessment, probe: Face, entry: Entry) -> Assessment:
        """Return the assessment with the probe's measures and scores against its reference."""
        reference = self.faces.get(None) or self.faces.get(entry.subject)
        if reference is None:
            cause = (
                f"no usable reference of subject {entry.subject}" if entry.subject else "no subject, so no reference"
            )
            return replace(assessment, message=f"{entry.name}: {cause}")
        pair = reference, probe
        templates = self.calibration.templates(
            np.array([face.embedding for face in pair]), sketch=np.array([face.kind == "sketch" for face in pair])
        )
        score = float(templates[:1].paired_with(templates[1:])[0])
        scores = {self.pack_name: MatcherScore(score, judged(score, self.calibration, self.fmr, self.pack_name).match)}
        for baseline in self.baselines:
            templates = baseline.templates([aligned_of(face) for face in pair])
            scores[baseline.name] = MatcherScore(float(templates[:1].paired_with(templates[1:])[0]), None)
        return replace(assessment, reference=faceivqa.fidelity(reference, probe), scores=scores)
