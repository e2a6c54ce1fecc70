"""Which line ends only wrap a sentence, and what becomes of a hyphen there."""

import re
from collections.abc import Iterable
from itertools import pairwise

from threatweave.ingest.pdf.geometry import Block, LinePiece
from threatweave.ingest.pdf.lines import CHINESE, LIST_MARKER
from threatweave.ingest.pdf.values import starts_with_value
from threatweave.ingest.wrapped_hashes import HASH_LENGTHS

_NARROWEST_PAGE_TEXT = 290
"""In points: a line this long is no entry in a list of contents."""
_STOPS = tuple(".!?:。！？：")
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_LOWER_WORD = re.compile(r"[(“\"]?([^\W\d_]+(?:[-’'][^\W\d_]+)*)[.,;:)”\"]*(?: |\Z)")
_HYPHENATED = re.compile(r"(?:\A|[ (“\"])([^\W\d_]{2,40})[-‐]\Z")
_HYPHENATED_HEX = re.compile(r"(?<![\w-])([0-9a-f]++)-\n([0-9a-f]++)(?![\w-])", re.I)
_FIELD = re.compile(r"[^\W_][\w /&-]{0,24}(?:: |：)")
_DOT_LEADER = re.compile(r"\.{4} ?\d+\Z")


def is_prose(text: str) -> bool:
    return text.count(" ") >= 4 or (len(text) >= 12 and len(CHINESE.findall(text)) >= 10)


def continues_phrase(upper: str, lower: str) -> bool:
    return " " in upper and not upper.endswith(_STOPS) and _starts_low(lower)


def _starts_low(text: str) -> bool:
    return bool((word := _LOWER_WORD.match(text)) and word[1].islower())


def ends_in_hyphen(text: str) -> bool:
    return text.endswith(("-", "‐")) and (text[-2:-1].isalnum() or text[-2:-1] == "]")


def line_end(block: Block, index: int) -> str:
    """What stands between this line and the one above: a line break, a space or nothing."""
    upper, lower = block[index - 1], block[index]
    if not upper.text or not lower.text or _DOT_LEADER.search(upper.text[-12:]):
        return "\n"
    if ends_in_hyphen(upper.text) and lower.text[0].isalnum():
        return ""
    if _starts_item(upper.text, lower.text) or not _is_wrapped(block, index):
        return "\n"
    return "" if CHINESE.match(upper.text[-1]) or CHINESE.match(lower.text) else " "


def _starts_item(upper: str, lower: str) -> bool:
    first, _, rest = lower.partition(" ")
    is_open = upper[-1].islower() or upper[-1] == ","
    if rest and LIST_MARKER.fullmatch(first):
        # A number or a dash may also fall at the start of a line in mid-sentence.
        return not (is_open and first[0] in "[–—" and is_prose(upper) and not rest[0].isupper())
    if _FIELD.match(lower) and not _starts_low(lower):
        return bool(_FIELD.match(upper)) or not is_open
    if starts_with_value(lower):
        ends_in_word = is_open and _starts_low(upper.rpartition(" ")[2])
        return starts_with_value(upper) or not (rest or ends_in_word or lower[-1] in ".,")
    return False


def _is_wrapped(block: Block, index: int) -> bool:
    upper, lower = block[index - 1], block[index]
    width = upper.right - upper.left
    if upper.text.endswith(_STOPS) and not _starts_low(lower.text):
        is_heading = not lower.text.endswith(_STOPS) and lower.right - lower.left < 0.7 * width
        if is_heading:
            return False
    needed = upper.right + _first_word_width(lower) + upper.size
    nearby = block[max(index - 4, 0) : index + 3]
    reach = max(piece.right for piece in nearby if piece.left <= upper.right)
    last_word = upper.text.rpartition(" ")[2]
    is_open = _starts_low(lower.text) or (_starts_low(last_word) and last_word[-1].isalpha())
    # The longest line of a list fills its column too, if the page holds nothing wider.
    is_paragraph = is_open or width > _NARROWEST_PAGE_TEXT or _is_in_paragraph(nearby)
    if needed > upper.column_right and width > 8 * upper.size and is_paragraph:
        return " " in upper.text or is_prose(upper.text) or _starts_low(lower.text)
    if not is_prose(upper.text):
        return False
    if continues_phrase(upper.text, lower.text):
        return needed > reach or reach - upper.right < 0.3 * (reach - upper.left)
    if is_open and upper.column_right - upper.right < 0.15 * width:
        return True
    # A quotation is narrower than its column, and its other lines show by how much.
    full_lines = sum(abs(reach - piece.right) < 4 * piece.size for piece in nearby)
    return needed > reach and full_lines > 2 and _is_in_paragraph(nearby)


def _is_in_paragraph(lines: Block) -> bool:
    return any(
        is_prose(upper.text) and (_starts_low(lower.text) or CHINESE.match(lower.text))
        for upper, lower in pairwise(lines)
    )


def _first_word_width(piece: LinePiece) -> float:
    """Chinese wraps at any character, but takes a closing mark along."""
    if CHINESE.match(piece.text):
        return piece.size
    end = next((n for n, word in enumerate(piece.words) if word.text.startswith(" ")), 0)
    return piece.words[end - 1].right - piece.left


class Hyphens:
    """Tells `infra-structure` from `spear-phishing` by how the document writes them elsewhere."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        lines = [piece.text for block in blocks for piece in block]
        breaks = [
            pair
            for index in range(1, len(lines))
            if (pair := _halves(lines[index - 1], lines[index]))
        ]
        text = "\n".join(lines).lower() if breaks else ""
        self._words = set(_WORD.findall(re.sub(r"[-‐]\n\w*", "0", text)))
        mended = sum(start + end in self._words for start, end in breaks)
        self._hyphenates = mended > max(2, len(breaks) / 4)

    def is_added(self, upper: str, lower: str) -> bool:
        """Whether the hyphen that ends the upper line is there only for the wrap."""
        if not (halves := _halves(upper, lower)):
            digits = _HYPHENATED_HEX.search(f"{upper[-130:]}\n{lower[:130]}")
            return bool(digits and len(digits[1] + digits[2]) in HASH_LENGTHS)
        start, end = halves
        if f"{start}-{end}" in self._words:
            return False
        return start + end in self._words or (self._hyphenates and end not in self._words)


def _halves(upper: str, lower: str) -> tuple[str, str] | None:
    start = _HYPHENATED.search(upper[-44:]) if upper.endswith(("-", "‐")) else None
    end = _LOWER_WORD.match(lower) if start else None
    return (start[1].lower(), end[1]) if start and end and end[1].islower() else None
