"""Undoes what hides a value: typography, escapes, defanging and line wraps.

Each pattern opens with a literal or one character class, which `re` skips to at C speed.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cached_property

from threatweave.extract.bare_at import bare_at_signs
from threatweave.extract.escapes import markdown_escapes, string_escapes, syslog_escapes
from threatweave.extract.offsets import Edit, Rewrite
from threatweave.extract.spelled import follows_mail_cue, spelled_out
from threatweave.extract.wording import LINE_BREAK, any_of, before
from threatweave.lexicons import lexicon

_WORDS = lexicon("disguises")

_INVISIBLE = "\u00ad\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff"
_SPACES = "\u2000-\u200a\u202f\u205f\u3000"
_WIDE = "０-９Ａ-Ｚａ-ｚ"
_ALNUM = f"0-9A-Za-z{_WIDE}"
_ALWAYS = f"{_INVISIBLE}{_SPACES}{_WIDE}＠＿＋－‐‑‒−﹣\ufb00-\ufb04"
# Prose uses the other dashes and wide marks as punctuation, so their neighbours decide.
_TYPOGRAPHY = re.compile(
    rf"""[{_ALWAYS}–—．／：？＝＆％＃＼](?:
        (?<=[{_INVISIBLE}])(?P<invisible>[{_INVISIBLE}]*+)
      | (?<=[{_ALWAYS}])
      | (?<=[{_ALNUM}][–．])(?=[{_ALNUM}])
      | (?<=[0-9Ee]—)(?=[0-9])
      | (?<=[A-Za-z]：)(?=[/／\\＼]) | (?<=[：:／]／) | (?<=＼)
      | (?<=[{_WIDE}][／：？＝＆％＃])(?=[{_WIDE}／])
    )""",
    re.VERBOSE,
)
_DASHES = dict.fromkeys("‐‑‒–—−﹣", "-")

_OPEN, _CLOSE = r"\[({<【（［", r"\])}>】）］"
_DEFANGED = re.compile(
    rf"""[{_OPEN}\]。@\#](?!\(|\n|https?:|[^ -~]{{7}})(?:
        (?<=[A-Za-z0-9]\[)(?P<plain>\.\])(?=[A-Za-z0-9])
      | (?<=[{_OPEN}])(?P<twice>\[)?[ ]?(?:
            (?P<dot>[.。．]|(?i:{any_of(_WORDS["dot"])}))
          | (?P<at>@|(?i:{any_of(_WORDS["at"])}))
          | (?P<kept>://|:/|//|[:/])
        )[ ]?[{_CLOSE}](?(twice)\])
      | (?<=[A-Za-z0-9]\[)(?P<suffix>\.[A-Za-z0-9]{{1,24}})\]
      | (?P<half>(?<=[A-Za-z0-9]\[)(?=\.[a-z0-9])|(?<=[A-Za-z0-9]\.\])(?=[a-z0-9]))
      | (?P<stop>(?<=[A-Za-z0-9]。)
            (?=(?:[a-z0-9-]{{1,63}}。){{0,3}}(?:com|net|org|cn)(?!\w|[ ][a-z])))
      | (?<=[0-9]。)(?P<octets>[0-9]{{1,3}}。[0-9]{{1,3}}。)(?=[0-9])
      | (?P<disguised>(?<=[A-Za-z0-9]\#)|(?<=[A-Za-z0-9][ ]@)[ ])(?=[a-z0-9-]{{1,63}}\[?\.\]?[a-z])
    )""",
    re.VERBOSE,
)
_GAP_AFTER = re.compile(r"(?: |\r?\n|\*\*?)(?=[a-z0-9])")
# Prose that speaks of the sign: "a dot (.) is added".
_ASIDE = re.compile(r" \(\.\) (?!com\b|net\b|org\b|ru\b|[0-9]|[\w-]+ \(\.\))")
_GAP_BEFORE = re.compile(r"(?<=[A-Za-z0-9])(?: |\r?\n|\*\*?)\Z")
_BREAK = rf"(?:{LINE_BREAK}|<br ?/?>|[ ]{{0,2}}\r?\n\t{{1,4}})"
_HYPHEN_WRAP = re.compile(
    rf"-(?<=[A-Za-z0-9-]-){_BREAK}(?=(?:[a-z0-9.-]{{1,63}}+(?<=-){_BREAK}){{0,2}}"
    r"(?![0-9.]{7}|www\.)[A-Za-z0-9][A-Za-z0-9_-]{0,62}+[.@][a-z0-9](?!\.\W))"
)
# Not the end of a URL's path, which is joined by what the URL looks like.
_NAME_HEAD = re.compile(
    r"(?:(?P<marked>://|@)|(?<![A-Za-z0-9_./\\=?&%-]))(?P<name>[A-Za-z0-9][A-Za-z0-9_.-]*+)\Z"
)
_LEAD_IN = re.compile(any_of(_WORDS["lead_in"]))
_DEFANG_MARK = re.compile(rf"[{_OPEN}\]。#]| @|\\\.| (?:dot|DOT) ")


def _typography(text: str) -> Iterator[Edit]:
    if text.isascii():
        return
    for match in _TYPOGRAPHY.finditer(text):
        if match.lastgroup:
            yield *match.span(), ""
        else:
            yield *match.span(), _DASHES.get(match[0]) or unicodedata.normalize("NFKC", match[0])


def _defanging(text: str) -> Iterator[Edit]:
    for match in _DEFANGED.finditer(text):
        start, end = match.span()
        form = match.lastgroup
        if form == "plain":
            yield start, end, "."
        elif form in ("dot", "at"):
            if not _ASIDE.match(text, start - 1):
                if gap := _GAP_BEFORE.search(text, start - 2, start):
                    start = gap.start()
                if gap := _GAP_AFTER.match(text, end):
                    end = gap.end()
            yield start, end, "." if form == "dot" else "@"
        elif form in ("kept", "suffix", "half"):
            yield start, end, match[form]
        elif form in ("stop", "octets"):
            yield start, end, match[0].replace("。", ".")
        else:
            start -= text[start] == "@"
            if follows_mail_cue(text, start):
                yield start, end, "@"


def _wrapped_names(text: str) -> Iterator[Edit]:
    """Takes out the line break after a hyphen inside a host, a mailbox or a file's name."""
    for match in _HYPHEN_WRAP.finditer(text):
        head = _NAME_HEAD.search(text, max(0, match.start() - 100), match.start())
        if not head:
            continue
        name = head["name"]
        # A capitalised word that opens its line is a heading.
        is_word = name.islower() or before(text, head.start(), 1) not in "\n"
        if head["marked"] or "." in name or (is_word and not _LEAD_IN.fullmatch(name.lower())):
            yield match.start() + 1, match.end(), ""


_PASSES = (
    *(_typography, string_escapes, syslog_escapes, markdown_escapes),
    *(_defanging, spelled_out, bare_at_signs, _wrapped_names),
)


class Refanged:
    """The text that the recognisers read, with the way back to what was written."""

    def __init__(self, original: str) -> None:
        # By far the most common edit, and one that moves nothing.
        self._original = self.text = original.replace("\u00a0", " ")
        self._rewrites: list[Rewrite] = []
        self._holds: dict[re.Pattern[str], bool] = {}
        for find_edits in _PASSES:
            rewrite = Rewrite(self.text, find_edits(self.text))
            if rewrite.changed:
                self._rewrites.insert(0, rewrite)
                self.text = rewrite.text

    @cached_property
    def utf8(self) -> bytes:
        """For RE2. A lone surrogate, which UTF-8 has no form for, stays one character."""
        return self.text.encode(errors="replace")

    def holds(self, pattern: re.Pattern[str]) -> bool:
        """Whether it matches anywhere. The text is searched once."""
        if pattern not in self._holds:
            self._holds[pattern] = pattern.search(self.text) is not None
        return self._holds[pattern]

    def locate(self, start: int, end: int) -> tuple[int, int, bool]:
        """The span as it was written, and whether it was defanged there."""
        if not self._rewrites:
            return start, end, False
        first, last = start, end
        for rewrite in self._rewrites:
            first, last = rewrite.original_span(first, last)
        written, clean = self._original[first:last], self.text[start:end]
        if written == clean:
            return first, last, False
        defanged = "[.]" in written or (
            len(_DEFANG_MARK.findall(written)) > len(_DEFANG_MARK.findall(clean))
        )
        return first, last, defanged

    def is_defanged(self, start: int, end: int) -> bool:
        return self.locate(start, end)[2]
