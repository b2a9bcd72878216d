"""Rows of a table in memory, and their cells read as text, numbers, dates or truth values."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from vultus.errors import InputError

# Each row's number as a spreadsheet shows it. Column names are lower-cased, so none can clash with this.
ROW = "ROW"
# Text that a spreadsheet would run. Leading apostrophes are included so that escaping can be undone exactly.
FORMULA = r"['\s]*[=+\-@]"

_FOOTER = r"(?i)^((grand )?totals?|summe|mean|average|```):?$"
_NO_VALUE = ["nan", "na", "n/a", "#n/a", "null", "none"]
_TRUTH = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "wahr", "vrai", "verdadero"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "-1", "-1.0", "falsch", "faux", "falso"], False),
}
_PLAIN_DATES = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d %B %Y",
    "%d-%B-%Y",
    "%B %d, %Y",
    "%B %d %Y",
]


def as_text(cells: pl.Series, *, escaped: bool = False, compose: bool = True) -> pl.Series:
    """Return cells as trimmed text, null where empty.

    `escaped` undoes the writer's guard against formulas. `compose` joins letters and their accents.
    """
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        raise InputError(f"column {cells.name} holds {cells.dtype}, not text, numbers or dates")
    text = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0") if cells.dtype.is_float() else cells
    text = text.cast(pl.String).str.strip_chars()
    if escaped and text.str.starts_with("'").any():
        text = text.str.replace(f"^'({FORMULA})", "$1")
    lengths = text.str.len_bytes()
    if compose and lengths.sum() != text.str.len_chars().sum():
        text = text.str.normalize("NFC")
    return text.replace("", None) if lengths.min() == 0 else text


@dataclass(frozen=True, eq=False)
class Table:
    """Cells as they were found. Each method reads one column; its errors name the file, row and column.

    An empty cell is null. `separator` is that of a text file, empty for a workbook, and None where no
    spreadsheet has been involved.
    """

    name: str
    frame: pl.DataFrame
    separator: str | None = None

    def __len__(self) -> int:
        return self.frame.height

    @property
    def columns(self) -> list[str]:
        return [column for column in self.frame.columns if column != ROW]

    def filter(self, keep: pl.Series) -> "Table":
        return Table(self.name, self.frame.filter(keep), self.separator)

    def error(self, index: int, column: str, cause: str) -> InputError:
        """Return the error for the cell of `column` in the row at position `index`."""
        return InputError(f"{self.name}: row {self.frame[ROW][index]}, column {column}: {cause}")

    def refuse(self, wrong: pl.Series, column: str, cause: str) -> None:
        """Raise for the first row where `wrong` is true; `cause` follows the cell's text."""
        if wrong.any():
            index = wrong.arg_true()[0]
            cell = as_text(self.frame[column][index : index + 1])[0]
            raise self.error(index, column, f"{'an empty cell' if cell is None else repr(cell[:60])} {cause}")

    def refuse_footer(self, column: str) -> None:
        """Refuse a row of totals, or a code fence, where `column` would take it for a name."""
        self.refuse(self.text(column).str.contains(_FOOTER), column, "is not part of the table: remove that row")

    def text(self, column: str) -> pl.Series:
        return as_text(self.frame[column], escaped=self.separator is not None)

    def paths(self, column: str) -> pl.Series:
        """Return text with its accents left as they were: a file system may tell the two forms apart."""
        return as_text(self.frame[column], escaped=self.separator is not None, compose=False)

    def numbers(self, column: str) -> pl.Series:
        """Return finite Float64. NaN and n/a are null; a comma that can only be decimal is read so."""
        cells = self.frame[column]
        if not (cells.dtype.is_numeric() or cells.dtype == pl.String):
            cells = self.text(column)
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.null_count() > cells.null_count():
            numbers = cells.str.strip_chars().cast(pl.Float64, strict=False)
        if numbers.null_count() > cells.null_count():
            numbers = self._spelled_numbers(column)
        self.refuse(numbers.is_infinite(), column, "is not a finite number")
        return numbers.fill_nan(None)

    def _spelled_numbers(self, column: str) -> pl.Series:
        text = self.paths(column).str.replace("−", "-", literal=True)
        commas = text.str.contains(",", literal=True)
        numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        self.refuse(numbers.is_null() & ~text.str.to_lowercase().is_in(_NO_VALUE), column, "is not a number")
        if commas.any():
            doubtful = text.str.contains(r"^[+-]?[1-9]\d{0,2},\d{3}$")
            decimal = self.separator == ";" or (commas & ~doubtful).any()
            if not decimal or text.str.contains(".", literal=True).any():
                self.refuse(commas, column, "may hold a decimal or a thousands comma: write it like 1234.5")
        return numbers

    def booleans(self, column: str) -> pl.Series:
        cells = self.frame[column]
        if cells.dtype == pl.Boolean:
            return cells
        if cells.dtype == pl.String and ((truth := cells == "true") | (cells == "false")).all():
            return truth
        # A few spellings fill a long column, so each is read once.
        spellings = cells.drop_nulls().unique()
        words = as_text(spellings).str.to_lowercase().fill_null(_NO_VALUE[0])
        for unknown in spellings.filter(~words.is_in([*_TRUTH, *_NO_VALUE])).head(1):
            self.refuse(cells == unknown, column, "is neither true nor false")
        meanings = words.replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)
        return cells.replace_strict(spellings, meanings, default=None, return_dtype=pl.Boolean)

    def dates(self, column: str, *, like: Sequence[str] = ()) -> pl.Series:
        """Return dates without their time of day.

        01/02/2020 is read only where another date, here or in the columns `like`, shows which is the day.
        """
        text = self._date_text(column)
        every = pl.concat([self._date_text(other).rename(column) for other in (column, *like)])
        day_first, month_first = (_slashed(text, form) for form in ("%d/%m/%Y", "%m/%d/%Y"))
        as_days, as_months = (_slashed(every, form).is_not_null() for form in ("%d/%m/%Y", "%m/%d/%Y"))
        days_shown, months_shown = (as_days & ~as_months).any(), (as_months & ~as_days).any()
        if days_shown == months_shown:
            self.refuse(day_first != month_first, column, "may give the day or the month first: write YYYY-MM-DD")
        slashed = [day_first, month_first] if days_shown else [month_first, day_first]
        dates = pl.select(pl.coalesce(*(_parsed(text, form) for form in _PLAIN_DATES), *slashed)).to_series()
        self.refuse(
            dates.is_null() & ~text.str.to_lowercase().is_in(_NO_VALUE),
            column,
            "is not a date: write YYYY-MM-DD",
        )
        return dates

    def _date_text(self, column: str) -> pl.Series:
        return self.text(column).str.replace(r"[T ]\d{1,2}:\d\d.*$", "")


def _slashed(text: pl.Series, form: str) -> pl.Series:
    return _parsed(text.str.replace_all("-", "/", literal=True), form)


def _parsed(text: pl.Series, form: str) -> pl.Series:
    dates = text.str.to_date(form, strict=False)
    # A two-digit year would be read as the first century.
    return pl.select(pl.when(dates.dt.year() >= 1000).then(dates)).to_series().rename(text.name)
