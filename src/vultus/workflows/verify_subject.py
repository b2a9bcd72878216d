"""Is this the enrolled person that they claim to be?"""

from dataclasses import replace
from typing import TypedDict

import numpy as np

from vultus.errors import InputError
from vultus.gallery.records import Event
from vultus.matching.collections import Rule, score_subjects
from vultus.matching.strength import DEFAULT_FMR, checked_rate
from vultus.workflows.acquire import acquire
from vultus.workflows.probes import make_probe, one_group
from vultus.workflows.session import Bound
from vultus.workflows.shortlist import fetch
from vultus.workflows.sources import Source
from vultus.workflows.verify import Verification, judged


class ClaimOptions(TypedDict, total=False):
    fmr: float
    face: str | int | None
    min_quality: float | None
    actor: str | None
    case: str | None


def verify_subject(
    gallery: Bound,
    media: Source,
    subject: str,
    *,
    fmr: float = DEFAULT_FMR,
    face: str | int | None = None,
    min_quality: float | None = None,
    actor: str | None = None,
    case: str | None = None,
) -> Verification:
    checked_rate(fmr, "fmr")
    subject_ids = np.array([gallery.store.subject(subject).id])
    reader = gallery.reader(face, min_quality)
    probe = make_probe(list(acquire(one_group(media), reader)), gallery.calibration)
    result = Verification(probe.status)
    if probe.collection:
        present, _, enrolled = fetch(gallery, [subject_ids]).of(subject_ids)
        if not len(present):
            raise InputError(f"{gallery.store.name}: {subject!r} has just been erased")
        score = score_subjects(probe.collection, enrolled, gallery.calibration, Rule())[0]
        result = judged(float(score), gallery.scale, fmr, gallery.pack.name)
    details = {"status": str(result.status), "fmr": fmr, "match": result.match}
    gallery.store.record([Event("verify", subject_ids.tolist(), details)], actor, case)
    return replace(result, message="; ".join(filter(None, (probe.message, result.message))), pieces=probe.pieces)
