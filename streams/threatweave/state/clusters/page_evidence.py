"""Making the records that clusters are computed from, and taking forgotten names out of them."""

import re
from collections import defaultdict
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from threatweave.domain.clusters import (
    MAX_NAME_LENGTH,
    AnalystLink,
    Clue,
    ClusterEvidence,
    Group,
    LinkKind,
    PageEvidence,
    name_of,
)
from threatweave.domain.entities import HANDLE_TYPES, OWNED_TYPES, OWNER_NAME_TYPES, Indicated
from threatweave.domain.events import Enrichment, Entity, Mention, stable_id
from threatweave.domain.statements import EVIDENCE_VERSION, Arrival
from threatweave.domain.tlp import DEFAULT_TLP, Tlp
from threatweave.stages.attribution.onions import service_of
from threatweave.state.compacted import read_versioned
from threatweave.state.forgetting import ForgetList
from threatweave.state.versions import document_subject, observed_at

WORDING_REACH = 60
# With these, the record of a long list of indicators still fits one message.
MAX_ALONE, MAX_CLUES, LONGEST_CLUE = 500, 500, 100
HANDLE_CONFIDENCE = 0.7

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
    groups = list(_groups(enrichment))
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


def _groups(enrichment: Enrichment) -> Iterator[Group]:
    entities = _by_member(enrichment)
    clues = _clues(enrichment, entities)
    sets = [([*map(name_of, each.members)], each.score) for each in enrichment.document.identities]
    grouped = {name for names, _ in sets for name in names}
    # A report that says whose an identifier is, is evidence of it too.
    accused = [name for name in clues if name in entities and entities[name].indicates]
    alone = dict.fromkeys([*map(name_of, enrichment.unpaired), *accused])
    sets += [([name], 1.0) for name in alone if name not in grouped][:MAX_ALONE]
    room = MAX_CLUES
    for members, score in sets:
        if names := sorted(set(filter(is_storable, members))):
            mentions = [entities[name].mentions[0] for name in names if name in entities]
            said = [clue for name in names for clue in clues.get(name, ())][:room]
            room -= len(said)
            yield Group(names, round(min(score, 1.0), 4), _wording(enrichment.text, mentions), said)


def _by_member(enrichment: Enrichment) -> dict[str, Entity]:
    """The entities that can be members, by the names that they have as such."""
    entities: dict[str, Entity] = {}
    for entity in (found.entity for found in enrichment.entities if found.entity.mentions):
        if entity.type in ("onion", "domain") and (service := service_of(entity.value)):
            entities.setdefault(f"onion:{service}", entity)
        elif entity.type in OWNED_TYPES:
            entities[f"{entity.type}:{entity.value}"] = entity
    return entities


def _clues(enrichment: Enrichment, entities: dict[str, Entity]) -> dict[str, list[Clue]]:
    said = [(name_of(member), name) for member, name in enrichment.owner_names]
    for member, entity in entities.items():
        said += [(member, name) for name in entity.indicates if name.type in OWNER_NAME_TYPES]
        if entity.type in HANDLE_TYPES:
            said.append((member, Indicated("handle", entity.value, HANDLE_CONFIDENCE)))
    clues = defaultdict(list)
    for member, name in said:
        if len(name.value) <= LONGEST_CLUE and is_storable(name.value):
            clues[member].append(Clue(member, name.type, name.value, name.confidence))
    return clues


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
    gone = {name for group in page.groups for name in group.members if forgotten.reaches(name)}
    hide_id, hide_url = forgotten.shows(page.document_id, gone), forgotten.shows(page.url, gone)
    groups = [clean for group in page.groups if (clean := _scrub_group(group, gone, forgotten))]
    if groups == page.groups and not (hide_id or hide_url):
        return page
    return replace(
        page,
        groups=groups,
        document_id=page.document_id if groups and not hide_id else "",
        url=page.url if groups and not hide_url else None,
    )


def _scrub_group(group: Group, gone: set[str], forgotten: ForgetList) -> Group | None:
    members = [name for name in group.members if name not in gone]
    is_whole = members == group.members
    # The name that a page gives its owner may be that of a forgotten member, however it is spelt.
    clues = [
        clue
        for clue in group.clues
        if clue.member not in gone
        and (is_whole or clue.type != "name")
        and not forgotten.shows(clue.value, gone)
    ]
    return replace(group, members=members, clues=clues) if is_whole or len(members) > 1 else None


def scrub_link(link: AnalystLink, forgotten: ForgetList) -> AnalystLink:
    """The same object if it holds nothing forgotten."""
    if any(map(forgotten.reaches, link.pair or ())):
        return AnalystLink(subject=link.subject, observed_at=link.observed_at)
    return replace(link, note="") if forgotten.shows(link.note) else link
