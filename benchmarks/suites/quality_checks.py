"""The ID-photo checks and head pose, on people whom no limit or network was fitted to."""

from collections import Counter

import numpy as np
import polars as pl

from benchmarks.bench import Bench
from benchmarks.people import seen_in_fit
from benchmarks.photo_faults import FAULTS, passport_crop
from vultus.media.photo import encode_jpeg, read_photo
from vultus.quality import ofiq
from vultus.quality.assessment import Assessment
from vultus.quality.profile import Outcome
from vultus.tables.entry import Entry
from vultus.tables.manifest import read_manifest
from vultus.workflows.parallel import map_in_order
from vultus.workflows.quality import Assessor, assess_quality

_OUR_OWN_MAPPINGS = (
    "UnifiedQualityScore",
    "Sharpness",
    "CompressionArtifacts",
    "ExpressionNeutrality",
    "NoHeadCoverings",
)
_CORE = (
    "pose_yaw",
    "pose_pitch",
    "pose_roll",
    "eyes_open",
    "mouth_closed",
    "underexposure",
    "overexposure",
    "sharpness",
)


def run(bench: Bench) -> None:
    assessor = Assessor.create()
    london = [
        entry
        for entry in read_manifest(bench.data / "london" / "manifest.csv")
        if not seen_in_fit("london", entry.subject or "") and not (bench.quick and int(entry.subject or 0) % 8)
    ]
    assessed = list(zip(london, map_in_order(assessor.assess, london), strict=True))
    fronts = [(entry, photo) for entry, photo in assessed if entry.name.startswith("neutral_front")]
    _by_group(bench, fronts)
    _other_views(bench, assessed, assessor)
    _faults(bench, [entry for entry, _ in fronts], assessor)
    _pointing(bench, assessor)
    _mappings(bench)
    _faceivqa(bench, [entry for entry, _ in fronts], london)


def _outcome(photo: Assessment, name: str) -> Outcome:
    return next((check.outcome for check in photo.checks if check.name == name), Outcome.NOT_CHECKED)


def _share(flags: list[bool]) -> str:
    return f"{sum(flags)} of {len(flags)}"


def _by_group(bench: Bench, fronts: list[tuple[Entry, Assessment]]) -> None:
    groups = Counter(entry.covariates["group"] for entry, _ in fronts)
    names = [check.name for check in fronts[0][1].checks if check.measure]
    rows = []
    for label, wanted in [
        ("Pose, eyes, mouth, exposure and sharpness together", _CORE),
        *((name, [name]) for name in names),
    ]:
        passes = Counter(
            entry.covariates["group"]
            for entry, photo in fronts
            if all(_outcome(photo, name) is Outcome.PASS for name in wanted)
        )
        rows.append([label, passes.total(), *(passes[group] for group in groups)])
    headers = ["Check", f"All ({len(fronts)})", *(f"{group} ({count})" for group, count in groups.items())]
    bench.table("London neutral fronts that pass", headers, rows)


def _other_views(bench: Bench, assessed: list[tuple[Entry, Assessment]], assessor: Assessor) -> None:
    def photos(*words: str) -> list[tuple[Entry, Assessment]]:
        return [pair for pair in assessed if all(word in pair[0].name for word in words)]

    def framed(entry: Entry) -> Assessment:
        acquired = assessor.reader.read(entry)
        crop = passport_crop(acquired.picture().pixels, acquired.faces[0].landmarks)
        return assessor.assess(Entry(entry.name, encode_jpeg(crop)))

    crops = list(map_in_order(framed, [entry for entry, _ in photos("neutral_front")]))
    failures = Counter(check.name for photo in crops for check in photo.failed)
    smiles = [photo for _, photo in photos("smiling_front")]
    rows = [
        [
            "Three-quarter views that fail pose_yaw",
            _share([_outcome(p, "pose_yaw") is Outcome.FAIL for _, p in photos("3quarter")]),
        ],
        ["Three-quarter views called profiles", _share([photo.view == "profile" for _, photo in photos("3quarter")])],
        ["Profiles called profiles", _share([photo.view == "profile" for _, photo in photos("profile")])],
        [
            "Smiling fronts that fail no_smile or mouth_closed",
            _share([Outcome.FAIL in (_outcome(p, "no_smile"), _outcome(p, "mouth_closed")) for p in smiles]),
        ],
        [
            f"Neutral fronts, cropped and enlarged to 35 × 45, that pass everything (failures: {dict(failures)})",
            _share([bool(p.passed) for p in crops]),
        ],
    ]
    bench.table("London's other photos", ["What", "Count"], rows)


