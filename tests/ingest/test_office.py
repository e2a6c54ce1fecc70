import base64
import json
import struct
import zipfile
from datetime import UTC, date, datetime

import docx
import openpyxl
import pytest
import xlwt
from openpyxl.comments import Comment

from tests.ingest.office_files import bomb, excel_file, saved, word_file, word_xml, zipped
from tests.ingest.samples import Samples
from threatweave import Enricher
from threatweave.domain.documents import EXCEL, WORD
from threatweave.domain.errors import BadInputError
from threatweave.ingest.files import read_inputs
from threatweave.ingest.messages import read_message
from threatweave.ingest.text import open_doc

SHA256 = Samples(1).digest()
ROWS = [("Type", "Value", "Note"), ("domain", "velmorix[.]top", "C2")]
TABLE = "Type\tValue\tNote\ndomain\tvelmorix[.]top\tC2"


def opened(data):
    return open_doc(read_message(data, kind="report"))


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


@pytest.mark.parametrize(
    ("name", "data", "content_type"),
    [("a.docx", word_file([], ROWS), WORD), ("a.XLSX", excel_file(ROWS), EXCEL)],
    ids=["word", "excel"],
)
def test_every_way_in_gives_the_same_rows(tmp_path, name, data, content_type):
    (tmp_path / name).write_bytes(data)
    content = base64.b64encode(data).decode()
    messages = [
        {"content": content},
        *({"content": content, "content_type": t} for t in (content_type, "docx")),
    ]
    documents = [
        *(document for _, document in read_inputs(str(tmp_path / name))),
        *(read_message(json.dumps(message).encode(), kind="report") for message in messages),
        read_message(data, kind="report"),
    ]
    with Enricher(rules_only=True) as enricher:
        for result in enricher.enrich_many([*documents, data, {"content": data}]):
            assert result.text.endswith(TABLE)
            assert [event.entity.value for event in result.entities] == ["velmorix.top"]


def test_a_word_file_states_its_title_date_and_marking():
    document = docx.Document()
    document.core_properties.created = datetime(2026, 3, 14, tzinfo=UTC)
    document.sections[0].header.paragraphs[0].text = "TLP:RED"
    document.sections[0].footer.paragraphs[0].text = "haldrevo.org"
    document.add_heading("Glimmer returns", 0)
    document.add_paragraph("It calls velmorix.top.")
    doc = opened(saved(document))
    assert doc.text == "Glimmer returns\nIt calls velmorix.top.\nTLP:RED\nhaldrevo.org"
    assert [doc.text[aside.start : aside.end] for aside in doc.asides] == [
        "TLP:RED",
        "haldrevo.org",
    ]
    assert (doc.reference.title, doc.tlp) == ("Glimmer returns", "red")
    assert doc.reference.published_at == datetime(2026, 3, 14, tzinfo=UTC)


BOX = f"<w:txbxContent><w:p>{run('In a box')}</w:p></w:txbxContent>"


@pytest.mark.parametrize(
    ("paragraph", "text"),
    [
        (
            run("velmo")
            + run("rix", "<w:b/>")
            + "<w:r><w:noBreakHyphen/><w:softHyphen/></w:r>"
            + run("a.top"),
            "velmorix-a.top",
        ),
        (f"<w:del>{run('old.top')}</w:del><w:ins>{run('new.top')}</w:ins>", "new.top"),
        (run("seen") + run("unseen", "<w:vanish/>"), "seen"),
        (run("45.83.171.12") + run("3", '<w:vertAlign w:val="superscript"/>'), "45.83.171.12 [3]"),
        (
            f'<w:hyperlink r:id="hyperlink">{run("here")}</w:hyperlink>',
            "here <https://velmorix.top/a>",
        ),
        (f'<w:hyperlink r:id="hyperlink">{run("velmorix.top/a")}</w:hyperlink>', "velmorix.top/a"),
        (
            '<w:r><w:fldChar w:fldCharType="begin"/><w:instrText>HYPERLINK "https://qorvath.net"'
            f'</w:instrText></w:r>{run("here")}<w:r><w:fldChar w:fldCharType="end"/></w:r>',
            "here <https://qorvath.net>",
        ),
        (run("Cited.") + '<w:r><w:footnoteReference w:id="2"/></w:r>', "Cited. \nA note"),
        (f"<w:r><mc:Choice>{BOX}</mc:Choice><mc:Fallback>{BOX}</mc:Fallback></w:r>", "In a box"),
    ],
    ids=["runs", "changes", "hidden", "mark", "link", "shown link", "field", "footnote", "box"],
)
def test_a_paragraph_is_what_its_reader_sees(paragraph, text):
    notes = f'<w:footnote w:id="2"><w:p>{run("A note")}</w:p></w:footnote>'
    data = word_xml(f"<w:p>{paragraph}</w:p>", hyperlink="https://velmorix.top/a", footnotes=notes)
    assert opened(data).text == text


