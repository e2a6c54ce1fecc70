"""What the model reads of a value, to judge it and to find its roles."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice, pairwise

from threatweave.domain.entities import HASH_TYPES
from threatweave.knowledge.warning_lists import MAIL_PROVIDERS
from threatweave.lexicons import lexicon, per_lists
from threatweave.stages.verdicts.cues import Sense, senses_in
from threatweave.stages.verdicts.evidence import ARTICLE, CLICKABLE_TYPES, Evidence
from threatweave.stages.verdicts.features import FeatureRow, magnitude
from threatweave.stages.verdicts.guard import host_of, site_of
from threatweave.stages.verdicts.mentions import Presentation, Zone
from threatweave.stages.verdicts.phrases import PhraseFinder, Words, words_of
from threatweave.stages.verdicts.records import Records, ValueRecord, WeighedMention
from threatweave.stages.verdicts.roles import ROLES, named_roles
from threatweave.stages.verdicts.ties import Suspects

_MOST_HOLDERS = 4
_NEAR_WORDS = 6
_SHORT_POST = 600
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
_TELLING = frozenset(sense for sense in Sense if sense <= Sense.TAKEN)
_TELLING |= {Sense.TRAFFIC, Sense.POINTER, Sense.VALUE, Sense.FILE}
_OF_SPELLING = ("stand_in", "institution")
_ENDING = re.compile(r"\.([a-z0-9]{1,4})(?:[?#].*)?\Z")
_SERVED = dict.fromkeys(("html", "htm"), "a page")
_SERVED |= dict.fromkeys(("php", "asp", "aspx", "jsp"), "a script")
_PORT = re.compile(r"(?:\w+://)?[^/:]*+:\d")


class ValueRows:
    """The rows of one document's values."""

    def __init__(self, records: Records, suspects: Suspects) -> None:
        self._records, self._suspects = records, suspects
        title = words_of(records.doc.reference.title or "")
        self._theme = (*_theme(records, suspects), *_meanings("title", title))
        self._title = _terms("title", title)
        self._lists: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._sites: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._wordings: dict[int, FeatureRow] = {}
        self._own: defaultdict[object, list[str]] = defaultdict(list)
        for key, record in records.by_key.items():
            for weighed in record.telling:
                traits = _traits(record, weighed, bool(records.guard.listing(*key)))
                self._lists[weighed.mention.list_start].update(traits)
                self._sites[site_of(*key)].update(traits)
                self._own[key] += traits

    def __call__(self, record: ValueRecord) -> FeatureRow:
        own, site = self._own[record.key], self._sites[site_of(*record.key)]
        facts = [*_of_value(record, self._records), *self._theme]
        facts += [f"site has {trait}" for trait, count in site.items() if count > own.count(trait)]
        words = list(_of_spelling(*record.key))
        for weighed in (telling := record.telling):
            mention = weighed.mention
            if (said := self._wordings.get(mention.wording)) is None:
                said = FeatureRow(tuple(_of_wording(weighed)), tuple(_words_around(mention)))
                self._wordings[mention.wording] = said
            facts += (*said.facts, *_of_mention(mention))
            facts += [f"name in {zone}" for zone in self._suspects.in_zones(mention)]
            listed = self._lists[mention.list_start]
            half = max(listed["any"] - len(telling), 1) / 2
            facts += [
                f"list has {t}" for t, count in listed.items() if count - own.count(t) >= half
            ]
            words += said.words
        return FeatureRow(tuple(facts), (*words, *self._title))