def _faults(bench: Bench, fronts: list[Entry], assessor: Assessor) -> None:
    pictures = [read_photo(entry.media, entry.name).pixels for entry in fronts]
    rows = []
    for fault in FAULTS:
        photos = list(map_in_order(assessor.assess, (Entry(fault.name, fault.file(picture)) for picture in pictures)))
        caught = [_outcome(photo, fault.check) is Outcome.FAIL for photo in photos]
        rows.append([fault.name, fault.check, _share(caught), sum(photo.status != "ok" for photo in photos)])
    bench.table("Spoiled London fronts", ["Fault", "Check", "Fail it", "Refused, as no face was found"], rows)


def _pointing(bench: Bench, assessor: Assessor) -> None:
    entries = read_manifest(bench.data / "pointing04" / "manifest.csv")[:: 4 if bench.quick else 1]
    photos = list(map_in_order(assessor.assess, entries))
    # Pointing'04 counts yaw toward the viewer's left.
    truth = np.array([(-float(entry.covariates["yaw"]), float(entry.covariates["pitch"])) for entry in entries])
    found = np.array([(photo.yaw, photo.pitch) for photo in photos], float)
    turn, profile = np.abs(truth[:, 0]), np.array([photo.view == "profile" for photo in photos])
    yaw_error, pitch_error = np.abs(found - truth)[turn <= 60].mean(axis=0)
    rows = [
        [f"Mean yaw error within ±60° ({(turn <= 60).sum()} photos)", f"{yaw_error:.1f}°"],
        ["Mean pitch error on those", f"{pitch_error:.1f}°"],
        ["Views at 90° called profiles", _share(profile[turn == 90].tolist())],
        ["Views at 75° called profiles", _share(profile[turn == 75].tolist())],
        ["Views within ±45° called profiles", _share(profile[turn <= 45].tolist())],
    ]
    bench.table("Pointing'04", ["What", "Result"], rows)


def _mappings(bench: Bench) -> None:
    expected = pl.read_csv(bench.data / "ofiq" / "expected_results.csv", separator=";", infer_schema_length=None)
    names = [name for name in expected.columns if f"{name}.scalar" in expected and name not in _OUR_OWN_MAPPINGS]
    same = [ofiq.scalar(name, row[name]) == row[f"{name}.scalar"] for row in expected.to_dicts() for name in names]
    bench.table("OFIQ's mappings", ["Measures", "Values reproduced"], [[len(names), _share(same)]])


def _faceivqa(bench: Bench, references: list[Entry], london: list[Entry]) -> None:
    probes = []
    for place, entry in enumerate(one for one in london if one.covariates["expression"] == "smiling"):
        fault = FAULTS[place % len(FAULTS)]
        spoiled = entry.covariates["view"] == "front"
        media = fault.file(read_photo(entry.media, entry.name).pixels) if spoiled else entry.media
        probes += [entry, Entry(entry.name, media, entry.subject)] if spoiled else [entry]
    summary = assess_quality(probes, reference=references).summary
    assert summary is not None
    rows = [[name, *(f"{r:.2f}" for r in by.values())] for name, by in summary.correlations.items()]
    title = f"FaceIVQA on {len(probes)} probes: correlation with the scores"
    bench.table(title, ["Measure", *summary.correlations["overall"]], rows)
