"""Builds the index of names: what to search for, and what each name refers to."""

import gzip
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec

from threatweave.domain.entities import Ref
from threatweave.knowledge.cache import cached_index, package_folder
from threatweave.knowledge.catalogue import GalaxyEntry, catalogue_files
from threatweave.knowledge.galaxies import ATTACK, read_entries
from threatweave.knowledge.linking import Linker, family
from threatweave.knowledge.lists import newest_list, updated_lists
from threatweave.knowledge.spelling import HAN, fold, name_key, words_pattern
from threatweave.lexicons import lexicon

_FOLDER = Path(__file__).parent
_NAMING_SCHEME_MEMBERS = 5
_NOT_SERIES = ("the", "group", "team", "gang", "army", "crew", "unit", "red", "blue", "dark")
_COMMON_WORD_USES = 5000
_THREAT_MORPHEME = re.compile(r"crypt|ransom|steal|spy|dark|evil|(?:bot|rat|lock|locker|loader)$")


class Pattern(msgspec.Struct, array_like=True, gc=False):
    type: str
    """Empty for a longer word that only holds a name by chance."""
    ambiguous: bool = False
    ordinary: bool = False
    """Made of dictionary words: in lower case, it is those words."""
    established: bool = False
    """ATT&CK or a Chinese vendor tracks it, so a following "APT" or "ransomware" settles it."""
    other_type: str = ""
    """For a name that both an actor and its malware bear."""


class NameIndex(msgspec.Struct):
    latin: dict[bytes, Pattern]
    """By folded spelling, between spaces."""
    han: dict[str, Pattern]
    refs: list[Ref]
    links: dict[str, tuple[int, ...]]
    """From `family:key` to places in `refs`."""
    systems: dict[str, tuple[str, ...]]
    """What ATT&CK's software runs on, by its id."""


class _Additions(msgspec.Struct):
    everyday: str
    distinctive: list[str]
    tools: str
    malware: str
    everyday_chinese: str
    not_names: str
    aliases: dict[str, dict[str, list[str]]]


def load_index() -> NameIndex:
    return cached_index(
        "names",
        NameIndex,
        build_index,
        packages=("pymispwarninglists", "pyspellchecker"),
        sources=[
            *sorted(path for path in _FOLDER.iterdir() if path.is_file()),
            *catalogue_files()[1:],
            *updated_lists(),
        ],
        words=lexicon("names"),
    )


def build_index() -> NameIndex:
    settings = tomllib.loads((_FOLDER / "additions.toml").read_text(encoding="utf-8"))
    additions = msgspec.convert(settings, _Additions)
    entries = read_entries()
    _correct_types(entries, additions)
    linker = Linker(entries)
    links = linker.links()
    names = [(name, entry) for entry in entries for name in _spoken_names(entry)]
    for entity_type, table in additions.aliases.items():
        for known, aliases in table.items():
            if not (targets := linker.entries(family(entity_type), name_key(known))):
                continue
            for alias in aliases:
                place = family(entity_type), name_key(alias)
                own = [entry for entry in links.get(place, []) if entry.galaxy == "360net"]
                links[place] = list(dict.fromkeys(targets + own))
                names.append((alias, targets[0]))
    places = {entry: place for place, entry in enumerate(entries)}
    index = NameIndex(
        latin={},
        han=dict.fromkeys(additions.not_names.split(), Pattern("")),
        refs=[entry.ref for entry in entries],
        systems={entry.ref.id: entry.systems for entry in entries if entry.systems},
        links={
            f"{family_name}:{key}": tuple(places[entry] for entry in linked)
            for (family_name, key), linked in links.items()
        },
    )
    _add_patterns(index, names, links, _Vocabulary(additions, entries))
    return index


def _correct_types(entries: list[GalaxyEntry], additions: _Additions) -> None:
    corrected = dict.fromkeys(additions.tools.split(), "tool")
    corrected |= dict.fromkeys(additions.malware.split(), "malware")
    for entry in entries:
        entry.type = corrected.get(entry.ref.name, entry.type)


def _without_title(name: str) -> str:
    return words_pattern("title_words", "(?:%s)$", re.I).sub("", name)


def _spoken_names(entry: GalaxyEntry) -> Iterator[str]:
    for name in entry.names:
        short = _without_title(name)
        if entry.type == "threat_actor" and not HAN.match(name):
            yield name
        yield short


