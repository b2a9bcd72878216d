"""Made-up genuine scores that follow the published model BT of Best-Rowden's dissertation (PCSO data)."""

import numpy as np
import polars as pl

INTERCEPT, SLOPE, RESIDUAL_VARIANCE = 0.6734, -0.1364, 0.3912
RANDOM_COVARIANCE = ((0.3243, -0.0039), (-0.0039, 0.0028))
SCORES, SUBJECTS = 129_773, 18_007
THRESHOLDS = {1e-4: -1.932, 1e-3: -2.600}


def simulate(subjects: int, *, seed: int = 0, covariates: bool = False) -> pl.DataFrame:
    """Return `subject`, `score` and `elapsed`, with the paper's number of scores a subject.

    With `covariates`, age, sex, group and quality are added and have effects of their own.
    """
    # The legacy generator's stream is frozen, so reference values made from it hold in every NumPy.
    random = np.random.RandomState(seed)
    extra = random.randint(subjects, size=round(subjects * SCORES / SUBJECTS) - 4 * subjects)
    who = np.sort(np.concatenate([np.repeat(np.arange(subjects), 4), extra]))
    elapsed = (random.uniform(0.02, 1, len(who)) * random.uniform(5, 16, subjects)[who]).round(3)
    own = (random.standard_normal((subjects, 2)) @ np.linalg.cholesky(RANDOM_COVARIANCE).T)[who]
    score = INTERCEPT + own[:, 0] + (SLOPE + own[:, 1]) * elapsed
    score += random.normal(0, RESIDUAL_VARIANCE**0.5, len(who))
    columns = {}
    if covariates:
        age, male = random.randint(18, 70, subjects)[who], (random.rand(subjects) < 0.7)[who]
        reference, probe = random.randn(subjects).round(3)[who], random.randn(len(who)).round(3)
        score += -0.004 * (age - 40) + 0.2 * male + 0.1 * reference + random.normal(0.2, 0.15, subjects)[who] * probe
        columns = {
            "reference_age": age,
            "sex": np.where(male, "male", "female"),
            "group": random.choice(["a", "b", "c"], subjects)[who],
            "reference_quality": reference,
            "probe_quality": probe,
        }
    table = pl.DataFrame({"subject": who, "score": score.round(4), "elapsed": elapsed, **columns})
    return table.with_columns(subject=pl.format("s{}", "subject"))