def test_cells_keep_their_columns_and_a_broken_hash_is_whole():
    document = docx.Document()
    table = document.add_table(3, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "File"
    table.cell(0, 2).text = "SHA-256"
    table.cell(1, 2).text = f"{SHA256[:32]}\n{SHA256[32:]}"
    table.cell(2, 0).text = "a.exe"
    table.cell(2, 0).add_paragraph("b.exe")
    assert opened(saved(document)).text == f"File\t\tSHA-256\n\t\t{SHA256}\na.exe b.exe"


def test_a_workbook_gives_every_sheet_as_it_is_shown():
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.oddHeader.center.text = "TLP:RED"
    sheet.append([date(2026, 3, 14), None, 13800138000, 0.1 + 0.2, True, "two\nlines"])
    sheet.append([])
    sheet.append(["report", '=HYPERLINK("https://qorvath.net/b")'])
    sheet["A3"].hyperlink, sheet["A3"].comment = "https://velmorix.top/a", Comment("Seen twice", "")
    hidden = book.create_sheet("Hosts")
    hidden.sheet_state, hidden["XFD1048576"] = "hidden", "far.example"
    doc = opened(saved(book))
    assert doc.text.split("\n") == [
        "Sheet",
        "2026-03-14\t\t13800138000\t0.3\tTRUE\ttwo lines",
        "report <https://velmorix.top/a>\thttps://qorvath.net/b",
        "Seen twice",
        "",
        "Hosts",
        "\t" * 64 + "far.example",
    ]
    assert doc.tlp == "red"


def test_an_old_workbook_reads_as_a_new_one():
    book = xlwt.Workbook()
    sheet = book.add_sheet("Indicators")
    for number, row in enumerate([*ROWS, (443, "木马")]):
        for column, value in enumerate(row):
            sheet.write(number, column, value)
    sheet.write(2, 2, date(2026, 3, 14), xlwt.easyxf(num_format_str="dd/mm/yyyy"))
    assert opened(saved(book)).text == f"Indicators\n{TABLE}\n443\t木马\t2026-03-14"


def understated(data):
    """The zip's directory says that its one entry is small."""
    place = data.rindex(b"PK\x01\x02") + 24
    return data[:place] + struct.pack("<I", 100) + data[place + 4 :]


def compound(stream):
    return b"\xd0\xcf\x11\xe0" + bytes(600) + stream.encode("utf-16-le")


def repeated_string():
    relations = "".join(
        f'<Relationship Id="{kind}" Type="x/{kind}" Target="{kind}.xml"/>'
        for kind in ("sharedStrings", "sheet")
    )
    return zipped(
        {
            "xl/workbook.xml": '<workbook><sheet id="sheet"/></workbook>',
            "xl/_rels/workbook.xml.rels": f"<Relationships>{relations}</Relationships>",
            "xl/sharedStrings.xml": f"<sst><si><t>{'a' * 2**20}</t></si></sst>",
            "xl/sheet.xml": "<sheet>" + '<row><c t="s"><v>0</v></c></row>' * 10**5 + "</sheet>",
        }
    )


REFUSED = {
    "bomb": (lambda: bomb("word/document.xml"), "decompressed content", "too_large"),
    "lying bomb": (lambda: understated(bomb("xl/workbook.xml")), "damaged", "malformed"),
    "repeated string": (repeated_string, "16,777,216 characters", "too_large"),
    "entries": (lambda: zipped(dict.fromkeys(map(str, range(10_001)), "")), "entries", "too_large"),
    "deep": (lambda: word_xml("<a>" * 10**5), "XML nesting", "too_large"),
    "entities": (
        lambda: zipped({"word/document.xml": '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'}),
        "entities",
        "malformed",
    ),
    "bzip2": (
        lambda: zipped({"word/document.xml": "<a/>"}, zipfile.ZIP_BZIP2),
        "deflate",
        "unsupported",
    ),
    "cut": (lambda: word_xml("<w:p/>")[:-30], "cut short", "malformed"),
    "bad XML": (lambda: word_xml("<w:p>"), "damaged", "malformed"),
    "bad xls": (lambda: compound("Workbook"), "damaged", "malformed"),
    "locked": (lambda: compound("EncryptedPackage"), "password", "unsupported"),
    "doc": (lambda: compound("WordDocument"), "save it as .docx", "unsupported"),
    "msg": (lambda: compound("__substg1.0_0037"), "save it as .eml", "unsupported"),
    "other zip": (lambda: zipped({"a.exe": "MZ"}), "no format", "unsupported"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_cause(name):
    make, words, reason = REFUSED[name]
    with pytest.raises(BadInputError, match=words) as refusal:
        opened(make())
    assert refusal.value.reason == reason
