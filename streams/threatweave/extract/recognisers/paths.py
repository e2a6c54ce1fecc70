"""Registry keys, and Windows and Unix file paths."""

import re

from threatweave.extract.hits import Hit
from threatweave.extract.recognisers.base import Recogniser
from threatweave.extract.recognisers.hosts import host_type
from threatweave.extract.recognisers.vocabulary import FILE_EXTENSIONS
from threatweave.extract.refang import Refanged
from threatweave.extract.wording import HAN, LETTER, any_of, any_word
from threatweave.lexicons import lexicon

_WORDS = lexicon("value_contexts")
_CHARACTER = rf"[{LETTER}_.$~%#@+&!-]"
_WORD = (
    rf"(?>(?:{_CHARACTER}++|\{{[\w -]{{1,60}}+\}}|<[\w -]{{1,40}}+>(?=[\\.])"
    r"|(?<=[A-Za-z])['’](?=[A-Za-z][\w -]{0,40}[\\.]\w)"
    rf"|\[[\w -]{{1,40}}+\](?!\()"
    r"|\((?:x86|X86|[0-9]{1,2}|Default)\)|\*(?=\.\w|\\))+)"
)
_PROSE = any_word(_WORDS["ends_path"])
# Spaces belong to a folder's name if a backslash follows, and no word ends a file or a sentence.
_SPACED = rf"{_WORD}(?:(?<!\.[A-Za-z]{{3}})(?<![.!]) (?![%$-]|HK|{_PROSE}){_WORD}){{1,4}}"
_CHINESE_FOLDER = rf"(?<!\.[a-z]{{3}})[{HAN}]{{1,8}}+(?<!{any_of(_WORDS['joins_paths'])})(?!HK|%)"
_FOLDER = rf"(?:{_SPACED}|(?>(?:{_WORD}|{_CHINESE_FOLDER})+)|\*)\\{{1,4}}+"
_WINDOWS_REST = re.compile(
    rf"\\{{1,4}}+(?:{_FOLDER}){{0,40}}"
    rf"(?P<last>{_WORD}"
    rf"|[{HAN}]{{1,30}}+[A-Za-z0-9_-]*+\.[A-Za-z]{{2,5}}(?![A-Za-z]))?"
)
_UP_TO_QUOTE = re.compile(rf"(?: (?![-/%]){_WORD}){{1,6}}(?=[\"”`'’])")
_CAPITALISED_FILE = re.compile(r"(?: [A-Z0-9(][\w()-]*+){1,3}\.([A-Za-z0-9]{2,4})\b")
_KNOWN_ENDING = re.compile(any_of(_WORDS["spaced_ending"]))
_UNIX_ROOTS = any_of(_WORDS["unix_root"])
_UNIX_WORD = rf"(?:[{LETTER}_.$~%@+-]++|\$?\{{\w{{1,40}}\}}|<\w{{1,40}}>|\*(?=[./])|\\ )++"
# Spaces belong to a folder if its words are capitalised and a slash follows, or if it is an app.
_UNIX_FOLDER = (
    rf"[A-Z0-9][\w.+-]*+(?<!\.[a-z]{{3}})(?: [A-Z0-9(][\w.+()-]*+){{1,3}}(?<![.])(?=/[\w.])"
    rf"|[A-Za-z0-9][\w+-]*+(?: (?!{_PROSE})[\w+()-]++){{1,4}}\.app\b"
)
_UNIX_REST = re.compile(rf"(?:/(?:{_UNIX_FOLDER}|Application Support|{_UNIX_WORD}))+/?")


def _windows_end(text: str, start: int, root_end: int) -> int:
    rest = _WINDOWS_REST.match(text, root_end)
    if not rest:
        return root_end
    end, last = rest.end(), rest["last"] or ""
    if last and "." not in last and text.startswith(" ", end):
        spaced = _CAPITALISED_FILE.match(text, end)
        if spaced and spaced[1].lower() in FILE_EXTENSIONS:
            return spaced.end()
        is_quoted = text[start - 1 : start] in ('"', "“", "`", "'", "‘")
        if more := (is_quoted and _UP_TO_QUOTE.match(text, end)) or _KNOWN_ENDING.match(text, end):
            return more.end()
    return end - len(last) + len(last.rstrip(".!&-"))


def _read_registry_key(source: Refanged, match: re.Match[str]) -> list[Hit]:
    start, end = match.start(), _windows_end(source.text, *match.span())
    key = source.text[start:end]
    return [Hit("registry_key", key, start, end)] if key[len(match[0]) :].strip("\\") else []


def _read_windows_path(source: Refanged, match: re.Match[str]) -> list[Hit]:
    start, end = match.start(), _windows_end(source.text, *match.span())
    path = source.text[start:end]
    # `s:\n` in a string is a line break, not a folder.
    if len(path[len(match[0]) :].strip("\\")) < 2:
        return []
    hits = [Hit("file_path", path, start, end)]
    if path.startswith("\\\\"):
        server = match[0].lstrip("\\").partition("@")[0]
        if kind := host_type(server.lower()):
            first = start + path.index(server)
            hits.append(Hit(kind, server.lower(), first, first + len(server)))
    return hits


def _read_slashed_path(source: Refanged, match: re.Match[str]) -> list[Hit]:
    rest = _UNIX_REST.match(source.text, match.end())
    if not rest or not rest[0].strip("/."):
        return []
    path = match[0] + rest[0].rstrip(".")
    return [Hit("file_path", path, match.start(), match.start() + len(path))]


def read_app_bundle(text: str, start: int, end: int) -> Hit | None:
    """`Name.app/Contents/MacOS/name` is a path, though app is a top-level domain."""
    rest = _UNIX_REST.match(text, end)
    if not rest or not rest[0].startswith("/Contents"):
        return None
    end += len(rest[0].rstrip("."))
    return Hit("file_path", text[start:end], start, end)


_VARIABLE = r"%[A-Za-z][A-Za-z0-9_()]{2,30}+%|\$(?i:env):[A-Za-z]{3,20}+"
REGISTRY_KEY = Recogniser(
    r"\\",
    r"[Hh](?i:K(?:LM|CU|CR|CC|U)|KEY_?(?:LOCAL_?MACHINE|CURRENT_?(?:USER|CONFIG)|CLASSES_?ROOT|USERS))"
    r":?(?=\\)",
    _read_registry_key,
)
WINDOWS_PATH = Recogniser(
    r"\\",
    rf"(?:[A-Za-z](?<!%.):|{_VARIABLE}|\\\\(?<![\\\]}}>)]\\\\)(?!x[0-9a-fA-F]{{2}}\\|u[0-9a-f]{{4}}\\)"
    r"(?:\.|[A-Za-z0-9][A-Za-z0-9.@-]{2,80}+))(?=\\)",
    _read_windows_path,
)
SLASHED_PATH = Recogniser(
    rf"/{_UNIX_ROOTS}/|[~%E:]/",
    rf"(?:/(?<![.\]>}}_%-]/)(?<!GET /)(?<!POST /)(?<!\]\(/){_UNIX_ROOTS}"
    rf"|~|\$HOME|[C-F]:|{_VARIABLE})(?=/)",
    _read_slashed_path,
)
