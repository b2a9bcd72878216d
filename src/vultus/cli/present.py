"""Results on standard output; messages and progress on standard error."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import typer

from vultus.errors import InputError
from vultus.output import to_json
from vultus.progress import Progress, silent


def printable(text: str) -> str:
    """Spell out control characters, so that a file or subject name cannot drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(message: str) -> None:
    """Print a message that is not part of the result."""
    print(printable(message), file=sys.stderr)


def show(line: str = "") -> None:
    """Print a line of the result."""
    print(printable(line))


def confirm(question: str, yes: bool) -> None:
    """Go on only if the user agrees to something that cannot be undone."""
    if yes:
        return
    if not sys.stdin.isatty():
        raise InputError("this cannot be undone, and there is no terminal to ask on; add --yes")
    if not typer.confirm(printable(f"{question} This cannot be undone."), err=True):
        raise InputError("nothing was changed")


def show_json(result: Any) -> None:
    print(to_json(result))


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, title: str | None = None) -> None:
    """Print a table whose cells stay text; None is an empty cell."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = [Column(printable(header), overflow="fold") for header in headers]
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in rows:
        table.add_row(*("" if cell is None else printable(str(cell)) for cell in row))
    if title:
        show(title)
    width = None if sys.stdout.isatty() else 240
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)
    show()


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Yield a callback that draws one bar for each step, when standard error is a terminal."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.MofNCompleteColumn(),
        rich.TimeRemainingColumn(),
    )
    console = Console(stderr=True)
    with rich.Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bars:
        tasks: dict[str, rich.TaskID] = {}

        def advance(step: str, done: int, total: int) -> None:
            if step not in tasks:
                tasks[step] = bars.add_task(step)
            bars.update(tasks[step], completed=done, total=total)

        yield advance
