"""Printing the tables of findings that reports hold too."""

from vultus.cli.present import show, show_table
from vultus.reports.text_table import TextTable


def show_text_table(table: TextTable) -> None:
    show_table(table.headers, table.rows, title=table.title)
    if table.note:
        show(f"{table.note}\n")
