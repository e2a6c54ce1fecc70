"""Relations that people labelled: CDTier's Chinese sentences, and CTINexus's English passages.

Both are for scoring only.
"""

import ast
import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from threatweave.knowledge.spelling import name_key
from threatweave_training.datasets.examples import OWN_DATA, Split

Triple = tuple[str, str, str]
"""A source, one of our types of relation, and a target."""

CDTIER_RELATIONS = "data/Relation extraction"
CTINEXUS_PASSAGES = "ctinexus/data/annotation"
CDTIER_TYPES = {
    "uses": "uses",
    "develope": "uses",
    "target_at": "targets",
    "originated_from": "originates-from",
    "alias_of": "alias-of",
    "launch": "attributed-to",
}
"""Its other five types, such as `related_to`, have no counterpart among ours."""

_THREATS = (
    *("Attacker", "Malware", "Tool"),
    *("Malware Characteristic:Payload", "Malware Characteristic:Variants"),
)
_OTHER_THINGS = ("Organization", "Location", "Event")
_CAPITAL = re.compile("[A-Z]")
_CVE = re.compile(r"CVE-\d+-\d+")


class LinkedThing(NamedTuple):
    spellings: tuple[str, ...]
    is_threat: bool


class LinkedPassage(NamedTuple):
    text: str
    things: dict[str, LinkedThing]
    """Those with a proper name."""
    stated: set[frozenset[str]]
    """Links between them, of which one end at least is a threat."""
    implied: set[frozenset[str]]
    """Links that the corpus draws although the text does not state them."""


def _cdtier_rows(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    for line in path.read_text(encoding="utf-8").split("\n"):
        if line.strip():
            yield line, ast.literal_eval(line)


def cdtier_row_id(row: dict[str, Any]) -> str:
    parts = ("".join(row["token"]), row["h"]["name"], row["relation"], row["t"]["name"])
    return hashlib.sha256("\t".join(map(name_key, parts)).encode()).hexdigest()[:12]


def split_cdtier_relations(upstream: Path, folder: Path) -> None:
    """The official split has one sentence on both sides, so an index names our test's rows."""
    test_ids = set((OWN_DATA / "indexes/cdtier-relations.txt").read_text().split())
    files = sorted((upstream / CDTIER_RELATIONS).glob("*.txt"))
    rows = [each for file in files for each in _cdtier_rows(file)]
    test = [(line, row) for line, row in rows if cdtier_row_id(row) in test_ids]
    sentences = {tuple(row["token"]) for _, row in test}
    train = [(line, row) for line, row in rows if tuple(row["token"]) not in sentences]
    for name, part in (("train.txt", train), ("test.txt", test)):
        (folder / name).write_text("".join(f"{line}\n" for line, _ in part), encoding="utf-8")


def cdtier_relations(folder: Path, split: Split) -> dict[str, list[Triple]]:
    """By sentence. No model learns from its train split, so that serves as dev."""
    sentences: dict[str, list[Triple]] = defaultdict(list)
    for _, row in _cdtier_rows(folder / ("test.txt" if split == "test" else "train.txt")):
        relations = sentences["".join(row["token"])]
        if kind := CDTIER_TYPES.get(row["relation"]):
            # Its ends go by their names, since some of its offsets are wrong.
            head, tail = row["h"]["name"], row["t"]["name"]
            source, target = (tail, head) if kind == "attributed-to" else (head, tail)
            relations.append((source, kind, target))
    return sentences


def _named_things(entities: list[dict[str, Any]]) -> Iterator[tuple[str, LinkedThing]]:
    for entity in entities:
        name, kind = entity["entity_name"], entity["entity_type"]
        spellings = (name, *entity["mentions"])
        proper = _CAPITAL if kind in (*_THREATS, *_OTHER_THINGS) else _CVE
        if any(map(proper.search, spellings)):
            yield name, LinkedThing(spellings, kind in _THREATS)


def _passage(row: dict[str, Any]) -> LinkedPassage:
    things = dict(_named_things(row["entities"]))
    names = {spelling: name for name, thing in things.items() for spelling in thing.spellings}
    names |= {name: name for name in things}

    def links(ends: list[tuple[str, str]]) -> set[frozenset[str]]:
        pairs = {frozenset((names[a], names[b])) for a, b in ends if a in names and b in names}
        return {pair for pair in pairs if len(pair) > 1 and any(things[n].is_threat for n in pair)}

    stated = [(each["subject"], each["object"]) for each in row["explicit_triplets"]]
    implied = [
        (each["subject"]["entity_text"], each["object"]["entity_text"])
        for each in row["implicit_triplets"]
    ]
    return LinkedPassage(row["text"], things, links(stated), links(implied))


def ctinexus(folder: Path) -> list[LinkedPassage]:
    files = sorted((folder / CTINEXUS_PASSAGES).glob("*.json"))
    return [_passage(json.loads(file.read_bytes())) for file in files]
