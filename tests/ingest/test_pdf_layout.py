"""Pages on which each string is put at a place of its own."""

import io
from datetime import UTC, datetime

import pytest
from reportlab.pdfgen.canvas import Canvas

from tests.ingest.samples import Samples
from threatweave.ingest.messages import read_message
from threatweave.ingest.pdf import parse_pdf
from threatweave.ingest.text import open_doc

SHA256, OTHER = Samples(1).digest(), Samples(2).digest()
MD5S = [Samples(seed).digest(32) for seed in range(3, 7)]


def drawn(*pages, **facts):
    """A page is a function of the canvas, or a list of (x, y, text) with an optional size."""
    canvas = Canvas(file := io.BytesIO(), invariant=True)
    for name, value in facts.items():
        getattr(canvas, f"set{name}")(value)
    for page in pages:
        for x, y, text, *size in () if callable(page) else page:
            canvas.setFont("Helvetica", *size or [10])
            canvas.drawString(x, y, text)
        if callable(page):
            page(canvas)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def text_of(*pages):
    return parse_pdf(drawn(*pages)).text


def lines(*texts, x=50, y=700):
    return [(x, y - 12 * number, text) for number, text in enumerate(texts)]


def table(*rows, by_line=False, gap=8):
    """A cell is a string, with | where it wraps."""
    strings, y = [], 700
    for row in rows:
        cells = [lines(*cell.split("|"), x=50 + 260 * n, y=y) for n, cell in enumerate(row)]
        parts = [part for cell in cells for part in cell]
        strings += sorted(parts, key=lambda part: -part[1]) if by_line else parts
        y -= 12 * max(map(len, cells)) + gap
    return strings


@pytest.mark.parametrize("gap", [0, 8])
@pytest.mark.parametrize("by_line", [False, True])
@pytest.mark.parametrize("note", ["Loader", "Runs at logon|from the Startup folder"])
@pytest.mark.parametrize(
    "wrapped",
    [
        f"{SHA256[:32]}|{SHA256[32:]}",
        f"{SHA256[:40]}|{SHA256[40:]}",
        f"{SHA256[:24]}|{SHA256[24:48]}|{SHA256[48:]}".upper(),
        f"{SHA256[:16]}|{SHA256[16:32]}|{SHA256[32:48]}|{SHA256[48:]}",
        "login.secure-velmorix-acc|ountportal[.]com",
        "login.secure-v|elmorix-accou|nt[.]com",
        "cdn-updates.velmorix.|com",
        "cdn-updates.velmorix[.|]com",
        "cdn-updates.velmorix.co|m",
        "velmorixaccountport|al[.]net",
        "login.velmorix.support|desk[.]top",
        "billing.department@velm|orix.com",
        "45.83.171[.]1|29",
        "hxxps://velmorix[.]top/wp-content/uploa|ds/2026/03/invoice.zip",
        "hxxps://velmorix[.]top/files/downl|oad",
        "https://files.velmo|rix.top/a/gate.ph|p?id=41",
        "C:\\Users\\Public\\Libraries\\upd|ater.exe",
        "1BoatSLRHtKNngkdXEeob|R76b53LETtpyT",
    ],
)
def test_a_value_wrapped_in_a_cell_is_whole(wrapped, note, by_line, gap):
    rows = [("Indicator", "Note"), (wrapped, note), ("qorvath[.]net", "C2")]
    assert text_of(table(*rows, by_line=by_line, gap=gap)).split("\n") == [
        f"{value.replace('|', '')}\t{note.replace('|', ' ')}" for value, note in rows
    ]


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("MD5", f"{MD5S[0]}|{MD5S[1]}"),
        ("Hashes", "|".join(MD5S)),
        ("Hosts", "update.velmorix.com|qorvath.net"),
        ("Hosts", "velmorix-setup.exe|qorvath.net"),
        ("Hosts", "Trojan.Win32.Glimmer|qorvath.net"),
        ("Addresses", "45.83.171.12|45.83.17.1"),
        ("URLs", "https://velmorix.top/gate|qorvath.net/a"),
        ("URLs", "https://velmorix.top/gate.php|offline"),
    ],
)
def test_two_values_in_a_cell_stay_two(heading, cell):
    text = text_of(table((heading, "Note"), (cell, "Loader")))
    assert text == f"{heading}\tNote\n{cell.replace('|', ' ')}\tLoader"


