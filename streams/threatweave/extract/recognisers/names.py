"""Dotted names. `update.zip` may be a domain, a file or code, and its surroundings decide."""

import re

from threatweave.extract.hits import Hit
from threatweave.extract.recognisers import vocabulary as words
from threatweave.extract.recognisers.base import Recogniser
from threatweave.extract.recognisers.hosts import end_of_suffix, host_type, is_public_suffix
from threatweave.extract.recognisers.paths import read_app_bundle
from threatweave.extract.recognisers.urls import read_schemeless
from threatweave.extract.refang import Refanged
from threatweave.extract.wording import CYRILLIC_CAPITALS, HAN, LETTER, any_of, any_word, before
from threatweave.lexicons import lexicon

_WORDS = lexicon("value_contexts")
_HOST_WORD = re.compile(any_word(_WORDS["host"]))
_NAMED_HOST = re.compile(
    rf"{any_of(_WORDS['before_host'])}(?:[ :：`*\"“]|{any_of(_WORDS['host_glue'])})*\Z"
)
_NAMED_FILE = re.compile(
    rf"{any_word(_WORDS['before_file'])}(?:(?!{any_of(_WORDS['origin'])}).){{0,12}}\Z"
)
_CODE_FOLLOWS = re.compile(r"\((?![0-9]{1,3}\.[0-9]|[^ -~])| ?[-+!=]?= |=[\"']|\[[0-9\"']")
_GLUED_WORD = re.compile(r"\.(?:com|net|org)(\.[A-Z][a-z]+|-[\w-]*)\Z")
_LINK_FOLLOWS = re.compile(r"/[A-Za-z0-9@]|:[0-9]{2}")
_ALONE = re.compile(r"(?:\A|[\n\t|]|[-*] ) *\Z")
_DETECTION_NAME = tuple(_WORDS["detection_prefix"])
_QUOTES = {'"': '"', "”": "“", "》": "《", "」": "「", "`": "`", "’": "‘", "'": "'"}
_CHINESE_STEM = re.compile(
    rf"(?<=[ \t\n：])(?:(?!{any_of(_WORDS['not_in_stem'])})[{HAN}]){{1,10}}\Z"
)
_ELIDED = re.compile(r"(?<![\w'’.=-])[A-Za-z0-9][\w-]+['’]\Z|(?<=\s)[OLDld]['’]\Z", re.ASCII)
_TITLE = re.compile(
    rf"(?=[A-Z0-9{CYRILLIC_CAPITALS}{HAN}])(?!.* -\w|.*\.\w+[ ,])"
    rf"(?:[^\s\\/:*?<>|=，。；：\x00-\x1f\ud800-\udfff]++ ?){{1,8}}"
)


def without_glued_word(name: str) -> str:
    """Drops what a missing space stuck on, as in `example.com.Then` or `example.com-based`."""
    glued = (not name.islower() or "-" in name) and _GLUED_WORD.search(name)
    return name[: glued.start(1)] if glued else name.rstrip("-_")


def _is_file(text: str, host: Hit) -> bool:
    """For a name whose ending is both a file extension and a top-level domain."""
    labels = host.value.split(".")
    if labels[0] == "www" or _LINK_FOLLOWS.match(text, host.end):
        return False
    lead = before(text, host.start, 40).lower()
    if is_public_suffix(".".join(labels[-2:])) or _NAMED_HOST.search(lead):
        return False
    if lead.endswith(("/", "\\")) or _NAMED_FILE.search(lead):
        return True
    is_likely_file = labels[-1] not in words.MOSTLY_DOMAINS or labels[0] in words.FILE_STEMS
    return is_likely_file and not host.defanged


def _is_code(text: str, host: Hit) -> bool:
    """A call, a field, a package or a detection name."""
    first, _, rest = host.value.partition(".")
    if first in words.PACKAGE_ROOTS and "." in rest:
        return True
    suffix = rest.rpartition(".")[2]
    if suffix == "com":
        return False
    if host.value in words.PRODUCTS or text.endswith(("$", "\\", *_DETECTION_NAME), 0, host.start):
        return True
    is_field = first in words.CODE_OBJECTS and suffix not in ("net", "org", "ru", "cn")
    return is_field or _CODE_FOLLOWS.match(text, host.end) is not None


def _is_domain(text: str, host: Hit) -> bool:
    """For a name with a known suffix that nobody defanged."""
    name, written = host.value, text[host.start : host.end]
    stem, _, suffix = name.rpartition(".")
    if name.startswith("www.") or name in words.SHORT_HOSTS:
        return True
    if suffix in words.UNLISTED_SUFFIXES or _is_code(text, host):
        return False
    if suffix == "com":
        return True
    if "." in stem and is_public_suffix(name[stem.rindex(".") + 1 :]) and written.islower():
        return True
    is_country = len(suffix) == 2 and suffix not in words.WORD_SUFFIXES
    is_common = is_country or suffix in words.COMMON_SUFFIXES
    has_host_shape = not stem.isalpha() and not stem.isdigit()
    if not written.endswith(suffix):
        # A capital starts a sentence after a missing space, or names a class.
        if (is_common and written.isupper()) or suffix == "org":
            return True
        return (suffix == "net" and has_host_shape) or (
            is_common and _follows_host_word(text, host)
        )
    if _LINK_FOLLOWS.match(text, host.end):
        return True
    if len(stem) < 2 or (stem.isdigit() and len(stem) < 3):
        return False
    if is_common or not written[1:].islower():
        return is_common
    if "-" in stem or (has_host_shape and suffix not in words.CODE_MEMBERS):
        return True
    is_alone = (
        _ALONE.search(before(text, host.start, 4)) and text[host.end : host.end + 1] in "\r\n\t"
    )
    if suffix in words.CODE_MEMBERS:
        return bool(_NAMED_HOST.search(before(text, host.start, 40).lower()))
    return bool(is_alone) or _follows_host_word(text, host)


