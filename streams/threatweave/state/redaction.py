"""Taking forgotten identifiers out of a document's events, before anything is published."""

import re
from collections.abc import Callable

from msgspec import UNSET
from msgspec.structs import replace

from threatweave.domain.clusters import name_of
from threatweave.domain.entities import Identifier
from threatweave.domain.events import (
    DocumentRef,
    Enrichment,
    Entity,
    Mention,
    stable_id,
)
from threatweave.stages.events import context_of
from threatweave.state.forgetting import SHORTEST_PART, ForgetList

MASK = "*"
# Not \b: Chinese runs into a handle with no space between them.
_WHOLE_WORD = "(?<![a-z0-9_]){}(?![a-z0-9_])"


def redacted(enrichment: Enrichment, forgotten: ForgetList) -> Enrichment:
    """Without the entities that are forgotten, and with their characters masked. Offsets hold."""
    if not forgotten:
        return enrichment
    event, about = enrichment.document, enrichment.document.document
    entities = [found.entity for found in enrichment.entities]
    gone = {(e.type, e.value): e for e in entities if forgotten.reaches(f"{e.type}:{e.value}")}
    written = f"{enrichment.text}\n{about.title or ''}"
    spellings = forgotten.spellings_in(written) | forgotten.disguises_in(written)
    spellings.update(mention.text for entity in gone.values() for mention in entity.mentions)
    spellings.update(value for _, value in gone)
    mask = _masker(spellings)
    reference = _reference(about, mask, forgotten, {":".join(name) for name in gone})
    if not spellings and reference == about:
        return enrichment
    text = mask(_masked_mentions(enrichment.text, list(gone.values())))

    def is_kept(member: Identifier) -> bool:
        # An onion's entity may have a subdomain or a gateway that the member lacks.
        return (member.type, member.value) not in gone and not forgotten.reaches(name_of(member))

    def kept(entity: Entity) -> Entity:
        mentions = [Mention(m.start, m.end, text[m.start : m.end]) for m in entity.mentions]
        return replace(
            entity,
            mentions=mentions,
            context=context_of(text, mentions[0].start, mentions[0].end) if mentions else "",
            verdict_reason=mask(entity.verdict_reason),
            indicates=[name for name in entity.indicates if (name.type, name.value) not in gone],
        )

    events = [
        replace(found, document=reference, entity=kept(found.entity))
        for found in enrichment.entities
        if (found.entity.type, found.entity.value) not in gone
    ]
    closing = replace(
        event,
        document=reference,
        entity_count=len(events),
        identities=[
            replace(group, members=members)
            for group in event.identities
            if len(members := list(filter(is_kept, group.members))) > 1
        ],
        relations=[
            relation
            for relation in event.relations
            if not any((end.type, end.value) in gone for end in (relation.source, relation.target))
        ],
        text=UNSET if event.text is UNSET else text,
    )
    return replace(enrichment, entities=events, document=closing, text=text)


def _reference(
    about: DocumentRef, mask: Callable[[str], str], forgotten: ForgetList, gone: set[str]
) -> DocumentRef:
    held = set(filter(forgotten.holds, gone))
    return replace(
        about,
        # Consumers group a document's events by its id, so it needs one that is as stable.
        id=stable_id("forgotten", about.id) if forgotten.shows(about.id, held) else about.id,
        url=None if forgotten.shows(about.url, held) else about.url,
        source=None if forgotten.shows(about.source, held) else about.source,
        title=about.title and mask(about.title),
    )


def _masked_mentions(text: str, entities: list[Entity]) -> str:
    pieces, done = [], 0
    for start, end in sorted((m.start, m.end) for entity in entities for m in entity.mentions):
        if end > done:
            pieces += [text[done:start], MASK * (end - max(start, done))]
            done = end
    return "".join(pieces) + text[done:]


def _masker(spellings: set[str]) -> Callable[[str], str]:
    """A short spelling counts only as a whole word, or `al` would take a part of `malware`."""
    if not spellings:
        return str
    pattern = re.compile(
        "|".join(
            (_WHOLE_WORD if len(word) < SHORTEST_PART else "{}").format(re.escape(word))
            for word in sorted(filter(None, spellings), key=len, reverse=True)
        ),
        re.IGNORECASE,
    )
    return lambda text: pattern.sub(lambda match: MASK * len(match[0]), text)
