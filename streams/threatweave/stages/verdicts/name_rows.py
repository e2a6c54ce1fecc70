"""What the model reads of a value and a name, to say whether the value belongs to it."""

from collections.abc import Iterable, Iterator

from threatweave.domain.entities import HASH_TYPES
from threatweave.stages.verdicts.features import FeatureRow, magnitude, telling_mentions
from threatweave.stages.verdicts.mentions import Zone
from threatweave.stages.verdicts.records import ValueRecord
from threatweave.stages.verdicts.ties import Suspect, Suspects


def name_rows(record: ValueRecord, suspects: Suspects) -> dict[Suspect, FeatureRow]:
    """A row for each name that the value might belong to."""
    mentions = [weighed.mention for weighed in telling_mentions(record)]
    zones = [suspects.in_zones(mention) for mention in mentions]
    earlier = [suspects.before(mention.finding.start) for mention in mentions]
    local = {name for each in zones for names in each.values() for name in names}
    shared = ["name", f"name of a {'hash' if record.key[0] in HASH_TYPES else 'host'}"]
    shared += (f"name of {m.line.section} {m.is_listed}" for m in mentions)
    return {
        suspect: FeatureRow(
            [
                *shared,
                *_prominence(suspect, suspects),
                *_nearness(suspect, suspects, zones, earlier),
                *_relatedness(suspect, suspects, local),
            ],
            [],
        )
        for suspect in suspects.candidates(mentions)
    }


def _prominence(suspect: Suspect, suspects: Suspects) -> Iterator[str]:
    peers = suspects.of_kind[suspect.kind]
    rivals = [each for each in peers[:8] if each is not suspect]
    top = max((each.mentions for each in rivals), default=0)
    yield f"is {suspect.types[0]}"
    yield f"is {suspect.kind} titled {suspect.is_in_title}"
    yield f"rank {peers.index(suspect) if suspect in peers[:3] else 3}"
    yield f"count {min(magnitude(suspect.mentions), 5)}"
    yield f"lead over rivals {max(-3, min(magnitude(suspect.mentions) - magnitude(top), 3))}"
    yield f"rivals {min(magnitude(sum(each.mentions > 1 for each in rivals)), 3)}"
    yield f"titled rivals {min(sum(each.is_in_title for each in rivals), 2)}"
    yield f"first at {min(magnitude(suspect.first // 400), 4)}"
    for kind, ranked in suspects.of_kind.items():
        yield f"subject {kind} {bool(ranked and ranked[0].is_in_title)}"


def _nearness(
    suspect: Suspect,
    suspects: Suspects,
    zones: Iterable[dict[Zone, list[str]]],
    earlier: Iterable[dict[str, int]],
) -> Iterator[str]:
    for each in zones:
        is_nearest = True
        for zone, names in each.items():
            peers = [name for name in names if suspects.by_value[name].kind == suspect.kind]
            if suspect.value in peers:
                yield f"in {zone}"
                is_first = peers[0] == suspect.value
                yield f"nearest zone {is_nearest} first {is_first} of {min(len(peers), 3)}"
            elif peers:
                yield f"rival in {zone}"
            is_nearest &= not peers
    for distances in earlier:
        if suspect.value in distances:
            yield f"back {list(distances).index(suspect.value)}"
            yield f"distance {min(magnitude(distances[suspect.value] // 100), 5)}"
        elif distances:
            yield f"rival's distance {min(magnitude(next(iter(distances.values())) // 100), 4)}"


def _relatedness(suspect: Suspect, suspects: Suspects, local: set[str]) -> Iterator[str]:
    for relation, other in sorted(suspects.links[suspect.value])[:20]:
        yield f"{relation} any"
        if other in local:
            yield f"{relation} a near name"
        if other in suspects.by_value and suspects.by_value[other].is_in_title:
            yield f"{relation} a titled name"
