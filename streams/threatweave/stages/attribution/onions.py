"""Which of a document's onion addresses may have an owner in it, and which are only venues."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from threatweave.domain.doc import Doc
from threatweave.domain.documents import Span
from threatweave.domain.entities import IDENTIFIER_TYPES, Finding
from threatweave.lexicons import lexicon
from threatweave.stages.attribution.ransom_notes import last_clause
from threatweave.stages.attribution.wordings import word_finder

# With any subdomain, which may be a victim's id, and behind a gateway such as onion.to.
_SERVICE = re.compile(r"(?<![a-z0-9-])(?:[a-z2-7]{56}|[a-z2-7]{16})\.onion(?![a-z0-9-])")
_AROUND_CONTENT = re.compile(r"\b(?:footer|header|nav)\b")
_CAPTION_REACH = 80


class OnionMention(NamedTuple):
    service: str
    span: Span
    """Of the whole URL, if it stands in one."""
    finding: Finding


def service_of(address: str) -> str | None:
    """The onion service of a host, a mailbox or a URL."""
    host = address.lower().split("://")[-1].partition("/")[0]
    return match[0] if (match := _SERVICE.search(host)) else None


def owned_onions(doc: Doc, *, is_note: bool) -> list[OnionMention]:
    """Pages list onions far more often than they own them, so most need the writer's claim."""
    if not (mentions := list(_mentions(doc))):
        return []
    venues = _venues(doc, mentions, is_note=is_note)
    mentions = [mention for mention in mentions if mention.service not in venues]
    is_only = len({mention.service for mention in mentions}) == 1
    has_accounts = any(found.type in IDENTIFIER_TYPES for found in doc.findings)
    if is_note or (is_only and (doc.reference.kind == "report" or not has_accounts)):
        return mentions
    claimed = {m.service for m in mentions if _is_claimed(_caption(doc.hidden_text, m.span.start))}
    return [mention for mention in mentions if mention.service in claimed]


def _is_claimed(caption: str) -> bool:
    return bool(word_finder("claims").search(caption) or word_finder("own_fields").match(caption))


def _venues(doc: Doc, mentions: list[OnionMention], *, is_note: bool) -> set[str | None]:
    """One mention that shows a service to be a venue rules out all its others."""
    mailboxes = (found.value for found in doc.findings if found.type in ("email", "jabber"))
    venues = set(map(service_of, mailboxes))
    if not is_note:
        venues.add(service_of(doc.reference.url or ""))
        venues |= _around_content(doc, mentions)
    for mention in mentions:
        if _is_called_a_venue(doc, mention, is_note=is_note):
            venues.add(mention.service)
    return venues


def _mentions(doc: Doc) -> Iterator[OnionMention]:
    url = Span(0, 0)
    for finding in sorted(doc.findings, key=lambda found: (found.start, found.type != "url")):
        if finding.type == "url":
            url = Span(finding.start, finding.end)
        elif finding.type in ("onion", "domain") and (service := service_of(finding.value)):
            span = url if finding.end <= url.end else Span(finding.start, finding.end)
            yield OnionMention(service, span, finding)


def _around_content(doc: Doc, mentions: list[OnionMention]) -> set[str]:
    starts = [mention.finding.start for mention in mentions]
    return {
        mention.service
        for element in doc.parsed.elements
        if _AROUND_CONTENT.search(f"{element.tag} {element.classes}")
        for mention in mentions[
            bisect_left(starts, element.start) : bisect_left(starts, element.end)
        ]
    }


def _is_called_a_venue(doc: Doc, mention: OnionMention, *, is_note: bool) -> bool:
    """A gang's own portal has mirrors and a page for each victim, so in a note neither counts."""
    caption = _caption(doc.hidden_text, mention.span.start)
    if is_note:
        # Its threats speak of markets and forums, and it sends the reader to an exchange.
        caption = last_clause(caption.rstrip(" :.,-\uff1a"))
    is_public = mention.service.startswith(tuple(lexicon("attribution")["public_onions"]))
    if is_public or word_finder("venues").search(caption):
        return True
    path = doc.text[mention.finding.end : mention.span.end]
    return not is_note and bool(
        word_finder("site_addresses").search(caption) or word_finder("members_paths").search(path)
    )


def _caption(hidden_text: str, start: int) -> str:
    """The nearest line with words, which may head a list of addresses."""
    lines = hidden_text[max(0, start - 12 * _CAPTION_REACH) : start].splitlines()
    worded = (line for line in reversed(lines) if any(map(str.isalpha, line)))
    return " ".join(next(worded, "").split())[-_CAPTION_REACH:]
