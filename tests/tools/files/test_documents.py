import datetime
import sys
import zipfile

import pytest

from branchwork.errors import ToolError
from branchwork.workspace.files import documents


def write_pdf(path, *pages):
    from pypdf import PdfWriter
    from pypdf.generic import DictionaryObject, NameObject, StreamObject

    def named(**items):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in items.items()})

    writer = PdfWriter()
    font = named(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in pages:
        page, stream = writer.add_blank_page(200, 200), StreamObject()
        stream.set_data(f"BT /F 12 Tf 10 100 Td ({text}) Tj ET".encode())
        page.update(named(Resources=named(Font=named(F=font))))
        page.replace_contents(stream)
    writer.write(path)


def test_a_pdf_is_read_searched_and_checked_but_not_edited(call, space, workspace):
    write_pdf(workspace / "a.pdf", "Sales rose", "Costs fell")
    assert call("read_file", path="a.pdf") == "[page 1]\nSales rose\n[page 2]\nCosts fell\n"
    assert call("search_files", pattern="costs") == "a.pdf:4: Costs fell"
    assert space.check_file("a.pdf", "Costs fell")[0]
    assert space.preview("a.pdf", 12) == "[page 1]\n..."
    with pytest.raises(ToolError, match="not a text file"):
        call("edit_file", path="a.pdf", old="rose", new="fell")


def test_a_word_file_keeps_its_tables_in_place(call, workspace):
    import docx

    document = docx.Document()
    document.add_paragraph("Before")
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, ("北京", "12"), strict=True):
        cell.text = text
    document.add_paragraph("After")
    document.save(workspace / "a.docx")
    assert call("read_file", path="a.docx") == "Before\n北京\t12\nAfter\n"


def test_a_workbook_shows_every_sheet_with_dates_and_formulas(call, workspace):
    import openpyxl

    book = openpyxl.Workbook()
    book.active.append([datetime.date(2025, 3, 1), None, 0.1 + 0.2, "=C1*2"])
    book.create_sheet("Notes").append(["two\nlines"])
    book.save(workspace / "a.xlsx")
    assert call("read_file", path="a.xlsx") == "[sheet Sheet]\n2025-03-01\t\t0.3\t=C1*2\n[sheet Notes]\ntwo lines\n"


def test_documents_that_cannot_be_read_say_why(call, workspace, put, monkeypatch, capsys):
    write_pdf(workspace / "scan.pdf", "")
    put("cut.pdf", "%PDF-1.7\n1 0 obj")
    monkeypatch.setattr(documents, "LARGEST_UNPACKED", 1_000)
    with zipfile.ZipFile(workspace / "bomb.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", bytes(2_000))
    for path, message in [("scan.pdf", "holds no text"), ("cut.pdf", "damaged"), ("bomb.docx", "too large")]:
        with pytest.raises(ToolError, match=message):
            call("read_file", path=path)
    assert capsys.readouterr().err == ""


def test_a_damaged_document_does_not_meet_a_milestone(space, put):
    put("cut.pdf", "%PDF-1.7\n1 0 obj")
    met, evidence = space.check_file("cut.pdf", None)
    assert not met and "damaged" in evidence


