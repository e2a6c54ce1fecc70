"""Groups onion addresses with the other identifiers, and notes what else clusters can use.

ConRE reads an onion address as a mailbox, so it needs no training on them. A ransom note has one
writer, so its onions share an owner whatever ConRE says.
"""

from collections.abc import Sequence
from dataclasses import replace

from threatweave.domain.doc import Doc
from threatweave.domain.entities import HANDLE_TYPES, IDENTIFIER_TYPES, Finding, Identifier
from threatweave.domain.events import Identity
from threatweave.stages.attribution.onions import OnionMention, owned_onions
from threatweave.stages.attribution.owner_names import introduced, signatures
from threatweave.stages.attribution.ransom_notes import is_ransom_note
from threatweave.stages.base import Stage
from threatweave.stages.owners.bystanders import are_bystanders
from threatweave.text.placeholders import hide_values

_NOTE_SCORE = 0.9
_STAND_IN = "onion:"
"""Starts the value of a mailbox that stands for an onion. No real mailbox has a colon."""


class AttributionStage:
    def __init__(self, group_by_owner: Stage) -> None:
        self._group_by_owner = group_by_owner

    def __call__(self, docs: Sequence[Doc]) -> None:
        notes = [is_ransom_note(doc.text) for doc in docs]
        onions = [owned_onions(doc, is_note=note) for doc, note in zip(docs, notes, strict=True)]
        disguised = list(map(_with_mailboxes, docs, onions))
        self._group_by_owner(disguised)
        for doc, read, is_note in zip(docs, disguised, notes, strict=True):
            _attribute(doc, read, is_note=is_note)


def _with_mailboxes(doc: Doc, onions: list[OnionMention]) -> Doc:
    if not onions:
        return doc
    findings, verdicts = list(doc.findings), dict(doc.verdicts)
    replaced = set()
    for service, span, found in onions:
        mailbox = f"{_STAND_IN}{service.removesuffix('.onion')}@{service}"
        findings.append(Finding("email", mailbox, span.start, span.end, defanged=found.defanged))
        replaced |= {(found.type, found.start), ("url", span.start)}
        if verdict := doc.verdicts.get((found.type, found.value)):
            verdicts.setdefault(("email", mailbox), verdict)
    findings = [found for found in findings if (found.type, found.start) not in replaced]
    findings.sort(key=lambda found: found.start)
    hidden_text = hide_values(doc.text, findings)
    return replace(doc, findings=findings, verdicts=verdicts, hidden_text=hidden_text)


def _undisguised(identifier: Identifier) -> Identifier:
    is_onion = identifier.value.startswith(_STAND_IN)
    return Identifier("onion", identifier.value.partition("@")[2]) if is_onion else identifier


def _contacts(doc: Doc) -> list[Finding]:
    mentions = [found for found in doc.findings if found.type in IDENTIFIER_TYPES]
    cited = are_bystanders(doc.text, mentions) if mentions else []
    return [found for found, is_cited in zip(mentions, cited, strict=True) if not is_cited]


def _attribute(doc: Doc, read: Doc, *, is_note: bool) -> None:
    mentions = _contacts(read)
    verdicts = {}
    for found in mentions:
        verdict = read.verdicts.get((found.type, found.value))
        name = verdict.name if verdict else "unknown"
        verdicts[_undisguised(Identifier(found.type, found.value))] = name
    groups = [Identity([*map(_undisguised, each.members)], each.score) for each in read.identities]
    own = [key for key, name in verdicts.items() if name != "benign"]
    if is_note:
        groups = _with_one_writer(groups, own)
    grouped = {member for group in groups for member in group.members}
    # In a report, an account that nobody accuses is the publisher's, or cited.
    is_report = doc.reference.kind == "report" and not is_note
    accounts = [key for key in own if verdicts[key] == "malicious" or not is_report]
    sole = [key for key in own if key.type == "onion"] or (accounts if len(own) == 1 else [])
    doc.identities = groups
    doc.unpaired = sole if len(sole) == 1 and grouped.isdisjoint(sole) else []
    if is_note:
        names = signatures(doc)
        owned = sorted(grouped.union(doc.unpaired))
        doc.owner_names = [(key, name) for key in owned for name in names]
    elif mentions and not is_report:
        doc.owner_names = [(_undisguised(key), name) for key, name in introduced(read, mentions)]


def _with_one_writer(groups: list[Identity], everyone: list[Identifier]) -> list[Identity]:
    """A note's onions join its contacts and wallets. A handle may be a cited tool's author's."""
    if not any(member.type == "onion" for member in everyone):
        return groups
    writers = {member for member in everyone if member.type not in HANDLE_TYPES}
    others = [group for group in groups if writers.isdisjoint(group.members)]
    writers = writers.union(*(g.members for g in groups if not writers.isdisjoint(g.members)))
    members = [member for member in everyone if member in writers]
    return [Identity(members, _NOTE_SCORE), *others] if len(members) > 1 else others