def _theme(records: Records, suspects: Suspects) -> Iterator[str]:
    style = records.style
    uses, variety = style.vocabulary
    yield f"threats {style.is_about_threats}"
    yield f"lesson words {magnitude(variety['lesson'], 3)}"
    yield f"defanged hosts {magnitude(len(style.defanged_hosts), 3)}"
    yield from (f"much {name}" for name in ("impostor", "credentials") if uses[name] > 4)
    total = sum(uses[role] for role in ROLES)
    yield from (f"mostly {role}" for role in ROLES if 3 * uses[role] >= total > 2)
    accused = sum(record.verdict.name == "malicious" for record in records.by_key.values())
    yield f"accused {magnitude(accused, 4)}"
    yield f"has a list {records.has_indicator_section}"
    if len(records.doc.text) < _SHORT_POST:
        return  # That it has few words and names says nothing.
    yield f"threat words {magnitude(style.vocabulary.threat_words // 3, 4)}"
    threats = [each for each in suspects.by_value.values() if each.types[0] != "tool"]
    yield f"titled threat {any(each.is_in_title for each in threats)}"
    yield f"named threats {magnitude(sum(len(each.starts) for each in threats) // 2, 3)}"


def _traits(record: ValueRecord, weighed: WeighedMention, is_known: bool) -> list[str]:
    """What a value tells of the others in its list, and of the others on its site."""
    return [
        "any",
        "hash" if record.key[0] in HASH_TYPES else "listed host" if is_known else "host",
        record.verdict.name,
        f"defanged {weighed.mention.finding.defanged}",
        f"role {weighed.role}",
    ]


def _of_value(record: ValueRecord, records: Records) -> Iterator[str]:
    kind, value = record.key
    host, has_path = host_of(kind, value)
    listing = records.guard.listing(*(("domain", host) if host and kind == "email" else record.key))
    yield "hash" if kind in HASH_TYPES else kind
    yield f"rules {record.verdict.name}"
    yield f"strongest {record.strongest and record.strongest.name}"
    yield from (f"shown {each.name}" for each in sorted(record.evidence))
    if listing and kind == "email":
        yield f"mailbox at a provider {listing.name == MAIL_PROVIDERS}"
    elif listing:
        yield f"listing {listing.standing.name} {listing.is_inherited} path {has_path}"
    yield f"mentions {min(len(record.mentions), 3)}"
    if kind == "ipv4":
        yield f"small numbers {sum(len(part) < 2 or part[0] == '0' for part in value.split('.'))}"
    if record.holders:
        yield f"holders {any(record.holders.values())}"
    if (host or value) in records.style.defanged_hosts:
        yield "host defanged"
    if host and not host[-1].isdigit():
        parts = re.findall(r"[^\W_]+", value[:200] if kind == "email" else host)
        hints = (hit.meaning for hit in _hints(True).find(tuple(parts)))
        yield from (f"spelled like {hint}" for hint in hints)
    if kind == "url" and host:
        yield f"path {has_path}"
        if listing:
            depth = value.rstrip("/").partition(host)[2].count("/")
            yield f"listed, depth {min(depth, 3)} {Evidence.DEFANGED in record.evidence}"
        yield f"numeric host {host[-1].isdigit()} dotted {'.' in host}"
        yield f"port {bool(_PORT.match(value))} article {bool(ARTICLE.search(value))}"
        ending = _ENDING.search(value[-200:]) if has_path else None
        yield f"serves {ending and _SERVED.get(ending[1], 'a file')}"
        yield f"scheme {value.partition('://')[0] if '://' in value[:12] else None}"
    for holder in islice(record.holders, _MOST_HOLDERS):
        yield from (f"holder's role {each.role}" for each in records.by_key[holder].mentions[:1])


def _of_spelling(kind: str, value: str) -> Iterator[str]:
    host, has_path = host_of(kind, value)
    yield f"type {kind}"
    if host and not host[-1].isdigit():
        yield f"suffix {host.rpartition('.')[2]}"
        digits = any(map(str.isdigit, host))
        yield f"labels {min(host.count('.'), 4)} digits {digits} hyphen {'-' in host}"
        yield from (f"host {part}" for part in re.findall("[a-z]{3,}", host)[:-1])
    if host and has_path:
        path = value[-200:].lower().partition(host)[2]
        ending = _ENDING.search(path)
        yield f"ending {ending and ending[1]}"
        yield from (f"path {part}" for part in re.findall("[a-z]{3,}", path)[:6])


