"""Undoes what hides a value: typography, Markdown escapes and defanging.

Each pattern opens with a literal or one character class, which `re` skips to at C speed.
"""

import re
import unicodedata
from collections.abc import Iterator

from threatweave.extract.offsets import Edit, Rewrite
from threatweave.extract.wording import any_of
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

_BACKSLASHED = re.compile(r"\\[!-~]*+")
_WINDOWS_PATH = re.compile(r"\\[A-Za-z0-9\\%$]|(?<=\b[A-Za-z]:)\\|(?<=[A-Za-z]%)\\(?!_)")
_ESCAPE = re.compile(r"\\[-_.\[\](){}/@#&*+~=?]")
_ESCAPED_UNDERSCORE = re.compile(r"\\_(?<!\\\\_)")
_ESCAPED_IN_PATH = re.compile(r"\\_(?<!\\\\_)|\\\[(?=\.\\\])|\\\](?<=\\\[\.\\\])")

_OPEN, _CLOSE = r"\[({<【（［", r"\])}>】）］"
_DEFANGED = re.compile(
    rf"""[{_OPEN}\]。@\#](?:
        (?<=[{_OPEN}])(?P<twice>\[)?[ ]?(?:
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
_MAIL_CUE = re.compile(
    rf"(?i:{any_of(_WORDS['mail'])})[^\n/]{{0,30}}?"
    rf"(?<![A-Za-z0-9._-])(?!{any_of(_WORDS['not_a_mailbox'])}\b)[A-Za-z0-9._-]+\Z"
)
_SPELLED = re.compile(
    rf"(?<![\w-])(?!{any_of(_WORDS['not_a_label'])} )"
    r"[\w-]{1,63}+(?: (?:dot|DOT) [\w-]{1,63}){0,5}"
    r" (?:dot|DOT) (?i:com|net|org|info|biz|io|ru|cn|de|uk|me|im|top|xyz|onion|[0-9]{1,3})\b"
    rf"(?![ -]{any_of(_WORDS['after_prose_dot'])})"
)
_SPELLED_DOT = re.compile(" (?:dot|DOT) ")
_DEFANG_MARK = re.compile(rf"[{_OPEN}\]。#]| @|\\\.| (?:dot|DOT) ")


def _typography(text: str) -> Iterator[Edit]:
    if text.isascii():
        return
    for match in _TYPOGRAPHY.finditer(text):
        if match.lastgroup:
            yield *match.span(), ""
        else:
            yield *match.span(), _DASHES.get(match[0]) or unicodedata.normalize("NFKC", match[0])


def _escapes(text: str) -> Iterator[Edit]:
    runs = [
        (start, end, _WINDOWS_PATH.search(text, start, end) is not None)
        for start, end in map(re.Match.span, _BACKSLASHED.finditer(text))
    ]
    # In C:\a\_b the backslash is an escape only if this text escapes underscores elsewhere.
    is_markdown = "HKEY\\_" in text or any(
        not is_path and _ESCAPED_UNDERSCORE.search(text, start, end) for start, end, is_path in runs
    )
    for start, end, is_path in runs:
        if is_markdown or not is_path:
            for match in (_ESCAPED_IN_PATH if is_path else _ESCAPE).finditer(text, start, end):
                yield *match.span(), match[0][1]


def _follows_mail_cue(text: str, position: int) -> bool:
    return _MAIL_CUE.search(text, max(0, position - 80), position) is not None


def _defanging(text: str) -> Iterator[Edit]:
    for match in _DEFANGED.finditer(text):
        start, end = match.span()
        form = match.lastgroup
        if form in ("dot", "at"):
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
            if _follows_mail_cue(text, start):
                yield start, end, "@"


def _spelled_out(text: str) -> Iterator[Edit]:
    if " dot " not in text and " DOT " not in text:
        return
    for name in _SPELLED.finditer(text):
        start = name.start()
        word = text[max(0, start - 4) : start]
        if word == " AT " or (word == " at " and _follows_mail_cue(text, start - 4)):
            yield start - 4, start, "@"
        for dot in _SPELLED_DOT.finditer(text, *name.span()):
            yield *dot.span(), "."


class Refanged:
    """The text that the recognisers read, with the way back to what was written."""

    def __init__(self, original: str) -> None:
        # By far the most common edit, and one that moves nothing.
        self._original = self.text = original.replace("\u00a0", " ")
        self._rewrites: list[Rewrite] = []
        for find_edits in (_typography, _escapes, _defanging, _spelled_out):
            rewrite = Rewrite(self.text, find_edits(self.text))
            if rewrite.changed:
                self._rewrites.insert(0, rewrite)
                self.text = rewrite.text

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