def _follows_host_word(text: str, host: Hit) -> bool:
    return _HOST_WORD.search(before(text, host.start, 60).lower()) is not None


def _quoted_start(text: str, start: int, end: int) -> int:
    """Where a file name starts: quotes, or spaces around Chinese, show what belongs to it."""
    if opening := _QUOTES.get(text[end : end + 1]):
        quote = text.rfind(opening, max(0, start - 80), start)
        if 0 <= quote < start - 1 and _TITLE.fullmatch(text, quote + 1, start):
            return quote + 1
    if text[start - 1 : start] in ("'", "’") and (word := _ELIDED.search(before(text, start, 40))):
        return start - len(word[0])
    if text[start] == "." and text[end : end + 1] in " \r\n\t":
        stem = _CHINESE_STEM.search(text, max(0, start - 12), start)
        return stem.start() if stem else start
    return start


def _read_file_name(text: str, start: int, end: int, name: str) -> list[Hit]:
    first, suffix = name.partition(".")[0], name.rpartition(".")[2]
    is_call = text.startswith("(", end) and _CODE_FOLLOWS.match(text, end)
    is_field = suffix in words.CODE_MEMBERS and first in words.CODE_OBJECTS
    if is_call or is_field or name in words.PRODUCTS or text.endswith(_DETECTION_NAME, 0, start):
        return []
    start = _quoted_start(text, start, end)
    return [Hit("file_name", text[start:end], start, end)]


def _read_name(source: Refanged, match: re.Match[str]) -> list[Hit]:
    text, start = source.text, match.start()
    written = without_glued_word(match[0])
    if text.startswith(".", end := match.end()):
        # A full stop before a Chinese word looks like a suffix's dot, so only defanging tells.
        longer = end_of_suffix(text, end)
        if longer > end and source.is_defanged(end, longer):
            written = text[start:longer]
        elif "." not in written:
            return []
    if match[0].endswith("_"):
        emphasis = len(written) - len(written.lstrip("_"))
        start, written = start + emphasis, written[emphasis:]
    name, end = written.lower(), start + len(written)
    if name.endswith(".app") and (path := read_app_bundle(text, start, end)):
        return [path]
    is_file = name.rpartition(".")[2] in words.FILE_EXTENSIONS
    kind = host_type(name)
    if kind in ("domain", "onion"):
        host = Hit(kind, name, start, end, source.is_defanged(start, end))
        if not is_file or not _is_file(text, host):
            is_host = kind == "onion" or host.defanged or _is_domain(text, host)
            return read_schemeless(source, host) if is_host else []
    return _read_file_name(text, start, end, name) if is_file else []


def _read_extension(source: Refanged, match: re.Match[str]) -> list[Hit]:
    start = _quoted_start(source.text, *match.span())
    if start == match.start() or match[0].rpartition(".")[2].lower() not in words.FILE_EXTENSIONS:
        return []
    return [Hit("file_name", source.text[start : match.end()], start, match.end())]


# A name goes on through `_` and `-`, so one that starts after them was tried already.
DOTTED_NAME = Recogniser(
    r"\w\.\w[\w?-]|\?\.[a-z?]|[a-z]\.\?",
    rf"[{LETTER}_](?<![{LETTER}][_-].)(?<![{LETTER}_].)[{LETTER}_-]{{0,160}}+"
    rf"(?:(?:\.[A-Za-z0-9_][A-Za-z0-9_-]*+(?![À-ÿ]|[{LETTER}-]*+\.\w)"
    rf"|\.[{LETTER}_][{LETTER}_-]*+)+"
    r"|(?<=[a-z])(?=\.[^\x00-~]))",
    _read_name,
    may_hide=True,
)
QUOTED_FILE = Recogniser(
    r"[?)]\.[a-zA-Z]",
    rf"\.(?<=[{HAN})）]\.)[A-Za-z0-9]{{2,5}}(?:\.[a-z]{{3}})?(?![A-Za-z0-9])",
    _read_extension,
)
PAGE_FURNITURE = Recogniser(
    r"\]\(",
    r"(?:\((?<=\]\()(?:/(?!/)|\./|\.\./|#|data:)[^\s)]*+|!\[[\w .-]{1,80}\.(?:png|jpe?g|gif)\])",
    lambda _source, _match: [],
)
"""Passes over Markdown's relative links, inline images and image captions."""
