"""The text of an xlsx file: a line for each row, and a tab between cells."""

import datetime
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, BinaryIO

_ROWS_AHEAD = 200
_LONGEST_FORMAT = 255  # Excel's own limit.
# These built-in formats follow the settings of whoever opens the file, so they come as ISO dates.
_LOCAL_DATES = ("mm-dd-yy", "m/d/yy h:mm")
_EAST_ASIAN_DATES = {*range(27, 37), *range(50, 59)}  # openpyxl knows no code for these, and reads plain numbers.
_UNCLEAR_DATE = re.compile(r"\d\d?[-/. ]+\d\d?\b")
_ROUNDED = "numbers are rounded as the sheet shows them, and python gives their exact values"


def shown_lines(file: BinaryIO) -> Iterator[str]:
    """Each cell in its number format, without which 4.5% is 0.045, and 900 NOK the same as 900 EUR."""
    return _lines(file, _shown)


def stored_lines(file: BinaryIO) -> Iterator[str]:
    return _lines(file, lambda cell, _: _stored(cell.value))


def _lines(file: BinaryIO, text_of: Callable[[Any, list[str]], str]) -> Iterator[str]:
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which are not read
    values, formulas = (openpyxl.load_workbook(file, read_only=True, data_only=only) for only in (True, False))
    for sheet, with_formulas in zip(values.worksheets, formulas.worksheets, strict=True):
        notes = [] if sheet.sheet_state == "visible" else ["hidden"]
        rows = _rows(sheet, with_formulas, text_of, notes)
        # The notes that the first rows give rise to go in the heading, where a reader of the first page sees them.
        first = list(islice(rows, _ROWS_AHEAD))
        yield f"[{'; '.join([f'sheet {sheet.title}', *notes])}]"
        told = len(notes)
        yield from first
        yield from rows
        yield from (f"[{note}]" for note in notes[told:])


def _rows(sheet: Any, with_formulas: Any, text_of: Callable[[Any, list[str]], str], notes: list[str]) -> Iterator[str]:
    for each in (sheet, with_formulas):
        each.reset_dimensions()  # some programs record a wrong size, which would hide rows
    for cells, formulas in zip(sheet.iter_rows(), with_formulas.iter_rows(values_only=True), strict=True):
        # A formula has a value only once a spreadsheet program has saved the file; until then, show the formula.
        pairs = zip(cells, formulas, strict=True)
        texts = (_stored(formula) if _is_blank(cell) else text_of(cell, notes) for cell, formula in pairs)
        yield "\t".join(" ".join(text.split()) for text in texts).rstrip("\t")


def _is_blank(cell: Any) -> bool:
    """A formula whose saved result is an empty text has no value either, but the sheet shows that result."""
    return cell.value is None and cell.data_type != "str"


def _shown(cell: Any, notes: list[str]) -> str:
    """Adds to `notes` what the text alone would mislead about."""
    from openpyxl.utils.datetime import from_excel
    from xlfmt import format_value

    value = cell.value
    # A file may name a style that it lacks, or hold a number too large for its format.
    with suppress(ArithmeticError, LookupError, TypeError, ValueError):
        code, is_number = cell.number_format, type(value) in (int, float)
        if is_number and code == "General" and cell.style_array.numFmtId in _EAST_ASIAN_DATES:
            return _stored(from_excel(value, cell.parent.parent.epoch))
        # How many digits General shows depends on the column's width.
        if value is None or code.lower() in ("general", "@", *_LOCAL_DATES) or len(code) > _LONGEST_FORMAT:
            return _stored(value)
        days = value / datetime.timedelta(days=1) if isinstance(value, datetime.timedelta) else value
        shown = format_value(days, code)
        text, note = str(shown).strip(), ""
        if isinstance(value, datetime.date) and _UNCLEAR_DATE.match(text):
            note = "dates are written " + re.sub(r"\[.*?\]|\\|;.*", "", code)
        elif is_number and text and _digits(f"{value:.14e}".partition("e")[0]) not in _digits(text):
            note = _ROUNDED
        if note and note not in notes:
            notes.append(note)
        if is_number and value < 0 and shown.color and not re.search("[-(−▲△]", text):
            return f"-{text}"  # The sheet has only the colour to say so.
        if text or ";" in code:  # An empty section is how a sheet leaves out zeros.
            return text
    return _stored(value)


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text).strip("0")


def _stored(value: object) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"
    return "" if value is None else str(getattr(value, "text", value))
