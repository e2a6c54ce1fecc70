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
from threatweave.extract.captions.named import MutexReader
from threatweave.extract.captions.packages import PackageReader
from threatweave.extract.captions.positions import Places, Reader
from threatweave.extract.captions.shapes import SHAPES, ShapeReader, apps_near
from threatweave.extract.captions.user_agents import UserAgentReader
from threatweave.extract.captions.words import Caption, find_captions
from threatweave.extract.hits import Hit, HitIndex, refuse_too_many
from threatweave.extract.recognisers.purls import ECOSYSTEMS
from threatweave.extract.refang import Refanged

_NO_HASH_KINDS = ("no_hash", "field_name")
_HASH_REACH = 600
_KEPT_INSIDE = ("url", "cve", "email")


def _readers(
    text: str, known: HitIndex, captions: Sequence[Caption]
) -> Iterator[tuple[Sequence[str], Reader]]:
    """The kinds of caption that each reader takes. Earlier readers claim a value first."""
    kinds = {caption.kind for caption in captions}
    yield ["mutex"], MutexReader("mutex", text, known)
    yield ["user_agent"], UserAgentReader("user_agent", text, known)
    yield ["ja3"], FingerprintReader("ja3", text, known)
    yield ["imphash"], FingerprintReader("imphash", text, known)
    yield _NO_HASH_KINDS, NoHashReader(NO_HASH, text, known)
    for kind, shape in SHAPES.items():
        if kind in kinds:
            yield [kind], ShapeReader(shape, text, known)
    if kinds & {*ECOSYSTEMS}:
        yield ["package", "app_id", *ECOSYSTEMS], PackageReader(text, known, captions)


def _has_hash_near(known: HitIndex, caption: Caption) -> bool:
    """Most talk of keys and cookies has none, and needs no closer look."""
    near = known.starting_in(caption.start - 200, caption.end + _HASH_REACH)
    return any(hit.type in HASH_TYPES for hit in near)


def _claims(source: Refanged, known: HitIndex) -> list[Hit]:
    text = source.text
    captions = [
        caption
        for caption in find_captions(source, known)
        if caption.kind not in _NO_HASH_KINDS or _has_hash_near(known, caption)
    ]
    if not captions:
        return []
    claims: list[Hit] = []
    for kinds, reader in _readers(text, known, captions):
        places = Places(text)
        for caption in captions:
            if caption.kind in kinds:
                claims += places.read(caption, reader)
                refuse_too_many(claims)
    return [*claims, *apps_near(text, known, [each for each in captions if each.kind == "android"])]


def apply_captions(source: Refanged, known: HitIndex) -> list[Hit]:
    """Adds values such as mutexes to the hits, and retypes or drops hashes."""
    hits = known.hits
    if not (claims := _claims(source, known)):
        return hits
    # What the text says of one mention of hex digits holds for the others.
    meanings = {claim.value.lower(): claim.type for claim in reversed(claims)}
    kept: list[Hit] = []
    for hit in sorted(claims, key=attrgetter("start")):
        if not kept or hit.start >= kept[-1].end:
            kept.append(hit)
    claimed = HitIndex(kept.copy())
    inner_end = 0
    for hit in hits:
        claim = claimed.at(hit.start)
        if claim and claim.type == "user_agent" and hit.type in _KEPT_INSIDE:
            inner_end = hit.end
        if claim and hit.start >= inner_end:
            continue
        meaning = hit.type in HASH_TYPES and meanings.get(hit.value.lower())
        if meaning and not is_called_file_hash(source.text, hit):
            hit.type = meaning
        kept.append(hit)
    return [hit for hit in kept if hit.type != NO_HASH]
