"""What the model reads of a value, to judge it and to find its roles."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice, pairwise

from threatweave.domain.entities import HASH_TYPES
from threatweave.stages.verdicts.cues import Sense, cues_in
from threatweave.stages.verdicts.evidence import ARTICLE
from threatweave.stages.verdicts.features import FeatureRow, magnitude, telling_mentions
from threatweave.stages.verdicts.guard import host_of
from threatweave.stages.verdicts.mentions import Presentation, Zone
from threatweave.stages.verdicts.phrases import Words, words_of
from threatweave.stages.verdicts.records import Records, ValueRecord, WeighedMention
from threatweave.stages.verdicts.roles import named_roles, nearest_role, role_words

_MOST_HOLDERS = 4
_NEAR_WORDS = 6
# Zones that play the same part share their words' weights. The number is how many words count.
_WORD_ZONES: dict[Zone, tuple[str, int]] = {
    "before": ("before", -32),
    "after": ("after", 20),
    "column": ("label", 8),
    "row": ("label", 16),
    "lead": ("label", -24),
    "stanza": ("stanza", 8),
    "heading": ("heading", 10),
    "closing": ("around", 16),
}
_TELLING = frozenset(Sense) - {Sense.FILLER, Sense.COMMA, Sense.STOP, Sense.ASIDE, Sense.LINK}
_TELLING -= {Sense.CONJUNCTION, Sense.NOUN_FOLLOWS, Sense.COPULA, Sense.RELATIVE, Sense.NEUTRAL}
_TELLING -= {Sense.BACK_REFERENCE, Sense.NEGATION, Sense.COLON, Sense.ACTION}
_ENDING = re.compile(r"\.([a-z0-9]{1,4})(?:[?#].*)?\Z")
_SERVED = dict.fromkeys(("html", "htm"), "a page")
_SERVED |= dict.fromkeys(("php", "asp", "aspx", "jsp"), "a script")
_PORT = re.compile(r"(?:\w+://)?[^/:]*+:\d")


class ValueRows:
    """The rows of one document's values."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._theme = list(_theme(records))
        self._lists: defaultdict[object, Counter[str]] = defaultdict(Counter)
        self._sites: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for record in records.by_key.values():
            for weighed in telling_mentions(record):
                traits = _traits(record, weighed)
                self._lists[_list_of(weighed.mention)].update(traits)
                self._sites[_site_of(*record.key)].update(traits)

    def __call__(self, record: ValueRecord) -> FeatureRow:
        mentions = telling_mentions(record)
        facts = [*_of_value(record, self._records), *self._theme]
        words = [*_of_spelling(*record.key)]
        own = Counter(trait for weighed in mentions for trait in _traits(record, weighed))
        facts += (f"site has {trait}" for trait in self._sites[_site_of(*record.key)] - own)
        for weighed in mentions:
            facts += _of_mention(weighed)
        for weighed in mentions:
            others = self._lists[_list_of(weighed.mention)] - own
            facts += (f"list has {t}" for t, n in others.items() if 2 * n >= others["any"])
            facts += _senses(weighed.mention)
            words += _near_words(weighed.mention)
        for zone, (label, count) in _WORD_ZONES.items():
            for mention, *_ in mentions:
                # In prose, the lines around are no labels.
                name = "around" if zone == "lead" and not mention.is_listed else label
                for passage in mention.zones[zone][:3]:
                    kept = passage.words[count:] if count < 0 else passage.words[:count]
                    words += (f"{name} {term}" for term in _terms(kept))
        return FeatureRow(facts, words)


def _theme(records: Records) -> Iterator[str]:
    title = words_of(records.doc.reference.title or "")
    senses = (cue.meaning for cue in cues_in(title))
    yield from (f"title has {sense.name}" for sense in senses if sense in _TELLING)
    yield from (f"title names {role}" for role in named_roles(title))
    named = Counter(role for line in records.lines for role in named_roles(line.words))
    yield from (f"mostly {role}" for role, count in named.items() if 3 * count >= named.total() > 2)
    accused = sum(record.verdict.name == "malicious" for record in records.by_key.values())
    yield f"accused {min(magnitude(accused), 4)}"


def _traits(record: ValueRecord, weighed: WeighedMention) -> list[str]:
    """What a value tells of the others in its list, and of the others on its site."""
    mention = weighed.mention
    kind = "hash" if record.key[0] in HASH_TYPES else "listed host" if record.listing else "host"
    return [
        "any",
        kind,
        record.verdict.name,
        f"defanged {mention.finding.defanged}",
        f"role {nearest_role(mention)}",
    ]


