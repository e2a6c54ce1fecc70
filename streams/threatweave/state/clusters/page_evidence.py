"""Making the records that clusters are computed from, and taking forgotten names out of them."""

import re

import msgspec
from msgspec.structs import replace

from threatweave.domain.clusters import (
    MAX_NAME_LENGTH,
    AnalystLink,
    ClusterEvidence,
    Group,
    LinkKind,
    PageEvidence,
    name_of,
)
from threatweave.domain.events import Enrichment, Mention, stable_id
from threatweave.domain.statements import EVIDENCE_VERSION, Arrival
from threatweave.domain.tlp import DEFAULT_TLP, Tlp
from threatweave.state.compacted import read_versioned
from threatweave.state.forgetting import ForgetList
from threatweave.state.versions import document_subject, observed_at

WORDING_REACH = 60

_DECODER = msgspec.json.Decoder[ClusterEvidence](ClusterEvidence)


def read_evidence(value: bytes | None) -> ClusterEvidence | None:
    """None for a tombstone, and for bytes that are no record of ours."""
    return read_versioned(value, _DECODER, EVIDENCE_VERSION) if value else None


def page_evidence(enrichment: Enrichment, arrival: Arrival | None = None) -> PageEvidence:
    """Every document has one: with no groups, it withdraws those of earlier crawls."""
    event = enrichment.document
    about = event.document
    subject = document_subject("page", about.source, about.id, about.url)
    former = document_subject("page", about.source, about.id, None)
    empty = PageEvidence(
        subject=subject,
        observed_at=observed_at(arrival),
        arrival=arrival,
        former_subject=msgspec.UNSET if former == subject else former,
    )
    first_mentions = {
        f"{found.entity.type}:{found.entity.value}": found.entity.mentions[0]
        for found in enrichment.entities
        if found.entity.mentions
    }
    groups = []
    for identity in event.identities:
        names = sorted({name for name in map(name_of, identity.members) if is_storable(name)})
        if len(names) > 1:
            mentions = [first_mentions[name] for name in names if name in first_mentions]
            score = round(min(identity.score, 1.0), 4)
            groups.append(Group(names, score, _wording(enrichment.text, mentions)))
    if not groups:
        return empty
    return replace(
        empty,
        document_id=event.document.id,
        url=event.document.url,
        tlp=event.tlp,
        models=event.models,
        groups=groups,
    )


def is_storable(name: str) -> bool:
    return len(name) <= MAX_NAME_LENGTH and "\0" not in name


def _wording(text: str, mentions: list[Mention]) -> str:
    """A digest of the letters beside the mentions, on their own lines.

    Mirrors differ in banners, dates, spacing and defanging, so all of those are left out. So are
    the identifiers themselves, or the digest would still betray one that was forgotten.
    """
    mentions = sorted(mentions, key=lambda mention: mention.start)
    words = []
    for index, mention in enumerate(mentions):
        floor = mentions[index - 1].end if index else 0
        ceiling = mentions[index + 1].start if index + 1 < len(mentions) else len(text)
        before = text[max(floor, mention.start - WORDING_REACH) : mention.start]
        after = text[mention.end : min(ceiling, mention.end + WORDING_REACH)]
        words += [before.rpartition("\n")[2], after.partition("\n")[0]]
    return stable_id(re.sub(r"[\W\d_]+", "", "".join(words)).casefold())[:16]


def link_subject(first: str, second: str) -> str:
    return "link/" + stable_id(*sorted((first, second)))


def analyst_link(
    first: str,
    second: str,
    relation: LinkKind | None,
    *,
    observed_at: int,
    tlp: Tlp = DEFAULT_TLP,
    note: str = "",
) -> AnalystLink:
    """An analyst's word on a pair; with no relation, its withdrawal."""
    subject = link_subject(first, second)
    if relation is None:
        return AnalystLink(subject=subject, observed_at=observed_at)
    pair = (min(first, second), max(first, second))
    return AnalystLink(
        subject=subject, observed_at=observed_at, pair=pair, relation=relation, tlp=tlp, note=note
    )


def scrub_page(page: PageEvidence, forgotten: ForgetList) -> PageEvidence:
    """The same object if it holds nothing forgotten."""
    if not forgotten:
        return page
    gone = {name for group in page.groups for name in group.members if forgotten.holds(name)}
    hide_id, hide_url = forgotten.shows(page.document_id, gone), forgotten.shows(page.url, gone)
    if not (gone or hide_id or hide_url):
        return page
    groups = [
        replace(group, members=members)
        for group in page.groups
        if len(members := [name for name in group.members if name not in gone]) > 1
    ]
    return replace(
        page,
        groups=groups,
        document_id=page.document_id if groups and not hide_id else "",
        url=page.url if groups and not hide_url else None,
    )


def scrub_link(link: AnalystLink, forgotten: ForgetList) -> AnalystLink:
    """The same object if it holds nothing forgotten."""
    if any(map(forgotten.holds, link.pair or ())):
        return AnalystLink(subject=link.subject, observed_at=link.observed_at)
    return replace(link, note="") if forgotten.shows(link.note) else link
