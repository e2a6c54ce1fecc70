"""Undoes the backslash escapes of JSON, logs and Markdown, and leaves Windows paths alone."""

import re
from collections.abc import Iterator

from threatweave.extract.offsets import Edit
from threatweave.lexicons import lexicon

_STRING_ESCAPE = re.compile(
    r"\\(?<!\\\\)\\*+(?:[nrt\"]|u00(?:0[9aAdD]|2[0-9a-fA-F]|3[a-fA-F]|40)|x0[9aAdD](?!\\x[1-9a-f]))"
)
_SYSLOG_ESCAPE = re.compile(r"#(?:015#)?012(?![0-9a-fA-F]{3}\b(?!\.))")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", '"': '"'}
_ROOT = re.compile(
    r"(?:\b[A-Za-z]:|%[A-Za-z]\w{2,30}%|\bHK(?:[A-Z_]|\\_){1,20}+:?|\$env:\w{3,20}"
    r"|\bGlobal|\bLocal"
    r"|(?<![\w\\])(?:\\\\[\w.@$?-]{1,80}|\.\.?|~))(\\++)(?![^\"]*\")",
    re.ASCII,
)
_OTHER_BACKSLASH = re.compile(r"\\(?![\\nrt\"/]|u00|x0)[A-Za-z0-9$%]")
_ENDS_IN_FILE = re.compile(r"\.[A-Za-z][a-z0-9]{1,3}\Z")
_FILE_FOLLOWS = re.compile(r"[\w-]{0,40}\.([a-z0-9]{2,4})\b")
_NAMES = lexicon("dotted_names")
_FILE_ENDINGS = {*_NAMES["file_extensions"]} - {*_NAMES["mostly_domains"]}
_ANOTHER_ESCAPE = re.compile(r"\\+[nrt]")
_RUN = re.compile(r"[!-~]*")
_PATH_REACH = 260

_BACKSLASHED = re.compile(r"\\[!-~]*+")
_WINDOWS_PATH = re.compile(
    r"\\[A-Za-z0-9\\%$]|(?<=\b[A-Za-z]:)\\|(?<=[A-Za-z]%)\\(?!_)|(?<=Global|.Local)\\\{"
)
_ESCAPE = re.compile(r"\\[-_.\[\](){}/@#&*+~=?]")
_ESCAPED_UNDERSCORE = re.compile(r"\\_(?<!\\\\_)")
_ESCAPED_IN_PATH = re.compile(r"\\_(?<!\\\\_)|\\\[(?=\.\\\])|\\\](?<=\\\[\.\\\])")


def _separator_width(text: str, floor: int, end: int) -> int:
    """How many backslashes part the folders of the path that reaches `end`; 0 outside a path."""
    start = max(floor, end - _PATH_REACH)
    start = max(start, text.rfind("\n", start, end) + 1)
    roots = _ROOT.findall(text, start, end)
    return len(roots[-1]) if roots else 0


def _is_escape(text: str, floor: int, start: int, end: int) -> bool:
    """For `\\n`, `\\r`, `\\t` or `\\"`. The last escape ended at `floor`."""
    width, following = end - start - 1, text[end : end + 1]
    if text[end - 1] == "r" and _ANOTHER_ESCAPE.match(text, end):
        return True
    if separator := _separator_width(text, floor, end - 1):
        after_file = _ENDS_IN_FILE.search(text, start - 5, start) and not following.islower()
        return width != separator or bool(after_file)
    if text[end - 1] == '"':
        return width % 2 == 1
    run = _RUN.match(text, end, end + 80)
    word_start = max(floor, start - 80, text.rfind(" ", max(floor, start - 80), start))
    if run and _OTHER_BACKSLASH.search(text, word_start, run.end()):
        # `text\nC:\a` goes on with a path, where `Microsoft\net\Run` is one.
        return not following.islower() and not _OTHER_BACKSLASH.search(text, word_start, start)
    if word_start == floor > 0:
        return True
    previous = text[start - 1 : start]
    if (file := _FILE_FOLLOWS.match(text, end)) and file[1] in _FILE_ENDINGS:
        # `<System32>\net.exe` is a path, and `a.exe\nb.exe` a list.
        is_listed = previous in ":.," or _ENDS_IN_FILE.search(text, start - 5, start)
        return text[end - 1] != "r" and bool(is_listed or following.isupper())
    if text[end - 1] == "r":
        return not following.isalnum()
    # `CORP\tom` is an account.
    is_account = text[word_start:start].strip().isalpha() and previous.isascii()
    return text[end - 1] == "n" or not following.islower() or not is_account


def string_escapes(text: str) -> Iterator[Edit]:
    """Line ends, tabs and quotes, as JSON and logs write them inside a string."""
    if "\\" not in text:
        return
    floor = 0
    for match in _STRING_ESCAPE.finditer(text):
        start, end = match.span()
        code = match[0].lstrip("\\")
        if len(code) > 1:
            if _separator_width(text, floor, end - len(code)) != end - start - len(code):
                yield start, end, chr(int(code[1:], 16))
        elif _is_escape(text, floor, start, end):
            floor = end
            # An odd run ends a path with its separator, and the escape comes after that.
            yield start if (end - start) % 2 else end - 2, end, _CONTROLS[code]


def syslog_escapes(text: str) -> Iterator[Edit]:
    if "#" in text and "#012" in text:
        yield from ((*match.span(), "\n") for match in _SYSLOG_ESCAPE.finditer(text))


def markdown_escapes(text: str) -> Iterator[Edit]:
    if "\\" not in text:
        return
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
