"""`evaluate` beside bob.measure and pyeer on published score files."""

import json
from pathlib import Path

import numpy as np
from sklearn.metrics import auc, roc_curve

from benchmarks.bench import Bench

_LOAD = """
import json, sys
import numpy as np
genuine, impostor = (np.loadtxt(name) for name in sys.argv[1:3])
"""
_BOB = (
    _LOAD
    + """
import bob.measure as bob
fnmr = [bob.farfrr(impostor, genuine, bob.far_threshold(impostor, genuine, fmr))[1] for fmr in (0.01, 0.001)]
print(json.dumps([bob.eer(impostor, genuine), *fnmr]))
"""
)
_PYEER = (
    _LOAD
    + """
from pyeer.eer_info import get_eer_stats
stats = get_eer_stats(genuine, impostor)
print(json.dumps([stats.eer, stats.fmr100, stats.fmr1000, stats.auc, stats.decidability]))
"""
)
_BOB_CMC = """
import json, sys
import bob.measure as bob, numpy as np
scores = np.genfromtxt(sys.argv[1], delimiter=",", skip_header=1)[:, 1:]
print(json.dumps(bob.cmc([(np.delete(row, mate), row[mate : mate + 1]) for mate, row in enumerate(scores)]).tolist()))
"""
_PYEER_CMC = """
import json, sys
from pyeer.cmc_stats import get_cmc_curve, load_scores_from_file
print(json.dumps(get_cmc_curve(load_scores_from_file(*sys.argv[1:3]), 100)))
"""


def run(bench: Bench) -> None:
    pyeer = bench.peer_python("pyeer", "pyeer==0.5.6", "setuptools<80")
    _agreement(bench, bench.peer_python("bob", "bob.measure==6.1.1"), pyeer)


def _scikit_learn(mated: np.ndarray, non_mated: np.ndarray) -> list[float]:
    truth = np.arange(len(mated) + len(non_mated)) < len(mated)
    fmr, tmr, _ = roc_curve(truth, np.r_[mated, non_mated], drop_intermediate=False)
    eer = ((fmr + 1 - tmr) / 2)[np.abs(fmr - 1 + tmr).argmin()]
    return [eer, *(1 - tmr[fmr <= target].max() for target in (0.01, 0.001)), auc(fmr, tmr)]


def _agreement(bench: Bench, bob: Path, pyeer: Path) -> None:
    matrix, examples = bench.data / "scores/bssr1/face-C.csv", bench.data / "scores/pyeer"
    scores = np.genfromtxt(matrix, delimiter=",", skip_header=1)[:, 1:]
    own = np.eye(len(scores), dtype=bool)
    plain, counted = (
        [examples / kind / f"exp1_{truth}.txt" for truth in ("true", "false")] for kind in ("non_hist", "hist")
    )
    counts = np.loadtxt(counted[1], dtype=int)
    files = {
        "BSSR1 face C": ([matrix], scores[own], scores[~own]),
        "pyeer, plain": ([plain[0], "--impostors", plain[1]], *map(np.loadtxt, plain)),
        "pyeer, histogram": (
            [counted[0], "--impostors", counted[1], "--histogram"],
            np.loadtxt(counted[0]),
            np.repeat(np.arange(len(counts)), counts),
        ),
    }
    rows, two = [], [bench.scratch / "genuine.txt", bench.scratch / "impostor.txt"]
    for name, (arguments, *both) in files.items():
        for path, values in zip(two, both, strict=True):
            np.savetxt(path, values)
        ours = json.loads(bench.vultus("evaluate", *arguments, "--json").output)
        figures = {
            "vultus": [
                ours["eer"],
                ours["fnmr_at_fmr"]["0.01"],
                ours["fnmr_at_fmr"]["0.001"],
                ours["auc"],
                ours["d_prime"],
            ],
            "scikit-learn": _scikit_learn(*both),
            "bob.measure": json.loads(bench.process(bob, "-c", _BOB, *two).output),
            "pyeer": json.loads(bench.process(pyeer, "-c", _PYEER, *two).output),
        }
        rows += [
            [name, tool, *(f"{value:.6f}" for value in values), *[""] * (5 - len(values))]
            for tool, values in figures.items()
        ]
    bench.table("Verification figures", ["Scores", "Tool", "EER", "FNMR at 1%", "FNMR at 0.1%", "AUC", "d′"], rows)

    searches = [examples / "cmc/exp1_scores.txt", examples / "cmc/exp1_tp.txt"]
    rows = []
    for name, arguments, tool, peer in (
        ("BSSR1 face C", [matrix], "bob.measure", [bob, "-c", _BOB_CMC, matrix]),
        ("pyeer, CMC", [searches[0], "--true-pairs", searches[1]], "pyeer", [pyeer, "-c", _PYEER_CMC, *searches]),
    ):
        ours, theirs = (
            json.loads(bench.vultus("evaluate", *arguments, "--json").output)["cmc"],
            json.loads(bench.process(*peer).output),
        )
        rows.append([name, tool, len(theirs), f"{np.abs(np.subtract(ours[: len(theirs)], theirs)).max():.6f}"])
    bench.table("CMC", ["Scores", "Against", "Ranks", "Largest difference"], rows)
