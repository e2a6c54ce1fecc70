"""Settles a document's names.

The scout, the taggers and the knowledge base propose threats' names, the second look reads the
doubtful ones again, and the model `names` decides on each once, from all its mentions. Other names
are the taggers'. So are the threats' names of a bundle without those models.
"""

from collections.abc import Sequence

import numpy as np

from threatweave.domain.doc import Doc
from threatweave.domain.entities import THREAT_NAME_TYPES, Finding
from threatweave.domain.readings import Floats
from threatweave.knowledge import KnownNames
from threatweave.serving.models import Models
from threatweave.stages.judging import judge
from threatweave.stages.names.dossier import THREAT_LAYER, Dossier
from threatweave.stages.names.merging import Taken, merge_names
from threatweave.stages.names.second_look import SECOND_LOOK, doubtful_windows, look_again
from threatweave.stages.names.spellings import with_one_spelling
from threatweave.text.placeholders import without

NAME_JUDGE = "names"
_SOFTWARE = [THREAT_NAME_TYPES.index(each) for each in ("malware", "tool")]
# In `Google Play`, the readers see no trace of the gang that the document is about.
_LEAST_CHANCE_OF_A_MENTION = 0.02
_PLAINLY_A_NAME = 0.6


class NameStage:
    def __init__(self, known: KnownNames, models: Models | None, *, fast: bool = False) -> None:
        self._known, self._models, self._fast = known, models, fast

    def __call__(self, docs: Sequence[Doc]) -> None:
        if self._models is None or NAME_JUDGE not in self._models.bundle.models:
            for doc in docs:
                doc.names = self._unjudged(doc)
            return
        dossiers, manifest = self.dossiers(docs), self._models.bundle.manifest
        tables = [dossier.table()[:, : manifest.name_columns] for dossier in dossiers]
        verdicts = judge(self._models, NAME_JUDGE, tables)
        threshold = manifest.calibrations[NAME_JUDGE].threshold
        judged = {
            id(dossier.doc): accepted_names(dossier, chances, threshold)
            for dossier, chances in zip(dossiers, verdicts, strict=True)
        }
        for doc in docs:
            doc.names = with_other_names(doc, judged.get(id(doc), []))

    def dossiers(self, docs: Sequence[Doc]) -> list[Dossier]:
        """Of the documents that have any candidate, after the second look."""
        dossiers = [Dossier(doc, self._known) for doc in docs if doc.body.scouted]
        dossiers = [each for each in dossiers if len(each.names)]
        if self._models and SECOND_LOOK in self._models.bundle.models and not self._fast:
            chosen = [(each.doc.body, doubtful_windows(each)) for each in dossiers]
            look_again(self._models, chosen)
            for dossier, (_, windows) in zip(dossiers, chosen, strict=True):
                if windows:
                    dossier.gather()
        return dossiers

    def _unjudged(self, doc: Doc) -> list[Finding]:
        text = without(doc.text, doc.asides)
        tagged = [name for layer in doc.body.tagged.values() for name in layer]
        names = merge_names(text, doc.findings, self._known.find(text), tagged)
        threats = with_one_spelling([name for name in names if name.type in THREAT_NAME_TYPES])
        return [*threats, *(name for name in names if name.type not in THREAT_NAME_TYPES)]


def with_other_names(doc: Doc, judged: Sequence[Finding]) -> list[Finding]:
    """The judge has had the last word on the shipped tagger's threats, but not on a user's own."""
    tagged = [
        name
        for layer, names in doc.body.tagged.items()
        for name in names
        if layer != THREAT_LAYER or name.type not in THREAT_NAME_TYPES
    ]
    return merge_names(doc.text, doc.findings, (), tagged, judged)


def accepted_names(dossier: Dossier, answers: Floats, threshold: float) -> list[Finding]:
    """The mentions of the candidates that pass. Of two that overlap, the better bounded stays.

    `answers` has the chance that each is a name, and then that each type is right for it.
    """
    names, best = dossier.names, dossier.best
    groups, owners = names.groups, names.groups.owners
    types = answers[:, 1:].argmax(axis=1)
    # Malware and tools shade into each other, so doubt between those two costs nothing.
    is_software = np.isin(types, _SOFTWARE)
    software = answers[:, 1:][:, _SOFTWARE].sum(axis=1).clip(max=1)
    chances = answers[:, 0] * np.where(is_software, software, answers[:, 1:].max(axis=1))
    is_mention = (best.within >= _LEAST_CHANCE_OF_A_MENTION) | (groups.ranks(best.exact) == 0)
    is_mention |= groups.mean(best.within)[owners] >= _PLAINLY_A_NAME
    is_mention &= chances[owners] >= threshold
    is_known = np.array([bool(hit and not hit.ambiguous) for hit in dossier.hits])
    # Where both `Emotet` and `Emotet C2` pass as software, the knowledge base knows the bounds.
    known_starts = names.starts[is_mention & is_known & is_software[owners]]
    is_too_long = is_software[owners] & ~is_known & np.isin(names.starts, known_starts)
    places = np.flatnonzero(is_mention & ~is_too_long)
    merit = chances[owners] + best.exact
    found = (
        Finding(
            THREAT_NAME_TYPES[types[owners[place]]],
            " ".join(names.written[place].split()),
            int(names.starts[place]),
            int(names.ends[place]),
            "gazetteer" if is_known[place] else "model",
            float(chances[owners[place]]),
        )
        for place in places[np.argsort(-merit[places], kind="stable")].tolist()
    )
    # A tool is often named only by its file: `certutil.exe`.
    rules = (finding for finding in dossier.doc.findings if finding.type != "file_name")
    return with_one_spelling(Taken(len(dossier.text), rules).keep_free(found))
