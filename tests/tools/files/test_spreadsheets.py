import datetime
import zipfile

import openpyxl
import pytest

MARCH = datetime.date(2025, 3, 1)
ACCOUNTING = '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)'


@pytest.fixture
def sheet(workspace, call):
    def sheet(*cells):
        book = openpyxl.Workbook()
        for row, (value, code) in enumerate(cells, 1):
            book.active.cell(row, 1, value).number_format = code
        book.save(workspace / "a.xlsx")
        return call("read_file", path="a.xlsx").splitlines()

    return sheet


def test_cells_read_as_the_sheet_shows_them(sheet):
    cases = [
        (0.045, "0.0%", "4.5%"),
        (900, '#,##0 "NOK"', "900 NOK"),
        (900, "#,##0\\ [$EUR]", "900 EUR"),
        (900, "#,##0.00\\ [$€-407]", "900.00 €"),
        (2134, "00000", "02134"),
        (1234567, "#,##0", "1,234,567"),
        (-1234.5, ACCOUNTING, "$(1,234.50)"),
        (-5, "0;[Red]0", "-5"),
        (0, "0;-0;", ""),
        (5551234567, "(###) ###-####", "(555) 123-4567"),
        (123456789012, "General", "123456789012"),
        (True, "General", "TRUE"),
        ("n/a", "0.0%", "n/a"),
        ("=A1*2", "0.0%", "=A1*2"),
        (MARCH, "d mmm yyyy", "1 Mar 2025"),
        (MARCH, "mm-dd-yy", "2025-03-01"),
        (datetime.time(14, 30), "h:mm AM/PM", "2:30 PM"),
        (datetime.timedelta(hours=30, minutes=5), "[h]:mm", "30:05"),
        (1e300, "0.00", "1e+300"),
        (5, "[broken", "5"),
    ]
    assert sheet(*(case[:2] for case in cases)) == ["[sheet Sheet]", *(case[2] for case in cases)]


def test_what_a_format_leaves_out_is_said(sheet):
    heading, *rows = sheet((2.675, "0.00"), (MARCH, "dd/mm/yyyy"))
    assert rows == ["2.68", "01/03/2025"] and "are rounded" in heading and "dates are written dd/mm/yyyy" in heading
    assert "are rounded" in sheet(*[(1, "0")] * 300, (1.5, "0"))[-1]


def test_a_milestone_finds_a_number_as_shown_or_as_stored(sheet, space):
    sheet((1234.5, "#,##0.00"))
    assert [space.check_file("a.xlsx", text)[0] for text in ("1,234.50", "1234.5", "1235")] == [True, True, False]


def test_what_only_a_spreadsheet_program_saves_is_read_as_shown(sheet, workspace, call):
    sheet(('=IF(1,"","x")', "General"), (45717, "0.00"))
    with zipfile.ZipFile(workspace / "a.xlsx") as old, zipfile.ZipFile(workspace / "b.xlsx", "w") as new:
        for name in old.namelist():
            # A formula's empty result, and a date in one of the built-in Japanese formats.
            data = old.read(name).replace(b'<c r="A1"', b'<c r="A1" t="str"')
            new.writestr(name, data.replace(b'numFmtId="2"', b'numFmtId="31"'))
    assert call("read_file", path="b.xlsx") == "[sheet Sheet]\n\n2025-03-01\n"
