"""What a page holds besides text: the borders of its tables, and its links."""

import ctypes
from collections.abc import Iterator

from pypdfium2 import PdfMatrix, PdfPage, raw

from threatweave.ingest.pdf.geometry import Box

_THICKEST_BORDER = 3
_SHORTEST_BORDER = 6
_MOST_SEGMENTS = 1000
"""A longer path is a picture."""


def read_borders(page: PdfPage) -> Iterator[Box]:
    count = raw.FPDFPage_CountObjects(page.raw)
    shapes = (raw.FPDFPage_GetObject(page.raw, index) for index in range(count))
    return filter(_is_border, _strokes(shapes, PdfMatrix()))


def _is_border(box: Box) -> bool:
    thickness, length = sorted((abs(box.right - box.left), abs(box.top - box.bottom)))
    return thickness <= _THICKEST_BORDER and length >= _SHORTEST_BORDER


def _strokes(shapes: Iterator[object], outer: PdfMatrix) -> Iterator[Box]:
    """A border is a thin shape, or a stroke of a larger one such as a grid."""
    ends = [ctypes.c_float() for _ in range(4)]
    fill, stroke = ctypes.c_int(), ctypes.c_int()
    for shape in shapes:
        kind = raw.FPDFPageObj_GetType(shape)
        if kind == raw.FPDF_PAGEOBJ_FORM:
            count = raw.FPDFFormObj_CountObjects(shape)
            inner = [raw.FPDFFormObj_GetObject(shape, index) for index in range(count)]
            yield from _strokes(iter(inner), _matrix(shape).multiply(outer))
        elif kind == raw.FPDF_PAGEOBJ_PATH and raw.FPDFPageObj_GetBounds(shape, *ends):
            box = Box(*outer.on_rect(*(end.value for end in ends)))
            if _is_border(box):
                yield box
            elif raw.FPDFPath_GetDrawMode(shape, fill, stroke) and stroke.value:
                yield from _segments(shape, _matrix(shape).multiply(outer))


def _matrix(shape: object) -> PdfMatrix:
    matrix = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(shape, matrix)
    return PdfMatrix.from_raw(matrix)


def _segments(path: object, matrix: PdfMatrix) -> Iterator[Box]:
    count = raw.FPDFPath_CountSegments(path)
    x, y = ctypes.c_float(), ctypes.c_float()
    last = (0.0, 0.0)
    for index in range(count if count <= _MOST_SEGMENTS else 0):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        point = matrix.on_point(x.value, y.value)
        if raw.FPDFPathSegment_GetType(segment) == raw.FPDF_SEGMENT_LINETO:
            (left, right), (low, high) = map(sorted, zip(last, point, strict=True))
            yield Box(left, high, right, low)
        last = point


def read_links(page: PdfPage) -> Iterator[tuple[Box, str]]:
    """The area and the address of each link that leaves the document."""
    position, link, rect = ctypes.c_int(), raw.FPDF_LINK(), raw.FS_RECTF()
    while raw.FPDFLink_Enumerate(page.raw, position, ctypes.byref(link)):
        action = raw.FPDFLink_GetAction(link)
        if action and (length := raw.FPDFAction_GetURIPath(page.pdf.raw, action, None, 0)) > 1:
            address = ctypes.create_string_buffer(length)
            raw.FPDFAction_GetURIPath(page.pdf.raw, action, address, length)
            raw.FPDFLink_GetAnnotRect(link, rect)
            left, right = sorted((rect.left, rect.right))
            yield Box(left, rect.top, right, rect.bottom), address.value.decode(errors="replace")
