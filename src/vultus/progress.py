"""How long jobs tell their caller how far they are."""

from collections.abc import Callable
from typing import TypeAlias

# Called with the name of the step, the units done and the units in all.
Progress: TypeAlias = Callable[[str, int, int], None]


def silent(step: str, done: int, total: int) -> None:
    """Report to nobody."""
