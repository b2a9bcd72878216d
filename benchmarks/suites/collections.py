"""Searching with collections, mugshot views and sketches. Every probe is a person the shipped fits never saw."""

import io
from collections import defaultdict
from dataclasses import replace

import numpy as np
from PIL import Image, ImageFilter

from benchmarks.people import seen_in_fit
from vultus.matching.calibration import load_calibration
from vultus.matching.collections import Collection, Enrolled, Rule, score_subjects
from vultus.matching.pooling import Sightings
from vultus.matching.strength import DEFAULT_FMR, DEFAULT_FPIR, fmr_for
from vultus.models.pack import load_pack
from vultus.workflows.acquire import Reader, acquire
from vultus.workflows.probes import make_probe
from vultus.workflows.sources import read_source

HEADERS = ("Searches", "Rank-1", "DIR at FPIR 1%", "Matched by default", "Strangers matched", "FMR at 1e-4")


def ruined(entry, number):
    """Return a photo as 18 pixels across, or blurred, or small, noisy and heavily compressed."""
    image = Image.open(entry.media).convert("RGB")
    side = max(image.size)
    if number % 3 == 0:
        image = image.resize([max(1, length * 18 // side) for length in image.size]).resize(image.size)
    elif number % 3 == 1:
        image = image.filter(ImageFilter.GaussianBlur(side / 28))
    else:
        small = np.asarray(image.resize([length * 40 // side for length in image.size]))
        noisy = small + np.random.default_rng(number).normal(0, 16, small.shape)
        saved = io.BytesIO()
        Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(saved, "JPEG", quality=12)
        image = Image.open(saved).resize(image.size)
    return replace(entry, media=image)


def read_people(bench, reader):
    """Return data set -> subject -> kind of photo -> what each photo gave."""
    people = {}
    for name in ("cfp", "london", "cufs"):
        entries = read_source(bench.data / name / "manifest.csv")
        kept = sorted({entry.subject for entry in entries})[: 12 if bench.quick else None]
        entries = [entry for entry in entries if entry.subject in kept]
        kinds = [
            " ".join(filter(None, map(entry.covariates.get, ("expression", "view")))) or entry.kind for entry in entries
        ]
        if name == "cfp":
            late = [one for one in entries if one.name[-14:] in [f"frontal/{n:02}.jpg" for n in range(5, 11)]]
            spoilt = [ruined(one, number) for number, one in enumerate(late) if not seen_in_fit(name, one.subject)]
            entries, kinds = entries + spoilt, kinds + ["ruined"] * len(spoilt)
        people[name] = defaultdict(lambda: defaultdict(list))
        for kind, read in zip(kinds, acquire(entries, reader), strict=True):
            people[name][read.entry.subject][kind].append(read)
    return people


class Trials:
    """Searches of one data set. Everyone is enrolled; a stranger's search is a probe's without its mate."""

    def __init__(self, name, people, calibration):
        self.name, self.people, self.calibration = name, people, calibration

    def row(self, designs, rule=None):
        """Each design is a function that picks a subject's enrolled photos, and one that lists their probes."""
        rule, mates, strangers = rule or Rule(), [], []
        for enrolled, probes in designs:
            faces = [[face for one in enrolled(photos) for face in one.faces] for photos in self.people.values()]
            seen = Sightings.of([face for some in faces for face in some])
            gallery = Enrolled(seen, seen.templates(self.calibration), np.cumsum([0, *map(len, faces[:-1])]))
            for place, (subject, photos) in enumerate(self.people.items()):
                for pieces in [] if seen_in_fit(self.name, subject) else probes(photos):
                    # A probe without a face finds nobody, and counts as a miss.
                    scores = np.full(len(faces), -np.inf)
                    if usable := [one.faces for one in pieces if one.faces]:
                        scores = score_subjects(Collection.of(usable), gallery, self.calibration, rule)
                    mates.append(scores[place])
                    strangers.append(np.delete(scores, place))
        mates, strangers = np.array(mates), np.array(strangers)
        best = strangers.max(axis=1)
        first = mates > best
        rates = [first.mean(), (first & (mates > np.quantile(best, 1 - DEFAULT_FPIR, method="higher"))).mean()]
        if not rule.keeps_scale:
            return [len(mates), *(f"{rate:.1%}" for rate in rates), "", "", ""]
        threshold = self.calibration.threshold(fmr_for(DEFAULT_FPIR, len(self.people)))
        rates += [(first & (mates >= threshold)).mean(), (best >= threshold).mean()]
        false_matches = (strangers >= self.calibration.threshold(DEFAULT_FMR)).mean()
        return [
            len(mates),
            *(f"{rate:.1%}" for rate in rates),
            f"{false_matches:.1e}" if false_matches else "none seen",
        ]


def as_track(reads):
    faces = tuple(replace(face, kind="video") for one in reads for face in one.faces)
    return replace(reads[0], faces=faces)


def cfp_tables(bench, trials):
    one_front = [lambda photos, turn=turn: photos["frontal"][turn : turn + 1] for turn in range(3)]
    probes = {
        "One profile": lambda photos: [[one] for one in photos["profile"]],
        "Four profiles": lambda photos: [photos["profile"]],
        "One good photo": lambda photos: [[photos["frontal"][3]]],
        "One good photo and three ruined": lambda photos: [
            [photos["frontal"][3], *photos["ruined"][at : at + 3]] for at in (0, 3)
        ],
        "One ruined photo": lambda photos: [[one] for one in photos["ruined"][:3]],
        "Simulated track (five ruined photos)": lambda photos: [[as_track(photos["ruined"][1:])]],
        "Profile and track": lambda photos: [[one, as_track(photos["ruined"][1:])] for one in photos["profile"]],
    }
    for title, enrolled in (("one front", one_front), ("three fronts", [lambda photos: photos["frontal"][:3]])):
        rows = [(label, *trials.row([(pick, probe) for pick in enrolled])) for label, probe in probes.items()]
        bench.table(f"CFP, {title} enrolled", ("Probe", *HEADERS), rows)
    many = [
        (
            lambda photos: photos["frontal"] + photos["profile"][:2],
            lambda photos: [[one] for one in photos["profile"][2:]],
        )
    ]
    bench.table("CFP, twelve photos enrolled", ("Probe", *HEADERS), [("One profile", *trials.row(many))])
    rules = [
        Rule(),
        Rule("max"),
        *(Rule(fusion, within) for fusion in ("sum", "weighted") for within in ("mean", "max")),
    ]
    rules += [Rule("highest-rank"), Rule("borda")]
    compared = ("Four profiles", "One good photo and three ruined", "Profile and track")
    rows = [
        (
            rule.fusion + f", within {rule.within}" * (not rule.keeps_scale),
            *(" / ".join(trials.row([(pick, probes[label]) for pick in one_front], rule)[1:3]) for label in compared),
        )
        for rule in rules
    ]
    bench.table("CFP, one front enrolled: rank-1 / DIR by fusion rule", ("Rule", *compared), rows)


def london_table(bench, trials):
    def mugshots(photos):
        return photos["neutral front"] + photos["neutral left_profile"] + photos["neutral right_profile"]

    galleries = [(lambda photos: photos["neutral front"], Rule())]
    galleries += [(mugshots, Rule(views=views)) for views in ("suited", "all", "confidence")]
    rows = [
        (
            view,
            *(
                " / ".join(trials.row([(pick, lambda photos, view=view: [photos[f"smiling {view}"]])], rule)[1:3])
                for pick, rule in galleries
            ),
        )
        for view in ("front", "left_3quarter", "right_3quarter", "left_profile", "right_profile")
    ]
    bench.table("London, smiling probes: rank-1 / DIR", ("View", "Front only", "suited", "all", "confidence"), rows)


def mixed_people_table(bench, people, calibration):
    """How often two files are refused as `several_people`."""
    unseen = [photos for subject, photos in people.items() if not seen_in_fit("cfp", subject)]
    rows = []
    for first, second in (
        ("frontal", "frontal"),
        ("frontal", "profile"),
        ("profile", "profile"),
        ("frontal", "ruined"),
    ):
        shares = [
            np.mean(
                [
                    make_probe([one[first][0], other[second][at]], calibration).status == "several_people"
                    for one, other in zip(unseen, others, strict=True)
                    for at in (1, 2, 3)
                ]
            )
            for others in (unseen, unseen[1:] + unseen[:1])
        ]
        rows.append((f"{first} and {second}", *(f"{share:.1%}" for share in shares)))
    bench.table("CFP, two files refused as several people", ("Files", "One person", "Two people"), rows)


def report(bench, people, calibration):
    trials = {name: Trials(name, people[name], calibration) for name in people}
    cfp_tables(bench, trials["cfp"])
    london_table(bench, trials["london"])
    sketches = [(lambda photos: photos["photo"], lambda photos: [photos["sketch"]])]
    bench.table("CUFS", ("Probe", *HEADERS), [("One sketch", *trials["cufs"].row(sketches))])
    mixed_people_table(bench, people["cfp"], calibration)


def run(bench):
    pack = load_pack()
    report(bench, read_people(bench, Reader(pack, "center")), load_calibration(pack))
