"""The things of a document that a relation may join, and their mentions."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from threatweave.domain.doc import Doc
from threatweave.domain.entities import THREAT_NAME_TYPES, Finding, Ref
from threatweave.domain.readings import Floats
from threatweave.knowledge.places import place_refs
from threatweave.knowledge.spelling import name_key
from threatweave.stages.names.candidates import (
    Candidates,
    best_opinion,
    opinion_columns,
    opinion_of,
)
from threatweave.stages.names.dossier import spans_of
from threatweave.text.columns import TARGET_TAGS, TARGET_TYPES, TRAITS
from threatweave.text.groups import Groups
from threatweave.text.marks import Tokens

TYPES = (*THREAT_NAME_TYPES, *TARGET_TYPES, "cve")
ACTOR = TYPES.index("threat_actor")
_TARGET_TRAITS = [TRAITS.index(each) for each in TARGET_TYPES]
_LEAST_CHANCE_OF_A_TARGET = 0.08
_LINE = re.compile(r"\S.*")
_LONGEST_HEADING = 100


def _is_heading(line: str) -> bool:
    words = " ".join(line.split())
    return len(words.encode()) <= _LONGEST_HEADING and words[-1].isalnum() and words[0].isalnum()


class Things:
    """Threats' names, possible targets and flaws. `mentions` are in the order of the text."""

    def __init__(self, doc: Doc) -> None:
        body = doc.body
        self.doc, self.tokens = doc, Tokens(body.windows)
        threats = [name for name in doc.names if name.type in THREAT_NAME_TYPES]
        # A flaw that only a link or a teaser names has not been read.
        flaws = [f for f in doc.findings if f.type == "cve" and not body.text[f.start].isspace()]
        mentions = [*threats, *flaws, *self._targets()]
        self.mentions = sorted(mentions, key=lambda mention: mention.start)
        numbers: dict[tuple[str, str], int] = {}
        owners = [numbers.setdefault((m.type, m.value), len(numbers)) for m in self.mentions]
        self.keys = list(numbers)
        self.groups = Groups(np.array(owners, np.intp), len(numbers))
        self.types = np.array([TYPES.index(each) for each, _ in self.keys])
        self.is_name = self.types < len(THREAT_NAME_TYPES)
        starts, ends = np.array([(m.start, m.end) for m in self.mentions], np.intp).T
        self.firsts, stops = self.tokens.covering(starts, ends)
        self.windows = self.tokens.windows[self.firsts]
        lines = list(_LINE.finditer(body.text))
        self.lines = np.searchsorted([line.start() for line in lines], starts, "right")
        headings = [line.start() for line in lines if _is_heading(line[0])]
        self.sections = np.searchsorted(headings, starts, "right")
        """In a digest, a heading parts one story from the next."""
        self.scout = opinion_of(body.scouted, TARGET_TAGS, self.firsts, stops)
        self.second = opinion_of(body.reviewed, TARGET_TAGS, self.firsts, stops)
        self.best = best_opinion(self.scout, self.second)
        is_target = np.isin(self.types, [TYPES.index(each) for each in TARGET_TYPES])
        self.weights = np.where(is_target[owners], self.best.exact + 0.02, 1)
        """How much each mention says of its thing."""

    def _targets(self) -> Iterator[Finding]:
        body = self.doc.body
        spans = spans_of(self.tokens, (body.scouted, body.reviewed), TARGET_TAGS)
        found = Candidates(body.text, self.tokens, spans)
        scout = found.opinion(body.scouted, TARGET_TAGS)
        best = best_opinion(scout, found.opinion(body.reviewed, TARGET_TAGS))
        groups, owners = found.groups, found.groups.owners
        types = groups.mean(best.traits[:, _TARGET_TRAITS], best.exact + 0.01).argmax(axis=1)
        values = {
            owners[place]: " ".join(found.written[place].split())
            for place in np.flatnonzero(groups.ranks(best.exact) == 0)
        }
        # "Poland" and "Polish" are one target. It goes by its proper name, if the text has that.
        same_place: dict[Ref, list[int]] = defaultdict(list)
        for owner, value in values.items():
            for ref in place_refs(value) if TARGET_TYPES[types[owner]] == "location" else ():
                same_place[ref].append(owner)
        for ref, same in same_place.items():
            spellings = [values[owner] for owner in same]
            values |= dict.fromkeys(same, ref.name if ref.name in spellings else spellings[0])
        is_likely = groups.max(best.exact)[owners] >= _LEAST_CHANCE_OF_A_TARGET
        for place in np.flatnonzero(is_likely & (best.within >= _LEAST_CHANCE_OF_A_TARGET)):
            owner, span = owners[place], (int(found.starts[place]), int(found.ends[place]))
            chance = float(best.within[place])
            yield Finding(TARGET_TYPES[types[owner]], values[owner], *span, "model", chance)

    def salience(self) -> Floats:
        """How much the document is about each name; zero for the other things."""
        title = name_key(self.doc.reference.title or "")
        is_early = self.groups.max(1 / (1 + self.windows / 3))
        in_title = np.array([name_key(value) in title for _, value in self.keys])
        salience: Floats = (self.groups.sizes + 2 * is_early + 3 * in_title) * self.is_name
        return salience

    def table(self) -> Floats:
        """A row for each thing."""
        groups, salience = self.groups, self.salience()
        by_type = Groups(self.types, len(TYPES))
        everything = Groups(np.zeros(len(groups), np.intp), 1)
        columns = [
            np.eye(len(TYPES))[self.types],
            groups.mean(self.best.traits, self.weights),
            groups.max(self.best.traits * self.weights[:, None]),
            groups.max(np.array([mention.confidence for mention in self.mentions])),
            np.log(groups.sizes),
            np.log1p(salience),
            salience / salience.sum(),
            salience / salience.max(),
            salience / by_type.sum(salience)[self.types].clip(1),
            1 / (1 + everything.ranks(salience)),
            1 / (1 + by_type.ranks(salience)),
            groups.max(1 - self.firsts / len(self.tokens)),
            groups.max(1 / (1 + self.windows)),
        ]
        return np.column_stack(columns).astype(np.float32)

    def target_table(self) -> Floats:
        """What the readers say of each thing as a target."""
        opinions = (self.scout, self.second)
        columns = [each for opinion in opinions for each in opinion_columns(self.groups, opinion)]
        table: Floats = np.column_stack(columns) * ~self.is_name[:, None]
        return table
