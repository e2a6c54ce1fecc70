"""Writes Word and Excel files for the tests."""

import io
import zipfile

import docx
import openpyxl


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def word_file(paragraphs, rows=()):
    document = docx.Document()
    for text in paragraphs:
        document.add_paragraph(text)
    table = document.add_table(0, len(rows[0])) if rows else None
    for row in rows:
        for cell, text in zip(table.add_row().cells, row, strict=True):
            cell.text = text
    return saved(document)


def excel_file(rows, name="Indicators"):
    book = openpyxl.Workbook()
    book.active.title = name
    for row in rows:
        book.active.append(row)
    return saved(book)


def zipped(parts, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def word_xml(body, **related):
    """`related` are further parts by their kind, or `hyperlink=address`."""
    entries = "".join(
        f'<Relationship Id="{kind}" Type="http://x/{kind}" '
        + (
            f'Target="{text}" TargetMode="External"/>'
            if kind == "hyperlink"
            else f'Target="{kind}.xml"/>'
        )
        for kind, text in related.items()
    )
    parts = {f"word/{kind}.xml": f"<w:part>{text}</w:part>" for kind, text in related.items()}
    return zipped(
        {
            "word/document.xml": f"<w:document><w:body>{body}</w:body></w:document>",
            "word/_rels/document.xml.rels": f"<Relationships>{entries}</Relationships>",
            **parts,
        }
    )


def bomb(name, mebibytes=80):
    return zipped({name: b"<a>" + b" " * 2**20 * mebibytes + b"</a>"})
