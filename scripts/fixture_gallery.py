"""Write the small gallery that every later release must open: `python -m scripts.fixture_gallery FILE`.

Run it once for each released format, and never over an earlier release's file. The two portraits are in the
public domain: Eileen Collins (NASA, shipped with scikit-image) and Grace Hopper (US Navy, with Matplotlib).
"""

import io
import sys
import tempfile
from datetime import date
from pathlib import Path

import numpy as np
from matplotlib import cbook
from PIL import Image
from skimage import data

import vultus
from vultus.matching.calibration import load_calibration
from vultus.tables.entry import Entry
from vultus.workflows import cases, examining, gallery_upgrade, gallery_upkeep, studies, tokens

ACTOR = "fixture"


def portraits() -> dict[str, np.ndarray]:
    hopper = Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
    return {"Eileen Collins": data.astronaut(), "Grace Hopper": np.asarray(hopper.reduce(2))}


def _entry(subject: str, name: str, pixels: np.ndarray, **labels) -> Entry:
    """From bytes, so that the gallery notes no path of this machine."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return Entry(name, file.getvalue(), subject, **labels)


def fill(gallery: vultus.Gallery) -> None:
    """Use every kind of row: faces, labels, quality results, an erasure, a calibration, a case and a study."""
    collins, hopper = portraits().values()
    labels = {"age": 77.0, "taken": date(1984, 2, 9), "covariates": {"service": "Navy"}}
    entries = [
        _entry("Eileen Collins", "collins.png", collins),
        _entry("Eileen Collins", "collins mirrored.png", collins[:, ::-1]),
        _entry("erased", "erased.png", hopper[:, ::-1]),
        _entry("Grace Hopper", "hopper.png", hopper, **labels),
    ]
    gallery.enroll(entries, actor=ACTOR)
    store = gallery.store
    store.erase_subject("erased", actor=ACTOR)
    store.attach_assessment(1, {"note": "made up"})
    gallery_upgrade.recalibrate(gallery.session.bound(), load_calibration(gallery.pack), actor=ACTOR)
    bound = gallery.session.bound()
    examination = examining.examine(bound, entries[3:], [None], actor=ACTOR)
    case = examining.save_to_case(bound, examination, "case 1")
    (search,) = cases.show_case(store, case).searches
    cases.review_candidate(store, case, search.leads[0].id, examiner=ACTOR, decision="same", note="made up")
    studies.create_study(store, "study 1", "quality", pairs=2, photos=3, actor=ACTOR)
    tokens.add_token(store, "token 1", actor=ACTOR)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, vultus.Gallery(Path(folder) / "new.vultus") as made:
        fill(made)
        gallery_upkeep.back_up(made.store, sys.argv[1], actor=ACTOR)