@pytest.mark.parametrize(
    "entries",
    [
        MD5S,
        MD5S[:2],
        [SHA256, OTHER],
        [digest[:16] for digest in MD5S],
        ["hxxp://velmorix[.]top/download/stage", "payload.exe", "qorvath[.]net", "dc01.corp"],
        [f"{digest} loader.dll" for digest in MD5S],
    ],
)
def test_a_list_stays_a_list(entries):
    assert text_of(lines("Seen:", *entries)).split("\n") == ["Seen:", *entries]


def test_a_hyphen_that_the_typesetter_put_in_a_hash_goes():
    assert text_of(lines(f"It is {SHA256[:50]}-", f"{SHA256[50:]}.")) == f"It is {SHA256}."


def test_a_tight_table_of_hashes_keeps_its_rows():
    rows = [("Hash", "File"), *((digest, "loader.dll") for digest in MD5S)]
    assert text_of(table(*rows, gap=0)).split("\n") == list(map("\t".join, rows))


@pytest.mark.parametrize(
    "sentence",
    [
        f"The dropper has the SHA-256 {SHA256[:32]}|{SHA256[32:]} and is signed.",
        f"The dropper has the hash {SHA256[:9]}|{SHA256[9:]}.",
        "It then connects to update.velmo-|qorvgate[.]net and waits.",
        "It then connects to update.velmorixcl|oud[.]net and waits.",
        "It then fetches hxxps://velmorix[.]top/wp-con|tent/a.zip and waits.",
        "The lure is a file that exploits CVE-2023-38|831 when it is opened.",
        "The loader was sent to several shipping |firms in March.",
        "The loader is fetched from https://velmorix.top/a.php |and then it runs.",
    ],
)
@pytest.mark.parametrize("is_page_break", [False, True])
def test_a_sentence_is_whole_across_lines_and_pages(sentence, is_page_break):
    first, second = map(str.strip, sentence.split("|"))
    pages = [lines(first, second)]
    if is_page_break:
        pages = [[*lines(text), (50, 30, f"- {n} -", 8)] for n, text in enumerate((first, second))]
    assert text_of(*pages) == sentence.replace("|", "")


def test_a_row_that_a_page_cuts_is_one_row_under_one_heading():
    heading = ("SHA-256", "Note")
    first = table(heading, (OTHER[:40] + "|" + OTHER[40:], "Lure"), (SHA256[:32], "Runs at logon"))
    second = table(heading, (SHA256[32:], "from a task"))
    assert (
        text_of(first, second)
        == f"SHA-256\tNote\n{OTHER}\tLure\n{SHA256}\tRuns at logon from a task"
    )


def test_a_row_may_leave_only_the_start_of_one_cell_on_a_page():
    first = table(("File", "Hash"), ("a.exe", f"{OTHER[:40]}|{OTHER[40:]}"), ("", SHA256[:40]))
    second = table(("b.exe", SHA256[40:]))
    assert text_of(first, second) == f"File\tHash\na.exe\t{OTHER}\nb.exe\t{SHA256}"


def test_a_hyphen_goes_where_the_document_writes_the_word_whole():
    text = text_of(
        lines(
            "Their infrastructure is old, and the infra-",
            "structure sends us spear-",
            "phishing, sadly.",
        )
    )
    assert (
        text
        == "Their infrastructure is old, and the infrastructure sends us spear-phishing, sadly."
    )


