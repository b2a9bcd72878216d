"""Error rates of two sets of scores. A score at or above the threshold is accepted; none may be NaN."""

import bisect
import math
from dataclasses import dataclass

import numpy as np

from vultus.arrays import Floats, Integers
from vultus.errors import InputError

# A little under one half, so that a matcher that only guesses is still evaluated.
_REVERSED_AUC = 0.45


@dataclass(frozen=True, eq=False)
class ErrorCurve:
    """Mated and non-mated scores in rising order, from which any rate is one binary search away."""

    mated: Floats
    non_mated: Floats

    @classmethod
    def of(cls, mated: Floats, non_mated: Floats) -> "ErrorCurve":
        return cls(np.sort(np.asarray(mated, np.float64)), np.sort(np.asarray(non_mated, np.float64)))

    def false_matches(self, thresholds: Floats | float) -> Integers:
        return len(self.non_mated) - np.asarray(np.searchsorted(self.non_mated, thresholds))

    def false_non_matches(self, thresholds: Floats | float) -> Integers:
        return np.asarray(np.searchsorted(self.mated, thresholds))

    def fmr(self, threshold: float) -> float:
        return int(self.false_matches(threshold)) / len(self.non_mated)

    def fnmr(self, threshold: float) -> float:
        return int(self.false_non_matches(threshold)) / len(self.mated)

    def threshold_at_fmr(self, fmr: float) -> float:
        """Return the lowest threshold that accepts at most `fmr` of the non-mated scores.

        Ties can leave the rate below `fmr`.
        """
        total = len(self.non_mated)
        # 0.29 * 100 falls just short of 29, so the count is checked by division.
        allowed = round(fmr * total)
        allowed -= allowed / total > fmr
        return math.nextafter(self.non_mated[-allowed - 1], math.inf) if allowed < total else -math.inf

    def eer_threshold(self) -> float:
        """Return the threshold at which FMR and FNMR are closest; of two equally close, the higher."""

        def excess(threshold: float) -> int:
            misses, false_matches = int(self.false_non_matches(threshold)), int(self.false_matches(threshold))
            return misses * len(self.non_mated) - false_matches * len(self.mated)

        candidates: list[float] = []
        for scores in (self.mated, self.non_mated):
            crossing = bisect.bisect_left(scores, 0, key=excess)
            for score in scores[max(crossing - 1, 0) : crossing + 1]:
                candidates += [float(score), math.nextafter(score, math.inf)]
        return min(candidates, key=lambda threshold: (abs(excess(threshold)), -threshold))

    def quotable(self, threshold: float) -> float:
        """Return a threshold of few digits that makes the same errors, and so can be printed and typed in."""
        cuts = [(scores, int(np.searchsorted(scores, threshold))) for scores in (self.mated, self.non_mated)]
        rejected = max(scores[:cut][-1:].max(initial=-np.inf) for scores, cut in cuts)
        accepted = min(scores[cut:][:1].min(initial=np.inf) for scores, cut in cuts)
        if rejected == -np.inf:
            return float(accepted)
        for digits in range(4, 17):
            step = 10.0 ** (math.floor(math.log10(abs(rejected) or 1)) + 1 - digits)
            rounded = float(f"{(round(rejected / step - 0.499999) + 1) * step:.{digits}g}")
            if rejected < rounded <= accepted:
                return rounded
        return float(accepted if accepted < np.inf else threshold)

    def eer(self) -> float:
        """Return the mean of FMR and FNMR where they are closest."""
        threshold = self.eer_threshold()
        return (self.fmr(threshold) + self.fnmr(threshold)) / 2

    def auc(self) -> float:
        """Return the area under the ROC: the chance that a mated score beats a non-mated one, a tie being half."""
        beaten = sum(int(np.searchsorted(self.non_mated, self.mated, side).sum()) for side in ("left", "right"))
        return beaten / (2 * len(self.mated) * len(self.non_mated))

    def d_prime(self) -> float:
        """Return the distance between the two means, in units of the root of their mean variance."""
        spread = math.sqrt((_variance(self.mated) + _variance(self.non_mated)) / 2)
        return float(self.mated.mean() - self.non_mated.mean()) / spread if spread else math.nan

    def thresholds_at(self, *, false_matches: Floats, false_non_matches: Floats) -> Floats:
        """Return, in rising order, the thresholds at which about these numbers of errors are made."""
        highest = self.non_mated[::-1][np.clip(false_matches, 0, len(self.non_mated) - 1).astype(np.int64)]
        lowest = self.mated[np.clip(false_non_matches, 0, len(self.mated) - 1).astype(np.int64)]
        return np.unique(np.concatenate([np.nextafter(highest, np.inf), lowest]))

    def outline(self, points: int) -> Floats:
        """Return thresholds that trace the whole curve, with up to `points` for each kind of error."""
        false_matches, false_non_matches = (
            np.geomspace(1, len(scores) + 1, points) - 1 for scores in (self.non_mated, self.mated)
        )
        return self.thresholds_at(false_matches=false_matches, false_non_matches=false_non_matches)


def _variance(scores: Floats) -> float:
    # In pieces, since numpy.var would make a copy as large as the scores.
    mean = scores.mean()
    pieces = np.array_split(scores, len(scores) // 1_000_000 + 1)
    return sum(float(np.square(piece - mean).sum()) for piece in pieces) / len(scores)


def threshold_at_fmr(non_mated: Floats, *, fmr: float) -> float:
    """Return the lowest threshold that accepts at most `fmr` of the non-mated scores."""
    return ErrorCurve.of(np.empty(0), non_mated).threshold_at_fmr(fmr)


def require_polarity(curve: ErrorCurve, *, distances: bool) -> None:
    """Refuse scores that run the wrong way; `distances` says that they have been negated already."""
    if curve.auc() < _REVERSED_AUC:
        lie, advice = ("above", "If not, leave out") if distances else ("below", "If so, give")
        raise InputError(
            f"in column score, the mated pairs lie {lie} the others. Are they distances? {advice} --distances"
        )


def likelihood_ratio_cost(log10_lr: Floats) -> Floats:
    """Return the cost in bits of each likelihood ratio of a mated pair; negate those of non-mated pairs."""
    nats = -math.log(10) * log10_lr
    # numpy.logaddexp gives the same, several times more slowly.
    return np.asarray((np.maximum(nats, 0) + np.log1p(np.exp(-np.abs(nats)))) / math.log(2))


def cllr(mated: Floats, non_mated: Floats) -> float:
    """Return Brümmer and du Preez's cost of base-10 log likelihood ratios: 0 is perfect, 1 says nothing."""
    return float(likelihood_ratio_cost(mated).mean() + likelihood_ratio_cost(-non_mated).mean()) / 2
