"""Malicious values as STIX indicators, from one document or from the indicator state."""

from collections.abc import Iterator

from threatweave.domain.indicators import Indicator, IndicatorView
from threatweave.export.display import description_of
from threatweave.export.listing import RefsOf
from threatweave.export.stix_core import Maker, StixObject, plain_bundle, revived, stix_id
from threatweave.export.stix_names import named_object, relationship
from threatweave.export.stix_observables import Observation, observations
from threatweave.export.values import timestamp

# STIX wants a pattern even in a revoked indicator.
_ERASED = {"name": "Forgotten", "pattern": "[domain-name:value = 'forgotten.invalid']"}


def indicator_ids(indicator: Indicator, revivals: int) -> list[str]:
    forms = observations(indicator.type, indicator.value)
    return [stix_id("indicator", **_identity(form, revivals)) for form in forms]


def _identity(observation: Observation, revivals: int) -> StixObject:
    return revived({"pattern": observation.pattern}, revivals)


def indicator_object(view: IndicatorView, observation: Observation, maker: Maker) -> StixObject:
    identity, pattern = _identity(observation, view.revivals), observation.pattern
    if view.status == "withdrawn":
        # A revocation is an id's last version, so it says nothing that later revisions change.
        said = {"pattern": pattern, "pattern_type": "stix", "valid_from": timestamp(view.created)}
        name = view.indicator.value
        return maker.domain_object("indicator", identity, 0, name=name, revoked=True, **said)
    return maker.domain_object(
        "indicator",
        identity,
        view.confidence,
        name=view.indicator.value,
        description=description_of(view.indicator.type, view.roles, view.indicates),
        labels=list(dict.fromkeys([*view.roles, *(name.value for name in view.indicates)])),
        indicator_types=["malicious-activity"],
        pattern=pattern,
        pattern_type="stix",
        valid_from=timestamp(view.first_seen),
        valid_until=timestamp(view.valid_until) if view.valid_until > view.first_seen else None,
    )


def indications(
    view: IndicatorView, indicator: StixObject, maker: Maker, refs_of: RefsOf
) -> Iterator[StixObject]:
    """Each name that the value belongs to, and an `indicates` relationship to it."""
    for name in view.indicates:
        refs = refs_of(name.type, name.value)
        if target := named_object(maker, name.type, name.value, refs, name.confidence):
            yield target
            yield relationship(maker, indicator, "indicates", target, name.confidence)


def _maker_of(view: IndicatorView) -> Maker | None:
    """None for a value that has lapsed. A revocation is the same in every later revision."""
    if view.status != "withdrawn":
        return Maker(view.tlp, timestamp(view.modified))
    return (
        Maker(revocation.tlp, timestamp(revocation.at)) if (revocation := view.revocation) else None
    )


def current_objects(view: IndicatorView, refs_of: RefsOf) -> Iterator[StixObject]:
    """One revision from the state, with all that it refers to. It depends on nothing else."""
    if not (maker := _maker_of(view)):
        return
    yield from maker.preamble
    for observation in observations(view.indicator.type, view.indicator.value):
        indicator = indicator_object(view, observation, maker)
        observable = observation.observable(maker)
        yield indicator
        if view.revocation:
            if observable:
                yield relationship(maker, indicator, "based-on", observable, 0) | {"revoked": True}
            continue
        if observable:
            yield observable
            yield relationship(maker, indicator, "based-on", observable, view.confidence)
        yield from indications(view, indicator, maker, refs_of)


def overruling_bundle(view: IndicatorView, *, erase: bool) -> StixObject | None:
    """A revision that supersedes what documents' bundles say. `erase` leaves the value out."""
    maker = _maker_of(view)
    was_revoked = view.revocation and view.revocation.at < view.modified
    if maker is None or (erase and was_revoked):
        return None
    indicators = [
        indicator_object(view, observation, maker) | (_ERASED if erase else {})
        for observation in observations(view.indicator.type, view.indicator.value)
    ]
    return plain_bundle(view.event_id, maker, indicators) if indicators else None
