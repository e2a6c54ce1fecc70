"""Gives each value of the rules a verdict, and each malicious one its roles and its names."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial
from statistics import fmean

from threatweave.domain.doc import Doc
from threatweave.domain.entities import Indicated, Role, Verdict
from threatweave.knowledge.warning_lists import WarningLists
from threatweave.serving.models import Models
from threatweave.stages.verdicts.evidence import Evidence
from threatweave.stages.verdicts.model import (
    JUDGED_TYPES,
    OUTPUTS,
    IndicatorModel,
    Logits,
    has_model,
)
from threatweave.stages.verdicts.name_rows import NameRows
from threatweave.stages.verdicts.records import Records, ValueKey, ValueRecord
from threatweave.stages.verdicts.roles import labelled_roles, possible_roles, roles_by_rule
from threatweave.stages.verdicts.ties import Suspects
from threatweave.stages.verdicts.value_rows import ValueRows

_BY_MODEL = Verdict("malicious", "its context reads like an indicator's")
_NOT_BY_MODEL = Verdict("unknown", "its context does not read like an indicator's")
_ON_MALICIOUS_HOST = Verdict("malicious", "on a malicious host")
_HOST_OF_MALICIOUS = Verdict("malicious", "the host of a malicious URL")
_HOST_TYPES = ("ipv4", "ipv6", "domain")


class VerdictStage:
    """With no models, or a bundle that lacks `indicators`, the rules decide alone."""

    def __init__(self, models: Models | None = None) -> None:
        self._lists = WarningLists()
        self._model = (
            IndicatorModel(models) if models and has_model(models.bundle.manifest) else None
        )

    def __call__(self, docs: Sequence[Doc]) -> None:
        for doc in docs:
            doc.verdicts = judged(Records(doc, self._lists), self._model)


def judged(records: Records, model: IndicatorModel | None) -> dict[ValueKey, Verdict]:
    """A verdict for each type and value among the findings."""
    asked = [record for record in records.by_key.values() if model and is_for_the_model(record)]
    suspects = cache(partial(Suspects, records.doc))
    answers = model(list(map(ValueRows(records, suspects()), asked))) if model and asked else []
    logits = _evened(asked, answers)
    verdicts = {
        key: _verdict(record, records, model, logits.get(key))
        for key, record in records.by_key.items()
    }
    verdicts |= dict.fromkeys(_on_malicious_hosts(records, verdicts), _ON_MALICIOUS_HOST)
    malicious = [
        record for key, record in records.by_key.items() if verdicts[key].name == "malicious"
    ]
    named = _names(malicious, records.doc, suspects(), model) if malicious else []
    for record, names in zip(malicious, named, strict=True):
        roles = _roles(record, model, logits.get(record.key))
        verdicts[record.key] = verdicts[record.key]._replace(roles=roles, indicates=names)
    for key, record in records.by_key.items():
        if record.holders:
            verdicts[key] = _with_its_urls(record, records, verdicts)
    return verdicts


def is_for_the_model(record: ValueRecord) -> bool:
    """A cited URL is not: articles have many, and hardly any is an indicator."""
    is_cited = record.key[0] == "url" and record.strongest is Evidence.REFERENCE
    return record.key[0] in JUDGED_TYPES and bool(record.mentions) and not is_cited


def _evened(asked: list[ValueRecord], answers: list[Logits]) -> dict[ValueKey, Logits]:
    """Hosts that the text presents alike get their mean answer: only their spellings differ."""
    logits = {record.key: answer for record, answer in zip(asked, answers, strict=True)}
    alike = defaultdict(list)
    for record in asked:
        # A URL's path tells what it does, and so what its host does.
        if record.key[0] in _HOST_TYPES and not record.holders:
            wordings = tuple(each.mention.wording for each in record.telling)
            alike[wordings, record.strongest].append(record.key)
    for keys in (each for each in alike.values() if len(each) > 1):
        mean = {name: fmean([logits[key][name] for key in keys]) for name in OUTPUTS}
        logits |= dict.fromkeys(keys, mean)
    return logits


def _verdict(
    record: ValueRecord, records: Records, model: IndicatorModel | None, logits: Logits | None
) -> Verdict:
    """The model learned from reports, so the rules judge a crawled page."""
    verdict = record.verdict
    if verdict.name == "benign" and not record.mentions:
        return verdict  # A link's target, which a list could only clear again.
    if model and logits and records.style.is_report and not record.is_settled:
        is_accused = verdict.name == "malicious"
        is_malicious = model.thresholds.holds(
            "upheld" if is_accused else "accused", logits["malicious"]
        )
        if is_malicious != is_accused:
            verdict = _BY_MODEL if is_malicious else _NOT_BY_MODEL
    return records.guard.check(*record.key, verdict, record.charge)


def _on_malicious_hosts(records: Records, verdicts: dict[ValueKey, Verdict]) -> list[ValueKey]:
    """The URLs that the text leaves open, on a host that is all the attacker's."""
    return [
        url
        for key, record in records.by_key.items()
        if record.holders and verdicts[key].name == "malicious" and not records.guard.listing(*key)
        for url in record.holders
        if url[0] == "url" and verdicts[url].name == "unknown"
    ]


def _roles(
    record: ValueRecord, model: IndicatorModel | None, logits: Logits | None
) -> tuple[Role, ...]:
    kind, mentions = record.key[0], [each.mention for each in record.mentions]
    if not (model and logits):
        return roles_by_rule(kind, mentions)
    labelled = labelled_roles(mentions)
    return tuple(
        role
        for role in possible_roles(kind)
        if role in labelled or model.thresholds.holds("roles", logits[role])
    )


def _names(
    malicious: list[ValueRecord], doc: Doc, suspects: Suspects, model: IndicatorModel | None
) -> list[tuple[Indicated, ...]]:
    if model is None or not suspects.by_value:
        mentions = ([each.mention for each in record.telling] for record in malicious)
        return [suspects.by_rule(each) for each in mentions]
    rows = list(map(NameRows(doc.text, suspects, malicious), malicious))
    answers = iter(model([row for each in rows for row in each.values()]))
    return [
        model.thresholds.names(
            {suspect: next(answers)["indicates"] for suspect in each},
            suspects.of_rows(weighed.mention for weighed in record.telling),
        )
        for record, each in zip(malicious, rows, strict=True)
    ]


def _with_its_urls(
    record: ValueRecord, records: Records, verdicts: dict[ValueKey, Verdict]
) -> Verdict:
    """A host takes what the document says only of the URLs on it."""
    own, holders = verdicts[record.key], [verdicts[key] for key in record.holders]
    malicious = [verdict for verdict in holders if verdict.name == "malicious"]
    is_sound = record.verdict.name == "benign" and record.strongest is not Evidence.REFERENCE
    if own.name != "malicious" and not is_sound:
        benign = (verdict for verdict in holders if verdict.name == "benign")
        proposed = _HOST_OF_MALICIOUS if malicious else next(benign, own)
        own = records.guard.check(*record.key, proposed, record.charge._replace(is_accused=False))
    if own.name != "malicious" or not malicious:
        return own
    roles = {role for verdict in malicious for role in verdict.roles}
    return own._replace(
        roles=own.roles or tuple(role for role in possible_roles(record.key[0]) if role in roles),
        indicates=own.indicates or malicious[0].indicates,
    )