def test_a_missing_library_names_the_extra(call, put, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdf", None)
    put("a.pdf", "%PDF-1.7")
    with pytest.raises(ToolError, match="'documents' extra"):
        call("read_file", path="a.pdf")


def run(text):
    return f'<w:r><w:t xml:space="preserve">{text}</w:t></w:r>'


def control(content):
    return f"<w:sdt><w:sdtPr/><w:sdtContent>{content}</w:sdtContent></w:sdt>"


def test_a_word_file_gives_all_the_text_that_word_shows(call, workspace):
    import docx
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls

    box = f"<w:txbxContent><w:p>{run('Boxed')}</w:p></w:txbxContent>"
    wide = f'<w:tc><w:tcPr><w:gridSpan w:val="2"/></w:tcPr><w:p>{run("wide")}</w:p></w:tc>'
    body = f"""<w:body {nsdecls("w", "m")} xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006">
      <w:p><w:pPr><w:tabs><w:tab/></w:tabs></w:pPr>{run("Deliver ")}{control(run(48))}{run(" crates.")}</w:p>
      {control(f"<w:p><w:ins>{run('New')}</w:ins><w:del><w:r><w:tab/><w:delText>Old</w:delText></w:r></w:del></w:p>")}
      <w:p><w:fldSimple w:instr="DATE">{run("May")}</w:fldSimple><w:r><w:instrText>PAGE</w:instrText></w:r>
        <w:r><w:rPr><w:vanish/></w:rPr><w:t>hidden</w:t></w:r><m:oMath><m:r><m:t>=2</m:t></m:r></m:oMath></w:p>
      <w:p><mc:AlternateContent><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></mc:AlternateContent></w:p>
      <w:tbl>{control(f"<w:tr>{wide}{control(f'<w:tc><w:p>{run(3)}</w:p></w:tc>')}</w:tr>")}</w:tbl>
    </w:body>"""
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Draft"
    document.add_comment(document.add_paragraph("End").runs, "Sure?")
    document.element.body[:0] = list(parse_xml(body))
    document.save(workspace / "a.docx")
    assert call("read_file", path="a.docx") == (
        "Deliver 48 crates.\nNew\nMay=2\n\nBoxed\n\nwide\t\t3\nEnd\n[header]\nDraft\n[comments]\nSure?\n"
    )


def test_a_word_file_gives_the_numbers_of_its_lists(call, workspace):
    import docx
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls

    def level(depth, form, text, more=""):
        rules = f'<w:start w:val="1"/><w:numFmt w:val="{form}"/><w:lvlText w:val="{text}"/>{more}'
        return f'<w:lvl w:ilvl="{depth}">{rules}</w:lvl>'

    def item(number, depth, more=""):
        place = f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{number}"/></w:numPr>'
        return f"<w:p><w:pPr>{place}{more}</w:pPr>{'' if more else run('x')}</w:p>"

    levels = level(0, "upperRoman", "Article %1") + level(1, "decimal", "%1.%2", "<w:isLgl/>")
    numbering = f"""<w:numbering {nsdecls("w")}>
      <w:abstractNum w:abstractNumId="90">{levels}{level(2, "lowerLetter", "(%3)")}</w:abstractNum>
      <w:num w:numId="90"><w:abstractNumId w:val="90"/></w:num>
      <w:num w:numId="91"><w:abstractNumId w:val="90"/>
        <w:lvlOverride w:ilvl="0"><w:startOverride w:val="8"/></w:lvlOverride></w:num>
    </w:numbering>"""
    items = [item(90, depth) for depth in (0, 1, 2, 2, 1, 2)]
    items += [item(90, 0, "<w:rPr><w:del/></w:rPr>"), item(90, 0), item(91, 0), item(90, 0), item(91, 0), item(0, 0)]
    document = docx.Document()
    for style in ("List Number", "List Bullet", "List Number"):
        document.add_paragraph("y", style)
    document.part.numbering_part.element.extend(parse_xml(numbering))
    document.element.body[:0] = list(parse_xml(f"<w:body {nsdecls('w')}>{''.join(items)}</w:body>"))
    document.save(workspace / "a.docx")
    assert call("read_file", path="a.docx").splitlines() == [
        *("Article I x", "1.1 x", "(a) x", "(b) x", "1.2 x", "(a) x", "", "Article II x"),
        *("Article VIII x", "Article IX x", "Article X x", "x", "1. y", "• y", "2. y"),
    ]


def test_a_pdf_gives_what_was_filled_in(call, workspace):
    from pypdf import PdfWriter
    from pypdf.annotations import FreeText

    write_pdf(workspace / "a.pdf", "Order")
    writer = PdfWriter(clone_from=workspace / "a.pdf")
    writer.add_annotation(0, FreeText(text="Urgent", rect=(0, 0, 50, 50)))
    writer.add_annotation(0, {"/Subtype": "/Widget", "/FT": "/Tx", "/T": "crates", "/V": "48"})
    writer.write(workspace / "a.pdf")
    assert call("read_file", path="a.pdf") == "[page 1]\nOrder\nUrgent\ncrates: 48\n"
