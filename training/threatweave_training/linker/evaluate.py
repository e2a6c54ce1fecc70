"""Scores ConRE as users meet it: from the raw page to `identities`."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from pathlib import Path

from threatweave import Enricher
from threatweave.domain.entities import IDENTIFIER_TYPES, Identifier
from threatweave.domain.events import Identity
from threatweave.extract.wording import HAN
from threatweave.knowledge.cache import package_folder
from threatweave_training.linker.labelled import read_labelled
from threatweave_training.linker.pages import FilledPage
from threatweave_training.scores import Counts, Scores

_CHINESE = re.compile(f"[{HAN}]{{6}}")


def pair_counts(groups: Iterable[Identity], owners: Mapping[Identifier, str]) -> Counts:
    found = {frozenset(pair) for group in groups for pair in combinations(group.members, 2)}
    wanted = {frozenset((a, b)) for a, b in combinations(owners, 2) if owners[a] == owners[b]}
    return Counts.of(found, wanted)


def _groups(enricher: Enricher, page: FilledPage) -> Sequence[Identity]:
    fields = {"content": page.content, "content_type": page.content_type}
    return enricher.enrich(fields, kind="page").document.identities


def score_owners(enricher: Enricher, path: Path, split: str | None) -> Scores:
    """Odd lines are dev, and even ones test. With no split, all count."""
    scores: Scores = defaultdict(list)
    pages = read_labelled(path)
    for page in pages[split == "test" :: 2] if split else pages:
        counts = pair_counts(_groups(enricher, page.filled), page.filled.owners)
        for part in ("all", "hard" if page.hard else "ordinary"):
            scores[part].append(counts)
    return scores


def score_contacts(enricher: Enricher, pages: Iterable[FilledPage]) -> Scores:
    """Only pairs of labelled identifiers count, since the labels leave some owners open."""
    scores: Scores = defaultdict(list)
    for page in pages:
        groups = [
            Identity([member for member in group.members if member in page.owners], group.score)
            for group in _groups(enricher, page)
        ]
        counts = pair_counts(groups, page.owners)
        language = "Chinese" if _CHINESE.search(page.content) else "other"
        for part in ("all", language):
            scores[part].append(counts)
    return scores


def ransom_notes() -> list[str]:
    """The distinct texts of notes in the MISP galaxy. Some entries are only a link or a name."""
    path = package_folder("pymispgalaxies") / "data/misp-galaxy/clusters/ransomware.json"
    families = json.loads(path.read_bytes())["values"]
    notes = (note for family in families for note in family.get("meta", {}).get("ransomnotes", ()))
    return list(dict.fromkeys(note for note in notes if " " in note.strip()))


def score_notes(enricher: Enricher, notes: Iterable[str]) -> list[Counts]:
    """For each note with a pair. All that the rules find in a note is taken to have one owner."""
    scores = []
    for result in enricher.enrich_many(notes, kind="page"):
        entities = (event.entity for event in result.entities)
        owners = {Identifier(e.type, e.value): "" for e in entities if e.type in IDENTIFIER_TYPES}
        if len(owners) > 1:
            scores.append(pair_counts(result.document.identities, owners))
    return scores
