"""A search's figures in plain words, the same on a page and in a case's report."""

import base64
from typing import Any

from vultus.matching.strength import one_in

_DECISIONS = {"same": "Same person", "different": "Different people", "inconclusive": "Inconclusive"}
_STANDINGS = {
    "open": "Not reviewed",
    "sealed": "Awaiting a blind second decision",
    "decided": "One decision, not yet confirmed",
    "confirmed": "Examiners agree",
    "disputed": "Examiners disagree",
}


def how_often(rate: float) -> str:
    """Return a rate as "about 1 in 5,000", or with the bound that it passes."""
    words = one_in(rate)
    return f"about {words}" if words[0].isdigit() else words


def strength_sentence(fpir: float | None, extrapolated: bool | None) -> str:
    if fpir is None:
        return "This score has no calibration: it ranks the candidates, and says nothing of chance."
    if fpir > 0.5:
        return "Most searches of this gallery for a stranger find so high a score."
    caveat = " (extrapolated)" if extrapolated else ""
    return f"{how_often(fpir).capitalize()} searches of this gallery for a stranger finds so high a score{caveat}."


def inline_jpeg(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


# What templates may call.
WORDS: dict[str, Any] = {
    "how_often": how_often,
    "strength_sentence": strength_sentence,
    "inline_jpeg": inline_jpeg,
    "decisions": _DECISIONS,
    "standings": _STANDINGS,
}
