"""How a `train` command ends."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol, TypeVar

import typer

from vultus.cli.app import Exit
from vultus.cli.present import say, show_json

if TYPE_CHECKING:
    from vultus.workflows.training_inputs import Unused


class Trained(Protocol):
    @property
    def refused(self) -> Sequence["Unused"]: ...

    @property
    def notes(self) -> Sequence[str]: ...


Result = TypeVar("Result", bound=Trained)


def report(result: Result, show: Callable[[Result], None], *, json: bool) -> None:
    for message in (*(f"{file.status}: {file.message}" for file in result.refused), *result.notes):
        say(message)
    (show_json if json else show)(result)
    if result.refused:
        raise typer.Exit(Exit.SOME_REFUSED)
