"""The main job from end to end, on the ORL faces."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from vultus.errors import MissingModel
from vultus.models.files import cache_folder
from vultus.models.pack import Pack, PackChoice, load_pack
from vultus.progress import Progress, silent
from vultus.tables.entry import Entry
from vultus.workflows.compare import compare
from vultus.workflows.demo_faces import orl_faces
from vultus.workflows.evaluate import evaluate
from vultus.workflows.gallery import Gallery
from vultus.workflows.search_results import SearchResult

_PHOTOS_ENROLLED = 3


@dataclass(frozen=True, slots=True)
class Trial:
    """One search, and who it really was: None for a stranger."""

    truth: str | None
    result: SearchResult


@dataclass(frozen=True, slots=True)
class Demo:
    """`note` says why the standard pack was not used, if it was not."""

    pack: str
    note: str
    photos: Path
    subjects: int
    trials: tuple[Trial, ...]
    report: Path


def demo(report: Path, *, pack: PackChoice = None, progress: Progress = silent) -> Demo:
    """Enrol some people, search with their other photos and with strangers, and write an evaluation report."""
    loaded, note = _usable_pack(pack)
    people = {
        subject: [Entry(f"{subject}/{photo.name}", photo, subject) for photo in photos]
        for subject, photos in orl_faces(cache_folder()).items()
    }
    known = {subject: photos for subject, photos in people.items() if len(photos) > _PHOTOS_ENROLLED + 1}
    enrolled = [entry for photos in known.values() for entry in photos[:_PHOTOS_ENROLLED]]
    probes = [entry for subject, photos in people.items() for entry in photos[_PHOTOS_ENROLLED * (subject in known) :]]
    with (
        tempfile.TemporaryDirectory() as folder,
        Gallery(Path(folder, "demo.vultus"), pack=loaded) as gallery,
    ):
        gallery.enroll(enrolled, progress=progress)
        results = list(gallery.search_each(probes, top=3, progress=progress))
    photos = cache_folder() / "orl"
    references = [entries[0] for entries in known.values()]
    evaluate(compare(references, probes, pack=loaded, progress=progress), photos=photos).save(report)
    truths = [entry.subject if entry.subject in known else None for entry in probes]
    return Demo(loaded.name, note, photos, len(known), tuple(map(Trial, truths, results)), report)


def _usable_pack(choice: PackChoice) -> tuple[Pack, str]:
    pack = load_pack(choice)
    try:
        pack.detector.load()
        pack.recogniser.load()
    except MissingModel as error:
        if choice is not None:
            raise
        return load_pack("classic"), f"The standard pack cannot be had, so this uses the weaker classic pack. {error}"
    return pack, ""
