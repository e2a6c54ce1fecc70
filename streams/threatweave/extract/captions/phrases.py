"""The grammar between a caption and its value, which the readers share."""

import re
from collections.abc import Callable

from threatweave.extract.hits import Hit
from threatweave.extract.layout import Cell
from threatweave.extract.wording import HAN, any_of, any_word
from threatweave.lexicons import lexicon

WORDS = lexicon("caption_contexts")
# A value may start with a word of the lexicon, as `name_lock_1` does.
_WORD_END = rf"(?:(?<=[{HAN}])|(?![A-Za-z0-9_\\/@]|[-.][A-Za-z0-9]))"
NAMING = rf"(?i:{any_word(WORDS['naming'])}){_WORD_END}"
_GLUE = re.compile(
    rf"(?:(?P<naming>{NAMING})|(?i:{any_of(WORDS['glue'])}){_WORD_END}"
    r"|(?P<label>[\"'*`)）]{0,2} ?[:：=]>?|(?<= )[-–—](?= ))"
    r"|\((?:e?s|[a-z ]{3,24})\)|\*\*(?= )|[ \t,，(（]){0,12}"
)
LIST_GLUE = re.compile(
    r"[\"”'’`*]{0,3}(?: ?[(（][^()（）\n]{1,30}[)）])?"
    rf"(?: ?[,，、;/] ?|,? ?(?i:{any_word(lexicon('handles')['conjunction'])}) ?){{1,2}}"
)
QUOTED = re.compile(
    r"L?(?:\\?\"(?P<a>[^\"\n]{2,300}+)\"|[“”](?P<b>[^“”\"\n]{2,300}+)[“”\"]|`(?P<c>[^`\n]{2,300}+)`"
    r"|['‘](?P<d>[^'’\n]{2,300}+)['’]|[「『](?P<e>[^」』\n]{2,300}+).|\*\*?(?P<f>[^*\s]{2,300}+)\*\*?)"
)
ENDS_CLAUSE = re.compile(rf" ?(?:[\r\n\t,;|)）(（，。；、{HAN}]|\.(?!\w)|\Z)| [-–—] ")
_SENTENCE = re.compile(r"(?:[^\n.。!?！？|]++|[.!?](?=\S)|(?<=[a-z,])\r?\n(?=[ ]*+[a-z0-9])){0,20}")
_NUMBERED = re.compile(rf"(?i){any_of(WORDS['numbered'])}[-_]?[0-9]{{1,4}}s?")
_UNUSUAL = re.compile(r"[_\\{$@~]|[a-z][A-Z]|[A-Za-z][-.:#]?[0-9]|[0-9][A-Za-z].|\A[A-Z]{7}")
_INFLECTED = re.compile(rf"\A[a-z]+(?:-[a-z]+)??{any_of(WORDS['inflection'])}\Z")
_ORDINARY = frozenset((*lexicon("handles")["ordinary"], *WORDS["ordinary"]))
_SENTENCE_REACH = 240


def glue_after(text: str, position: int) -> re.Match[str]:
    glue = _GLUE.match(text, position)
    assert glue
    return glue


def ends_heading(text: str, position: int, heading: Cell) -> bool:
    """Whether the rest of a heading only says such things as `value` or `:`."""
    return not text[glue_after(text, position).end() : heading.end].strip("*)） \r")


def sentence_end(text: str, position: int) -> int:
    sentence = _SENTENCE.match(text, position, position + _SENTENCE_REACH)
    assert sentence
    return sentence.end()


def quoted_span(quoted: re.Match[str]) -> tuple[int, int]:
    """Without emphasis, and without the comma or full stop that a writer put inside the quotes."""
    start, end = quoted.span(quoted.lastgroup or 0)
    content = quoted.string[start:end].lstrip("* `")
    start = end - len(content)
    return start, start + len(content.rstrip("* `.,"))


def is_unusual(word: str) -> bool:
    """Whether a word is nobody's prose, wherever it stands."""
    return len(word) > 3 and bool(_UNUSUAL.search(word)) and not _NUMBERED.fullmatch(word)


def is_prose(word: str) -> bool:
    """Whether a word is prose even where a value is expected."""
    if len(word) < 4 or word.lower() in _ORDINARY or _NUMBERED.fullmatch(word):
        return True
    return not any(map(str.isalpha, word))


def is_inflected(word: str) -> bool:
    """As `randomly` and `crypto-stealing` are."""
    return _INFLECTED.search(word) is not None


def read_series(
    text: str, first: tuple[Hit, int] | None, read: Callable[[int], tuple[Hit, int] | None]
) -> list[Hit]:
    """`a, b and c`. `read` gives the value at a place, and where its quotes end."""
    hits: list[Hit] = []
    while first and len(hits) < 50:
        hits.append(first[0])
        glue = LIST_GLUE.match(text, first[1])
        first = glue and read(glue.end())
    return hits
