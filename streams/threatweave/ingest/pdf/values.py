"""Finds the line ends that fall inside a value: a hash, a host, a URL or a path.

Geometry says that a line could hold no more, and the text says that its last word is unfinished.
Either alone would join the entries of a list.
"""

import re
from dataclasses import dataclass

from threatweave.extract.recognisers.hosts import host_type
from threatweave.extract.recognisers.vocabulary import FILE_EXTENSIONS
from threatweave.extract.refang import Refanged
from threatweave.ingest.pdf.geometry import Block, LinePiece
from threatweave.ingest.wrapped_hashes import HASH_LENGTHS, hash_pieces, named_lengths

_LONGEST_VALUE = 400
_MOST_PIECES = 12
_SHORTEST_WALLET = 26
_WIDE_COLUMN = 25
"""In ems. A narrower column of text may be only as wide as the longest entry of a list."""

_ASCII_RUN = re.compile(r"[!-~]*")
_PLAIN_WORD = re.compile(r"\W?[A-Za-z]{0,11}[.,;:)]?")
_SCHEME = re.compile(r"(?:h[tx]{2}ps?|f[tx]ps?)://", re.I)
_HOST = re.compile(r"(?:[a-z]+://|[\w.+-]+@)?([\w-]+(?:\.[\w-]+)+)", re.I)
_OPEN_MARK = re.compile(r"(?:[\w\]]\[[.:@]?|\[[.:@]\]|\w\(\.\)|[:\]]//?|\w@)\Z")
_CLOSING_MARK = re.compile(r"[.:@]?\][\w/]|\[[.:@]\]|\(\.\)|:?//\w")
_PATH_PART = re.compile(r"[/=&%?_#]\w|\w[/=&?]|\w\.[A-Za-z]|\d[A-Za-z]|[A-Za-z]\d|\w-\w+-\w")
_WINDOWS_ROOT = re.compile(r"[A-Za-z]:\\|%\w+%|HK[A-Z_]+\\|\\\\")
_CODE = re.compile(r"(?=.*\d)(?=.*[g-zG-Z])[A-Za-z0-9+/:=]+")
_SENTENCE_GOES_ON = re.compile(r"[.,;)]|\w [a-z]+[ ,]")
_CATALOGUE_ID = re.compile(r"CVE-\d{4}-\d{4,7}|T\d{4}\.\d{3}")


@dataclass(frozen=True, slots=True)
class _Seam:
    tail: str
    """The last word of the upper line, with what earlier lines gave to it."""
    heads: list[str]
    """The first word of the lower line, and of the next while a word fills its line."""
    is_alone: bool
    """The tail fills its line."""
    ends_line: bool
    """The first head fills its line."""
    is_widest: bool
    """No line nearby reaches much further than the upper."""
    is_cell: bool
    is_confined: bool
    """The width is that of a cell or a paragraph, not just of the longest entry in a list."""


def broken_values(
    block: Block, *, is_cell: bool, heading: str = "", joins_halves: bool = True
) -> set[int]:
    """The lines that go on with a value from the line above. `heading` may name a hash."""
    broken: set[int] = set()
    named, tail, index = named_lengths(heading), "", 1
    while index < len(block):
        upper = block[index - 1]
        word = _last_word(upper.text)
        tail = (tail + word if index - 1 in broken and word == upper.text else word)[
            -_LONGEST_VALUE:
        ]
        named = named_lengths(upper.text) or named
        count = 0
        if tail and (heads := _heads(block, index)) and not _are_words(tail, heads[0]):
            seam = _seam(block, index, tail, heads, is_cell)
            is_pair = joins_halves and _is_pair(block, index, seam)
            count = (
                hash_pieces(tail, heads, named, is_cell=is_cell, is_pair=is_pair)
                if index - 1 not in broken
                else 0
            ) or int(_is_linked(upper, block[index], seam) or _is_broken(seam))
        broken.update(range(index, index + count))
        tail += "".join(piece.text for piece in block[index : index + max(count - 1, 0)])
        index += max(count, 1)
    return broken


