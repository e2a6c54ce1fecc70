"""Joins what captions give away to what the recognisers found."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

from threatweave.domain.entities import HASH_TYPES
from threatweave.extract.captions.hashes import (
    NO_HASH,
    FingerprintReader,
    NoHashReader,
    is_called_file_hash,
)
from threatweave.extract.captions.named import MutexReader, UserAgentReader
from threatweave.extract.captions.packages import PackageReader
from threatweave.extract.captions.places import Places, Reader
from threatweave.extract.captions.shapes import SHAPES, ShapeReader, apps_near, solana_addresses
from threatweave.extract.captions.words import Caption, find_captions
from threatweave.extract.hits import Hit, HitIndex, refuse_too_many
from threatweave.extract.recognisers.purls import ECOSYSTEMS

_KEPT_INSIDE = ("url", "cve", "email")


def _readers(
    text: str, hits: Sequence[Hit], known: HitIndex, captions: Sequence[Caption]
) -> Iterator[tuple[Sequence[str], Reader]]:
    """The kinds of caption that each reader takes. Earlier readers claim a value first."""
    yield ["mutex"], MutexReader("mutex", text, known)
    yield ["user_agent"], UserAgentReader("user_agent", text, known)
    if any(hit.type in HASH_TYPES for hit in hits):
        yield ["ja3"], FingerprintReader("ja3", text, known)
        yield ["imphash"], FingerprintReader("imphash", text, known)
        yield ["no_hash", "field_name"], NoHashReader(NO_HASH, text, known)
    for kind, shape in SHAPES.items():
        yield [kind], ShapeReader(shape, text, known)
    if any(caption.kind in ECOSYSTEMS for caption in captions):
        yield ["package", "app_id", *ECOSYSTEMS], PackageReader(text, known, captions)


def _claims(text: str, hits: Sequence[Hit], known: HitIndex) -> list[Hit]:
    if not (captions := find_captions(text, known)):
        return []
    claims: list[Hit] = []
    for kinds, reader in _readers(text, hits, known, captions):
        places = Places(text)
        for caption in captions:
            if caption.kind in kinds:
                claims += places.read(caption, reader)
                refuse_too_many(claims)
    claims += apps_near(text, known, [each for each in captions if each.kind == "android"])
    if any(caption.kind == "solana" for caption in captions):
        claims += solana_addresses(text, known)
    return claims


def apply_captions(text: str, hits: list[Hit]) -> list[Hit]:
    """Adds values such as mutexes, and retypes or drops hashes. Hits come and go in order."""
    known = HitIndex(hits)
    if not (claims := _claims(text, hits, known)):
        return hits
    claims.sort(key=attrgetter("start"))
    claimed = HitIndex(claims)
    # What the text says of one mention of hex digits holds for the others.
    meanings = {claim.value.lower(): claim.type for claim in reversed(claims)}
    kept = claimed.starting_in(0, len(text))
    inner_end = 0
    for hit in hits:
        claim = claimed.at(hit.start)
        if claim and claim.type == "user_agent" and hit.type in _KEPT_INSIDE:
            inner_end = hit.end
        if claim and hit.start >= inner_end:
            continue
        meaning = hit.type in HASH_TYPES and meanings.get(hit.value.lower())
        if meaning and not is_called_file_hash(text, hit):
            hit.type = meaning
        kept.append(hit)
    return sorted((hit for hit in kept if hit.type != NO_HASH), key=attrgetter("start"))
