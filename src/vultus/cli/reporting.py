"""What the commands that print tables of findings and write a report share."""

from collections.abc import Sequence
from pathlib import Path

from vultus.cli.present import show, show_table
from vultus.errors import InputError
from vultus.reports.text_table import TextTable


def check_output(output: Path | None, inputs: Sequence[Path | None]) -> None:
    """Refuse, before the work, a file that could not be written or that would replace an input."""
    if output is None:
        return
    if output.resolve() in {path.resolve() for path in inputs if path}:
        raise InputError(f"{output}: is one of the inputs, and would be overwritten")
    if not output.parent.is_dir():
        raise InputError(f"{output}: cannot be written: its folder does not exist")


def show_text_table(table: TextTable) -> None:
    show_table(table.headers, table.rows, title=table.title)
    if table.note:
        show(f"{table.note}\n")
