"""Mailboxes as list archives write them, `name at example.org`, told from prose about a site."""

import re
from collections.abc import Iterator

from threatweave.extract.offsets import Edit
from threatweave.extract.wording import any_of, before
from threatweave.lexicons import lexicon

_WORDS = lexicon("disguises")
_AT_HOST = re.compile(
    r" (?:at|AT) (?=(?P<host>(?:[A-Za-z0-9-]{1,63}+\.){1,6}[a-z]{2,12}+)(?![\w/(@-]|[.:]\w))"
)
_USER = re.compile(r"(?<![A-Za-z0-9_.+/\\@-])[A-Za-z0-9][A-Za-z0-9_.+-]{0,63}(?<!\.)\Z")
_PROSE_WORD = re.compile(
    rf"(?i){any_of([*_WORDS['not_a_mailbox'], *_WORDS['function_word'], *_WORDS['leads_to_site']])}"
)
_FIELD = re.compile(rf"(?i)(?<![a-z]){any_of(_WORDS['mail_field'])}[ *]{{0,3}}\Z")
_NAME = re.compile(r"([A-Z][^\W\d_]+) (?:[A-Z]\.? )?([A-Z][^\W\d_]+)[ ,:(\[-]{1,3}\Z")
_LINKED = re.compile(r" <(?:mailto:|https?://[^\s<>]{1,80}/listinfo/)")
_ENDS_FIELD = re.compile(r"[^ ]|\Z| [^a-z]")
_SHARED_LETTERS = 4


def _is_made_from_name(user: str, lead: str) -> bool:
    """As in `Corin Althaze (calthaze at example.org)`."""
    name = _NAME.search(lead)
    return bool(name and any(part.lower()[:_SHARED_LETTERS] in user for part in name.groups()))


def _is_mailbox(text: str, user: re.Match[str], end: int) -> bool:
    """Any word can stand before "at example.org", so what is around the two must agree."""
    if _PROSE_WORD.fullmatch(user[0]):
        return False
    lead = before(text, user.start(), 48)
    if _LINKED.match(text, end) or (lead.rstrip().endswith("<") and text.startswith(">", end)):
        return True
    is_announced = _FIELD.search(lead) or _is_made_from_name(user[0], lead)
    return bool(is_announced and _ENDS_FIELD.match(text, end))


def bare_at_signs(text: str) -> Iterator[Edit]:
    for sign in _AT_HOST.finditer(text):
        user = _USER.search(text, max(0, sign.start() - 65), sign.start())
        if user and _is_mailbox(text, user, sign.end("host")):
            yield *sign.span(), "@"
