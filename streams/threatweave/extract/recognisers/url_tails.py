"""Where a URL ends: at prose, at the next cell of a row, or on a later line."""

import re
from itertools import takewhile

from threatweave.extract.recognisers.hosts import IPV4_SHAPE, host_type
from threatweave.extract.wording import HAN, LETTER, LINE_BREAK

SCHEME = (
    r"(?i:h[tx*_\[\]]{1,4}[pxt](?:s|\[s\]|\(s\))?|\[https?\]|meows?|[st]?f[tx]ps?|wss?|tcp|udp|tls|ssl|ssh|smb|git"
    r"|ldaps?|rmi|ircs?|rtsp|gopher|socks[45]h?|stratum[0-9]?\+(?:tcp|ssl|tls))"
)
_PLAIN = rf"{LETTER}\-._~:/?#@!$+=%"
_DATE = r"20[0-9]{2}[-/][0-9]|[0-9]{1,2}[-/.][0-9]{1,2}[-/.]20[0-9]{2}"
# A comma or a semicolon may also end a field of a log, or a shell command.
_SEPARATOR = (
    rf"&(?!&)|;(?=[\w-]{{1,40}}=|[0-9/])(?!{IPV4_SHAPE}|{_DATE})"
    rf"|,(?<!\.[a-z]{{3}},)(?!{SCHEME}:|\$|{IPV4_SHAPE}|{_DATE}|[\w.-]{{1,63}}\.(?:com|net|org)\b)"
)
# Not the possessive of the whole URL, as in `/login's form`, nor a quote that closes it.
_APOSTROPHE = (
    rf"(?<=[{LETTER}])['’](?=[{LETTER}])(?!s(?![A-Za-z0-9_/%?-]|\.\w))"
    r"|(?<=s)['’](?=[_/%-][\w%/.-]*[./]\w)"
)
# Brackets count only in pairs, and Chinese only as a whole folder or file name.
_TAIL = re.compile(
    rf"(?:[{_PLAIN}]++|{_SEPARATOR}|{_APOSTROPHE}|\([{_PLAIN},]*+\)|\[[{_PLAIN}]*+\]"
    rf"|\{{[{_PLAIN}]*+\}}|\*(?=[A-Za-z0-9])(?<!\*\*)"
    rf"|(?<=[/=])[{HAN}]{{1,40}}+(?=[/&]|[0-9x_-]{{0,20}}+\.[a-z]{{2,4}}(?![a-z.])))*+"
)
_PORT = re.compile(r"(?::[0-9]{1,5}(?![0-9]))?")
_NEXT_LINE = re.compile(rf"{LINE_BREAK}(?=[A-Za-z0-9%&?=_./-])")
_NEW_VALUE = re.compile(
    rf"{SCHEME}:|{IPV4_SHAPE}|[\w.-]+@|[0-9a-fA-F]{{32,}}\Z|[-./0-9]+\Z|--|CVE-|/(?:etc|tmp|usr|var)/"
    r"|[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}[:/]|[A-Za-z]+[.,:]?\Z|[A-Za-z]+/[A-Za-z]+[.,:]?\Z|[\w-]+:"
)
_FINISHED = re.compile(r"\.[A-Za-z0-9]{2,4}\Z|[.,;]\Z")
_PATH_LIKE = re.compile(r"[/=&%]|[a-z0-9]-[a-z0-9]+-[a-z0-9]")
_QUOTES_TO_LINE_END = re.compile(rf"(?:['’][{_PLAIN}&,()]*+)++(?=[ \t\r]*+(?:\n|\Z))")
_OPENS_LINE = re.compile(r"(?:\A|\n)[ \t]*+(?:[-*•] |[0-9]{1,3}\. )?\Z")
_CELL_END = re.compile("[,;]")
_NUMBER_LIST = re.compile(r"[?&][^,;]*[0-9],[0-9]{1,9}(?:[,&]|\Z)")
_WORD_CELLS = re.compile(r"[^?,;]++(?:[,;][A-Za-z][\w -]*+){2,}")
_ROW_REACH = 1000
_WRAPPED_LINE = 50
_LONGEST_PIECE = 250
_LONGEST_WRAPPED = 2000


def _continues(text: str, end: int, path: str, piece: str) -> bool:
    """Whether the first word of the next line is more of this URL, as in text from a PDF."""
    if _NEW_VALUE.match(piece):
        return path.endswith("-") and piece.rstrip(".,").isalpha() and piece.islower()
    if not piece or host_type(piece.lower().rstrip(".,")) == "domain":
        return False
    if path[-1] in "-_=&?%":
        return True
    if (
        end < _WRAPPED_LINE
        or "\n" in text[end - _WRAPPED_LINE : end]
        or _FINISHED.search(path[-6:])
    ):
        return False
    return bool(_PATH_LIKE.search(piece) or (path[-1] == "/" and _FINISHED.search(piece)))


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def end_of_port(text: str, host_end: int) -> int:
    return _end_of(_PORT, text, host_end) if text.startswith(":", host_end) else host_end


def _is_in_row(text: str, start: int, end: int, delimiter: str) -> bool:
    """Whether a URL is an unquoted cell of a CSV row, which a delimiter in it then ends."""
    line_start = text.rfind("\n", max(0, start - _ROW_REACH), start) + 1
    if start - line_start >= _ROW_REACH or text[start - 1 : start] in ('"', "'"):
        return False
    if text.endswith((delimiter, f"{delimiter} "), line_start, start):
        return text[start - 1] == delimiter or text.count(f"{delimiter} ", line_start, start) > 1
    if start > line_start:
        return False
    above = text[max(0, start - _ROW_REACH) : start].split("\n")[-2::-1]
    line, *below = text[start : end + _ROW_REACH].split("\n", 2)[:2]

    def is_alike(row: str) -> bool:
        return row.count(delimiter) == line.count(delimiter)

    rows = [*takewhile(is_alike, above), *filter(is_alike, below)]
    # A list of URLs may have as many commas on each line by chance, but it has no headings.
    if _NUMBER_LIST.search(text, start, end):
        return any("/" not in row for row in rows)
    return bool(rows) or _WORD_CELLS.fullmatch(line.rstrip()) is not None


def read_tail(text: str, url_start: int, start: int) -> tuple[str, int]:
    """What follows the host, which ends at `start`, and where it ends."""
    path_start = start if text.startswith("/", start) else end_of_port(text, start)
    if not text.startswith(("/", "?", "#"), path_start):
        return text[start:path_start], path_start
    end = _end_of(_TAIL, text, path_start)
    rest, last = text[start:end], 0
    # By far the most common end: that of a Markdown link.
    if text.startswith(")", end) and rest[-1] not in ".,;:!?":
        return rest, end
    if "," in rest or ";" in rest:
        cell = _CELL_END.split(rest, 1)[0]
        if _is_in_row(text, url_start, end, rest[len(cell)]):
            return cell, start + len(cell)
    if text.startswith(("'", "’"), end) and _OPENS_LINE.search(text, url_start - 12, url_start):
        end = _end_of(_QUOTES_TO_LINE_END, text, end)
        rest = text[start:end]
    while len(rest) < _LONGEST_WRAPPED and (line := _NEXT_LINE.match(text, end)):
        piece = text[line.end() : _end_of(_TAIL, text, line.end())]
        if len(piece) > _LONGEST_PIECE:
            break
        if not _continues(text, end, rest, piece):
            break
        last = len(rest)
        rest, end = rest + piece, line.end() + len(piece)
    kept = max(len(rest.rstrip(".,;:!?")), last and last + 1)
    return rest[:kept], end - len(rest) + kept
