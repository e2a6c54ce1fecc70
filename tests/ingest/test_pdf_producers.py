"""Documents that ReportLab and Chromium lay out and wrap by themselves."""

import io
from html import escape

import pytest
from playwright.sync_api import sync_playwright
from reportlab import platypus
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.pdfmetrics import registerFont

from tests.deploy.programs import program
from tests.ingest.samples import Samples, defanged, values_in
from threatweave.ingest.pdf import parse_pdf

GRID = [("GRID", (0, 0), (-1, -1), 0.5, "black")]


def typeset(story, columns=1):
    def draw_margins(canvas, document):
        canvas.setFont("Helvetica", 8)
        canvas.drawString(50, 815, "Haldrevo Research | haldrevo.org")
        canvas.drawRightString(545, 25, f"Page {document.page}")

    width = 500 / columns
    frames = [platypus.Frame(48 + n * width, 50, width, 740) for n in range(columns)]
    page = platypus.PageTemplate(frames=frames, onPage=draw_margins)
    platypus.BaseDocTemplate(file := io.BytesIO(), pageTemplates=[page]).build(story)
    return parse_pdf(file.getvalue())


def paragraph(text, **style):
    return platypus.Paragraph(escape(text), ParagraphStyle("", spaceAfter=6, **style))


def article(parsed):
    text = parsed.text
    for aside in reversed(parsed.asides):
        text = text[: aside.start] + text[aside.end :]
    return text.strip()


def indicator_rows(seed, count=36):
    made = Samples(seed)
    makers = (made.digest, made.host, made.url, lambda: made.digest(40))
    values = [makers[number % 4]() for number in range(count)]
    notes = ("Loader", "Second stage that runs from the Startup folder of the user")
    rows = [
        (
            f"Item {number}",
            value if value.isalnum() or seed % 2 else defanged(value),
            notes[number % 3 > 1],
        )
        for number, value in enumerate(values)
    ]
    return [("Name", "Indicator", "Note"), *rows]


def paragraphs_with_values(seed):
    made = Samples(seed)
    makers = (made.digest, lambda: defanged(made.host()), lambda: defanged(made.url()))
    return [
        f"{made.sentence()[:-1]} from {makers[number % 3]()} and stops. {made.sentence()}"
        for number in range(36)
    ]


@pytest.mark.parametrize(
    ("width", "font", "align", "borders"),
    [
        (110, "Helvetica", "TOP", GRID),
        (150, "Times-Roman", "MIDDLE", []),
        (205, "Courier", "TOP", []),
        (190, "Helvetica", "BOTTOM", GRID),
        (255, "Courier", "MIDDLE", GRID),
    ],
)
def test_a_wrapped_table_gives_its_rows(width, font, align, borders):
    rows = indicator_rows(width)
    cells = [[paragraph(text, fontName=font) for text in row] for row in rows]
    style = [("VALIGN", (0, 0), (-1, -1), align), *borders]
    table = platypus.Table(cells, (70, width, 130), style=style, repeatRows=1)
    assert article(typeset([table])).split("\n") == list(map("\t".join, rows))


@pytest.mark.parametrize(("columns", "alignment"), [(1, 0), (1, 4), (2, 0), (2, 4), (3, 0)])
def test_paragraphs_are_whole_across_columns_and_pages(columns, alignment):
    made = Samples(columns)
    texts = [f"{made.sentence()} {made.sentence()} {made.sentence()}" for _ in range(40)]
    parsed = typeset([paragraph(text, alignment=alignment) for text in texts], columns)
    lines = article(parsed).split("\n")
    assert " ".join(lines) == " ".join(texts)
    assert all(line.endswith(".") for line in lines)
    assert parsed.text.count("haldrevo.org") == 1


def test_chinese_lines_join_without_spaces():
    registerFont(UnicodeCIDFont("STSong-Light"))
    text = (
        "海莲花组织通过钓鱼邮件投递诱饵文档，并在受害者的主机上释放后门程序，随后连接远程服务器。"
        * 4
    )
    story = [paragraph(line, fontName="STSong-Light", wordWrap="CJK") for line in ("概述", text)]
    assert f"\n概述\n{text}\n" in typeset(story).text


@pytest.fixture(scope="module")
def printed():
    chromium = program("chromium", package="chromium")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)

        def print_page(html):
            page.set_content(f"<!doctype html><title>Glimmer returns</title>{html}")
            margin = dict.fromkeys(("top", "bottom", "left", "right"), "18mm")
            return parse_pdf(page.pdf(margin=margin, display_header_footer=True))

        yield print_page


@pytest.mark.system
@pytest.mark.parametrize(
    ("seed", "style"),
    [
        (1, "td {border: 1px solid; word-break: break-all} td:nth-child(2) {width: 170px}"),
        (2, "table {table-layout: fixed; width: 560px} td {overflow-wrap: anywhere; padding: 6px}"),
        (3, "td:nth-child(2) {font: 13px monospace; word-break: break-all; width: 32ch}"),
        (4, "td {vertical-align: top; border-bottom: 1px solid; overflow-wrap: anywhere}"),
    ],
)
def test_a_printed_table_gives_its_values(printed, seed, style):
    rows = indicator_rows(seed, 60)
    cells = "".join(f"<tr><td>{'<td>'.join(map(escape, row))}" for row in rows)
    parsed = printed(f"<style>{style}</style><table style='border-collapse: collapse'>{cells}")
    assert values_in(article(parsed)) == values_in("\n".join(row[1] for row in rows))


@pytest.mark.system
@pytest.mark.parametrize("style", ["", "columns: 2", "text-align: justify; width: 330px"])
def test_printed_prose_gives_its_values(printed, style):
    texts = paragraphs_with_values(len(style))
    body = "".join(f"<p>{escape(text)}" for text in texts)
    parsed = printed(f"<body style='overflow-wrap: break-word; {style}'>{body}")
    assert values_in(article(parsed)) == values_in("\n".join(texts))


@pytest.mark.system
@pytest.mark.parametrize("side", ["left", "right"])
def test_the_menus_sidebar_and_teasers_of_a_printed_page_are_asides(printed, side):
    made = Samples(5)
    texts = [f"{made.sentence()} {made.sentence()}" for _ in range(20)]
    menu = " ".join(
        f"<a style='margin: 20px' href='https://blog.example/{name}'>{name}</a>"
        for name in ("Home", "Products", "Research", "Contact")
    )
    teasers = "".join(
        f"<p><a href='https://blog.example/{number}'>Lazarus strikes bank number {number}</a>"
        for number in range(5)
    )
    parsed = printed(
        f"<style>sup, h2 {{position: relative}}</style><nav>{menu}</nav>"
        f"<div style='float: {side}; width: 22%'><h3>From our team</h3>{teasers}</div>"
        f"<div style='margin-{side}: 28%'><h1>Glimmer returns</h1><p>{'<p>'.join(texts)}"
        "<h2>Servers</h2><p>It calls 45.83.171.12<sup>3</sup> at night.</p>"
        f"<h2>Related posts</h2>{teasers}</div>"
    )
    ending = ["Servers", "It calls 45.83.171.12 [3] at night."]
    assert article(parsed).split() == " ".join(["Glimmer returns", *texts, *ending]).split()
    assert parsed.text.count("Lazarus") == 10
