"""The parts of a report that list indicators, and those that list references."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import Literal, NamedTuple

from threatweave.domain.documents import ParsedText

Kind = Literal["indicators", "references", "other"]

# A table's heading row may be longer than a heading; only its first cell is read.
_SHORT_LINE = re.compile(r"\n([^\n\t|]{2,90}+$|\|?[^\n\t|]{2,30}+(?=[\t|]))", re.M)
_MARKED_LEVEL = re.compile(r"(#{1,6}|={1,6}) ")
_DECORATION = " \t#=*_>[]【】:：|—–-"
_NUMBERING = re.compile(
    r"(?:(?:appendix|annex|part)\b(?: (?:[a-z]|[ivx]+)\b)?|附录|0x\w\w|[ivx]+\."
    r"|[\d一二三四五六七八九十]|[\s.、:：()（）*—–-])*"
)
_TERM = (
    r"(?:(?<![a-z])(?:iocs?|ioc['’]s|indicators? of (?:compromise|attack|cyber ?threats))(?![a-z])"
    r"|(?:失陷|入侵|妥协|威胁|攻击|危害|感染|攻陷|入侵检测)指标|индикаторы компрометации)"
)
_INDICATORS = re.compile(
    rf"(?:.*{_TERM}(?:\s?[(（].*[)）])?|(?:部分|相关)?{_TERM}[^.。,，]{{0,30}})"
    r"|(?:[\w-]+ ){0,2}(?:indicators?|observables)(?: list| table)?|индикаторы"
    r"|(?:c2|c&c|cnc|command[ -](?:and|&)[ -]control|malicious|phishing)"
    r"(?: (?:servers|domains|ips?|urls|addresses|files|hashes|infrastructure))+"
)
# Most lines fail this quick look, and are spared the slow pattern.
_HINT = re.compile(r"ioc|indicator|observables|指标|индикатор|^(?:c[2&no]|mal|phi)")
_NOT_A_HEADING = re.compile(r"(?:fig(?:ure|\.)|key|economic|performance|leading|market)\b|图")
_REFERENCES = re.compile(
    r"(?:(?:additional|related|external|useful|more|further) )?"
    r"(?:references?|resources|reading|links|sources|articles|posts)"
    r"|bibliography|footnotes|endnotes|see also|works cited|acknowledge?ments?"
    r"|(?:相关)?参考(?:链接|资料|文献|来源|文章|信息)?|相关(?:链接|阅读|文章)|引用|(?:推荐|延伸)阅读"
    r"|往期\w{0,4}|источники|ссылки"
)
_OTHER = re.compile(
    r"conclusions?|(?:executive )?summary|introduction|overview|background|disclaimer|timeline"
    r"|(?:recommended )?mitigations?|recommendations?|(?:technical )?analysis|technical details"
    r"|(?:yara|sigma)(?: rules?)?|victims|mitre att&ck.{0,30}|about .{1,30}|comments|tags"
    r"|(?:meet )?the authors?|contact(?: us| information)?|share(?: this.{0,10})?"
    r"|总结|结论|概述|背景|\w{0,4}(?:建议|措施|分析|方案)|免责声明|关于\w{1,16}"
)
_HEADING_LEVELS = {f"h{level}": level for level in range(1, 7)}
_PAGE_FURNITURE = ("footer", "nav", "aside")
# A heading without markup may be an entry in a menu or a table of contents, so its section also
# ends where this many characters pass without a value.
_LONGEST_PAUSE: dict[Kind, int] = {"indicators": 1500, "references": 400, "other": 0}


class _Heading(NamedTuple):
    start: int
    kind: Kind | None
    level: int | None


class Sections:
    def __init__(self, parsed: ParsedText) -> None:
        self._starts = [0]
        self._kinds: list[Kind] = ["other"]
        self._pauses = [0]
        self._last_seen = 0
        open_level = None
        for start, kind, level in sorted(_headings(parsed), key=lambda heading: heading.start):
            is_subsection = bool(level and open_level and level > open_level)
            if kind is None and (is_subsection or open_level is None):
                continue
            self._starts.append(start)
            self._kinds.append(kind or "other")
            if not is_subsection:
                open_level = level if kind in ("indicators", "references") else None
            is_marked = kind == "indicators" and open_level
            self._pauses.append(len(parsed.text) if is_marked else _LONGEST_PAUSE[kind or "other"])

    def enter(self, start: int, end: int) -> Kind:
        """The section that holds a value. Values must come in the order of the text."""
        place = bisect_right(self._starts, start) - 1
        if start - max(self._starts[place], self._last_seen) > self._pauses[place]:
            return "other"
        self._last_seen = end
        return self._kinds[place]


def _headings(parsed: ParsedText) -> Iterator[_Heading]:
    levels = {}
    for element in parsed.elements:
        if element.tag in _HEADING_LEVELS:
            levels[element.start] = _HEADING_LEVELS[element.tag]
        elif element.tag in _PAGE_FURNITURE:
            yield _Heading(element.start, "other", None)
            yield _Heading(element.end, "other", None)
    for line in _SHORT_LINE.finditer(f"\n{parsed.text}"):
        marked = _MARKED_LEVEL.match(line[1])
        level = len(marked[1]) if marked else levels.get(line.start())
        kind = _kind(line[1])
        is_cell = parsed.text[line.end() - 1 : line.end()] in ("\t", "|")
        if (kind or level) and (kind == "indicators" or not is_cell):
            yield _Heading(line.start(), kind, level)


def _kind(line: str) -> Kind | None:
    words = line.lower().strip(_DECORATION)
    if numbering := _NUMBERING.match(words):
        words = words[numbering.end() :]
    if _HINT.search(words) and _INDICATORS.fullmatch(words):
        return None if _NOT_A_HEADING.match(words) else "indicators"
    if _REFERENCES.fullmatch(words):
        return "references"
    return "other" if _OTHER.fullmatch(words) else None
