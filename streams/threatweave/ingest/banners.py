"""The TLP markings that a document carries in its own text."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from threatweave.domain.tlp import TLP_LEVELS, Tlp
from threatweave.ingest.article.lines import with_newlines
from threatweave.lexicons import lexicon

_REACH = 200
_MAX_NEIGHBOURS = 12
_LEGEND_LEVELS = 3
_LEGEND_GAP = 700
_EDGE_CHARACTERS = 1500
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_SEPARATOR = re.compile(r"\t|  |\||//| [-–—•·/] |[–—•·\[\]()【】]")
_TAG = re.compile(r"</?[a-z][^<>]*>|&nbsp;")
_WORD = re.compile(r"[^\W_]+")
_ENTRY = re.compile(r"[\s*+>|•\d.()-]*")


class _Mention(NamedTuple):
    start: int
    level: Tlp
    before: str
    after: str
    """The rest of its line, on either side."""
    is_wrapped: bool
    """The line above stops in the middle of a sentence."""


class _Patterns(NamedTuple):
    marking: re.Pattern[str]
    declaration: re.Pattern[str]
    handling: re.Pattern[str]
    talk: re.Pattern[str]


class Banner(NamedTuple):
    level: Tlp
    is_at_edge: bool
    """Near the start or the end of the text. Further in, it may mark only a quoted part."""


def find_banners(text: str) -> list[Banner]:
    """A sentence about TLP is no banner, and nor is a table that explains the levels."""
    lowered = text.lower()
    if not any(name in lowered for name in lexicon("tlp")["name"]):
        return []
    return [
        Banner(mention.level, min(mention.start, len(text) - mention.start) < _EDGE_CHARACTERS)
        for run in _runs(_mentions(with_newlines(text)))
        for mention in _without_legend(run)
        if _is_banner(mention)
    ]


def _mentions(text: str) -> Iterator[_Mention]:
    for match in _patterns().marking.finditer(text):
        start, end = match.span()
        above, _, before = text[max(0, start - _REACH) : start].rpartition("\n")
        after = text[end : end + _REACH].partition("\n")[0]
        last_word = above.rpartition("\n")[2].split()[-1:]
        is_wrapped = any(word.isalpha() and word.islower() for word in last_word)
        level = TLP_LEVELS[int(str(match.lastgroup)[1:])]
        yield _Mention(start, level, _plain(before), _plain(after), is_wrapped)


def _plain(words: str) -> str:
    return _TAG.sub("", words).translate(_FULL_WIDTH)


def _runs(mentions: Iterator[_Mention]) -> Iterator[list[_Mention]]:
    run: list[_Mention] = []
    for mention in mentions:
        if run and mention.start - run[-1].start > _LEGEND_GAP:
            yield run
            run = []
        run.append(mention)
    yield run


def _without_legend(run: list[_Mention]) -> list[_Mention]:
    """A legend has one entry for each level, in order. A banner beside it breaks that order."""
    entries = [mention for mention in run if _ENTRY.fullmatch(mention.before)]
    explained = [mention for mention in entries if _WORD.search(mention.after)]
    if len({mention.level for mention in explained}) >= _LEGEND_LEVELS:
        entries = explained
    legend: set[_Mention] = set()
    for step in (1, -1):
        ordered: list[_Mention] = []
        for entry in entries:
            rank = TLP_LEVELS.index(entry.level)
            if ordered and (rank - TLP_LEVELS.index(ordered[-1].level)) * step <= 0:
                ordered = []
            ordered.append(entry)
            if len(ordered) >= _LEGEND_LEVELS:
                legend.update(ordered[-_LEGEND_LEVELS:])
    return [mention for mention in run if mention not in legend]


def _is_banner(mention: _Mention) -> bool:
    patterns = _patterns()
    before, after = mention.before.rstrip("*_`\"' "), mention.after.lstrip("*_`\"'")
    if patterns.declaration.search(before.rstrip(":([ ")):
        return True
    if patterns.talk.search(f"{before} {after}") and not patterns.handling.search(after):
        return False
    if patterns.marking.search(after):
        other = patterns.marking.split(after, maxsplit=1)[0]
        if re.fullmatch(r"\s*[,/、]\s*", other):
            return False
    ends_sentence = after.rstrip("*_ \r)]").endswith((".", "。", "?", "!"))
    if _WORD.search(before) and ends_sentence and not patterns.handling.search(after):
        return False
    if mention.is_wrapped and after.startswith((".", ",")):
        return False
    left, right = _SEPARATOR.split(mention.before)[-1], _SEPARATOR.split(after)[0]
    is_in_brackets = after.startswith((")", "]")) and _WORD.search(before) and _WORD.search(after)
    if is_in_brackets and not _is_name(before):
        return False
    return _is_name(left) and (_is_name(right) or patterns.handling.search(right) is not None)


def _is_name(words: str) -> bool:
    """Nothing, or words such as a publisher, a title or a page number: no running text."""
    found = _WORD.findall(words)
    # Without capitals, only a space shows that a few words stand apart.
    if any(word.lower() == word.upper() and word.isalpha() for word in found):
        return len(words) < 24 and (words[0].isspace() or words[-1] in " :") and len(found) < 4
    running = [word for word in found if word.islower() and word.isalpha()]
    is_label = words.rstrip("*_ ").endswith(":") and len(found) < 4
    return len(found) <= _MAX_NEIGHBOURS and (is_label or len(running) * 3 <= len(found))


@cache
def _patterns() -> _Patterns:
    lists = {name: "|".join(entries) for name, entries in lexicon("tlp").items()}
    gap = r"(?:[\s\u200b\\*_`\"'=:：|()\[\]–—-]|&nbsp;)"
    levels = {level: lists[level.partition("+")[0]] for level in TLP_LEVELS}
    levels["amber+strict"] = rf"(?:{lists['amber']})[ *_+＋:(-]{{0,4}}(?:{lists['strict']})"
    by_strictness = reversed(list(enumerate(levels.values())))
    marking = (
        rf"(?:{lists['name']})(?:{gap}{{0,3}}(?:{lists['level']}))?{gap}{{0,8}}"
        rf"(?:{'|'.join(f'(?P<n{rank}>{words})' for rank, words in by_strictness)})(?![a-z])"
    )
    return _Patterns(
        re.compile(marking, re.I),
        re.compile(rf"(?:{lists['declaration']})\Z", re.I),
        re.compile(lists["handling"], re.I),
        re.compile(lists["talk"], re.I),
    )
