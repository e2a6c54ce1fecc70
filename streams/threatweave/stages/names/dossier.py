"""All that a document and the knowledge base say of each possible name of a threat."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from threatweave.domain.doc import Doc
from threatweave.domain.entities import THREAT_NAME_TYPES
from threatweave.domain.readings import Floats, Marks
from threatweave.knowledge import KnownNames, NameHit
from threatweave.knowledge.known import type_cues
from threatweave.knowledge.spelling import HAN, name_key
from threatweave.stages.names.candidates import Candidates, Opinion, best_opinion, opinion_columns
from threatweave.text.columns import NAME_TAGS, TARGET_TAGS, TRAITS
from threatweave.text.groups import log_odds
from threatweave.text.marks import Tokens

THREAT_LAYER = "threat"
# ATT&CK numbers its tactics, groups, software and the rest. Vendors number actors with no zero.
_CATALOGUE_ID = re.compile(r"\b(?:TA0|[GSCM][01]|DS0|T1)\d{3}\b", re.ASCII)
_FULL_SENTENCE = 20
_NAME_TRAITS = TRAITS.index("location")
_TAGGED_TYPES = (*THREAT_NAME_TYPES, "organization", "software", "person")


class Dossier:
    def __init__(self, doc: Doc, known: KnownNames) -> None:
        self.doc, self.text, self._known = doc, doc.body.text, known
        self.tokens = Tokens(doc.body.windows)
        self._hits = known.find(self.text)
        self._tagged = doc.body.tagged.get(THREAT_LAYER, [])
        self.gather()

    def gather(self) -> None:
        """Takes in the names of every reader so far. Call it before asking for an opinion."""
        body = self.doc.body
        spans = [(hit.start, hit.end) for hit in self._hits]
        spans += [(name.start, name.end) for name in self._tagged if name.type in THREAT_NAME_TYPES]
        spans += spans_of(self.tokens, (body.scouted, body.reviewed), NAME_TAGS)
        self.names = Candidates(self.text, self.tokens, spans, never=_CATALOGUE_ID)

    @cached_property
    def scout(self) -> Opinion:
        return self.names.opinion(self.doc.body.scouted, NAME_TAGS)

    @cached_property
    def second(self) -> Opinion:
        return self.names.opinion(self.doc.body.reviewed, NAME_TAGS)

    @cached_property
    def best(self) -> Opinion:
        return best_opinion(self.scout, self.second)

    @cached_property
    def hits(self) -> list[NameHit | None]:
        """For each place."""
        at = {(hit.start, hit.end): hit for hit in self._hits}
        places = zip(self.names.starts.tolist(), self.names.ends.tolist(), strict=True)
        return list(map(at.get, places))

    def targets(self) -> Candidates:
        spans = spans_of(self.tokens, [self.doc.body.scouted], TARGET_TAGS)
        return Candidates(self.text, self.tokens, spans)

    def table(self) -> Floats:
        """For the model `names`, a row for each candidate. New columns must go last."""
        names, groups = self.names, self.names.groups
        sure = groups.max(self.best.exact)
        beliefs = np.column_stack([self._known_columns(), self._tagger_columns(), self._cues()])
        spelled = dict(zip(groups.owners.tolist(), names.written, strict=True))
        title = name_key(self.doc.reference.title or "")
        traits = groups.mean(self.best.traits[:, :_NAME_TRAITS], self.best.exact + 0.01)
        # Whether anybody attacks in it tells an attacker's tools from an analyst's.
        about = np.log1p((traits * sure[:, None]).sum(axis=0))
        of_document = [np.log(len(self.tokens)), np.log1p((sure > 0.5).sum()), sure.max(), *about]
        columns: list[Any] = [
            *opinion_columns(groups, self.scout),
            *opinion_columns(groups, self.second),
            *opinion_columns(groups, self.best)[2:],
            traits,
            log_odds(traits),
            groups.max(self.best.traits[:, :_NAME_TRAITS] * self.best.exact[:, None]),
            groups.mean(self.scout.traits[:, :_NAME_TRAITS], self.scout.exact + 0.01),
            groups.mean(beliefs),
            groups.max(beliefs),
            groups.mean(np.array(self._shapes())),
            self._rivalry(sure),
            1 - groups.max(1 - names.firsts / len(self.tokens)),
            [key in title for key in names.keys],
            [self._listed_as(spelled[number]) for number in range(len(names))],
            np.tile(of_document, (len(names), 1)),
            *self._company(),
        ]
        return np.column_stack(columns).astype(np.float32)

    def _company(self) -> list[Floats]:
        """How many tokens share its sentences. A menu's entry or a byline stands nearly alone."""
        names, windows = self.names, self.tokens.windows
        others = np.bincount(windows)[windows[names.firsts]] - (names.stops - names.firsts)
        company = np.log1p(others.clip(0, _FULL_SENTENCE)).astype(np.float32)
        return [names.groups.max(company), names.groups.mean(company)]

    def _listed_as(self, name: str) -> list[bool]:
        return [bool(self._known.refs(each, name)) for each in ("threat_actor", "tool", "campaign")]

    def _known_columns(self) -> list[list[bool]]:
        return [
            [bool(hit and hit.ambiguous == ambiguous) for ambiguous in (False, True)]
            + [bool(hit and hit.type == each) for each in THREAT_NAME_TYPES]
            for hit in self.hits
        ]

    def _tagger_columns(self) -> list[list[float]]:
        """The older tagger also knows vendors, products and people."""
        at = {name.start: name for name in self._tagged}
        return [
            [name.confidence if name and name.type == each else 0 for each in _TAGGED_TYPES]
            for name in map(at.get, self.names.starts.tolist())
        ]

    def _cues(self) -> list[list[bool]]:
        """The words at each place that tell a type."""
        places = zip(self.names.starts.tolist(), self.names.ends.tolist(), strict=True)
        return [list(type_cues(self.text, start, end)) for start, end in places]

    def _shapes(self) -> list[Sequence[float]]:
        shapes = {written: _shape(written) for written in set(self.names.written)}
        return [shapes[written] for written in self.names.written]

    def _rivalry(self, sure: Floats) -> Floats:
        """How sure the readers are of longer candidates around this one, and of shorter in it."""
        names = self.names
        rivals: NDArray[np.float32] = np.zeros((len(names.starts), 2), np.float32)
        places = list(zip(names.starts.tolist(), names.ends.tolist(), strict=True))
        beliefs = sure[names.groups.owners]
        for one, (start, end) in enumerate(places):
            other = one + 1
            while other < len(places) and places[other][0] < end:
                is_longer = end - start > places[other][1] - places[other][0]
                short, long = (other, one) if is_longer else (one, other)
                rivals[short, 0] = max(rivals[short, 0], beliefs[long])
                rivals[long, 1] = max(rivals[long, 1], beliefs[short])
                other += 1
        return names.groups.mean(rivals)


def spans_of(tokens: Tokens, readers: Iterable[Marks | None], tags: slice) -> list[tuple[int, int]]:
    return [span for marks in readers if marks for span in tokens.spans(marks, tags)]


def _shape(written: str) -> Sequence[float]:
    return (
        np.log(len(written)),
        len(written.split()),
        written.islower(),
        written.isupper(),
        written.istitle(),
        any(map(str.isdigit, written)),
        bool(HAN.search(written)),
        written.isascii(),
        "." in written,
        not written.replace(" ", "").isalnum(),
    )