@pytest.mark.parametrize(
    ("mark", "size"), [("3", 7), ("12,13", 6), ("a", 7), ("4", 10), ("[5]", 7)]
)
def test_a_raised_mark_stands_apart(mark, size):
    def page(canvas):
        text = canvas.beginText(50, 700)
        for words, points, rise in (("It calls 45.83.171.1", 10, 0), (mark, size, 4), (".", 10, 0)):
            text.setFont("Helvetica", points)
            text.setRise(rise)
            text.textOut(words)
        canvas.drawText(text)

    assert text_of(page) == f"It calls 45.83.171.1 [{mark.strip('[]')}]."


def test_running_lines_come_last_and_once_and_a_list_of_addresses_is_none_of_them():
    pages = [
        [
            (50, 810, "Haldrevo | haldrevo.org", 8),
            (50, 780, f"45.83.171.{n}"),
            (50, 60, f"45.83.172.{n}"),
            (50, 25, f"Page {n} of 3", 8),
        ]
        for n in (1, 2, 3)
    ]
    parsed = parse_pdf(drawn(*pages))
    asides = [parsed.text[aside.start : aside.end] for aside in parsed.asides]
    assert asides == ["Haldrevo | haldrevo.org", "Page 1 of 3"]
    assert parsed.text.split("\n") == [
        *(f"45.83.{k}.{n}" for n in (1, 2, 3) for k in (171, 172)),
        *asides,
    ]


def test_a_header_or_footer_on_one_page_is_an_aside():
    first = [*lines("Indicators", "velmorix.top"), (50, 25, "Haldrevo Research, page 1")]
    parsed = parse_pdf(drawn(first, [(50, 815, "haldrevo.org", 8), *lines("qorvath.net")]))
    assert parsed.text[: parsed.asides[0].start] == "Indicators\nvelmorix.top\nqorvath.net\n"


def test_a_link_adds_its_address_unless_the_text_shows_it():
    def page(canvas):
        for y, text in ((700, "Confirm here"), (660, "velmorix.top/a"), (620, "")):
            canvas.drawString(50, y, text)
            canvas.linkURL("https://velmorix.top/a", (50, y - 3, 140, y + 11))

    parsed = parse_pdf(drawn(page))
    assert (
        parsed.text
        == "Confirm here <https://velmorix.top/a>\nvelmorix.top/a\n<https://velmorix.top/a>"
    )
    assert [parsed.text[link.start : link.end] for link in parsed.links] == [
        "https://velmorix.top/a"
    ] * 2


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_turned_page_is_read_and_a_watermark_stays_out_of_its_lines(degrees):
    def page(canvas):
        canvas.translate(300, 400)
        canvas.rotate(degrees)
        for x, y, text in (
            (-200, 0, "velmorix.top"),
            (0, 0, "C2"),
            (-200, -20, "qorvath.net"),
            (0, -20, "Lure"),
        ):
            canvas.drawString(x, y, text)
        canvas.rotate(45)
        canvas.setFont("Helvetica", 60)
        canvas.drawString(-100, 0, "DRAFT")

    assert text_of(page) == "velmorix.top\tC2\nqorvath.net\tLure\nDRAFT"


def test_the_title_date_and_marking_come_from_the_pages():
    body = lines("The loader was sent to several shipping firms in March.", "It is signed.", y=600)
    cover = [
        (50, 740, "Glimmer returns", 24),
        (50, 712, "to the ports", 24),
        (50, 680, "March 14, 2026"),
    ]
    footer = [(50, 25, "Haldrevo", 8), (500, 25, "TLP:RED", 8)]
    doc = open_doc(read_message(drawn(cover + body + footer, body + footer), kind="report"))
    assert (doc.reference.title, doc.tlp) == ("Glimmer returns to the ports", "red")
    assert doc.reference.published_at == datetime(2026, 3, 14, tzinfo=UTC)


def test_the_files_own_date_is_read_with_its_zone():
    data = drawn(lines("Words"), DateFormatter=lambda *_: "D:20260314100000+08'00'")
    assert parse_pdf(data).created_at == datetime(2026, 3, 14, 2, tzinfo=UTC)