def _list_of(mention: Presentation) -> int:
    """The same for the values under one lead, or else in one line."""
    leads = mention.zones["lead"] if mention.is_listed else []
    return (leads[0] if leads else mention.line.passage).start


def _site_of(kind: str, value: str) -> str:
    host = host_of(kind, value)[0] or value
    return host if host[-1:].isdigit() else ".".join(host.split(".")[-2:])


def _of_value(record: ValueRecord, records: Records) -> Iterator[str]:
    kind, value = record.key
    style, listing = records.style, record.listing
    host, has_path = host_of(kind, value)
    yield "hash" if kind in HASH_TYPES else kind
    yield f"rules {record.verdict.name}"
    yield f"strongest {record.strongest and record.strongest.name}"
    yield from (f"shown {each.name}" for each in sorted(record.evidence))
    yield f"listing {listing and (listing.standing.name, listing.is_inherited)}"
    yield f"threats {style.is_about_threats}"
    yield f"defanged hosts {min(magnitude(len(style.defanged_hosts)), 3)}"
    yield f"mentions {min(len(record.mentions), 3)}"
    yield f"path {has_path}"
    if record.holders:
        yield f"holders {any(record.holders.values())}"
    if (host or value) in style.defanged_hosts:
        yield "host defanged"
    if kind == "url" and host:
        yield f"numeric host {host[-1].isdigit()}"
        yield f"port {bool(_PORT.match(value))} article {bool(ARTICLE.search(value))}"
        ending = _ENDING.search(value[-200:]) if has_path else None
        yield f"serves {ending and _SERVED.get(ending[1], 'a file')}"
        yield f"scheme {value.partition('://')[0] if '://' in value[:12] else None}"
    for holder in islice(record.holders, _MOST_HOLDERS):
        for weighed in records.by_key[holder].mentions[:1]:
            yield f"holder's role {nearest_role(weighed.mention)}"


def _of_spelling(kind: str, value: str) -> Iterator[str]:
    host, has_path = host_of(kind, value)
    yield f"type {kind}"
    if host and not host[-1].isdigit():
        yield f"suffix {host.rpartition('.')[2]}"
        yield f"labels {min(host.count('.'), 4)} digits {any(map(str.isdigit, host))}"
    if host and has_path:
        path = value[-200:].lower().partition(host)[2]
        ending = _ENDING.search(path)
        yield f"ending {ending and ending[1]}"
        yield from (f"path {part}" for part in re.findall("[a-z]{3,}", path)[:6])


def _of_mention(weighed: WeighedMention) -> Iterator[str]:
    mention, line = weighed.mention, weighed.mention.line
    yield f"defanged {mention.finding.defanged}"
    yield f"section {line.section} {line.is_interrupted}"
    yield f"listed {mention.is_listed} {bool(line.cells)}"
    yield f"stance {weighed.stance and weighed.stance.name}"
    yield f"role {nearest_role(mention)}"
    yield from (f"{zone} {stance.name}" for zone, stance in weighed.stances.items())
    for zone, roles in role_words(mention).items():
        yield f"{zone} first {roles[0]}"
        yield from (f"{zone} also {role}" for role in roles[1:])
    flags = {
        "anchor": mention.is_anchor,
        "spelled": mention.is_spelled_out,
        "rule": line.is_in_rule,
        "has port": mention.words("after")[:1] == (":",)
        and "".join(mention.words("after")[1:2]).isdigit(),
    }
    yield from (name for name, holds in flags.items() if holds)


def _senses(mention: Presentation) -> Iterator[str]:
    for zone in ("before", "after", "lead", "column"):
        senses = (cue.meaning for cue in cues_in(mention.words(zone)))
        yield from (f"{zone} has {sense.name}" for sense in senses if sense in _TELLING)


def _near_words(mention: Presentation) -> Iterator[str]:
    before = mention.words("before") or mention.words("column") or mention.words("lead")
    after = mention.words("after")
    yield from (f"last {' '.join(before[-count:])}" for count in (1, 2, 3))
    yield from (f"next {' '.join(after[:count])}" for count in (1, 2))
    yield from (f"near {term}" for term in _terms(before[-_NEAR_WORDS:]))


def _terms(words: Words) -> Iterator[str]:
    """Words of a spaced script, cut to their stems, and pairs of Chinese characters."""
    yield from (word[:7] for word in words if len(word) > 1 and not word.isdigit())
    yield from (
        a + b for a, b in pairwise(words) if min(a, b) >= "\u3040" and max(a, b) <= "\u9fff"
    )
