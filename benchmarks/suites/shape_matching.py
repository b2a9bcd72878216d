"""Semantic parts and pose correction: alone, against a fixed grid, and fused with each pack's score."""

import time
from collections import defaultdict
from collections.abc import Callable

import cv2
import numpy as np

from benchmarks.bench import Bench
from benchmarks.people import seen_in_fit
from vultus.arrays import Floats
from vultus.evaluation.fusion import normalise
from vultus.face.average import EYE_DISTANCE
from vultus.face.geometry import similarity, warp
from vultus.face.record import Face
from vultus.face.shape import head_of
from vultus.matching.calibration import load_calibration
from vultus.matching.parts import CELL, LBP_RADIUS
from vultus.models.lbp import cell_histograms, lbp_codes
from vultus.models.pack import Pack, load_pack
from vultus.models.roles import ALIGNED_LANDMARKS
from vultus.tables.entry import Entry
from vultus.workflows.acquire import Reader, acquire
from vultus.workflows.modelling import Modeller
from vultus.workflows.sources import read_source

MUGSHOTS = ("neutral_front", "neutral_left_profile", "neutral_right_profile")
PROBES = {
    "Front, smiling": ("smiling_front",),
    "Three-quarter, neutral": ("neutral_left_3quarter", "neutral_right_3quarter"),
    "Three-quarter, smiling": ("smiling_left_3quarter", "smiling_right_3quarter"),
    "Profile, smiling": ("smiling_left_profile", "smiling_right_profile"),
}
# What each added score counts for beside the pack's own, after z-normalising both.
ADDED_WEIGHT = 0.5


def run(bench: Bench) -> None:
    london = _subjects(bench, "london", lambda entry: entry.name.split("/")[0])
    _parts_table(bench, london)
    cfp = _subjects(bench, "cfp", lambda entry: entry.name.split("/", 1)[1].removesuffix(".jpg"))
    protocols = [
        ("London three-quarter, smiling", "london", london, "neutral_front", PROBES["Three-quarter, smiling"]),
        ("CFP front", "cfp", cfp, "frontal/01", ("frontal/02",)),
        ("CFP profile", "cfp", cfp, "frontal/01", ("profile/01", "profile/02")),
    ]
    headers = ["Probes", "Count", "Pack alone", "Both corrected", "Pack + corrected", "Parts", "Pack + parts"]
    # The classic detector does not find profiles.
    for name, chosen in (("standard", protocols), ("classic", protocols[:2])):
        rows = [(title, *_fusion_row(load_pack(name), *protocol)) for title, *protocol in chosen]
        bench.table(f"Rank-1 with one front enrolled, {name}", headers, rows)


def _subjects(bench: Bench, dataset: str, view_of: Callable[[Entry], str]) -> dict[str, dict[str, Entry]]:
    subjects: dict[str, dict[str, Entry]] = defaultdict(dict)
    for entry in read_source(bench.data / dataset / "manifest.csv"):
        subjects[entry.subject or ""][view_of(entry)] = entry
    return dict(list(subjects.items())[: 12 if bench.quick else None])


def _read(pack: Pack, entries: list[Entry]) -> dict[str, list[Face]]:
    """Return each subject's faces; a subject with none is absent."""
    faces = defaultdict(list)
    for read in acquire(entries, Reader(pack, "center", crop=True)):
        for face in read.faces:
            faces[read.entry.subject or ""].append(face)
    return faces


def _split(
    pack: Pack,
    dataset: str,
    subjects: dict[str, dict[str, Entry]],
    gallery: dict[str, list[Face]],
    views: tuple[str, ...],
) -> tuple[list[Face], list[int], int]:
    """Return the probes of unseen people, their subjects' places in the gallery, and how many were tried."""
    entries = [subjects[name][view] for name in subjects if not seen_in_fit(dataset, name) for view in views]
    found = [(face, name) for name, faces in _read(pack, entries).items() if name in gallery for face in faces]
    return [face for face, _ in found], [list(gallery).index(name) for _, name in found], len(entries)


