"""Mailboxes. A Jabber id looks the same: its server or a cue word tells them apart."""

import re

from threatweave.extract.hits import Hit
from threatweave.extract.recognisers.base import Recogniser
from threatweave.extract.recognisers.hosts import end_of_suffix, host_type
from threatweave.extract.recognisers.names import without_glued_word
from threatweave.extract.refang import Refanged
from threatweave.extract.wording import LETTER, any_of
from threatweave.lexicons import lexicon

_JABBER_SERVER = re.compile(rf"(?:.*\.)?{any_of(lexicon('value_contexts')['jabber_server'])}")
_SCALED_IMAGE = re.compile(r"[0-9.]+x\.")
_PACKAGE_VERSION = re.compile(r"[0-9](?:\.[0-9]{1,2}){3}")
# A login to a machine or a repository has the shape of a mailbox.
_LOGIN = re.compile(r"\b(?:ssh|scp|sftp)(?: -\w(?: [^\s@]+)?)* \Z")
# So has the id of a mail, or of a part of one.
_MESSAGE_ID = re.compile(
    r"\b(?:(?:message-id|content-id|in-reply-to|references)[*]{0,2}:[*]{0,2}"
    r"(?:[\s>,]{0,12}+<[^<>\s]{1,200}+>)*+[\s>,]{0,12}+<|message-id: ?|[cm]id:)[^\s<>@]{0,120}\Z"
)
_LONGEST_HEADER = 1000


def _is_message_id(text: str, start: int) -> bool:
    lead = text[max(0, start - _LONGEST_HEADER) : start].lower()
    # Few mailboxes get as far as the costly search.
    may_be = any(word in lead for word in ("id:", "id*", "reply-to", "references"))
    return may_be and _MESSAGE_ID.search(lead) is not None


def _read_mailbox(source: Refanged, match: re.Match[str]) -> list[Hit]:
    start = match.start()
    if _is_message_id(source.text, start):
        return []
    user, _, written_host = match[0].partition("@")
    written_host += source.text[match.end() : end_of_suffix(source.text, match.end())]
    written_host = without_glued_word(written_host)
    host, end = written_host.lower(), start + len(user) + 1 + len(written_host)
    kind = host_type(host)
    if _SCALED_IMAGE.match(host) or (not kind and "." in host[-5:]):
        is_image = host.endswith((".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp"))
        return [Hit("file_name", source.text[start:end], start, end)] if is_image else []
    if not kind or _PACKAGE_VERSION.fullmatch(host):
        return []
    if kind == "ipv4" or user == "git" or _LOGIN.search(source.text, max(0, start - 60), start):
        return [Hit(kind, host, end - len(written_host), end)]
    kind = "jabber" if _JABBER_SERVER.fullmatch(host) else "email"
    return [Hit(kind, f"{user}@{host}", start, end)]


MAILBOX = Recogniser(
    r"[\w?]@[\w?]",
    r"[A-Za-z0-9](?=[A-Za-z0-9_%+.'-]{0,63}+@)"
    rf"(?>(?:[A-Za-z0-9_%+-]|\.(?!\.)|'(?<=\b[OoDd]')){{0,63}})"
    rf"@[{LETTER}-]++(?:(?:\.[{LETTER}][{LETTER}-]*+)+|(?=\.[^ -~]))",
    _read_mailbox,
)