def _add_patterns(
    index: NameIndex,
    names: list[tuple[str, GalaxyEntry]],
    links: dict[tuple[str, str], list[GalaxyEntry]],
    vocabulary: "_Vocabulary",
) -> None:
    # An entry's own name comes before another's alias. Between equals the actor comes first,
    # except where ATT&CK has named a group after its software, as with Carbanak and Akira.
    def precedence(item: tuple[str, GalaxyEntry]) -> tuple[bool, bool, bool]:
        name, entry = item
        is_own = name_key(_without_title(entry.names[0])) == name_key(name)
        is_own = is_own or name == entry.names[0]
        is_attack = entry.ref.source == ATTACK
        return not is_attack, not is_own, (is_attack and is_own) == (entry.type == "threat_actor")

    for name, entry in sorted(names, key=precedence):
        if HAN.match(name):
            is_word = name in vocabulary.chinese or len(name) < 3
            index.han.setdefault(name, Pattern(entry.type, is_word, established=True))
            continue
        other = "malware" if entry.type == "threat_actor" else "threat_actor"
        other = other if (family(other), name_key(name)) in links else ""
        for spelling in _spellings(name):
            ambiguous, ordinary = vocabulary.judge(spelling.split(), entry)
            pattern = Pattern(entry.type, ambiguous, ordinary, entry.ref.source == ATTACK, other)
            index.latin.setdefault(f" {spelling} ".encode(), pattern)


def _spellings(name: str) -> Iterator[str]:
    words = fold(name).decode().split()
    if len("".join(words)) < 2 or not any(map(str.isalpha, "".join(words))):
        return
    yield " ".join(words)
    if len(words) == 2:
        yield "".join(words)
        yield "  ".join(words)  # across a Windows line end
    elif numbered := re.fullmatch(r"(apt|fin|ta|unc|group)(\d+)", " ".join(words)):
        yield " ".join(numbered.groups())


class _Vocabulary:
    """Tells the names that mean only a threat from those that people use for other things."""

    def __init__(self, additions: _Additions, entries: list[GalaxyEntry]) -> None:
        dictionary = package_folder("spellchecker") / "resources/en.json.gz"
        self._words = msgspec.json.decode(
            gzip.decompress(dictionary.read_bytes()), type=dict[str, int]
        )
        self._everyday = {domain.partition(".")[0] for domain in newest_list("tranco10k").values}
        self._everyday.update(additions.everyday.split())
        self._distinctive = set(map(name_key, additions.distinctive))
        self.chinese = set(additions.everyday_chinese.split())
        # Vendors name actors in series: Fancy Bear and Cozy Bear, Earth Lusca and Earth Baku.
        pairs = {
            tuple(name.lower().split())
            for entry in entries
            if entry.type == "threat_actor"
            for name in entry.names
            if name.count(" ") == 1
        }
        series = Counter(place for pair in pairs for place in enumerate(pair))
        self._series = {
            place
            for place, members in series.items()
            if members >= _NAMING_SCHEME_MEMBERS and place[1] not in _NOT_SERIES
        }

    def judge(self, words: list[str], entry: GalaxyEntry) -> tuple[bool, bool]:
        """Whether the spelling is ambiguous, and whether it is made of ordinary words."""
        joined = "".join(words)
        ordinary = all(word in self._words or word.isdigit() or len(word) < 3 for word in words)
        if joined in self._distinctive:
            return False, False
        if entry.type == "threat_actor" and re.fullmatch(r"(?:apt|fin|ta|unc)[cq]?\d+", joined):
            return False, False
        if joined.removesuffix("exe") in self._everyday:
            return True, ordinary
        if len(words) == 1:
            is_attack = entry.ref.source == ATTACK
            is_compound = self._is_compound(joined)
            is_doubtful = is_compound and not is_attack and entry.type != "threat_actor"
            is_short = len(joined) <= (3 if is_attack else 5)
            return ordinary or is_short or is_doubtful, ordinary or is_compound
        in_series = len(words) == 2 and any(place in self._series for place in enumerate(words))
        if entry.type in ("threat_actor", "campaign") and (in_series or words[0] == "operation"):
            return False, ordinary
        return ordinary or len(joined) <= 5, ordinary

    def _is_compound(self, word: str) -> bool:
        """Two everyday words in one, as programmers write them: "phonenumber", "lockscreen"."""
        return not _THREAT_MORPHEME.search(word) and any(
            min(self._words.get(word[:cut], 0), self._words.get(word[cut:], 0)) >= _COMMON_WORD_USES
            for cut in range(2, len(word) - 1)
        )