def starts_with_value(text: str) -> bool:
    word = _first_word(text)
    return not _PLAIN_WORD.fullmatch(word) and _is_value(_clean(word))


def are_halves(upper: str, lower: str) -> bool:
    """Two lines that may be two hashes, or one of twice the length."""
    return len(upper) == len(lower) and 2 * len(upper) in HASH_LENGTHS and (upper + lower).isalnum()


def _first_word(text: str) -> str:
    return found[0] if (found := _ASCII_RUN.match(text, 0, _LONGEST_VALUE)) else ""


def _last_word(text: str) -> str:
    return _first_word(text[: -_LONGEST_VALUE - 1 : -1])[::-1]


def _are_words(tail: str, head: str) -> bool:
    return bool(_PLAIN_WORD.fullmatch(tail) and _PLAIN_WORD.fullmatch(head)) and tail[-1] != "."


def _heads(block: Block, index: int) -> list[str]:
    heads = []
    for piece in block[index : index + _MOST_PIECES]:
        if word := _first_word(piece.text):
            heads.append(word)
        if not word or word != piece.text:
            break
    return heads


def _seam(block: Block, index: int, tail: str, heads: list[str], is_cell: bool) -> _Seam:
    upper = block[index - 1]
    nearby = [p for p in block[max(index - 4, 0) : index + 3] if p.left < upper.right]
    width = upper.right - upper.left
    slack = max(1.5 * upper.size, 0.15 * width)
    is_alone = tail.endswith(upper.text)
    fills_column = width > _WIDE_COLUMN * upper.size and upper.right > upper.column_right - slack
    is_amid_prose = any(piece.text.count(" ") > 2 for piece in nearby)
    return _Seam(
        tail,
        heads,
        is_alone=is_alone,
        ends_line=heads[0] == block[index].text,
        is_widest=upper.right > max((p.right for p in nearby), default=0) - slack,
        is_cell=is_cell,
        is_confined=is_cell or fills_column or is_amid_prose or len(block) == 2,
    )


def _is_pair(block: Block, index: int, seam: _Seam) -> bool:
    """The two are all that a cell holds, or stand in a sentence with nothing between them."""
    if seam.is_cell and len(block) == 2 and seam.is_alone and seam.ends_line:
        return True
    before = block[index - 2].text if seam.is_alone and index > 1 else block[index - 1].text
    before = before.removesuffix(seam.tail).rstrip()
    last_word = before.rpartition(" ")[2]
    is_in_sentence = last_word.isalpha() and last_word.islower()
    after = " ".join(piece.text for piece in block[index : index + 2])[len(seam.heads[0]) - 1 :]
    return is_in_sentence and seam.is_widest and bool(_SENTENCE_GOES_ON.match(after))


def _is_linked(upper: LinePiece, lower: LinePiece, seam: _Seam) -> bool:
    """A link's address shows how its text goes on."""
    link = upper.words[-1].link or lower.words[0].link
    if not link or _SCHEME.match(seam.heads[0]):
        return False
    return _clean(seam.tail + seam.heads[0])[-len(seam.heads[0]) - 8 :] in link


def _clean(word: str) -> str:
    plain = Refanged(word).text
    scheme = _SCHEME.search(plain)
    return plain[scheme.start() if scheme else 0 :].lstrip("(<\"'").rstrip(".,;:)>\"'")


def _host_end(value: str) -> int:
    """Where the host ends with which a value starts, or 0."""
    found = _HOST.match(value)
    return found.end() if found and host_type(found[1].lower()) else 0


def _is_file(value: str) -> bool:
    stem, _, extension = value.rpartition(".")
    return bool(stem) and extension.lower() in FILE_EXTENSIONS


def _is_value(value: str) -> bool:
    is_hash = len(value) in HASH_LENGTHS and value.isalnum()
    return is_hash or bool(_host_end(value) or _SCHEME.match(value))


