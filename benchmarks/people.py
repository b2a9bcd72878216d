"""Who the shipped calibrations were fitted on. Published figures come from everyone else."""

import hashlib


def seen_in_fit(dataset: str, subject: str) -> bool:
    """Return whether a subject of a data set (its folder's name) belongs to the half kept for fitting."""
    return dataset != "pointing04" and hashlib.sha256(f"{dataset}/{subject}".encode()).digest()[0] % 2 == 0
