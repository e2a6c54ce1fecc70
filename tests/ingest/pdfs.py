"""Writes small PDFs for the tests."""

import zlib


def inflating_pdf(content, times):
    """One page whose compressed stream is `content`, many times over."""
    packer = zlib.compressobj()
    first, other = (packer.compress(content) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    stream = first + other * (times - 1) + packer.flush()
    head = pdf([]).rpartition(b"<< /Length")[0]
    return head + (
        b"<< /Filter /FlateDecode /Length %d >>\nstream\n%b\nendstream\nendobj\n"
        b"trailer\n<< /Root 1 0 R >>\n%%%%EOF" % (len(stream), stream)
    )


def pdf(*pages, title=None):
    """Each page is a list of lines; an empty one has no text layer."""
    font = "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>"
    kids = " ".join(f"{5 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        font,
        f"<< /Title ({title or ''}) >>",
    ]
    for lines in pages:
        stream = "BT /F1 11 Tf 14 TL 50 750 Td " + " ".join(f"({x}) Tj T*" for x in lines) + " ET"
        objects += [
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] "
            f"/Resources << /Font << /F1 3 0 R >> >> /Contents {len(objects) + 2} 0 R >>",
            f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
        ]
    body, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, content in enumerate(objects, start=1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    size = len(objects) + 1
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R /Info 4 0 R >>\nstartxref\n{len(body)}\n%%EOF"
    return f"{body}xref\n0 {size}\n{table}{trailer}".encode()