def _rank_one(scores: Floats | list[Floats], truth: list[int], tried: int) -> str:
    return f"{(np.nan_to_num(scores, nan=-np.inf).argmax(axis=1) == truth).sum() / tried:.1%}"


def _parts_table(bench: Bench, london: dict[str, dict[str, Entry]]) -> None:
    pack, modeller = load_pack(), Modeller()
    gallery = _read(pack, [views[view] for views in london.values() for view in MUGSHOTS])
    enrolled = [modeller.enrol_parts(faces) for faces in gallery.values()]
    grids = [np.array([_grid_histograms(face) for face in faces]) for faces in gallery.values()]
    rows = []
    for title, views in PROBES.items():
        probes, truth, tried = _split(pack, "london", london, gallery, views)
        start = time.thread_time()
        rankings = [modeller.rank_by_parts(probe, enrolled) for probe in probes]
        seconds = (time.thread_time() - start) / len(probes)
        on_grid = np.array([_grid_scores(probe, grids) for probe in probes])
        scores = (
            on_grid[..., 0],
            on_grid[..., 1],
            [-ranking.frontal for ranking in rankings],
            [ranking.scores for ranking in rankings],
        )
        rows.append((title, tried, *(_rank_one(each, truth, tried) for each in scores), f"{seconds * 1000:.0f} ms"))
    headers = ["Probes", "Count", "Grid, front", "Grid, best view", "Parts, front", "Parts, rule"]
    bench.table(f"Rank-1 against {len(gallery)} people's mugshots", [*headers, "CPU time a probe"], rows)


def _grid_histograms(face: Face) -> Floats:
    """The same patterns, cells, scale and smoothing as the parts, on a face aligned by its five landmarks."""
    pixels, landmarks = head_of(face)
    grey = cv2.GaussianBlur(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), 0.7)
    zoom = EYE_DISTANCE / np.ptp(ALIGNED_LANDMARKS[:2, 0])
    places = (ALIGNED_LANDMARKS - (56, 51.6)) * zoom + (70 + LBP_RADIUS, 40 + LBP_RADIUS)
    aligned = warp(grey, similarity(landmarks, places), (140 + 2 * LBP_RADIUS, 165 + 2 * LBP_RADIUS))
    return cell_histograms(lbp_codes(aligned, radius=LBP_RADIUS), (165 // CELL, 140 // CELL)).ravel()


def _grid_scores(probe: Face, grids: list[Floats]) -> list[tuple[float, float]]:
    own = _grid_histograms(probe)
    used = np.flatnonzero(own)
    # For histograms of one sum, chi-square falls as this rises.
    alike = [(own[used] * theirs / (own[used] + theirs)).sum(axis=1) for theirs in (grid[:, used] for grid in grids)]
    return [(views[0], views.max()) for views in alike]


def _fusion_row(
    pack: Pack, dataset: str, subjects: dict[str, dict[str, Entry]], front: str, views: tuple[str, ...]
) -> list[object]:
    modeller = Modeller(pack)
    gallery = _read(pack, [photos[front] for photos in subjects.values()])
    probes, truth, tried = _split(pack, dataset, subjects, gallery, views)
    fronts = [faces[0] for faces in gallery.values()]
    four = modeller.pair_scores(probes, fronts, load_calibration(pack)).reshape(4, len(probes), len(fronts))
    enrolled = [modeller.enrol_parts([face]) for face in fronts]
    parts = np.array([modeller.rank_by_parts(probe, enrolled).scores for probe in probes])
    own, *corrected, by_parts = np.nan_to_num(normalise(np.array([*four, parts]), "z-norm"))
    scores = (own, four[3], own + ADDED_WEIGHT * np.mean(corrected, axis=0), parts, own + ADDED_WEIGHT * by_parts)
    return [tried, *(_rank_one(each, truth, tried) for each in scores)]
