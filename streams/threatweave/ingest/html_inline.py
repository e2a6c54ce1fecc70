"""What inline markup means for the text: where words part, and which addresses links add."""

import re
from urllib.parse import unquote

from msgspec import Struct
from selectolax.lexbor import LexborNode

from threatweave.ingest.wrapped_hashes import HASH_LENGTHS
from threatweave.lexicons import lexicon


class Inline(Struct, gc=False):
    tag: str
    classes: str
    is_styled: bool


_OWN_WORDS = frozenset(("a", "button", "cite", "label", "time"))
_MARKUP = {name: "|".join(entries) for name, entries in lexicon("markup").items()}
_FIELD_CLASS = re.compile(_MARKUP["field_class"])
_STYLE_CLASS = re.compile(_MARKUP["style_class"])
_ORDINAL = re.compile(_MARKUP["ordinal"], re.I)
_MOMENT = re.compile(
    rf"\d\d?:\d\d(?![\w:]*[a-f:]{{2}})|\d{{4}}[-/]\d\d?[-/]|\d\d?/\d\d?/\d\d|{_MARKUP['moment']}",
    re.I,
)
_RAISED_STYLE = re.compile(r"vertical-align\s*:\s*(?:super|top|text-top)", re.I)
_RAISED_CLASS = re.compile(_MARKUP["raised_class"])
_WORD_START = re.compile(r"[+#]?[^\W_]|@\w+(?![\w-]*\.\w)")
_WHOLE_VALUE = re.compile(
    r"(?:(?<!\S)@\w{4,}|\w\.(?:com|org|net|onion)|\b(?:(?:[0-9a-f]{32}){1,2}|[0-9a-f]{40}|\d\d:\d\d))\Z",
    re.I,
)
_VALUE_BEGUN = re.compile(r"[.@/\\-][a-z0-9-]*\Z|\d[a-zA-Z]+\d|^0x")
_VALUE_REST = re.compile(r"[a-z0-9-]*\[?\.\]?[a-z0-9]++(?!\S*@)|\w{0,3}@")
_HEX_START = re.compile(r"[0-9a-f]*", re.I)

_WEB = re.compile(r"(?:https?|ftps?|hxxps?)://(?=[^/])", re.I)
_APP = re.compile(r"(?:tg|tencent|mqqwpa|whatsapp|viber):.", re.I)
_ACCOUNT = re.compile(
    r"(mailto|xmpp|tel|tox|bitcoin|ethereum|litecoin|monero|tron):/*([^?/][^?]*)", re.I
)
_SHOWN_WORD = re.compile(r"[^\s<>\"'“”‘’,;，。；：（）\u4e00-\u9fff]+")
_DEFANG_MARKS = re.compile(r"[\[\](){}]")
_LINE_MARKS = re.compile(r"[\t\r\n]")
_PREFIX = re.compile(r"\A(?:[a-z]+://|mailto:|xmpp:)?(?:www\.)?")


def parts_words(before: str, closed: Inline | None, opened: Inline | None, after: str) -> bool:
    """Whether tags with no space around them stand between two words or inside one.

    A style sheet, which we never see, sets a name apart from its time. An editor or a highlighter
    puts the same tags in the middle of a value.
    """
    if not (before[-1].isalnum() and _WORD_START.match(after)):
        return False
    if _MOMENT.match(after):
        return True
    if _is_split_hash(before, after):
        return False
    if any(_is_field(side) for side in (closed, opened) if side):
        return True
    if not (closed and opened):
        return False
    if closed.classes != opened.classes and any(map(_has_role, (closed, opened))):
        return True
    if _WHOLE_VALUE.search(before[-70:]):
        return True
    return _is_box(closed) and _is_box(opened) and not _continues(before[-70:].split()[-1], after)


def is_footnote_mark(node: LexborNode, inline: Inline) -> bool:
    """Raised text is no part of the value before it, unless it makes a number an ordinal."""
    if inline.tag != "sup":
        style = node.attributes.get("style") or "" if inline.is_styled else ""
        return bool(_RAISED_STYLE.search(style) or _RAISED_CLASS.search(inline.classes))
    child = node.first_child
    return not (child and child.is_text_node and _ORDINAL.fullmatch(child.text_content or ""))


def _is_box(inline: Inline) -> bool:
    """A span that changes nothing about its letters is there to be laid out."""
    return (
        inline.tag == "span" and not inline.is_styled and (not inline.classes or _has_role(inline))
    )


def _continues(word: str, after: str) -> bool:
    if _VALUE_BEGUN.search(word):
        return True
    return word.isascii() and word == word.lower() and bool(_VALUE_REST.match(after))


def _is_field(inline: Inline) -> bool:
    return inline.tag in _OWN_WORDS or bool(_FIELD_CLASS.search(inline.classes))


def _has_role(inline: Inline) -> bool:
    return bool(re.search("[a-z]{3}", inline.classes)) and not _STYLE_CLASS.search(inline.classes)


def _is_split_hash(before: str, after: str) -> bool:
    tail, head = _HEX_START.match(before[:-130:-1]), _HEX_START.match(after)
    left, right = tail.end() if tail else 0, head.end() if head else 0
    return min(left, right) > 0 and left + right in HASH_LENGTHS and left not in HASH_LENGTHS


def unshown_address(href: str, anchor_text: str) -> str | None:
    """The absolute address in an href, unless the anchor's text shows it already."""
    href = _LINE_MARKS.sub("", href).strip()
    if href.startswith("//"):
        href = "https:" + href
    if account := _ACCOUNT.match(href):
        scheme, target = account[1].lower(), "".join(unquote(account[2]).split())
        if scheme == "tel" and _dialled(target) in _dialled(anchor_text):
            return None
        address = f"{scheme}:{target}"
    elif _WEB.match(href) or _APP.match(href):
        address = target = href
    else:
        return None
    bare = _bare(target)
    # Most words are far too short to be the address.
    if any(_bare(w) == bare for w in _SHOWN_WORD.findall(anchor_text) if 2 * len(w) >= len(bare)):
        return None
    return address.replace(" ", "%20").replace("<", "%3C").replace(">", "%3E")


def _dialled(text: str) -> str:
    return re.sub(r"[^\d+]", "", text)


def _bare(address: str) -> str:
    plain = _DEFANG_MARKS.sub("", unquote(address).lower())
    return _PREFIX.sub("", plain, count=1).rstrip("/.")


def cloudflare_email(encoded: str) -> str:
    """Cloudflare hides each address on a page as hex, XORed with its first byte."""
    try:
        key, *body = bytes.fromhex(encoded)
    except ValueError:
        return ""
    return bytes(byte ^ key for byte in body).decode(errors="replace")