def _of_wording(weighed: WeighedMention) -> Iterator[str]:
    mention = weighed.mention
    finding = mention.finding
    yield f"defanged {finding.defanged} listed {mention.is_listed}"
    yield f"stance {weighed.stance and weighed.stance.name}"
    yield f"role {weighed.role}"
    for zone, stance in weighed.stances.items():
        yield f"{zone} {stance.name}"
        yield f"{zone} {stance.name} {finding.type in CLICKABLE_TYPES and not finding.defanged}"
    for zone, roles in weighed.roles.items():
        yield f"{zone} first {roles[0]}"
        yield from (f"{zone} also {role}" for role in roles[1:])
    if mention.is_listed and mention.words("lead")[-1:] == (":",):
        yield "announced"
    if (after := mention.words("after"))[:1] == (":",) and "".join(after[1:2]).isdigit():
        yield "has port"
    for zone in ("before", "after", "column", "row", "stanza", "lead", "closing"):
        is_label = zone in ("column", "row") or (zone == "lead" and mention.is_listed)
        for *_, words in mention.zones[zone][: 3 if is_label or zone == "stanza" else 1]:
            yield from _meanings("label" if is_label else zone, words) if words else ()


def _of_mention(mention: Presentation) -> list[str]:
    finding, line = mention.finding, mention.line
    is_named = finding.type in ("domain", "url") and not mention.is_listed
    site = site_of(finding.type, finding.value).partition(".")[0] if is_named else ""
    flags = {
        f"section {line.section} {line.is_interrupted}": True,
        "cell": line.cells,
        "anchor": mention.is_anchor,
        "shy": mention.is_shy,
        "rule": line.is_in_rule,
        "capital": mention.is_capitalised,
        "wildcard": mention.is_wildcard,
        # A firm's site often follows the firm's name.
        "after its name": len(site) > 3 and site in "".join(mention.words("before")[-8:]),
    }
    return [name for name, holds in flags.items() if holds]


@per_lists
def _hints(of_spelling: bool) -> PhraseFinder[str]:
    lists = lexicon("hints").items()
    return PhraseFinder(
        {name: each for name, each in lists if (name in _OF_SPELLING) == of_spelling}
    )


@per_lists
def _meanings(zone: str, words: Words) -> tuple[str, ...]:
    senses = (sense.name for sense in sorted(senses_in(words) & _TELLING))
    hints = (hit.meaning for hit in _hints(False).find(words))
    roles = named_roles(words) if zone == "title" else ()
    return tuple(f"{zone} has {meaning}" for meaning in chain(senses, hints, roles))


def _words_around(mention: Presentation) -> list[str]:
    before = mention.words("before") or mention.words("column") or mention.words("lead")
    after = mention.words("after")
    terms = [
        *(f"last {' '.join(before[-count:])}" for count in (1, 2, 3)),
        *(f"next {' '.join(after[:count])}" for count in (1, 2)),
        *_terms("near", before[-_NEAR_WORDS:]),
    ]
    for zone, (label, count) in _WORD_ZONES.items():
        # In prose, the lines around are no labels.
        name = "around" if zone == "lead" and not mention.is_listed else label
        for *_, words in mention.zones[zone][:3]:
            terms += _terms(name, words[count:] if count < 0 else words[:count])
    return terms


@lru_cache(maxsize=256)
def _terms(zone: str, words: Words) -> tuple[str, ...]:
    """Words of a spaced script, cut to their stems, and pairs of Chinese characters."""
    stems = [word[:7] for word in words if len(word) > 1 and not word.isdigit()]
    pairs = [a + b for a, b in pairwise(words) if "\u3040" <= a <= "\u9fff" >= b >= "\u3040"]
    return tuple([f"{zone} {term}" for term in stems + pairs])