def _is_broken(seam: _Seam) -> bool:
    tail, head = seam.tail, seam.heads[0]
    if _SCHEME.match(_clean(head)) or tail[-1] in ",;":
        return tail[-1] == "="
    if _OPEN_MARK.search(tail) or _CLOSING_MARK.match(head):
        return True
    value = _clean(tail)
    if _SCHEME.match(_clean(tail + head)) and len(value) < len("https://"):
        return True
    host_end = _host_end(value)
    if host_end and re.match(r"(?::\d+)?[/?]", value[host_end:]):
        return _url_goes_on(seam, value)
    if not (seam.is_confined and (seam.is_widest or tail[-1] in ".\\-")):
        return False
    if "\\" in tail:
        # A name with a space in it, such as Program Files, wraps before a capital.
        is_open = tail[-1] == "\\" or (not head[0].isupper() and ("\\" in head or seam.is_alone))
        return is_open and not (_is_file(value) or _WINDOWS_ROOT.match(head) or tail[-1] == ".")
    if _CATALOGUE_ID.fullmatch(_clean(tail + head)):
        return seam.is_alone or not _CATALOGUE_ID.fullmatch(value)
    return _host_goes_on(seam, value, is_whole=host_end == len(value) > 0) or _code_goes_on(seam)


def _url_goes_on(seam: _Seam, url: str) -> bool:
    last, head = seam.tail[-1], _clean(seam.heads[0])
    if _host_end(head) and not _is_file(head.partition("?")[0].partition("/")[0]):
        return last in "=-"
    if last in "?&=_%#-":
        return True
    if last in ")>\"'" or not head or not seam.is_confined or not (seam.is_widest or last in "/."):
        return False
    if _is_file(url) and last != ".":
        return head[0] in "?/&#" or (len(head) < 3 and _is_file(url + head))
    if _is_file(_clean(seam.tail + head.partition("?")[0])) and not head.istitle():
        return True
    if _PATH_PART.search(head):
        return last != "." or (head[0].islower() and not _is_file(url))
    # Only a word that is longer than its line is broken between two letters.
    is_last = seam.ends_line or head != seam.heads[0]
    is_inside = last != "." and not head.istitle() and head[0].isalnum()
    return seam.is_alone and seam.is_widest and is_inside and is_last


def _host_goes_on(seam: _Seam, start: str, *, is_whole: bool) -> bool:
    tail, head = seam.tail, seam.heads[0]
    if is_whole and re.match(r"/|:\d", head):
        return seam.is_alone or "://" in start
    joins = (_clean(tail + "".join(seam.heads[: n + 1])) for n in range(min(len(seam.heads), 4)))
    if not any(_host_end(joined) > len(start) for joined in joins) or head[0].isupper():
        return False
    is_cut_in_cell = seam.is_alone and seam.is_cell
    if _host_end(_clean(head)) and (is_whole or _is_file(start)):
        # Defanging marks the last dot of a host, so one without the mark is only the start of it.
        return is_whole and is_cut_in_cell and "[" in head and "[" not in tail.rpartition("/")[2]
    if is_whole:
        is_address = start[-1].isdigit()
        return is_cut_in_cell or not (is_address or tail[-1] == ".")
    if _is_file(start):  # .inf and .info
        return len(_clean(head)) < 3
    if start != start.lower() or (len(start) in HASH_LENGTHS and start.isalnum()):
        return False
    if "." in start or "@" in start or "://" in start:
        return len(start) > 4
    if tail[-1] == "." or head[0] in ".@":
        return is_cut_in_cell or (len(start) > 4 and not _host_end(_clean(head)))
    return is_cut_in_cell and len(start) >= 12


def _code_goes_on(seam: _Seam) -> bool:
    """A wallet or a key, which ends in a piece that is too short to be one itself."""
    pieces = [seam.tail, *seam.heads]
    last = next((piece for piece in seam.heads if len(piece) < _SHORTEST_WALLET), None)
    return (
        seam.is_alone
        and seam.ends_line
        and last is not None
        and len(seam.tail) >= 16
        and all(_CODE.fullmatch(piece) for piece in pieces[:2])
    )
