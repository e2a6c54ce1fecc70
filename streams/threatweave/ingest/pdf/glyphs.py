"""From PDFium's characters to words. Its own line breaks are not used: they follow no columns."""

import ctypes
import math
import re
import unicodedata
from collections import defaultdict

from pypdfium2 import PdfTextPage, raw

from threatweave.ingest.pdf.geometry import Box, Word

_SPACES = frozenset((9, 32, 0xA0, 0x3000, *range(0x2000, 0x200B)))
_LINE_ENDS = (10, 13)
_SOFT_HYPHEN = 0xAD
_MAYBE_UNSEEN = frozenset((*range(32), _SOFT_HYPHEN))
# PDFium puts \x02 for a hyphen that ends a line. Some fonts map a visible hyphen to a soft one,
# and Word draws its bullets from the private characters of symbol fonts. Any other control code is
# a glyph with no known meaning: leaving it out could make another, valid name.
_AS_SEEN = str.maketrans(
    dict.fromkeys(range(32), "\ufffd")
    | dict.fromkeys((2, 0xFFFE, _SOFT_HYPHEN), "-")
    | dict.fromkeys((0xF0B7, 0xF0A7, 0xF0A8, 0xF0D8, 0xF0FC, 0xF076, 0xF06C, 0xF06E), "•")
)
# Ligatures, and the radicals to which some fonts map the Chinese characters that look the same.
_STAND_INS = re.compile("[\ufb00-\ufb06\u2f00-\u2fd5]")
# The gap in ems that parts two words, by what PDFium made of it.
_GAP_AT_SPACE, _GAP_AT_LINE_END, _GAP_AT_NOTHING = -0.05, 0.15, 0.6
_GAP_IN_TIGHT_TEXT = 0.13
"""PDFium misses a space that kerning has narrowed. It shows where the other letters touch."""


def turned(box: Box, degrees: int) -> Box:
    """A box of the PDF's own space, as it lies for text that runs at this angle."""
    if not degrees:
        return Box(box.left, -max(box.top, box.bottom), box.right, -min(box.top, box.bottom))
    corners = [_turned_point(x, y, degrees) for x in box[::2] for y in box[1::2]]
    xs, ys = zip(*corners, strict=True)
    return Box(min(xs), min(ys), max(xs), max(ys))


def _turned_point(x: float, y: float, degrees: int) -> tuple[float, float]:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return x * cos + y * sin, x * sin - y * cos


def read_words(layer: PdfTextPage) -> dict[int, list[Word]]:
    """The words in the order of drawing, by the angle at which they run."""
    handle, rect = layer.raw, raw.FS_RECTF()
    code_at, box_at = raw.FPDFText_GetUnicode, raw.FPDFText_GetLooseCharBox
    found: defaultdict[int, list[Word]] = defaultdict(list)
    word, count = None, 0
    top = bottom = baseline = size = last_right = math.nan
    degrees, widest_gap, follows_space = 0, _GAP_AT_NOTHING, False
    for index in range(layer.count_chars()):
        code = code_at(handle, index)
        if code in _SPACES:
            follows_space = follows_space or not raw.FPDFText_IsGenerated(handle, index)
            widest_gap = _GAP_AT_SPACE
            continue
        if code in _LINE_ENDS:
            widest_gap = _GAP_AT_LINE_END
            continue
        box_at(handle, index, rect)
        left, right = rect.left, rect.right
        # This loop is most of the cost, so it asks for more only where the height changes.
        if degrees or rect.top != top or rect.bottom != bottom:
            top, bottom = rect.top, rect.bottom
            last_degrees = degrees
            degrees, left, right, baseline, size = _place(handle, index, rect)
            if word and (
                degrees != last_degrees
                or abs(baseline - word.baseline) > 0.1 * size
                or abs(size - word.size) > 0.1 * size
            ):
                word = None
        if code > 0x10FFFF or (code in _MAYBE_UNSEEN and right - left < 0.05 * size):
            continue
        gap, last_right = (left - last_right) / size, right
        follows_gap = follows_space or gap > widest_gap
        # Arabic and Hebrew grow to the left.
        if word and not follows_gap and right > word.left - 0.1 * size:
            word.text += chr(code)
            if right > word.right:
                word.right = right
            elif left < word.left:
                word.left = left
        elif math.isfinite(left + right + baseline + size):
            word = Word(chr(code), left, right, baseline, size, count, follows_space, follows_gap)
            found[degrees].append(word)
            count += 1
        widest_gap = _GAP_IN_TIGHT_TEXT if -0.03 < gap < 0.01 else _GAP_AT_NOTHING
        follows_space = False
    return {angle: seen for angle, words in found.items() if (seen := _as_seen(words))}


def _place(
    handle: object, index: int, rect: raw.FS_RECTF
) -> tuple[int, float, float, float, float]:
    """A character's angle, left and right ends, baseline and size."""
    matrix, x, y = raw.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
    raw.FPDFText_GetMatrix(handle, index, matrix)
    raw.FPDFText_GetCharOrigin(handle, index, x, y)
    font_size = raw.FPDFText_GetFontSize(handle, index)
    size = abs(font_size) * math.hypot(matrix.c, matrix.d)
    angle = math.atan2(matrix.b * font_size, matrix.a * font_size)
    # The text layer of a scan is a little askew.
    degrees = 15 * round(math.degrees(angle) / 15) % 360 if math.isfinite(angle) else 0
    box = turned(Box(rect.left, rect.top, rect.right, rect.bottom), degrees)
    start, baseline = _turned_point(x.value, y.value, degrees)
    if degrees % 90:  # The box of a slanted glyph is much larger than the glyph.
        return degrees, start, start + 0.6 * size, baseline, max(size, 0.1)
    # A font of drawn glyphs may state a size of 1.
    height = box.bottom - box.top
    return degrees, box.left, box.right, baseline, max(size if 3 * size > height else height, 0.1)


def _as_seen(words: list[Word]) -> list[Word]:
    for word in words:
        if not (word.text.isascii() and word.text.isprintable()):
            # A character outside the basic plane comes as two halves.
            whole = word.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            plain = _STAND_INS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), whole)
            word.text = plain.translate(_AS_SEEN)
    return [word for word in words if word.text]
