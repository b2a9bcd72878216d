"""Error rates over every pair of a gallery's faces."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from vultus.arrays import Floats, Integers
from vultus.errors import InputError
from vultus.gallery import all_pairs
from vultus.gallery.histograms import Bins, count_scores
from vultus.gallery.records import Event
from vultus.progress import Progress, silent
from vultus.workflows.gallery_blocks import map_blocks
from vultus.workflows.session import Bound

_RATES = [float(f"1e-{power}") for power in range(2, 13)]


@dataclass(frozen=True, slots=True)
class OperatingPoint:
    """What happens in this gallery at the threshold that its calibration gives for `promised_fmr`."""

    promised_fmr: float
    threshold: float
    false_matches: int
    fmr: float
    fnmr: float


@dataclass(frozen=True, slots=True)
class GalleryRates:
    """`fnmr_at_fmr` uses the gallery's own thresholds. Rates that need mated pairs are NaN without any."""

    mated: int
    non_mated: int
    eer: float
    fnmr_at_fmr: Mapping[float, float]
    operating_points: tuple[OperatingPoint, ...]


def error_rates(
    bound: Bound, *, scheduler: str | None = None, actor: str | None = None, progress: Progress = silent
) -> GalleryRates:
    """Count every pair's score in bins 2⁻¹⁴ wide, taking faces of one subject as mated and all others as not."""
    store, calibration = bound.store, bound.calibration
    population = all_pairs.read_population(store.database, calibration, progress, kind=np.float32)
    if len(np.unique(population.subject_ids)) < 2:
        raise InputError(f"{store.name}: error rates need at least two subjects")
    bins, size = Bins.covering(population.templates.terms), all_pairs.block_rows(population)
    order = np.argsort(population.subject_ids, kind="stable")
    blocks = [population[order[start : start + size]] for start in range(0, len(order), size)]
    del population
    counts = np.zeros((2, bins.count), np.int64)
    for found in map_blocks(count_scores, blocks, lambda: bins, scheduler, progress):
        counts += found
    store.record([Event("rates", details={"faces": len(order)})], actor)

    mated, non_mated = counts.sum(axis=1).tolist()
    # The errors with the threshold at each edge.
    misses, rejected = (np.concatenate([[0], np.cumsum(row)]) for row in counts)
    false_matches: Integers = non_mated - rejected
    fmr = false_matches / non_mated
    fnmr: Floats = misses / mated if mated else np.full(len(misses), math.nan)
    rates = [rate for rate in _RATES if rate * non_mated >= 1]
    points = []
    for rate in rates if calibration.calibrated else ():
        edge = min(int(np.searchsorted(bins.edges, calibration.threshold(rate))), bins.count)
        figures = float(bins.edges[edge]), int(false_matches[edge]), float(fmr[edge]), float(fnmr[edge])
        points.append(OperatingPoint(rate, *figures))
    return GalleryRates(
        mated=mated,
        non_mated=non_mated,
        eer=float((fmr + fnmr)[np.abs(fmr - fnmr).argmin()] / 2),
        fnmr_at_fmr={rate: float(fnmr[(fmr <= rate).argmax()]) for rate in rates},
        operating_points=tuple(points),
    )
