"""What one line of a document looks like, judged without its neighbours."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal

from threatweave.lexicons import lexicon

Shape = Literal[
    "prose",
    "data",
    "short",
    "link",
    "aside",
    "button",
    "label",
    "box",
    "closing",
    "closing_on_pages",
]
"""`data` is code, a table's row or a value such as a hash. An `aside` is known to be one from
its markup or its neighbours. lexicons/en/asides.toml explains the rest."""

MAX_LINES = 50_000
"""A longer text is a list or a log, with no menus. It is kept whole, which bounds the memory."""
MENU_LINES = 3
ARTICLE_BYTES = 400
"""Less prose than this, amid menus, may be an advert or a footer."""

# Sizes are in UTF-8 bytes, by which a sentence is about as long in Chinese as in English.
_SENTENCE_BYTES = 30
_PROSE_BYTES = 90
_MAX_CUE_CHARACTERS = 140
_MAX_NOTICE_CHARACTERS = 320
_MAX_DATA_CHARACTERS = 200
_DECORATION = " \t\r\xa0\u200b\u3000#*_>+-–—•·»«›→|:：.…!！?？【】[]「」■●▼◆/\\"
_SENTENCE_ENDS = tuple('.!?:;"”’)。！？：；）')
_OTHER_LINE_END = re.compile(r"\r(?!\n)|[\f\u2028]")
_MENU_SEPARATOR = re.compile(r"\s*[|·•»›>/]\s*|\s{2,}|\t")
_DEFANGED = re.compile(r"\[[.:]\]|hxxp|[0-9a-fA-F]{32}")
_HASH = re.compile(r"(?<![\w/=-])[0-9a-f]{32}")
_VALUE = re.compile(
    r"[.:@](?:[\])}]|//|(?<=\d\.)\d{1,3}\.\d{1,3}\.\d)|\[(?:dot|at)\]|(?<![0-9a-f])[0-9a-f]{32}"
    r"|^[\w.@-]+\.[a-z]{2,}(?:[:/]\S*)?$"
)


@dataclass(slots=True)
class Line:
    start: int
    end: int
    shown: str
    """Without the targets of links."""
    words: str
    """What is shown, in lower case, without marks at either end."""
    shape: Shape
    size: int
    """Of the text outside links."""
    rank: int
    """A heading's level, from 1 to 6; 0 for any other line."""
    is_item: bool
    ending: str
    """The last characters, with their punctuation."""

    @property
    def is_content(self) -> bool:
        return self.shape in ("prose", "data")

    @property
    def is_furniture(self) -> bool:
        return self.shape not in ("prose", "data", "short")


def with_newlines(text: str) -> str:
    """As long, with a newline for each other way to end a line."""
    return _OTHER_LINE_END.sub("\n", text) if any(end in text for end in "\r\f\u2028") else text


def read_line(
    start: int,
    end: int,
    text: str,
    unlinked: str,
    *,
    rank: int = 0,
    is_data: bool = False,
    is_item: bool = False,
) -> Line:
    """`text` is what a reader sees of the line, and `unlinked` is the part outside links."""
    words = text.strip(_DECORATION).lower()
    size = full_size = len(words.encode(errors="replace"))
    if len(unlinked) != len(text):
        size = len(unlinked.strip(_DECORATION).encode(errors="replace"))
    ending = text.rstrip("*_ \t\r\xa0")[-4:]
    is_sentence = size >= _SENTENCE_BYTES and ending.endswith(_SENTENCE_ENDS)
    cue = None if is_data or len(words) > _MAX_NOTICE_CHARACTERS else _cue(words)
    shape: Shape
    if is_data:
        shape = "data"
    elif cue and not _DEFANGED.search(unlinked):
        # A link to the comments does not open them.
        is_button = (cue == "label" and size < full_size) or (
            cue.startswith("closing") and not (size or rank)
        )
        shape = "button" if is_button else cue
    elif len(words) < _MAX_DATA_CHARACTERS and not is_sentence and _holds_value(words, size):
        shape = "data"
    elif not is_sentence and size < _PROSE_BYTES and size * 2 < full_size:
        shape = "link"
    elif not rank and (is_sentence or size >= _PROSE_BYTES):
        shape = "prose"
    else:
        shape = "short"
    return Line(start, end, text, words, shape, size, rank, is_item, ending)


def _holds_value(words: str, unlinked_size: int) -> bool:
    """A headline that links to another article may hold a value too, among many words."""
    if "." not in words and len(words) < 32:
        return False
    if not unlinked_size and words.count(" ") > 2:
        return _HASH.search(words) is not None
    return _VALUE.search(words) is not None


# A site's menus come back on each of its pages, and a page's top is read again for its title.
@lru_cache(maxsize=2048)
def _cue(words: str) -> Shape | None:
    whole_line, line_start = _cues()
    if len(words) <= _MAX_CUE_CHARACTERS:
        if match := whole_line.fullmatch(words):
            return match.lastgroup  # type: ignore[return-value]
        entries = _MENU_SEPARATOR.split(words) if len(words) > 10 else ()
        if len(entries) > 2 and sum(map(bool, map(whole_line.fullmatch, entries))) >= 2:
            return "button"
    match = line_start.match(words)
    return match.lastgroup if match else None  # type: ignore[return-value]


@cache
def _cues() -> tuple[re.Pattern[str], re.Pattern[str]]:
    lists = {name: "|".join(entries) for name, entries in lexicon("asides").items()}
    shapes = ("box", "closing", "closing_on_pages", "button", "label")
    whole_line = "|".join(f"(?P<{shape}>{lists[shape]})" for shape in shapes)
    colon = r"[* ]*[:：]"
    line_start = (
        rf"(?P<button>(?:{lists['box']}){colon}|{lists['notice']})"
        rf"|(?P<label>(?:{lists['label']}){colon})"
    )
    return re.compile(whole_line), re.compile(line_start)
